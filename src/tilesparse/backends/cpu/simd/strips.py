"""Choose the shape of a strip: how many SIMD vectors, of how many lanes, hold part of a dense row."""

import functools
from typing import NamedTuple

from tilesparse.runtime.host import describe_host

# With 16 registers, up to three of these accumulators spill to the stack. That is still quicker than two passes over
# half rows, which use only half of a cache's sets and waste what the hardware prefetches.
_MOST_VECTORS = 16
_MOST_BYTES = 512


class Cover(NamedTuple):
    """The shape of a strip: `vectors` vectors of `lanes` numbers."""

    lanes: int
    vectors: int

    @property
    def span(self) -> int:
        return self.lanes * self.vectors


def choose_cover(width: int, itemsize: int, vector_bytes: int, most: int = _MOST_VECTORS) -> Cover:
    """The strip that covers `width` numbers in the fewest passes, and then with the least overlap.

    There are at most 22 answers for a type, which bounds the kernels ever compiled.
    """
    lanes = min(vector_bytes // itemsize, 1 << (width.bit_length() - 1))
    needed = -(-width // lanes)
    passes = -(-needed // min(most, _MOST_BYTES // vector_bytes))
    return Cover(lanes, -(-needed // passes))


@functools.lru_cache(maxsize=256)
def host_cover(width: int, itemsize: int) -> Cover:
    """`choose_cover` for this processor."""
    return choose_cover(width, itemsize, describe_host().vector_bytes)
