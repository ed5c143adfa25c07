"""Where a matrix's entries are, in whichever forms have been asked for so far.

A structure serves its transpose too: every method takes `flipped`. Nothing here takes a lock. Two threads may
derive the same form at once, and the first to finish is kept.
"""

from typing import Any, NamedTuple

import numpy as np

from tilesparse.backends.cpu.convert import compress, expand_rows
from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.layout import Layout
from tilesparse.planning.direct import direct_layout
from tilesparse.planning.pieces import cut_hubs
from tilesparse.runtime.limits import check_fits


class Compressed(NamedTuple):
    """Compressed rows, and the entry at each position, or None if entries came in row order."""

    csr: Csr
    entry_ids: Array | None

    def by_entry(self, by_position: Array) -> Array:
        """Per-position data in entry order."""
        if self.entry_ids is None:
            return by_position
        result = np.empty_like(by_position)
        result[self.entry_ids] = by_position
        return result


class Structure:
    """Valid int32 indices that nobody else can write to."""

    def __init__(self, shape: tuple[int, int], given: Compressed | tuple[Array, Array]) -> None:
        self.shape = shape
        self._compressed: dict[bool, Compressed] = {}
        self._layouts: dict[bool, Layout] = {}
        self.resident: dict[Any, Any] = {}  # see `resident.py`
        self._coordinates = None
        if isinstance(given, Compressed):
            self._compressed[False], self.nnz = given, given.csr.nnz
        else:
            self._coordinates, self.nnz = given, len(given[0])

    def coordinates(self, flipped: bool) -> tuple[Array, Array]:
        """Rows and columns in entry order."""
        if self._coordinates is not None:
            row, col = self._coordinates
        else:
            given = self._compressed[False]
            row, col = given.by_entry(expand_rows(given.csr)), given.by_entry(given.csr.indices)
        return (col, row) if flipped else (row, col)

    def compressed(self, flipped: bool) -> Compressed:
        """Compressed rows. Within a row, entries keep their order."""
        if flipped not in self._compressed:
            rows, cols = self.shape[::-1] if flipped else self.shape
            check_fits(48 * rows + 16 * self.nnz, f"indexing the rows of a {rows:,} x {cols:,} matrix")
            self._compressed.setdefault(flipped, Compressed(*compress(*self.coordinates(flipped), rows, cols)))
        return self._compressed[flipped]

    def layout(self, flipped: bool) -> tuple[Layout, None]:
        """The layout for unplanned products. It takes values by position, as the None says."""
        if flipped not in self._layouts:
            self._layouts.setdefault(flipped, direct_layout(cut_hubs(self.compressed(flipped).csr)))
        return self._layouts[flipped], None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.shape, *self.coordinates(False))


def _unpickle(shape: tuple[int, int], row: Array, col: Array) -> Structure:
    return Structure(shape, (np.array(row), np.array(col)))  # A pickle's buffers may be the caller's to write.
