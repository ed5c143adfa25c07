"""A graph's edges as NumPy arrays, for the transforms that run on the host."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.transforms.common import homogeneous_relation

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Adjacency(NamedTuple):
    """A square matrix whose rows are sources. The weights of parallel edges add up."""

    src: Integers
    dst: Integers
    weights: Floats
    size: int

    @staticmethod
    def of(g: DGLGraph, caller: str) -> "Adjacency":
        """For a homogeneous graph, with weights of one."""
        relation = homogeneous_relation(g, caller)
        src, dst = (ids.numpy(force=True).astype(np.int64, copy=False) for ids in (relation.src, relation.dst))
        return Adjacency(src, dst, np.ones(len(src)), relation.num_src)

    def dense(self) -> Floats:
        """For a graph that is small, or has a good share of all possible edges."""
        cells = np.bincount(self.src * self.size + self.dst, self.weights, self.size**2)
        return cells.astype(np.float64, copy=False).reshape(self.size, self.size)

    def sparse(self) -> "csr_matrix[np.float64]":
        """With sorted rows."""
        from scipy.sparse import csr_matrix

        return csr_matrix((self.weights, (self.src, self.dst)), (self.size, self.size))

    def normalized(self) -> "Adjacency":
        """Each weight divided by the roots of both ends' in-degrees, or of 1 where that is 0."""
        factors = np.bincount(self.dst, minlength=self.size).clip(1) ** -0.5
        return self._replace(weights=self.weights * (factors[self.src] * factors[self.dst]))


def float32_like(g: DGLGraph, array: Floats) -> torch.Tensor:
    """A result on the graph's device."""
    return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(g.device)
