"""Questions about a graph's edges."""

from typing import overload

from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import ALL, DGLError, check_choice, is_all
from tilesparse.dgl.graph_parts.features import Features
from tilesparse.dgl.graph_parts.views import EdgeList, EdgeView
from tilesparse.dgl.hints import EType, Ids
from tilesparse.dgl.ids import as_tensor, is_one


class Queries(Features):
    """The part of `DGLGraph` that answers them."""

    @property
    def edges(self) -> EdgeView:
        """`edges(form, order, etype)` lists them. `edges[etype].data` has their features, `edges[ids].data` some."""
        return EdgeView(self)

    @property
    def is_multigraph(self) -> bool:
        """Whether two edges of one type have the same source and destination."""
        return any(each.has_parallel_edges for each in self._relations)

    def all_edges(self, form: str = "uv", order: str | None = "eid", etype: EType = None) -> EdgeList:
        """Their ends ("uv"), ids ("eid") or "all" three, by id or by source and destination ("srcdst")."""
        check_choice(order, "order", ("eid", "srcdst", None))
        relation = self._relation(etype)
        if order == "srcdst":
            return self._in_form(form, ts.sort(relation.side("out")).entry_ids, etype)
        if form == "uv":
            return relation.src.clone(), relation.dst.clone()
        return self._in_form(form, self._count_to(relation.num_edges), etype)

    def in_edges(self, v: Ids, form: str = "uv", etype: EType = None) -> EdgeList:
        """The edges into these nodes, node by node."""
        return self._in_form(form, self._incident("in", v, "v", etype), etype)

    def out_edges(self, u: Ids, form: str = "uv", etype: EType = None) -> EdgeList:
        """The edges out of these nodes, node by node."""
        return self._in_form(form, self._incident("out", u, "u", etype), etype)

    def predecessors(self, v: Ids, etype: EType = None) -> Tensor:
        """The source of each edge into a node."""
        return self._relation(etype).src[self._incident("in", v, "v", etype)]

    def successors(self, v: Ids, etype: EType = None) -> Tensor:
        """The destination of each edge out of a node."""
        return self._relation(etype).dst[self._incident("out", v, "v", etype)]

    @overload
    def in_degrees(self, v: Tensor | str = ..., etype: EType = ...) -> Tensor: ...
    @overload
    def in_degrees(self, v: Ids, etype: EType = ...) -> Tensor | int: ...
    def in_degrees(self, v: Ids | str = ALL, etype: EType = None) -> Tensor | int:
        """The number of edges into each node. One node gives an `int`."""
        return self._degrees("in", v, "v", etype)

    @overload
    def out_degrees(self, u: Tensor | str = ..., etype: EType = ...) -> Tensor: ...
    @overload
    def out_degrees(self, u: Ids, etype: EType = ...) -> Tensor | int: ...
    def out_degrees(self, u: Ids | str = ALL, etype: EType = None) -> Tensor | int:
        """The number of edges out of each node. One node gives an `int`."""
        return self._degrees("out", u, "u", etype)

    def find_edges(self, eid: Ids, etype: EType = None) -> tuple[Tensor, Tensor]:
        """The ends of these edges."""
        relation = self._relation(etype)
        ids = self._ids(eid, "eid", relation.num_edges)
        return relation.src[ids], relation.dst[ids]

    def has_nodes(self, vid: Ids, ntype: str | None = None) -> Tensor | bool:
        """Whether each id is a node's. One id gives a `bool`."""
        ids = self._ids(vid, "vid") if isinstance(vid, Tensor) else as_tensor(vid, "vid").to(self.device)
        found = (ids >= 0) & (ids < self._nodes(ntype).size)
        return bool(found) if is_one(vid) else found

    @overload
    def has_edges_between(self, u: Tensor, v: Ids, etype: EType = ...) -> Tensor: ...
    @overload
    def has_edges_between(self, u: Ids, v: Ids, etype: EType = ...) -> Tensor | bool: ...
    def has_edges_between(self, u: Ids, v: Ids, etype: EType = None) -> Tensor | bool:
        """Whether each pair has an edge. One pair gives a `bool`."""
        src, dst = self._pairs(u, v, etype)
        found: Tensor = ts.find_entries(self._relation(etype).matrix, dst, src) >= 0
        return bool(found) if is_one(u) and is_one(v) else found

    def edge_ids(self, u: Ids, v: Ids, return_uv: bool = False, etype: EType = None) -> EdgeList | int:
        """The lowest id of an edge between each pair. With `return_uv`, every such edge as `(u, v, id)`."""
        if not return_uv:
            ids = self._edges_between(u, v, etype)
            return int(ids) if is_one(u) and is_one(v) else ids
        src, dst = self._pairs(u, v, etype)
        rows, ids = ts.slice_rows(self._relation(etype).side("out"), src)
        pair, reached = rows.coo()
        return self._in_form("all", ids[reached == dst[pair]], etype)

    def _edge_selection(self, edges: object, etype: EType) -> Tensor:
        """The ids of edges that are given by their ids, or as a pair `(sources, destinations)`."""
        if not isinstance(edges, tuple):
            return self._ids(edges, "edges", self._relation(etype).num_edges)
        if len(edges) != 2:
            raise DGLError(f"edges must be ids or a pair (sources, destinations), got a tuple of {len(edges)}")
        return self._edges_between(edges[0], edges[1], etype)

    def _edges_between(self, u: Ids, v: Ids, etype: EType) -> Tensor:
        src, dst = self._pairs(u, v, etype)
        ids: Tensor = ts.find_entries(self._relation(etype).matrix, dst, src)
        if len(absent := (ids < 0).nonzero()):
            raise DGLError(f"there is no edge from {int(src[absent[0]])} to {int(dst[absent[0]])}")
        return ids

    def _pairs(self, u: Ids, v: Ids, etype: EType) -> tuple[Tensor, Tensor]:
        relation = self._relation(etype)
        return paired(self._ids(u, "u", relation.num_src), self._ids(v, "v", relation.num_dst))

    def _incident(self, direction: str, nodes: Ids, name: str, etype: EType) -> Tensor:
        """The ids of the nodes' "in" or "out" edges."""
        side = self._relation(etype).side(direction)
        return ts.slice_rows(side, self._ids(nodes, name, side.shape[0])).entry_ids

    def _degrees(self, direction: str, nodes: Ids | str, name: str, etype: EType) -> Tensor | int:
        degrees = self._relation(etype).degrees(direction)
        if is_all(nodes):
            return degrees.clone()
        found = degrees[self._ids(nodes, name, len(degrees))]
        return int(found) if is_one(nodes) else found

    def _in_form(self, form: str, ids: Tensor, etype: EType) -> EdgeList:
        check_choice(form, "form", ("uv", "eid", "all"))
        if form == "eid":
            return ids
        relation = self._relation(etype)
        ends = relation.src.index_select(0, ids), relation.dst.index_select(0, ids)
        return ends if form == "uv" else (*ends, ids)


def paired(src: Tensor, dst: Tensor) -> tuple[Tensor, Tensor]:
    """Two vectors of one length. A single id goes with every one on the other side."""
    if len(src) != len(dst) and 1 not in (len(src), len(dst)):
        raise DGLError(f"u and v must be equally long, or one a single id, got {len(src)} and {len(dst)}")
    return (src.expand_as(dst), dst) if len(src) == 1 else (src, dst.expand_as(src))
