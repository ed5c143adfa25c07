"""Loads of the dense operand, shared by the innermost loops of both engines.

A vector that straddles two cache lines costs two loads. There are two ways around that:

- A *packed* operand is an aligned copy, with one array for each strip, in which the strip's vectors lie side by side.
- A *turned* strip is loaded with its lanes permuted. Sums keep that order until they are stored, when `straightened`
  undoes it. If rows begin some lanes past a vector's boundary, as NumPy's do, the loads begin at the next boundary,
  and the last vector joins the strip's two ends.

bfloat16 is turned too: one load holds two vectors, of which a shift widens the even numbers, and a mask the odd ones.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.simd.halves import BFLOAT16, widen
from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.backends.cpu.traffic import TURN_BYTES, Traffic
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Team, Vector, concatenate, inline, joined, load, parallel, shuffle, store

_TASK_ROWS = 256


class Operand(NamedTuple):
    """One strip of each row of the dense operand."""

    numbers: Array  # flat, from the strip's first column
    strip: Strip
    traffic: Traffic

    @staticmethod
    def of(x: Array, strip: Strip, start: int, traffic: Traffic) -> "Operand":
        """The strip that begins at a column, in an operand that may be packed."""
        if traffic.is_packed:
            return Operand(x[strip.number_at(start)].reshape(-1), strip.packed, traffic)
        return Operand(x.reshape(-1)[start:], strip, traffic)

    def from_row(self, base: int) -> "Operand":
        return self._replace(numbers=self.row(base))

    def row(self, column: int) -> Array:
        """The row that a column of the matrix multiplies."""
        return self.numbers[column * self.strip.width :]

    def prefetch(self, column: int, part: range | None = None) -> None:
        self.strip.prefetch(
            self.numbers, column * self.strip.width, part, straddles=self.traffic.straddles, every=self.traffic.every
        )

    def vector(self, row: Array, i: int) -> Vector:
        """Load vector `i` of a `row`, in the accumulators' lane order and type."""
        lanes, offsets, turn = self.strip.lanes, self.strip.offsets, self.traffic.turn
        if not turn:
            return widen(load(row, offsets[i], lanes))
        if row.dtype == BFLOAT16:
            pairs = load(row, offsets[i - i % 2], 2 * lanes).view(np.int32)
            return (pairs & -1 << 16 if i % 2 else pairs << 16).view(np.float32)
        if i < len(offsets) - 1:
            return load(row, offsets[i] + turn, lanes)
        step = TURN_BYTES // row.itemsize
        return concatenate([load(row, (offsets[i] + turn + k) % self.strip.span, step) for k in range(0, lanes, step)])

    def vectors(self, column: int) -> Vector:
        """All the vectors of a column's row."""
        row = self.row(column)
        return joined(self.vector(row, i) for i in range(self.strip.vectors))

    def straightened(self, sums: Vector) -> Vector:
        """Sums of such vectors, in column order."""
        turned, lanes, turn = sums.parts, self.strip.lanes, self.traffic.turn
        if not turn:
            return sums

        def straight(i: int) -> Vector:
            if self.numbers.dtype != BFLOAT16:
                return shuffle(turned[i - 1], turned[i], range(lanes - turn, 2 * lanes - turn))
            places = (i % 2 * (lanes // 2) + lane // 2 + lane % 2 * lanes for lane in range(lanes))
            return shuffle(turned[i - i % 2], turned[i | 1], places)

        return joined(map(straight, range(len(turned))))


@inline
def pack(team: Team, x: Array, packed: Array, scales: Array | None, strip: Strip) -> None:
    """Fill `packed`, of (copies, strips, rows, span), with each row of `x` times any scale of its own."""
    rows = _TASK_ROWS if len(packed) == 1 else max(len(x), 1)  # A thread's own copy is the one task in its share.
    tasks = -(-len(x) // rows)
    for number, _ in parallel(team, len(packed) * tasks):
        copy, task = packed[number // tasks], number % tasks
        for row in range(task * rows, min((task + 1) * rows, len(x))):
            for start in strip.starts():
                own = copy[strip.number_at(start), row]
                for i, offset in enumerate(strip.offsets):
                    numbers = load(x[row], start + offset, strip.lanes)
                    store(own, i * strip.lanes, numbers if scales is None else numbers * scales[row])
