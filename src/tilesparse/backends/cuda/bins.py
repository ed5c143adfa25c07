"""Hash SpGEMM's bins: the table size and launch shape for each row length, derived from the device's shared memory."""

from typing import NamedTuple

_SMALLEST_TABLE, _SMALLEST_TEAM = 16, 4
_SLOTS_PER_THREAD = 8
_BLOCK_THREADS = 128  # Small teams share a thread block, up to this many threads.
_GLOBAL_BYTES = 256 << 20  # for the tables of the longest rows, unless one alone needs more


class Limits(NamedTuple):
    """A device's limits on one thread block."""

    shared_bytes: int
    threads: int


class Bin(NamedTuple):
    """Rows that half-fill at most a hash table of `size` slots. A `team` of threads takes each; a block has `teams`."""

    size: int
    team: int
    teams: int
    is_shared: bool

    def blocks(self, rows: int, slot_bytes: int) -> int:
        """The thread blocks to launch. Tables in global memory are limited, so those blocks loop over rows."""
        most = rows if self.is_shared else max(_GLOBAL_BYTES // (self.size * slot_bytes), 1)
        return min(-(-rows // self.teams), most)


def bins_for(limits: Limits, slot_bytes: int) -> list[Bin]:
    """A bin for each power of two, up to a table that holds every column."""

    def bin_of(size: int) -> Bin:
        fitting = limits.shared_bytes // (size * slot_bytes)
        team = min(max(size // _SLOTS_PER_THREAD, _SMALLEST_TEAM), limits.threads)
        return Bin(size, team, max(min(min(_BLOCK_THREADS, limits.threads) // team, fitting), 1), fitting > 0)

    return [bin_of(1 << bits) for bits in range(_SMALLEST_TABLE.bit_length() - 1, 33)]
