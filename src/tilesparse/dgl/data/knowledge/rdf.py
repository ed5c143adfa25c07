"""A typed graph from RDF's statements, numbered as DGL numbers it. The files are parsed by RDFLib."""

import abc
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import torch

from tilesparse.dgl.base import EID, NID, DGLError
from tilesparse.dgl.construct import heterograph
from tilesparse.dgl.data.builtin import OneGraphDataset, hosted, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.raw_files import read_rows
from tilesparse.dgl.data.splits import mask_of
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical

_RENAMED = {"type": "rdftype"}  # A module's `type` is a method, so a layer for each relation could not have this name.


class Term(NamedTuple):
    """The subject or the object of a statement."""

    kind: Literal["address", "literal", "blank"]
    text: str


class Node(NamedTuple):
    ntype: str
    name: str


Edge = tuple[Node, str, Node]


class RDFDataset(OneGraphDataset):
    """One graph, whose nodes of the type `predict_category` have `label` (-1 if unknown), `train_mask` and `test_mask`.

    With `insert_reverse`, each type of edge has a reverse whose name begins with "rev-". `print_every` does nothing.
    """

    _CACHED = ("_graph", "num_classes")
    _NAME: str
    _NODE_COLUMN = 0  # in the tables of the split, whose third and last column is the class
    predict_category: str

    def __init__(
        self,
        print_every: int = 10000,
        insert_reverse: bool = True,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self._insert_reverse, url = insert_reverse, hosted(f"rdf/{self._NAME}")
        super().__init__(self._NAME, url, raw_dir, insert_reverse, force_reload, verbose, transform)

    @abc.abstractmethod
    def _node(self, term: Term) -> Node | None:
        """None for a term whose statements are left out."""

    @abc.abstractmethod
    def _etype(self, predicate: str) -> str | None:
        """None for a predicate whose statements are left out, such as the one that gives the classes away."""

    def _edge(self, subject: Term, predicate: str, target: Term) -> Edge | None:
        src, etype, dst = self._node(subject), self._etype(predicate), self._node(target)
        return None if src is None or etype is None or dst is None else (src, etype, dst)

    def _read(self, folder: Path) -> None:
        edges = [edge for statement in _statements(folder) if (edge := self._edge(*statement))]
        self._graph, ids = _typed_graph(edges, self._insert_reverse)
        count = self._graph.num_nodes(self.predict_category)
        features, labels = self._graph.nodes[self.predict_category].data, torch.full((count,), -1)
        classes: dict[str, int] = {}
        for mask, file in (("train_mask", "trainingSet.tsv"), ("test_mask", "testSet.tsv")):
            known = {}
            for row in read_rows(folder / file)[1:]:
                node = self._node(Term("address", row[self._NODE_COLUMN]))
                if node is not None and node.ntype == self.predict_category and node in ids:  # It may have no edges.
                    known[ids[node]] = classes.setdefault(row[2], len(classes))
            labels[list(known)] = integers(list(known.values()))
            features[mask] = mask_of(list(known), count)
        features["label"] = features["labels"] = labels
        self.num_classes = len(classes)


def _statements(folder: Path) -> Iterator[tuple[Term, str, Term]]:
    """Those of all files, in RDFLib's order of terms."""
    try:
        rdflib = importlib.import_module("rdflib")
    except ModuleNotFoundError:
        raise DGLError("its files need RDFLib: pip install rdflib") from None

    def term(found: object) -> Term:
        is_literal, is_blank = isinstance(found, rdflib.Literal), isinstance(found, rdflib.BNode)
        return Term("literal" if is_literal else "blank" if is_blank else "address", str(found))

    statements = []
    for path in sorted([*folder.glob("*.nt"), *folder.glob("*.n3")]):
        try:
            statements += rdflib.Graph().parse(str(path), format=path.suffix[1:])
        except (AssertionError, IndexError, SyntaxError, ValueError, rdflib.exceptions.Error) as error:
            raise ValueError(f"{path.name} is not valid RDF: {error}") from error
    if not statements:
        raise ValueError("there are no statements in files that end in .nt or .n3")
    return ((term(subject), str(predicate), term(target)) for subject, predicate, target in sorted(statements))


def _typed_graph(edges: list[Edge], has_reverses: bool) -> tuple[DGLGraph, dict[Node, int]]:
    """The graph, and each node's id in its type. `NID` and `EID` number nodes and edges across the types."""
    ids: dict[Node, int] = {}
    members: dict[str, list[int]] = {}
    columns: dict[Canonical, list[tuple[int, int, int]]] = {}
    for number, (src, etype, dst) in enumerate(edges):
        for node in (src, dst):
            if node not in ids:
                of_type = members.setdefault(node.ntype, [])
                of_type.append(len(ids))
                ids[node] = len(of_type) - 1
        columns.setdefault((src.ntype, _RENAMED.get(etype, etype), dst.ntype), []).append((ids[src], ids[dst], number))
    relations = {etype: tuple(integers(rows).T) for etype, rows in columns.items()}
    if has_reverses:
        for (u, name, v), (src_ids, dst_ids, numbers) in list(relations.items()):
            relations[v, f"rev-{name}", u] = dst_ids, src_ids, numbers + len(edges)
    counts = {ntype: len(numbers) for ntype, numbers in members.items()}
    g = heterograph({etype: relation[:2] for etype, relation in relations.items()}, counts)
    for ntype, of_type in members.items():
        g.nodes[ntype].data[NID] = integers(of_type)
    for canonical, relation in relations.items():
        g.edges[canonical].data[EID] = relation[2].contiguous()
    return g, ids
