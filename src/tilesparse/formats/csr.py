"""Compressed sparse rows (CSR), and helpers for its index arrays."""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from tilesparse.formats.tensor import Tensor

Array = NDArray[Any]


class Csr(NamedTuple):
    """A structure without values. Columns may be unsorted and may repeat.

    A *position* is an index into `indices`. It is the entry's id only where the entries came in row order.
    """

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    cols: int

    @property
    def rows(self) -> int:
        return int(self.indptr.shape[0]) - 1

    @property
    def nnz(self) -> int:
        return int(self.indices.shape[0])


class Compressed(NamedTuple):
    """A CSR structure with the entry id at each position. `entry_ids` is None if the entries came in row order."""

    csr: Csr
    entry_ids: Array | None

    @staticmethod
    def of(indptr: Tensor, indices: Tensor, cols: int, entry_ids: Tensor | None = None) -> "Compressed":
        """Build one from tensors of any framework. The fields are typed as NumPy arrays, which they are on the host."""
        return Compressed(Csr(cast(Array, indptr), cast(Array, indices), cols), cast("Array | None", entry_ids))


class Band(NamedTuple):
    """The cells with `low <= column - slope * row <= high`: diagonals if `slope` is 1, and columns if it is 0."""

    low: int
    high: int
    slope: int


def id_type(count: int) -> type[np.int32 | np.int64]:
    """The narrowest of the two index types that can number `count` things."""
    return np.int32 if count < 2**31 else np.int64


def expand(counts: Array) -> tuple[Array, Array]:
    """For consecutive groups of `counts` items: each item's group, and its index within that group."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]


def entry_at(entry_ids: Array | None, position: int) -> int:
    """`entry_ids[position]`, where None is the identity. Kernels call it too."""
    return position if entry_ids is None else cast(int, entry_ids[position])


def entries_at(positions: Array | None, entry_ids: Array | None) -> Array | None:
    """`entry_ids[positions]`, where None on either side is the identity. The padding position `nnz` maps to itself."""
    if positions is None or entry_ids is None:
        return entry_ids if positions is None else positions
    return np.concatenate([entry_ids, [len(entry_ids)]], dtype=positions.dtype).take(positions)
