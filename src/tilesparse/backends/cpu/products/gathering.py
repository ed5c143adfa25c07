"""Loads of the dense operand, shared by the innermost loops of both engines.

A *turned* strip is loaded with its lanes permuted, where that is cheaper. Sums keep that order until they are
stored, when `straightened` undoes it. There are two cases:

- NumPy's large arrays begin half an AVX2 vector past a cache line, where every other vector would straddle two lines.
  Such a strip is loaded from half a vector further on, and its last vector joins its two ends.
- In bfloat16, one load holds two vectors: a shift widens its even numbers, and a mask its odd ones.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.simd.halves import BFLOAT16, widen
from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Vector, concatenate, joined, load, shuffle


class Operand(NamedTuple):
    """One strip of each row of the dense operand."""

    numbers: Array  # flat, from the strip's first column
    strip: Strip
    is_turned: bool

    def row(self, column: int) -> Array:
        """The row that a column of the matrix multiplies."""
        return self.numbers[column * self.strip.width :]

    def prefetch(self, column: int, part: range | None = None, level: int = 1) -> None:
        self.strip.prefetch(self.numbers, column * self.strip.width, part, level=level)

    def vector(self, row: Array, i: int) -> Vector:
        """Load vector `i` of a `row`, in the accumulators' lane order and type."""
        lanes, offsets = self.strip.lanes, self.strip.offsets
        if not self.is_turned:
            return widen(load(row, offsets[i], lanes))
        if row.dtype == BFLOAT16:
            pairs = load(row, offsets[i - i % 2], 2 * lanes).view(np.int32)
            return (pairs & -1 << 16 if i % 2 else pairs << 16).view(np.float32)
        half = lanes // 2
        if i < len(offsets) - 1:
            return load(row, offsets[i] + half, lanes)
        return concatenate([load(row, offsets[i] + half, half), load(row, 0, half)])

    def straightened(self, sums: Vector) -> Vector:
        """Sums of such vectors, in column order."""
        if not self.is_turned:
            return sums
        turned, lanes, half = sums.parts, self.strip.lanes, self.strip.lanes // 2

        def straight(i: int) -> Vector:
            if self.numbers.dtype != BFLOAT16:
                return shuffle(turned[i - 1], turned[i], range(half, half + lanes))
            places = (i % 2 * half + lane // 2 + lane % 2 * lanes for lane in range(lanes))
            return shuffle(turned[i - i % 2], turned[i | 1], places)

        return joined(map(straight, range(len(turned))))
