"""Load and store a row's accumulators in SpMM, at the sources and targets that `formats/cpu_tiles.py` defines."""

from typing import NamedTuple

from tilesparse.backends.cpu.products.gathering import Operand
from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Vector, inline

_NARROW = 32  # In strips of at most this many numbers, prefetching the result costs more than it saves.


class Sums(NamedTuple):
    """Where one strip of the rows' sums goes. The arrays are flat, and the first two begin at the strip's column."""

    strip: Strip
    result: Array
    spill: Array
    slots: Array  # scratch space, with a packed strip in each slot
    rows: int
    divisors: Array | None  # one for each row, for a mean
    streaming: bool  # a constant: whether the result takes non-temporal stores
    has_passes: bool  # a constant: whether all threads share the slots, which are then too many to stay in cache
    # With this, finished rows are stored one after another. It holds their count, and then which rows they are.
    arrivals: Array | None = None

    @inline
    def load(self, source: int) -> Vector:
        """A row's sum so far, or zeros if it starts here."""
        if source >= 0:
            return self.strip.zeros()
        return self.strip.packed.load(self.slots, ~source * self.strip.span)

    @inline
    def prefetch(self, source: int, target: int) -> None:
        """Prefetch the lines that `load` and `store` will use. Hardware prefetch cannot predict a plan's row order."""
        if self.has_passes and (source | target) < 0:
            self.strip.packed.prefetch(self.slots, ~min(source, target) * self.strip.span, straddles=False)
        if self.strip.span > _NARROW and not self.streaming and self.arrivals is None and 0 <= target < self.rows:
            self.strip.prefetch(self.result, target * self.strip.width)

    @inline
    def store(self, target: int, sums: Vector, x: Operand) -> None:
        """Store a sum of rows of `x` to its scratch slot, spill row or result row."""
        strip = self.strip
        if target < 0:
            strip.packed.store(self.slots, ~target * strip.span, sums)
            return
        sums = x.straightened(sums)
        if target >= self.rows:
            strip.store(self.spill, (target - self.rows) * strip.width, sums)
        else:
            sums = finished(sums, self.divisors, target)
            strip.store(self.result, self._place(target) * strip.width, sums, self.streaming)

    @inline
    def _place(self, row: int) -> int:
        if self.arrivals is None:
            return row
        place = int(self.arrivals[0])
        self.arrivals[0], self.arrivals[1 + place] = place + 1, row
        return place


def finished(sums: Vector, divisors: Array | None, row: int) -> Vector:
    """A row's final value: its sum, divided by its divisor for a mean."""
    return sums if divisors is None else sums / divisors[row]
