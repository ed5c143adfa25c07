"""Knowledge graphs whose missing links are predicted (Bordes and others, 2013; Toutanova and Chen, 2015)."""

from pathlib import Path

import torch

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import OneGraphDataset, hosted, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.raw_files import read_rows
from tilesparse.dgl.data.splits import MASKS
from tilesparse.dgl.ids import by_first_appearance

__all__ = ["FB15k237Dataset", "FB15kDataset", "WN18Dataset"]

_PARTS = ("train", "valid", "test")


class KnowledgeGraphDataset(OneGraphDataset):
    """One graph whose edges have their relation in `etype`, and are grouped by it.

    With `reverse`, the edges are followed by their reverses, whose relations are higher by `num_rels`. `train_mask`,
    `val_mask` and `test_mask` mark both, and `train_edge_mask`, `valid_edge_mask` and `test_edge_mask` only the first.
    """

    _CACHED = ("_graph", "num_nodes", "num_rels")
    _ARCHIVE_ENDING = ".tgz"

    def __init__(
        self,
        name: str,
        reverse: bool = True,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self.reverse = reverse
        super().__init__(name, hosted(name, self._ARCHIVE_ENDING), raw_dir, reverse, force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        entities, relations = _numbers_in(folder / "entities.dict"), _numbers_in(folder / "relations.dict")
        self.num_nodes, self.num_rels = len(entities), len(relations)
        facts = integers(
            [
                (entities[head], relations[relation], entities[tail], part)
                for part, name in enumerate(_PARTS)
                for head, relation, tail in read_rows(folder / f"{name}.txt")
            ]
        ).reshape(-1, 4)
        _, relation_ranks = by_first_appearance(facts[:, 1].contiguous())
        src, etype, dst, parts = facts[relation_ranks.argsort(stable=True)].T.contiguous()
        if self.reverse:
            src, dst = torch.cat([src, dst]), torch.cat([dst, src])
            etype, parts = torch.cat([etype, etype + self.num_rels]), parts.repeat(2)
        g = graph((src, dst), num_nodes=self.num_nodes)
        is_given = torch.arange(len(src)) < len(facts)
        for part, (name, mask) in enumerate(zip(_PARTS, MASKS, strict=True)):
            g.edata[mask], g.edata[f"{name}_edge_mask"] = parts == part, (parts == part) & is_given
        g.edata["etype"], g.ndata["ntype"] = etype.clone(), torch.zeros(self.num_nodes, dtype=torch.int64)
        self._graph = g


def _numbers_in(path: Path) -> dict[str, int]:
    numbers = {name: int(number) for number, name in read_rows(path)}
    if sorted(numbers.values()) != list(range(len(numbers))):
        raise ValueError(f"{path.name} must number its names from 0, each once")
    return numbers


class _NamedKnowledgeGraph(KnowledgeGraphDataset):
    _NAME: str

    def __init__(
        self,
        reverse: bool = True,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__(self._NAME, reverse, raw_dir, force_reload, verbose, transform)


class FB15kDataset(_NamedKnowledgeGraph):
    """A part of Freebase."""

    _NAME = "FB15k"


class FB15k237Dataset(_NamedKnowledgeGraph):
    """FB15k without the relations that are one another's inverses."""

    _NAME = "FB15k-237"


class WN18Dataset(_NamedKnowledgeGraph):
    """A part of WordNet."""

    _NAME = "wn18"


def load_data(dataset: str) -> KnowledgeGraphDataset:
    """The dataset "wn18", "FB15k" or "FB15k-237"."""
    classes = {each._NAME: each for each in (WN18Dataset, FB15kDataset, FB15k237Dataset)}
    check_choice(dataset, "dataset", classes)
    return classes[dataset]()
