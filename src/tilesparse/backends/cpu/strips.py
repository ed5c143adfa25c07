"""How a dense row is covered with vectors."""

import functools
from typing import NamedTuple

from tilesparse.runtime.host import describe_host


class Cover(NamedTuple):
    """A strip of `parts * count` vectors. The row engine holds it whole, the tile engine a part at a time."""

    lanes: int
    count: int
    parts: int

    @property
    def span(self) -> int:
        return self.lanes * self.count * self.parts


def choose_cover(width: int, itemsize: int, vector_bytes: int, registers: int) -> Cover:
    """The strip that covers `width` numbers in the fewest passes, and then with the least overlap.

    There are at most 15 answers for a type, which bounds the kernels ever compiled.
    """
    lanes = min(vector_bytes // itemsize, 1 << (width.bit_length() - 1))
    needed = -(-width // lanes)
    # Eight sums hide the latency of two FMA units. Narrow vectors take more, to span several cache lines.
    most = max(8, min(registers // 2, 256 // vector_bytes))
    each_pass = -(-needed // -(-needed // most))
    # A tile holds four rows of sums, the loaded vectors and one value.
    if each_pass <= (registers - 1) // 5:
        return Cover(lanes, each_pass, 1)
    count = registers // 8
    return Cover(lanes, count, -(-each_pass // count))


@functools.lru_cache(maxsize=256)
def host_cover(width: int, itemsize: int) -> Cover:
    """`choose_cover` for this processor."""
    host = describe_host()
    return choose_cover(width, itemsize, host.vector_bytes, host.registers)
