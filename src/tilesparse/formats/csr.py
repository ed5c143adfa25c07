"""Compressed sparse rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    """Compressed rows, and the entry at each position, or None if entries came in row order."""

    csr: Csr
    entry_ids: Array | None


def id_type(count: int) -> type[np.int32 | np.int64]:
    """The narrowest of the two index types that can number `count` things."""
    return np.int32 if count < 2**31 else np.int64


def expand(counts: Array) -> tuple[Array, Array]:
    """For groups of so many items, end to end: each item's group, and its place in that."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]
