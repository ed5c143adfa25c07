"""Register blocking for dense rows that are divided into heads.

A row has `heads` heads of `depth` numbers. A *band* is the part of it held in registers at once: the same strip of
several neighbouring heads, so that short heads fill the registers too. A row without heads is one head.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import (
    Vector,
    broadcast,
    concatenate,
    constant,
    fma,
    inline,
    joined,
    load,
    passes,
    shuffle,
    store,
    where,
)
from tilesparse.runtime.host import describe_host

_MOST_VECTORS = 8  # Half of AVX2's registers, since most loops hold a second band beside their accumulators.


@dataclass(frozen=True)
class Band(Strip):
    """`vectors` vectors of each of `together` heads. Several heads share a band only if it spans each."""

    heads: int
    together: int

    @property
    def depth(self) -> int:
        return self.width // self.heads

    @property
    def covered(self) -> int:
        """The number of distinct columns of one head."""
        return min(self.span, self.depth)

    @property
    def offsets(self) -> tuple[int, ...]:
        within = super().offsets
        return tuple(head * self.depth + offset for head in range(self.together) for offset in within)

    @property
    def is_ragged(self) -> bool:
        """Whether any vectors overlap."""
        return self.depth % self.span > 0

    @property
    def one_head(self) -> "Band":
        """The same strip, of a row that has a single head."""
        return Band(self.dtype, self.lanes, self.vectors, self.depth, 1, 1)

    def starts(self) -> Iterable[int]:
        """The first column of each pass over a head."""
        return passes(self.depth, self.covered)

    def first_heads(self) -> Iterable[int]:
        """The first head of each pass over the heads."""
        return passes(self.heads, self.together)

    def columns(self) -> Vector:
        """Each lane's column within the first head's strip."""
        return joined(constant(range(first, first + self.lanes), np.int32) for first in self.offsets[: self.vectors])

    def per_head(self, array: Array, start: int) -> Vector:
        """Each head's number from `array[start:]`, in all of that head's lanes."""
        numbers = (broadcast(array[start + head], self.dtype, self.lanes) for head in range(self.together))
        return joined(vector for vector in numbers for _ in range(self.vectors))

    @inline
    def store_dots(self, array: Array, start: int, left: Vector, right: Vector, column: int, counted: int) -> None:
        """Store each head's dot product of `left` and `right`, from `array[start]` on.

        They begin at `column` of their heads. Earlier passes covered `counted` columns, and this adds to their sums.
        """
        if self.is_ragged:  # Zeroing one factor would not do, since the other may be infinite.
            firsts = [max(counted - column, first) for first in range(0, self.span, self.lanes)]
            is_fresh = self.columns() >= joined(broadcast(first, np.int32, self.lanes) for first in firsts)
            left, right = (where(joined([is_fresh] * self.together), factor, 0) for factor in (left, right))
        cuts = [slice(head * self.vectors, (head + 1) * self.vectors) for head in range(self.together)]
        totals = _horizontal_sums([_products(left.parts[cut], right.parts[cut]) for cut in cuts])
        store(array, start, load(array, start, self.together) + totals if counted else totals)


@functools.lru_cache(maxsize=256)
def choose_band(heads: int, depth: int, dtype: np.dtype[np.generic]) -> Band:
    """The band that covers a row in the fewest passes, and then with the least overlap."""
    lanes = min(describe_host().vector_bytes // dtype.itemsize, 1 << (depth.bit_length() - 1))
    vectors = _even_share(-(-depth // lanes), _MOST_VECTORS)
    together = _even_share(heads, _MOST_VECTORS // vectors) if lanes * vectors >= depth else 1
    return Band(dtype, lanes, vectors, heads * depth, heads, together)


def _even_share(total: int, most: int) -> int:
    return -(-total // -(-total // most))


def _products(left: Sequence[Vector], right: Sequence[Vector]) -> Vector:
    """Multiply one head's vectors and sum them to one, in two chains to hide latency."""
    chains = [first * second for first, second in zip(left[:2], right, strict=False)]
    for at in range(2, len(left)):
        chains[at % 2] = fma(left[at], right[at], chains[at % 2])
    return chains[0] + chains[1] if len(chains) > 1 else chains[0]


def _horizontal_sums(vectors: Sequence[Vector]) -> Vector:
    """A lane for each vector, with its sum. Each step adds adjacent lanes of two, and interleaves the sums."""
    count, lanes, step = len(vectors), vectors[0].lanes, 1
    while step < lanes:
        picks = [lane + lanes - step if lane & step else lane for lane in range(lanes)]
        pairs = [(vectors[at], vectors[min(at + 1, len(vectors) - 1)]) for at in range(0, len(vectors), 2)]
        vectors = [shuffle(*pair, picks) + shuffle(*pair, (lane + step for lane in picks)) for pair in pairs]
        step *= 2
    totals = concatenate(vectors)
    return shuffle(totals, totals, range(count))
