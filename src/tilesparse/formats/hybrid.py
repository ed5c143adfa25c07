"""The accelerators' format for SpMM: padded tiles for the tile engine, and CSR for the remaining entries.

A window's columns in use are compacted and cut into *strips* of 32 sparse columns (not the CPU's strips of a dense
row). Each row of a strip has one word, whose bit `j` says that the row has an entry in the strip's column `j`. Values
are stored without zeros: strip by strip, row by row, and within a row from the lowest bit up. The CSR part's follow.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesparse.formats.csr import Array, Csr

STRIP = 32


class Tiles(NamedTuple):
    """The tile engine's share. A tile is `depth` columns of a window, so each window has whole tiles."""

    window_ptr: NDArray[np.int64]  # (windows + 1,) into the strips
    rows: NDArray[np.int32]  # (windows, height): the matrix's rows, or -1 past the last. A hub may recur.
    columns: NDArray[np.int32]  # (strips, STRIP); padding repeats a column that is in use
    masks: NDArray[np.int32]  # (strips, height)
    starts: NDArray[np.int16]  # (strips, height): where each row's values begin, among the strip's
    strip_ptr: NDArray[np.int64]  # (strips + 1,) into the values
    depth: int

    @property
    def height(self) -> int:
        return int(self.rows.shape[1])

    @property
    def nnz(self) -> int:
        return int(self.strip_ptr[-1])

    def cells(self, first: int, end: int) -> Array:
        """The flat index of each value in strips `first:end` (whole tiles) in a dense (tiles, height, depth) array."""
        bits = np.unpackbits(self.masks[first:end].view(np.uint8), axis=1, bitorder="little")
        strip, within = np.divmod(np.flatnonzero(bits.view(np.bool_)), self.height * STRIP)
        (tile, part), (row, bit) = np.divmod(strip, self.depth // STRIP), np.divmod(within, STRIP)
        return np.asarray((tile * self.height + row) * self.depth + part * STRIP + bit)


class Hybrid(NamedTuple):
    """The index arrays of both engines. Values are stored apart."""

    tiles: Tiles
    rest: Csr  # the row engine's share, with rows in the order that they are visited
    owners: NDArray[np.int32]  # the matrix's row for each row of `rest`. All appear, and a hub may recur.
    rows: int

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in (*self.tiles, *self.rest, self.owners) if isinstance(field, np.ndarray))


def rows_only(csr: Csr) -> Hybrid:
    """The layout of an unplanned matrix: no tiles, and values in CSR order."""
    start, words = np.zeros(1, np.int64), np.empty((0, 1), np.int32)
    tiles = Tiles(start, words, np.empty((0, STRIP), np.int32), words, words.astype(np.int16), start, STRIP)
    return Hybrid(tiles, csr, np.arange(csr.rows, dtype=np.int32), csr.rows)
