"""Collect a text file's entries in COO arrays, mirror them, and build the matrix."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilesparse.api.matrix.conversion import assemble
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, wrap
from tilesparse.formats.csr import Array
from tilesparse.io.faults import check_size
from tilesparse.runtime.headroom import has_room
from tilesparse.runtime.limits import check_fits, memory_bytes


class Entries(NamedTuple):
    """Entry `k` is `(row[k], col[k])`. A pattern has no values."""

    row: Array
    col: Array
    values: Array | None

    def matrix(self, shape: tuple[int, int]) -> SparseMatrix:
        """Build a matrix that takes over the arrays. The ids must be int32 and already checked against `shape`."""
        check_size(shape, len(self.row), "the matrix")
        return wrap(assemble(shape, (self.row, self.col), None, IndexSpec("numpy", "int32"))._with_source(self.values))

    def mirrored(self, transform: np.ufunc = np.positive, *, once: bool = False) -> "Entries":
        """Append (j, i) for each off-diagonal (i, j). With `once`, skip entries whose mirror is already listed."""
        row, col, values = self
        chosen = (row != col) & ~self.has_listed_mirror() if once else row != col
        values = None if values is None else np.concatenate([values, transform(values[chosen])])
        return Entries(np.concatenate([row, col[chosen]]), np.concatenate([col, row[chosen]]), values)

    def has_listed_mirror(self) -> Array:
        """A mask of the entries that pair off, one to one, with a listed mirror of the same value."""
        row, col, values = self
        is_paired, is_above = np.zeros(len(row), bool), row < col
        if not (is_above.any() and (row > col).any()):
            return is_paired
        cells = np.minimum(row, col).astype(np.int64) << 31 | np.maximum(row, col)
        if np.diff(np.sort(cells)).all():
            return is_paired
        keys = [cells] if values is None else [values.view(np.int64), cells]
        order = np.lexsort([is_above, *keys])
        is_first = np.concatenate([[True], np.any([np.diff(key[order]) != 0 for key in keys], axis=0)])
        group, is_above = np.cumsum(is_first) - 1, is_above[order]
        place, above = np.arange(len(row)) - np.flatnonzero(is_first)[group], np.bincount(group, is_above)[group]
        below = np.bincount(group)[group] - above
        is_paired[order] = np.where(is_above, place - below, place) < np.minimum(above, below)
        return is_paired


class Collector:
    """Gathers each block's entries, and keeps their line numbers for errors that are found only at the end."""

    def __init__(self, expected: int) -> None:
        """Reserving the `expected` entries avoids regrowing. Pages that are never written take no memory."""
        self._expected = expected if has_room(64 * expected) and 16 * expected < memory_bytes() else 0
        self._columns: list[Array] = [np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)]
        self._lines: list[tuple[int, Sequence[int]]] = []
        self.count = 0

    def add(self, lines: Sequence[int], *row_col_values: Array) -> None:
        self._lines.append((start := self.count, lines if isinstance(lines, range) else array("q", lines)))
        self.count += len(lines)
        check_fits(8 * self.count, "the matrix so far")
        for at, part in enumerate(row_col_values if len(lines) else ()):
            if self.count > len(earlier := self._columns[at]):
                self._columns[at] = np.empty(max(self.count, 3 * start // 2, self._expected), part.dtype)
                self._columns[at][:start] = earlier[:start]
            self._columns[at][start : self.count] = part

    def line(self, entry: int) -> int:
        """The line number on which an entry was listed."""
        return next(lines[entry - first] for first, lines in reversed(self._lines) if first <= entry)

    def take(self, *, is_weighted: bool) -> Entries:
        """Trim the arrays and return them. The collector takes no more entries afterwards."""
        (row, col, values), self._columns = self._columns, []
        for column in (row, col, values)[: 2 + is_weighted]:
            column.resize(self.count, refcheck=False)
        return Entries(row, col, values if is_weighted else None)
