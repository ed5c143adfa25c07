"""Batches of point clouds, and what a search of them looks for."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tilesparse.formats.csr import Array, expand

T = TypeVar("T")


class Clouds(NamedTuple, Generic[T]):
    """Cloud `c` is `points[indptr[c]:indptr[c + 1]]`, and may be empty.

    The points are float32 or float64, of shape (n, dims), and every squared distance between them is finite. `indptr`
    is on the host.
    """

    points: T
    indptr: Array

    @property
    def sizes(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    def chunks(self, length: int) -> tuple[Array, Array, Array]:
        """The clouds cut into ranges of at most `length` points: each one's cloud, first point and end."""
        clouds, within = expand(-(-self.sizes // length))
        firsts = self.indptr[clouds] + within * length
        return clouds, firsts, np.minimum(firsts + length, self.indptr[clouds + 1])


class Neighbourhood(NamedTuple):
    """A query's neighbours: the `most` nearest points of its cloud whose squared distances are below `bound`."""

    most: int  # at least 1, and at most the size of the largest cloud
    bound: float  # a number of the points' type, or infinity
    exclude_self: bool  # whether query `i` passes over point `i`
