"""The bins of hash SpGEMM, and how each is launched. All follows from the device's shared memory."""

from typing import NamedTuple

_SMALLEST_TABLE, _SMALLEST_TEAM = 16, 4
_SLOTS_PER_THREAD = 8
_BLOCK_THREADS = 128  # Small teams share a block, up to this.
_GLOBAL_BYTES = 256 << 20  # for the tables of the longest rows, unless one alone needs more


class Limits(NamedTuple):
    """What one block can have."""

    shared_bytes: int
    threads: int


class Bin(NamedTuple):
    """Rows that fill at most half of a table of `size` slots. Each has a `team` of threads, and a block has `teams`."""

    size: int
    team: int
    teams: int
    is_shared: bool

    def blocks(self, rows: int, slot_bytes: int) -> int:
        """In global memory there are few, which take one row after another."""
        most = rows if self.is_shared else max(_GLOBAL_BYTES // (self.size * slot_bytes), 1)
        return min(-(-rows // self.teams), most)


def bins_for(limits: Limits, slot_bytes: int) -> list[Bin]:
    """A bin for each power of two, up to a table that holds every column."""

    def bin_of(size: int) -> Bin:
        fitting = limits.shared_bytes // (size * slot_bytes)
        team = min(max(size // _SLOTS_PER_THREAD, _SMALLEST_TEAM), limits.threads)
        return Bin(size, team, max(min(min(_BLOCK_THREADS, limits.threads) // team, fitting), 1), fitting > 0)

    return [bin_of(1 << bits) for bits in range(_SMALLEST_TABLE.bit_length() - 1, 33)]
