"""Dividing a dataset's graphs, or a graph's nodes, into parts for training, validation and testing."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Subset

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graphs import DGLGraph

MASKS = ("train_mask", "val_mask", "test_mask")
_SHIFT_MASKS = ("in_train_mask", "in_valid_mask", "in_test_mask", "out_valid_mask", "out_test_mask")

T_co = TypeVar("T_co", covariant=True)


class Dataset(Protocol[T_co]):
    """Items by their places."""

    def __len__(self) -> int: ...

    def __getitem__(self, idx: int, /) -> T_co: ...


def numpy_stream(seed: int | None = None) -> np.random.RandomState:
    """A stream from a seed, or else the one of `numpy.random.seed`. DGL draws from these, so a seed gives its split."""
    shared = np.random.get_bit_generator()  # type: ignore[attr-defined]
    return np.random.RandomState(shared if seed is None else seed)


def idx2mask(idx: ArrayLike, len: int) -> np.ndarray:  # noqa: A002
    """`len` numbers, which are 1 at these places and 0 elsewhere."""
    mask, places = np.zeros(len), np.asarray(idx)
    if places.size:
        mask[places] = 1
    return mask


def generate_mask_tensor(mask: ArrayLike) -> Tensor:
    """A tensor of booleans."""
    return torch.from_numpy(np.array(mask, dtype=bool))


def mask_of(ids: ArrayLike, count: int) -> Tensor:
    """Whether each of `count` items is among the ids."""
    places = np.asarray(ids)
    if places.size and not 0 <= places.min() <= places.max() < count:
        raise DGLError(f"the ids of a split must be from 0 to below {count}, got {places.min()} to {places.max()}")
    return generate_mask_tensor(idx2mask(places, count))


def random_split(count: int, ratio: Sequence[float]) -> list[Tensor]:
    """The ids from 0 to `count`, in three random parts. The last takes what the first two leave."""
    if len(ratio) != len(MASKS) or min(ratio) < 0 or ratio[0] + ratio[1] > 1 + 1e-9:
        raise DGLError(f"a split needs three shares, for training, validation and testing, that fit in 1, got {ratio}")
    order = torch.from_numpy(numpy_stream().permutation(count))
    trained, validated = int(count * ratio[0]), int(count * ratio[1])
    return list(order.tensor_split([trained, trained + validated]))


def split_dataset(
    dataset: Dataset[T_co],
    frac_list: Sequence[float] | None = None,
    shuffle: bool = False,
    random_state: int | None = None,
) -> list[Subset[T_co]]:
    """Subsets with these shares of the items, by default 0.8, 0.1 and 0.1. The last takes what is left.

    Their `indices` are NumPy arrays.
    """
    shares = np.array([0.8, 0.1, 0.1] if frac_list is None else frac_list)
    if not np.isclose(shares.sum(), 1):
        raise DGLError(f"frac_list must add up to 1, got {shares.sum()}")
    order = np.random.RandomState(random_state).permutation(len(dataset)) if shuffle else np.arange(len(dataset))
    parts = np.split(order, np.cumsum((shares * len(order)).astype(int))[:-1])
    return [Subset(dataset, part) for part in parts]  # type: ignore[arg-type]


def add_nodepred_split(dataset: Dataset[DGLGraph], ratio: Sequence[float], ntype: str | None = None) -> None:
    """Give each graph's nodes of one type a random `train_mask`, `val_mask` and `test_mask` with these shares."""
    for at in range(len(dataset)):
        g = dataset[at]
        set_masks(g, ntype, random_split(len(g.nodes(ntype)), ratio))


def set_masks(g: DGLGraph, ntype: str | None, parts: Sequence[ArrayLike]) -> None:
    """The three masks, from the ids of their nodes."""
    for name, ids in zip(MASKS, parts, strict=True):
        g.nodes[ntype].data[name] = mask_of(ids, g.num_nodes(ntype)).to(g.device)


def mask_nodes_by_property(
    property_values: ArrayLike, part_ratios: Sequence[float], random_seed: int | None = None
) -> dict[str, Tensor]:
    """Five masks for a shift of distribution (Bazhenov and others, 2023).

    The nodes of the lowest values are dealt at random to `in_train_mask`, `in_valid_mask` and `in_test_mask`. The next
    go to `out_valid_mask`, and the highest to `out_test_mask`. Ties are broken at random.
    """
    if len(part_ratios) != len(_SHIFT_MASKS):
        raise DGLError(f"part_ratios must have {len(_SHIFT_MASKS)} shares, got {len(part_ratios)}")
    values, stream = np.asarray(property_values), np.random.RandomState(random_seed)
    ends = np.round(len(values) * np.asarray(part_ratios[:-1])).astype(int).cumsum()
    shuffled = stream.permutation(len(values))
    order = shuffled[values[shuffled].argsort()]
    order[: ends[2]] = stream.permutation(order[: ends[2]])
    return {name: mask_of(ids, len(values)) for name, ids in zip(_SHIFT_MASKS, np.split(order, ends), strict=True)}


def add_node_property_split(
    dataset: Dataset[DGLGraph],
    part_ratios: Sequence[float],
    property_name: str,
    ascending: bool = True,
    random_seed: int | None = None,
) -> None:
    """Give each graph the masks of `mask_nodes_by_property`. It needs NetworkX.

    The property is "popularity" (PageRank), "locality" (PageRank from the most popular node) or "density" (the
    clustering coefficient). With `ascending`, the nodes that have least of it are out of the distribution.
    """
    check_choice(property_name, "property_name", ("popularity", "locality", "density"))
    for at in range(len(dataset)):
        g = dataset[at]
        values = _node_property(g, property_name)
        masks = mask_nodes_by_property(-values if ascending else values, part_ratios, random_seed)
        g.ndata.update({name: mask.to(g.device) for name, mask in masks.items()})


def _node_property(g: DGLGraph, name: str) -> np.ndarray:
    import networkx

    undirected = networkx.empty_graph(g.num_nodes())
    undirected.add_edges_from(zip(*(ends.tolist() for ends in g.edges()), strict=True))
    by_node = networkx.clustering(undirected) if name == "density" else networkx.pagerank(undirected)
    if name == "locality":
        by_node = networkx.pagerank(undirected, personalization={max(by_node, key=by_node.get): 1})
    return np.array(list(by_node.values()))
