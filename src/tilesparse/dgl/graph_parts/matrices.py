"""A graph's adjacency and incidence matrices."""

from typing import TYPE_CHECKING, Literal, overload

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graph_parts.queries import Queries
from tilesparse.dgl.hints import Device, EType
from tilesparse.dgl.sparse.matrix import SparseMatrix

if TYPE_CHECKING:
    from scipy.sparse import coo_matrix, csr_matrix


class Matrices(Queries):
    """The part of `DGLGraph` that gives its edges as matrices."""

    def adj(self, etype: EType = None, eweight_name: str | None = None) -> SparseMatrix:
        """A matrix of `dgl.sparse` whose rows are sources, with ones or a feature as its values."""
        relation = self._relation(etype)
        transposed = relation.kept("adjacency", lambda: relation.reversed().to(torch.int64))
        return SparseMatrix(transposed, None if eweight_name is None else self._edges(etype)[eweight_name])

    def adjacency_matrix(self, etype: EType = None) -> SparseMatrix:
        """`adj`, with ones."""
        return self.adj(etype)

    @overload
    def adj_external(
        self, transpose: bool = ..., ctx: Device = ..., scipy_fmt: None = ..., etype: EType = ...
    ) -> Tensor: ...
    @overload
    def adj_external(
        self, transpose: bool = ..., ctx: Device = ..., *, scipy_fmt: Literal["coo"], etype: EType = ...
    ) -> "coo_matrix[np.int64]": ...
    @overload
    def adj_external(
        self, transpose: bool = ..., ctx: Device = ..., *, scipy_fmt: Literal["csr"], etype: EType = ...
    ) -> "csr_matrix[np.int64]": ...
    def adj_external(
        self, transpose: bool = False, ctx: Device = "cpu", scipy_fmt: str | None = None, etype: EType = None
    ) -> "Tensor | coo_matrix[np.int64] | csr_matrix[np.int64]":
        """The same as a sparse tensor on `ctx`, or in SciPy's "coo" or "csr"."""
        check_choice(scipy_fmt, "scipy_fmt", (None, "coo", "csr"))
        relation = self._relation(etype).reversed() if transpose else self._relation(etype)
        shape = relation.num_src, relation.num_dst
        if scipy_fmt is None:
            return _sparse_tensor(relation.src, relation.dst, torch.ones(relation.num_edges), shape, ctx)
        import scipy.sparse

        ones = np.ones(relation.num_edges, np.int64)
        if scipy_fmt == "coo":
            rows, cols = torch.stack([relation.src, relation.dst]).long().numpy(force=True)
            return scipy.sparse.coo_matrix((ones, (rows, cols)), shape)
        indptr, indices, _ = (each.numpy(force=True) for each in relation.side("out").csr())
        return scipy.sparse.csr_matrix((ones, indices, indptr), shape)

    def adj_tensors(self, fmt: str, etype: EType = None) -> tuple[Tensor, ...]:
        """For "coo" the sources and destinations. For "csr" (by source) or "csc", pointers, neighbours and edge ids."""
        check_choice(fmt, "fmt", ("coo", "csr", "csc"))
        if fmt == "coo":
            return self.edges(etype=etype)
        return tuple(self._relation(etype).side("out" if fmt == "csr" else "in").csr())

    def inc(self, typestr: str, ctx: Device = "cpu", etype: EType = None) -> Tensor:
        """The incidence matrix, a sparse tensor with a row for each node and a column for each edge.

        "in" has 1 at each edge's destination, and "out" at its source. "both" has -1 at the source and 1 at the
        destination, and nothing for a loop.
        """
        check_choice(typestr, "typestr", ("in", "out", "both"))
        relation = self._relation(etype)
        edges = self._count_to(relation.num_edges)
        if typestr != "both":
            nodes, count = (relation.dst, relation.num_dst) if typestr == "in" else (relation.src, relation.num_src)
            return _sparse_tensor(nodes, edges, torch.ones(len(edges)), (count, len(edges)), ctx)
        if len(set(self._types.ends[self.get_etype_id(etype)])) > 1:
            raise DGLError(f"'both' needs the same nodes at both ends, unlike {self.to_canonical_etype(etype)}")
        edges = edges[relation.src != relation.dst]
        nodes = torch.cat([relation.src[edges], relation.dst[edges]])
        signs = torch.tensor([-1.0, 1.0]).repeat_interleave(len(edges))
        return _sparse_tensor(nodes, edges.repeat(2), signs, (relation.num_src, relation.num_edges), ctx)

    incidence_matrix = inc


def _sparse_tensor(rows: Tensor, cols: Tensor, values: Tensor, shape: tuple[int, int], device: Device) -> Tensor:
    indices = torch.stack([rows, cols]).long()
    return torch.sparse_coo_tensor(indices, values, shape, device=device, check_invariants=False)
