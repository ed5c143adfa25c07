"""The CPU's format for SpMM: a matrix's entries, divided between the row engine and the tile engine.

A *task* is what one thread does at a time: a sequence of *runs*. A run belongs to one engine. The row
engine's runs are lists of *segments*, each some entries of one row. The tile engine's runs are lists of
*windows*, each some entries of a few rows, with the columns in use compacted and sorted into *groups* by the
mask of rows that use them. Nothing is padded, so no added zero can turn an infinity into a NaN.

A row's sum may pass through several runs of its task. It starts at a *source* and ends at a *target*:

| number | as a source | as a target |
|---|---|---|
| negative, `~slot` | that slot of the thread's scratch space | the same |
| from 0, below `rows` | zero | that row of the result |
| from `rows` | | a spill row, for one piece of a hub |
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The columns of `CpuTiles.runs`. FIRST_ITEM indexes `windows` if the label has the TILE bit, and otherwise `segments`.
LABEL, FIRST_ITEM, ITEMS, FIRST_INDEX, FIRST_VALUE, FIRST_GROUP = range(6)
RUN_FIELDS = 6


class CpuTiles(NamedTuple):
    """The index arrays. Values are stored apart, in the order that the runs consume them."""

    task_ptr: NDArray[np.int64]  # (tasks + 1,) into `runs`
    runs: NDArray[np.int64]  # (runs, RUN_FIELDS)
    segments: NDArray[np.int32]  # (segments, 3): length, source, target
    windows: NDArray[np.int32]  # (windows, 1 + 2 * window rows): group count, then each row's source and target
    groups: NDArray[np.uint16]  # (groups, 2): row mask, column count
    indices: NDArray[np.int32]  # a column for each entry of a segment and each column of a group
    hubs: NDArray[np.int32]  # (hubs, 3): row, first spill row, spill row count
    rows: int
    slots: int  # of scratch space, for each thread
    task_rows: int  # the most that one task has

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in self if isinstance(field, np.ndarray))
