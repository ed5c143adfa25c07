"""Graphs from the tables of their nodes and edges."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torch import Tensor

from tilesparse.dgl.construct import heterograph
from tilesparse.dgl.data.builtin import integers
from tilesparse.dgl.data.csv_files.meta import EdgeFile, GraphFile, NodeFile
from tilesparse.dgl.data.csv_files.table import Id, Parser, Table, as_ids, as_number
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical


class _Rows(NamedTuple):
    """The nodes or edges of one type."""

    of_graphs: tuple[Tensor, ...]  # for each graph, its rows of the table in the order of their new ids
    features: dict[str, Tensor]

    def features_of(self, number: int) -> dict[str, Tensor]:
        return {name: feature[self.of_graphs[number]] for name, feature in self.features.items()}


class Assembly:
    """Takes any table of graphs, then those of nodes, then those of edges. Without the first, there is one graph."""

    def __init__(self) -> None:
        self.labels: dict[str, Tensor] = {}
        self._graph_numbers: dict[Id, int] = {0: 0}
        self._unknown_graph = "there is no graph_data in meta.yaml to list it"
        self._node_numbers: dict[str, dict[tuple[int, Id], int]] = {}  # by graph and id
        self._nodes: dict[str, _Rows] = {}
        self._edges: dict[Canonical, tuple[Tensor, Tensor, _Rows]] = {}

    def add_graphs(self, table: Table, file: GraphFile, parser: Parser | None) -> None:
        """Graphs are in the table's order. Each label has one row for each, and two axes."""
        self._graph_numbers, self._unknown_graph = {}, f"{file.file_name} does not list it"
        for row, graph_id in enumerate(as_ids(table.pop_ids(file.graph_id_field))):
            if self._graph_numbers.setdefault(graph_id, row) != row:
                table.fail(row, f"the graph {graph_id!r} is listed twice")
        self.labels = {name: each.unsqueeze(-1).flatten(1) for name, each in table.features(parser).items()}

    def add_nodes(self, table: Table, file: NodeFile, parser: Parser | None) -> None:
        """A graph's nodes are numbered in the order of their ids."""
        graph_of = self._graph_of(table, file.graph_id_field)
        keys = list(zip(graph_of, as_ids(table.pop_ids(file.node_id_field)), strict=True))
        order, numbers, counts = sorted(range(table.size), key=keys.__getitem__), {}, [0] * len(self._graph_numbers)
        for row in order:
            if keys[row] in numbers:
                table.fail(row, f"the node {keys[row][1]!r} is listed twice")
            numbers[keys[row]] = counts[graph_of[row]]
            counts[graph_of[row]] += 1
        self._node_numbers[file.ntype] = numbers
        self._nodes[file.ntype] = _Rows(integers(order).split(counts), table.features(parser))

    def add_edges(self, table: Table, file: EdgeFile, parser: Parser | None) -> None:
        """A graph's edges are in the table's order."""
        graph_of = self._graph_of(table, file.graph_id_field)
        src = self._ends(table, file.src_id_field, graph_of, file.etype[0])
        dst = self._ends(table, file.dst_id_field, graph_of, file.etype[2])
        numbers = integers(graph_of)
        of_graphs = numbers.argsort(stable=True).split(numbers.bincount(minlength=len(self._graph_numbers)).tolist())
        self._edges[file.etype] = src, dst, _Rows(of_graphs, table.features(parser))

    def graphs(self) -> Iterator[DGLGraph]:
        """Each has every type and every feature, so that any of them can be batched."""
        for number in range(len(self._graph_numbers)):
            ends = {
                etype: (src[rows.of_graphs[number]], dst[rows.of_graphs[number]])
                for etype, (src, dst, rows) in self._edges.items()
            }
            g = heterograph(ends, {ntype: len(rows.of_graphs[number]) for ntype, rows in self._nodes.items()})
            for ntype, rows in self._nodes.items():
                g.nodes[ntype].data.update(rows.features_of(number))
            for etype, (_, _, rows) in self._edges.items():
                g.edges[etype].data.update(rows.features_of(number))
            yield g

    def _graph_of(self, table: Table, field: str) -> list[int]:
        """Without the column, every row is of the graph whose id is 0."""
        cells = table.pop_ids(field) if field in table else ["0"] * table.size
        ids = _ids_like(next(iter(self._graph_numbers), 0), cells)
        numbers = [self._graph_numbers.get(each, -1) for each in ids]
        if -1 in numbers:
            table.fail(row := numbers.index(-1), f"its {field} is {cells[row]!r:.60}, and {self._unknown_graph}")
        return numbers

    def _ends(self, table: Table, field: str, graph_of: list[int], ntype: str) -> Tensor:
        known, cells = self._node_numbers[ntype], table.pop_ids(field)
        ids = _ids_like(next(iter(known), (0, 0))[1], cells)
        numbers = [known.get(key, -1) for key in zip(graph_of, ids, strict=True)]
        if -1 in numbers:
            table.fail(row := numbers.index(-1), f"{field} is {cells[row]!r:.60}, which is no node of type {ntype!r}")
        return integers(numbers)


def _ids_like(known: Id, cells: list[str]) -> Sequence[Id]:
    """As text or as numbers, whichever the ids that they refer to are."""
    if isinstance(known, str):
        return cells
    with contextlib.suppress(ValueError):
        return [*map(int, cells)]
    return [*map(as_number, cells)]
