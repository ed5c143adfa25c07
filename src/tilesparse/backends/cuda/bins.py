"""Hash SpGEMM's bins: rows of like lengths, and the table size and launch shape that suit them."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

_SIZE_BITS = range(4, 33)  # The largest table holds every column.
_SMALLEST_TEAM, _LARGEST_TEAM = 4, 512  # A team must not exceed half of its table, which it could otherwise fill.
_BLOCK_THREADS = 128  # Small teams share a thread block, up to this many threads.
_GLOBAL_BYTES = 256 << 20  # for the tables of the longest rows, unless one alone needs more


class Bin(NamedTuple):
    """Rows that at most half-fill a hash table of `size` slots."""

    size: int
    rows: Tensor


class Shape(NamedTuple):
    """A bin's launch. A `team` of threads takes each row, and a block has `teams`."""

    team: int
    teams: int
    blocks: int
    is_shared: bool  # whether the tables are in shared memory


def shape_of(size: int, rows: int, slot_bytes: int, slots_per_thread: int, shared_bytes: int) -> Shape:
    """Tables in global memory are limited, so their blocks loop over rows."""
    team = min(max(size // slots_per_thread, _SMALLEST_TEAM), _LARGEST_TEAM)
    if fitting := shared_bytes // (size * slot_bytes + 4):
        teams = min(max(_BLOCK_THREADS // team, 1), fitting)
        return Shape(team, teams, -(-rows // teams), True)
    return Shape(team, 1, min(rows, max(_GLOBAL_BYTES // (size * slot_bytes), 1)), False)


@functools.cache
def _limits(device: torch.device) -> tuple[Tensor, Tensor]:
    """The most columns of each bin, after one for empty rows; and those bins' numbers."""
    limits = [0, *(1 << bits - 1 for bits in _SIZE_BITS)]
    return torch.tensor(limits, device=device), torch.tensor(range(len(limits)), dtype=torch.uint8, device=device)


def bin_rows(lengths: Tensor) -> list[Bin]:
    """Without empty rows or bins, and with the longest first. This waits for the device."""
    limits, every = _limits(lengths.device)
    numbers, order = torch.bucketize(lengths, limits, out_int32=True).byte().sort(stable=True)
    ends = torch.searchsorted(numbers, every, right=True).tolist()
    ranges = zip(_SIZE_BITS, ends[:-1], ends[1:], strict=True)
    return [Bin(1 << bits, order[start:end]) for bits, start, end in ranges if end > start][::-1]
