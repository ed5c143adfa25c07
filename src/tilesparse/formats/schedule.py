"""A plan's schedule: the order of work and each entry's engine, apart from how any device stores them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesparse.formats.csr import Csr

# A longer row is a hub, and is cut into pieces of this many entries, which different threads may sum. The
# cuts are fixed so that the sum does not depend on the thread count. Saved plans count pieces by this number.
PIECE = 8192

# An entry's label is `panel * PANEL`, plus any of the two flags. A block visits its entries in label order.
TILE = 1  # The tile engine has the entry.
FAR = 2  # Its row of the dense operand is probably not in a cache near the core, and is worth prefetching.
PANEL = 4
LABELS = 256
PANELS = LABELS // PANEL


class Pieces(NamedTuple):
    """A structure with its hubs cut. Every other row is one piece."""

    csr: Csr  # a row for each piece, over the same `indices`
    targets: NDArray[np.int32]  # each piece's row, or for a hub's piece the row count plus its spill row
    hubs: NDArray[np.int32]  # (hubs, 3): row, first spill row, spill row count
    rows: int


class Schedule(NamedTuple):
    """An order of pieces, cut into blocks, and a label for each entry.

    A block's first `window_rows` pieces are its first window, and so on. Any permutation, any cuts and any
    labels give the right product; good ones give it quickly.

    Each of the last `sweeps` of the `PANELS` is a *sweep*: all blocks finish the panels before it, and then all take
    it.
    """

    order: NDArray[np.int32]
    block_ptr: NDArray[np.int64]
    labels: NDArray[np.uint8]  # by position
    window_rows: int
    sweeps: int = 0
