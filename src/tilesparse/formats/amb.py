"""The adaptive multi-level blocking (AMB) format for SpMV: sliced ELLPACK with 16-bit indices to blocks of columns.

Rows are cut into windows, and a window's columns into *segments*, counted from the lowest column that it uses. A *slot*
is a 16-bit index into a segment. It stands for `run` consecutive columns, and has a *cell*, one value, for each. A
*lane* is up to `LANE_SLOTS` slots of one row in one segment. In each window and segment the lanes are sorted by length
and packed side by side in *chunks* of `height` lanes. A *step* is one slot of each lane of a chunk.

A padding cell holds -0.0, and a stored zero is kept as +0.0, which changes no sum. So a kernel can recognise padding,
and avoid the NaN that multiplying it by an infinity would give.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_RUN, MOST_SEGMENT, MOST_WINDOW = 20, 1 << 16, 1 << 15
# A longer row takes several lanes, which keeps the padding of a window's segment under `height` times this.
LANE_SLOTS = 64
# Extra cells at the end of the values, so that a kernel may load a whole vector at any slot.
SPARE_CELLS = 16


class Blocking(NamedTuple):
    """The planner's block sizes. Any within the limits above, with `run` at most the matrix's width, are correct."""

    run: int  # consecutive columns for each index
    segment: int  # columns in a segment


class Amb(NamedTuple):
    """The index arrays of an AMB matrix. Values are stored apart: `pack` orders the cells by step, then by lane."""

    row_ptr: NDArray[np.int64]  # (windows + 1,) into the pieces of rows, in the order that they are visited
    window_ptr: NDArray[np.int64]  # (windows + 1,) into the chunks
    chunk_ptr: NDArray[np.int64]  # (chunks + 1,) into the steps
    bases: NDArray[np.int32]  # each chunk's first column
    lanes: NDArray[np.uint16]  # (chunks * height,): each lane's row in its window; if unused, one past the last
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
    """The number of *planes*: separate arrays over which the CPU spreads each step's values, never splitting a vector.

    A core reads several streams from main memory faster than one.
    """
    return (1, 2, 4)[min(run, 3) - 1]


def in_planes(layout: Amb, cells: NDArray[Any]) -> NDArray[Any]:
    """Reorder the cells plane by plane, as the CPU's kernel reads them."""
    planes = planes_of(layout.run)
    steps = cells[: layout.cells].reshape(-1, planes, layout.height // planes * layout.run)
    return cells if planes == 1 else np.append(steps.swapaxes(0, 1), cells[layout.cells :])


class Stage(NamedTuple):
    """One kernel launch of SpMV on an accelerator. Each stage after the first adds up partial sums."""

    layout: Amb
    is_one: NDArray[np.bool_] | None  # in those later stages, whether each cell is a 1 and not padding
    places: NDArray[np.int64]  # the index in the output vector of each lane's sum
    source: int  # where the partial sums that it reads begin; 0 in the first stage, which reads the dense operand


class Stages(NamedTuple):
    """All launches of one SpMV. They write one vector: the result, a dummy for unused lanes, then partial sums."""

    stages: list[Stage]
    rows: int
    size: int
    has_gaps: bool  # whether some row has no entry, and so is not written

    @property
    def nbytes(self) -> int:
        return sum(stage.layout.nbytes + stage.places.nbytes for stage in self.stages)
