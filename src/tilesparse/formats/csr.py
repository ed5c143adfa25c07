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
        return len(self.indptr) - 1

    @property
    def nnz(self) -> int:
        return len(self.indices)


def id_type(count: int) -> type[np.int32 | np.int64]:
    """The narrowest of the two index types that can number `count` things."""
    return np.int32 if count < 2**31 else np.int64
