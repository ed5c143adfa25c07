"""Any dataset, OGB's included, with a split for predicting nodes, links or graphs.

Only a random split is cached, so that every run has the same one. The graphs always come from the dataset itself.
"""

import abc
import hashlib
from collections.abc import Mapping, Sequence
from typing import Protocol, TypedDict, TypeVar, Unpack

import torch
from torch import Tensor

from tilesparse.dgl import sampling
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import CachedDataset
from tilesparse.dgl.data.dataset import DGLDataset, Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.splits import MASKS, Dataset, random_split, set_masks
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["AsGraphPredDataset", "AsLinkPredDataset", "AsNodePredDataset"]

T_co = TypeVar("T_co", covariant=True)
Edges = tuple[Tensor, Tensor]

_OGB_PARTS = ("train", "valid", "test")


class _Named(Dataset[T_co], Protocol[T_co]):
    @property
    def name(self) -> str: ...


class _Options(TypedDict, total=False):
    raw_dir: FilePath | None
    save_dir: FilePath | None
    force_reload: bool
    verbose: bool
    transform: Transform


class _Adapter(CachedDataset):
    """`_drawn` holds the random choices for a `split_ratio`. `key` has all else on which they depend."""

    def __init__(self, name: str, split_ratio: Sequence[float] | None, key: object, options: _Options) -> None:
        self.split_ratio, self._CACHED = split_ratio, () if split_ratio is None else ("_drawn",)
        shares = None if split_ratio is None else [float(share) for share in split_ratio]
        DGLDataset.__init__(self, name, hash_key=(shares, key), **options)

    def process(self) -> None:
        self._drawn = [] if self.split_ratio is None else self._draw(self.split_ratio)
        self._adapt()

    def load(self) -> None:
        super().load()
        self._adapt()

    @abc.abstractmethod
    def _draw(self, ratio: Sequence[float]) -> list[Tensor]: ...

    @abc.abstractmethod
    def _adapt(self) -> None:
        """Set the public attributes, from `_drawn` or else from the dataset's own split."""

    def _split(self, dataset: object, masks: Mapping[str, Tensor]) -> list[Tensor]:
        """The ids of the three parts: those drawn, OGB's, or those of the masks."""
        if self._drawn:
            return self._drawn
        if hasattr(dataset, "get_idx_split"):
            split = dataset.get_idx_split()
            return [torch.as_tensor(split[part]) for part in _OGB_PARTS]
        if absent := [name for name in MASKS if name not in masks]:
            raise DGLError(f"the dataset has no {absent[0]}; give split_ratio for a random split")
        return [masks[name].nonzero()[:, 0] for name in MASKS]


class AsNodePredDataset(_Adapter):
    """A dataset's first graph, whose nodes of `target_ntype` have `label`, `train_mask`, `val_mask` and `test_mask`.

    The split is random with `split_ratio`, three shares, and otherwise the dataset's own. Its ids are in `train_idx`,
    `val_idx` and `test_idx`. The dataset's graph is not changed.
    """

    def __init__(
        self,
        dataset: _Named[DGLGraph | tuple[DGLGraph, Tensor]],
        split_ratio: Sequence[float] | None = None,
        target_ntype: str | None = None,
        **kwargs: Unpack[_Options],
    ) -> None:
        self.dataset, self.target_ntype, item = dataset, target_ntype, dataset[0]
        self.g = (item if isinstance(item, DGLGraph) else item[0]).clone()
        self._features, self._count = self.g.nodes[target_ntype].data, self.g.num_nodes(target_ntype)
        if not isinstance(item, DGLGraph):  # OGB gives the labels apart, with a column for each task.
            self._features["label"] = item[1].reshape(self._count, -1).squeeze(1)
        if "label" not in self._features:
            raise DGLError("the nodes to be classified must have the feature 'label'")
        super().__init__(f"{dataset.name}-as-nodepred", split_ratio, (target_ntype, self._count), kwargs)

    def _draw(self, ratio: Sequence[float]) -> list[Tensor]:
        return random_split(self._count, ratio)

    def _adapt(self) -> None:
        parts = self._split(self.dataset, self._features)
        if self._drawn or hasattr(self.dataset, "get_idx_split"):
            set_masks(self.g, self.target_ntype, parts)
        self.train_idx, self.val_idx, self.test_idx = (self._features[name].nonzero()[:, 0] for name in MASKS)
        self.num_classes = getattr(self.dataset, "num_classes", None) or len(self._features["label"].unique())

    def __len__(self) -> int:
        return 1

    def __getitem__(self, idx: int) -> DGLGraph:
        return self._transformed([self.g][idx])


class AsLinkPredDataset(_Adapter):
    """A dataset's first graph, with `train_graph` and with `val_edges` and `test_edges`.

    Each of those two is a pair of positive and negative edges, as sources and destinations. With `split_ratio`, three
    shares, the edges are split at random, and there are `neg_ratio` negative edges for each positive one if the graph
    has room for them. Otherwise the split is OGB's.
    """

    def __init__(
        self,
        dataset: _Named[DGLGraph],
        split_ratio: Sequence[float] | None = None,
        neg_ratio: int = 3,
        **kwargs: Unpack[_Options],
    ) -> None:
        self.dataset, self.neg_ratio, self.g = dataset, neg_ratio, dataset[0]
        self.num_nodes, key = self.g.num_nodes(), ""
        if split_ratio is not None:
            key = hashlib.sha256(torch.stack(self.g.edges()).numpy(force=True).data).hexdigest()
        super().__init__(f"{dataset.name}-as-linkpred", split_ratio, (neg_ratio, self.num_nodes, key), kwargs)

    def _draw(self, ratio: Sequence[float]) -> list[Tensor]:
        """The edge ids of the three parts, and the negative edges."""
        parts = random_split(self.g.num_edges(), ratio)
        wanted = self.neg_ratio * (len(parts[1]) + len(parts[2]))
        return [*parts, torch.stack(sampling.global_uniform_negative_sampling(self.g, wanted))]

    def _adapt(self) -> None:
        if self._drawn:
            edges = torch.stack(self.g.edges())
            trained, validated, tested = (edges[:, ids] for ids in self._drawn[:3])
            negative = self._drawn[3].to(edges.device)
            share = negative.shape[1] * validated.shape[1] // max(validated.shape[1] + tested.shape[1], 1)
            self.train_graph = graph(_edges(trained), num_nodes=self.num_nodes)
            if "feat" in self.g.ndata:
                self.train_graph.ndata["feat"] = self.g.ndata["feat"]
            self.val_edges = _edges(validated), _edges(negative[:, :share])
            self.test_edges = _edges(tested), _edges(negative[:, share:])
        elif hasattr(self.dataset, "get_edge_split"):
            split, self.train_graph = self.dataset.get_edge_split(), self.g
            self.val_edges, self.test_edges = _of_ogb(split["valid"]), _of_ogb(split["test"])
        else:
            raise DGLError("the dataset has no get_edge_split; give split_ratio for a random split")

    @property
    def feat_size(self) -> int:
        return self.train_graph.ndata["feat"].shape[-1]

    def __len__(self) -> int:
        return 1

    def __getitem__(self, idx: int) -> DGLGraph:
        return self._transformed([self.g][idx])


def _edges(ends: Tensor) -> Edges:
    return ends[0], ends[1]


def _of_ogb(part: Mapping[str, Tensor]) -> tuple[Edges, Edges]:
    """OGB lists either pairs of nodes, or for each positive edge some other destinations."""
    if "edge" in part:
        return _edges(part["edge"].T), _edges(part["edge_neg"].T)
    src, others = part["source_node"], part["target_node_neg"]
    return (src, part["target_node"]), (src.repeat_interleave(others.shape[-1]), others.reshape(-1))


class AsGraphPredDataset(_Adapter):
    """A dataset's pairs of a graph and its label, with the ids of its parts in `train_idx`, `val_idx` and `test_idx`.

    The split is random with `split_ratio`, three shares, and otherwise the dataset's own.
    """

    def __init__(
        self,
        dataset: _Named[tuple[DGLGraph, Tensor]],
        split_ratio: Sequence[float] | None = None,
        **kwargs: Unpack[_Options],
    ) -> None:
        self.dataset = dataset
        self.num_classes, self.num_tasks = getattr(dataset, "num_classes", None), getattr(dataset, "num_tasks", 1)
        super().__init__(f"{dataset.name}-as-graphpred", split_ratio, len(dataset), kwargs)

    def _draw(self, ratio: Sequence[float]) -> list[Tensor]:
        return random_split(len(self.dataset), ratio)

    def _adapt(self) -> None:
        masks = {name: getattr(self.dataset, name) for name in MASKS if hasattr(self.dataset, name)}
        self.train_idx, self.val_idx, self.test_idx = self._split(self.dataset, masks)

    @property
    def node_feat_size(self) -> int | None:
        """The width of `feat`, if the nodes have it."""
        features = self[0][0].ndata
        return features["feat"].shape[-1] if "feat" in features else None

    @property
    def edge_feat_size(self) -> int | None:
        """The width of `feat`, if the edges have it."""
        features = self[0][0].edata
        return features["feat"].shape[-1] if "feat" in features else None

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        item = self.dataset[idx]  # A tensor of ids gives a subset, from the datasets that take one.
        return (self._transformed(item[0]), *item[1:]) if isinstance(item, tuple) else item
