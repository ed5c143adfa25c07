"""Questions about a graph's edges."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import ALL, DGLError, check_choice, is_all, translated
from tilesparse.dgl.ids import as_tensor, is_one
from tilesparse.dgl.schema import Schema
from tilesparse.dgl.sparse.matrix import SparseMatrix
from tilesparse.dgl.views import Members


class Queries(Schema):
    """The part of `DGLGraph` that answers them."""

    @property
    def edges(self) -> Members:
        """`edges(form, order, etype)` lists them, and `edges[etype].data` has their features."""
        return Members(self.all_edges, self._edges)

    @property
    def is_multigraph(self) -> bool:
        return any(ts.coalesce(each.matrix).nnz < each.num_edges for each in self._relations)

    def all_edges(self, form: str = "uv", order: str | None = "eid", etype: Any = None) -> Any:
        """Their ends ("uv"), ids ("eid") or "all" three, by id or by source and destination ("srcdst")."""
        check_choice(order, "order", ("eid", "srcdst", None))
        relation = self._relation(etype)
        if order == "srcdst":
            ids = ts.sort(relation.side("out")).entry_ids
            return _in_form(form, relation.src[ids], relation.dst[ids], ids)
        ids = None if form == "uv" else self._count_to(relation.num_edges)
        return _in_form(form, relation.src.clone(), relation.dst.clone(), ids)

    def in_edges(self, v: Any, form: str = "uv", etype: Any = None) -> Any:
        """The edges into these nodes, node by node."""
        return self._incident("in", v, form, etype)

    def out_edges(self, u: Any, form: str = "uv", etype: Any = None) -> Any:
        """The edges out of these nodes, node by node."""
        return self._incident("out", u, form, etype)

    def predecessors(self, v: Any, etype: Any = None) -> Tensor:
        return self.in_edges(v, etype=etype)[0]

    def successors(self, v: Any, etype: Any = None) -> Tensor:
        return self.out_edges(v, etype=etype)[1]

    def in_degrees(self, v: Any = ALL, etype: Any = None) -> Any:
        """One node gives an `int`."""
        return self._degrees("in", v, etype)

    def out_degrees(self, u: Any = ALL, etype: Any = None) -> Any:
        """One node gives an `int`."""
        return self._degrees("out", u, etype)

    def find_edges(self, eid: Any, etype: Any = None) -> tuple[Tensor, Tensor]:
        """The ends of these edges."""
        relation = self._relation(etype)
        ids = self._ids(eid, "eid", relation.num_edges)
        return relation.src[ids], relation.dst[ids]

    def has_nodes(self, vid: Any, ntype: str | None = None) -> Any:
        """One id gives a `bool`."""
        ids = self._ids(vid, "vid") if isinstance(vid, Tensor) else as_tensor(vid, "vid").to(self.device)
        found = (ids >= 0) & (ids < self._nodes(ntype).size)
        return bool(found) if is_one(vid) else found

    def has_edges_between(self, u: Any, v: Any, etype: Any = None) -> Any:
        """One pair gives a `bool`."""
        found = ts.find_entries(self._relation(etype).matrix, *self._pairs(u, v, etype)[::-1]) >= 0
        return bool(found) if is_one(u) and is_one(v) else found

    def edge_ids(self, u: Any, v: Any, return_uv: bool = False, etype: Any = None) -> Any:
        """The lowest id of an edge between each pair. With `return_uv`, every such edge as `(u, v, id)`."""
        relation, (src, dst) = self._relation(etype), self._pairs(u, v, etype)
        if return_uv:
            rows, ids = ts.slice_rows(relation.side("out"), src)
            pair, reached = rows.coo()
            ids = ids[reached == dst[pair]]
            return relation.src[ids], relation.dst[ids], ids
        ids = ts.find_entries(relation.matrix, dst, src)
        if len(absent := (ids < 0).nonzero()):
            raise DGLError(f"there is no edge from {int(src[absent[0]])} to {int(dst[absent[0]])}")
        return int(ids) if is_one(u) and is_one(v) else ids

    def adj(self, etype: Any = None, eweight_name: str | None = None) -> SparseMatrix:
        """A matrix of `dgl.sparse` whose rows are sources, with ones or a feature as its values."""
        relation = self._relation(etype)
        return SparseMatrix(
            relation.reversed().to(torch.int64), None if eweight_name is None else self._edges(etype)[eweight_name]
        )

    def adjacency_matrix(self, etype: Any = None) -> SparseMatrix:
        return self.adj(etype)

    def adj_external(
        self, transpose: bool = False, ctx: Any = "cpu", scipy_fmt: str | None = None, etype: Any = None
    ) -> Any:
        """The same as a sparse tensor on `ctx`, or in SciPy's "coo" or "csr"."""
        check_choice(scipy_fmt, "scipy_fmt", (None, "coo", "csr"))
        relation = self._relation(etype).reversed() if transpose else self._relation(etype)
        ends, shape = torch.stack([relation.src, relation.dst]).long(), (relation.num_src, relation.num_dst)
        if scipy_fmt is None:
            return torch.sparse_coo_tensor(
                ends, torch.ones(relation.num_edges), shape, device=ctx, check_invariants=False
            )
        ones = np.ones(relation.num_edges, np.int64)
        import scipy.sparse

        if scipy_fmt == "coo":
            return scipy.sparse.coo_matrix((ones, tuple(ends.numpy(force=True))), shape)
        indptr, indices, _ = (each.numpy(force=True) for each in relation.side("out").csr())
        return scipy.sparse.csr_matrix((ones, indices, indptr), shape)

    def _pairs(self, u: Any, v: Any, etype: Any) -> tuple[Tensor, Tensor]:
        relation = self._relation(etype)
        src, dst = self._ids(u, "u", relation.num_src), self._ids(v, "v", relation.num_dst)
        return paired(src, dst)

    @translated
    def _incident(self, direction: str, nodes: Any, form: str, etype: Any) -> Any:
        relation = self._relation(etype)
        ids = ts.slice_rows(relation.side(direction), self._ids(nodes, "the nodes")).entry_ids
        return _in_form(form, relation.src[ids], relation.dst[ids], ids)

    def _degrees(self, direction: str, nodes: Any, etype: Any) -> Any:
        degrees = self._relation(etype).degrees(direction)
        if is_all(nodes):
            return degrees.clone()
        found = degrees[self._ids(nodes, "the nodes", len(degrees))]
        return int(found) if is_one(nodes) else found


def paired(src: Tensor, dst: Tensor) -> tuple[Tensor, Tensor]:
    """Two vectors of one length. A single id goes with every one on the other side."""
    if len(src) != len(dst) and 1 not in (len(src), len(dst)):
        raise DGLError(f"u and v must be equally long, or one a single id, got {len(src)} and {len(dst)}")
    return (src.expand_as(dst), dst) if len(src) == 1 else (src, dst.expand_as(src))


def _in_form(form: str, src: Tensor, dst: Tensor, ids: Any) -> Any:
    check_choice(form, "form", ("uv", "eid", "all"))
    return {"uv": (src, dst), "eid": ids, "all": (src, dst, ids)}[form]
