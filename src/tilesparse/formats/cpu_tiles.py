"""The CPU's format for SpMM: a matrix's entries, divided between the row engine and the tile engine.

A *task* is what one thread does at a time: a sequence of *runs*. A *pass* is a set of tasks that must end before the
next begins. There is one, and another for each of a schedule's sweeps. A run belongs to one engine. The row engine's
runs are lists of *segments*, each some entries of one row. The tile engine's runs are lists of *windows*, each some
entries of a few rows, with the columns in use compacted and sorted into *groups* by the mask of rows that use them.
Nothing is padded, so no added zero can turn an infinity into a NaN.

A row's sum may pass through several runs. It starts at a *source* and ends at a *target*:

| number | as a source | as a target |
|---|---|---|
| negative, `~slot` | that slot of scratch space: the thread's, or with several passes one that all share | the same |
| from 0, below `rows` | zero | that row of the result |
| from `rows` | | a spill row, for one piece of a hub |
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The columns of `CpuTiles.runs`. FIRST_ITEM indexes `windows` if the label has the TILE bit, and otherwise `segments`.
# The run's indices count from the column BASE.
LABEL, FIRST_ITEM, ITEMS, FIRST_INDEX, FIRST_VALUE, FIRST_GROUP, BASE = range(7)
RUN_FIELDS = 7

# Four values and 24 accumulators fill 32 registers. More rows would share few columns, in ever shorter groups.
WINDOW_ROWS = 4
MASKS = 1 << WINDOW_ROWS
_LOADS_TO_SAVE = 4  # A group's loop costs about as much as so many loads of the operand.


def is_worth_grouping(mask: int, entries: int) -> bool:
    """Whether a window's entries with a constant mask get a group. If not, each joins the group of its row alone."""
    rows = mask.bit_count()
    return entries > 0 if rows == 1 else entries * (rows - 1) >= _LOADS_TO_SAVE * rows


class CpuTiles(NamedTuple):
    """The index arrays. Values are stored apart, in the order that the runs consume them."""

    pass_ptr: NDArray[np.int64]  # (passes + 1,) into `tasks`
    tasks: NDArray[np.int64]  # (tasks, 2): the start and the end of each in `runs`
    runs: NDArray[np.int64]  # (runs, RUN_FIELDS)
    segments: NDArray[np.int32]  # (segments, 3): length, source, target
    windows: NDArray[np.int32]  # (windows, 1 + 2 * window rows): group count, then each row's source and target
    groups: NDArray[np.uint16]  # (groups, 2): row mask, column count
    indices: NDArray[np.int32] | NDArray[np.uint16]  # a column for each entry of a segment and each column of a group
    hubs: NDArray[np.int32]  # (hubs, 3): row, first spill row, spill row count
    rows: int
    slots: int  # of scratch space
    task_rows: int  # the most that one task has

    @property
    def has_passes(self) -> bool:
        """Whether it has more than one."""
        return len(self.pass_ptr) > 2

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in self if isinstance(field, np.ndarray))
