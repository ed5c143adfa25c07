"""Register blocking for dense products: a few rows of the result, by a strip of a few vectors."""

from collections.abc import Sequence

import numpy as np

from tilesparse.backends.cpu.simd.strips import Strip, choose_strip
from tilesparse.formats.csr import Array, entry_at
from tilesparse.runtime.generator import Vector, fma, inline
from tilesparse.runtime.host import describe_host

# The sums take 12 of 16 registers, or 24 of 32. The rest hold a strip of the right operand and one number of the left.
BLOCK_ROWS, _BLOCK_VECTORS = 6, describe_host().registers // 8


def block_strip(width: int, dtype: np.dtype[np.generic]) -> Strip:
    """The strip of a block, for a result of this width."""
    return choose_strip(width, dtype, describe_host().vector_bytes, _BLOCK_VECTORS)


def strip_start(strip: Strip, number: int) -> int:
    """The first column of one of a row's strips."""
    return number * strip.covered - (number == strip.count - 1) * (-strip.width % strip.covered)


@inline
def add_terms(
    strip: Strip,
    sums: Sequence[Vector],
    lefts: Sequence[Array],
    step: int,
    right: Array,
    ids: Array | None,
    terms: tuple[int, int],
) -> Sequence[Vector]:
    """The micro-kernel: add to each of `sums` a range of rows of `right`, scaled by every `step`th number of a left.

    It is quickest on a *panel*: one packed strip of each row. In place, those would share a few sets of the cache.
    """
    for term in range(*terms):
        row = entry_at(ids, term)
        vector = strip.load(right, row * strip.width)
        sums = [fma(left[row * step], vector, partial) for left, partial in zip(lefts, sums, strict=True)]
    return sums
