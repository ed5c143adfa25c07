"""The inner loop of SpMV: one chunk of the AMB format (`formats/amb.py`), with every lane's sum in registers.

If the run length is a power of two that fits in a vector, several lanes share one. Otherwise each lane has a vector of
sums to itself, and its run is loaded in as many parts as it takes.
"""

from typing import NamedTuple, cast

import numpy as np

from tilesparse.formats.amb import planes_of
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import (
    Vector,
    broadcast,
    concatenate,
    fma,
    inline,
    joined,
    load,
    prefetch,
    shuffle,
    where,
)
from tilesparse.runtime.host import CACHE_LINE

# The prefetch distance for values, over all planes together. Hardware prefetch stops at each page boundary.
_AHEAD_BYTES = 2048


class ChunkShape(NamedTuple):
    """The constants of a kernel: a chunk's height and run, and the lanes of a vector."""

    height: int
    run: int
    lanes: int

    @property
    def span(self) -> int:
        """How many sums a lane of the chunk has."""
        return min(1 << (self.run - 1).bit_length(), self.lanes)

    @property
    def group(self) -> int:
        """How many lanes of the chunk share a vector."""
        return self.lanes // self.run if self.run == self.span else 1


def _padded(array: Array, start: int, count: int, size: int) -> Vector:
    """Load `count` numbers, and pad the vector with zeros up to `size`."""
    vector = load(array, start, count)
    return vector if count == size else shuffle(vector, vector.filled(0), (min(k, count) for k in range(size)))


def load_indices(indices: Array, start: int, count: int) -> list[int]:
    """Load indices several to a word, which leaves the load ports free for the operand."""
    each, bits = 8 // indices.itemsize, 8 * indices.itemsize
    words = [cast(int, load(indices, start + first, each).view(np.int64).lane(0)) for first in range(0, count, each)]
    return [word >> bits * k & (1 << bits) - 1 for word in words for k in range(each)]


def _add_step(
    shape: ChunkShape, sums: Vector, indices: Array, planes: tuple[Array, ...], x: Array, slot: int, careful: bool
) -> Vector:
    """Add a step, from `slot` on, to `sums`. If `careful`, padding is masked out."""
    size, plane_lanes = shape.group * shape.span, shape.height // len(planes)
    cells, step_cells = [plane[slot // len(planes) * shape.run :] for plane in planes], plane_lanes * shape.run
    for plane in () if careful else cells:
        for line in range(0, step_cells, CACHE_LINE // x.itemsize):
            prefetch(plane, _AHEAD_BYTES // len(planes) // x.itemsize + line)
    columns, added = load_indices(indices, slot, shape.height), []
    for partial, first in zip(sums.parts, range(0, shape.height, shape.group), strict=True):
        for part in range(0, shape.run, shape.span):
            count = min(shape.span, shape.run - part)
            runs = [_padded(x, column + part, count, shape.span) for column in columns[first : first + shape.group]]
            # Values past a run's end are multiplied by zeros. An infinite one gives NaN, and so the careful pass.
            at = first % plane_lanes * shape.run + part
            values = _padded(cells[first // plane_lanes], at, count * shape.group if careful else size, size)
            numbers = concatenate(runs)
            if careful:
                bits = np.dtype(f"i{x.itemsize}")
                numbers = where(values.view(bits) != values.filled(-0.0).view(bits), numbers, 0)
            partial = fma(values, numbers, partial)
        added.append(partial)
    return joined(added)


def _totals(shape: ChunkShape, sums: Vector) -> Vector:
    """One number for each lane of the chunk."""
    totals = concatenate(sums.parts)
    while totals.lanes > shape.height:
        even, odd = (shuffle(totals, totals, range(k, totals.lanes, 2)) for k in (0, 1))
        totals = even + odd
    return totals


@inline
def _lane_sums(
    shape: ChunkShape, indices: Array, values: Array, x: Array, first: int, end: int, careful: bool
) -> Vector:
    count = planes_of(shape.run)
    planes = tuple(values[plane * (len(indices) // count * shape.run) :] for plane in range(count))
    sums = joined([broadcast(0, x.dtype, shape.group * shape.span)] * (shape.height // shape.group))
    for slot in range(first * shape.height, end * shape.height, shape.height):
        sums = _add_step(shape, sums, indices, planes, x, slot, careful)
    return _totals(shape, sums)


@inline
def add_chunk(
    shape: ChunkShape, indices: Array, values: Array, x: Array, first: int, end: int, rows: Array, sums: Array
) -> None:
    """Add each lane's sum over a range of steps to its item of `rows` in `sums`. `x` begins at the chunk's base.

    A chunk that gives a NaN is recomputed with its padding masked out, since padding times an infinity is NaN too.
    """
    found = _lane_sums(shape, indices, values, x, first, end, False)
    if (found != found).bits():
        found = _lane_sums(shape, indices, values, x, first, end, True)
    for lane in tuple(range(shape.height)):
        sums[rows[lane]] += found.lane(lane)
