"""Adaptive multi-level blocking (AMB): a matrix as SpMV reads it.

Rows come in *windows*, and a window's columns in *segments*, counted from the lowest that it uses. A *slot* is a 16-bit
index into a segment, with a *cell* for each of `run` consecutive columns. A *lane* is up to `LANE_SLOTS` slots of one
row in one segment. In each window and segment the lanes are sorted by length and packed side by side in *chunks* of
`height`. A *step* is one slot of each lane of a chunk.

A cell without an entry holds -0.0, and a stored zero is kept as +0.0, which changes no sum. That is how a kernel keeps
padding from meeting an infinity.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_RUN, MOST_SEGMENT, MOST_WINDOW = 20, 1 << 16, 1 << 15
# A longer stretch of a row takes several lanes, so the padding of a window's segment is under `height` times this.
LANE_SLOTS = 64
# Cells after the last, so that a kernel may load a whole vector at any slot.
SPARE_CELLS = 16


class Blocking(NamedTuple):
    """What the planner decided. Any within the limits above, with no run longer than a row, gives the right product."""

    run: int
    segment: int  # columns


class Amb(NamedTuple):
    """Everything but the values, whose cells `pack` lists step by step, and then lane by lane."""

    row_ptr: NDArray[np.int64]  # (windows + 1,) into the pieces of rows, in the order of work
    window_ptr: NDArray[np.int64]  # (windows + 1,) into the chunks
    chunk_ptr: NDArray[np.int64]  # (chunks + 1,) into the steps
    bases: NDArray[np.int32]  # each chunk's first column
    lanes: NDArray[np.uint16]  # (chunks * height,): each one's row in its window, or if unused one past the last
    indices: NDArray[np.uint16]  # (steps * height,)
    targets: NDArray[np.int32]  # as in `Pieces`, or empty if they count up from 0
    hubs: NDArray[np.int32]  # as in `Pieces`
    rows: int
    height: int
    run: int

    @property
    def cells(self) -> int:
        return len(self.indices) * self.run

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in self if isinstance(field, np.ndarray))


def planes_of(run: int) -> int:
    """The CPU stores each step's values in so many equal parts, far apart, none of which splits a vector.

    A core reads several streams from main memory faster than one.
    """
    return (1, 2, 4)[min(run, 3) - 1]


def in_planes(layout: Amb, cells: NDArray[Any]) -> NDArray[Any]:
    """The cells in the CPU's order."""
    planes = planes_of(layout.run)
    steps = cells[: layout.cells].reshape(-1, planes, layout.height // planes * layout.run)
    return cells if planes == 1 else np.append(steps.swapaxes(0, 1), cells[layout.cells :])


class Stage(NamedTuple):
    """One launch on an accelerator."""

    layout: Amb
    is_one: NDArray[np.bool_] | None  # each cell, in a stage that adds up partial sums
    places: NDArray[np.int64]  # where each lane's sum goes
    source: int  # where those partial sums begin; 0 in the first stage, which reads the dense operand


class Stages(NamedTuple):
    """They all write to one vector of `size`: the result's `rows`, a place for unused lanes, and then partial sums."""

    stages: list[Stage]
    rows: int
    size: int
    has_gaps: bool  # whether some row has no entry, and so is not written

    @property
    def nbytes(self) -> int:
        return sum(stage.layout.nbytes + stage.places.nbytes for stage in self.stages)
