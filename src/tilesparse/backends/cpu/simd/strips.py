"""A *strip* is the part of a dense row that a kernel holds in registers at once: some vectors of `lanes` numbers.

To end exactly at the row's end, its last vector may be shifted back over its neighbour, and so may the last strip of a
row that takes several. Lanes covered twice are computed twice, to the same bits, so any width works without masks and
without reading past a row.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tilesparse.backends.cpu.simd.halves import narrow, widen
from tilesparse.formats.csr import Array
from tilesparse.runtime import generator
from tilesparse.runtime.generator import Vector, broadcast, joined, keep_in_memory, passes
from tilesparse.runtime.host import CACHE_LINE, describe_host

# With 16 registers, up to three of these accumulators spill to the stack. That is still quicker than two passes over
# half rows, which use only half of a cache's sets and waste what the hardware prefetches.
_MOST_VECTORS = 16
_MOST_BYTES = 512


@dataclass(frozen=True)
class Strip:
    """A strip of a row of `width` numbers, as a kernel's constant. Arrays are flat, and a half type is converted."""

    dtype: np.dtype[np.generic]  # in the registers
    lanes: int
    vectors: int
    width: int

    @property
    def span(self) -> int:
        """The number of lanes."""
        return self.lanes * self.vectors

    @property
    def covered(self) -> int:
        """The number of distinct columns."""
        return min(self.span, self.width)

    @property
    def count(self) -> int:
        """How many strips cover a row."""
        return -(-self.width // self.covered)

    @property
    def offsets(self) -> tuple[int, ...]:
        """Where each vector begins."""
        return tuple(min(first, self.covered - self.lanes) for first in range(0, self.span, self.lanes))

    @property
    def packed(self) -> "Strip":
        """The same registers with none shifted, for scratch space."""
        return Strip(self.dtype, self.lanes, self.vectors, self.span)

    def starts(self) -> Iterable[int]:
        """The first column of each of a row's strips."""
        return passes(self.width, self.covered)

    def number_at(self, start: int) -> int:
        """Which of a row's strips begins at one of the `starts`."""
        return -(-start // self.covered)

    def filled(self, number: float) -> Vector:
        return joined([broadcast(number, self.dtype, self.lanes)] * len(self.offsets))

    def zeros(self) -> Vector:
        return self.filled(0)

    def load(self, array: Array, start: int) -> Vector:
        row = array[start:]
        return joined(widen(generator.load(row, offset, self.lanes)) for offset in self.offsets)

    def store(self, array: Array, start: int, numbers: Vector, streaming: bool = False) -> None:
        """With the constant `streaming` the stores are non-temporal: they must be aligned, and `fence` must follow."""
        row, write = array[start:], generator.stream if streaming else generator.store
        for offset, vector in zip(self.offsets, numbers.parts, strict=True):
            write(row, offset, narrow(vector, array.dtype))
        if streaming:
            keep_in_memory(row)  # Or LLVM merges the stores with the ordinary ones of another branch.

    def prefetch(
        self, array: Array, start: int, part: range | None = None, *, straddles: bool = True, every: int = 1
    ) -> None:
        """Prefetch the cache lines of the strip, or of the vectors in `part` of it.

        A strip that does not begin on a cache line `straddles` one more. Only one line in `every` is asked for.
        """
        offsets = self.offsets
        part = range(len(offsets)) if part is None else part
        places = [offsets[i] for i in part if i * self.lanes * array.itemsize % CACHE_LINE == 0]
        if straddles and part.stop == len(offsets):
            places.append(offsets[-1] + self.lanes - 1)
        for place in places[::every]:
            generator.prefetch(array, start + place, 1)


def choose_strip(width: int, dtype: np.dtype[np.generic], vector_bytes: int, most: int = _MOST_VECTORS) -> Strip:
    """The strip that covers `width` numbers in the fewest passes, and then with the least overlap."""
    lanes = min(vector_bytes // dtype.itemsize, 1 << (width.bit_length() - 1))
    needed = -(-width // lanes)
    count = -(-needed // min(most, _MOST_BYTES // vector_bytes))
    return Strip(dtype, lanes, -(-needed // count), width)


@functools.lru_cache(maxsize=256)
def host_strip(width: int, dtype: np.dtype[np.generic]) -> Strip:
    """`choose_strip` for this processor."""
    return choose_strip(width, dtype, describe_host().vector_bytes)
