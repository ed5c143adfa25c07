"""Hash tables that renumber ids. Their size depends on the ids inserted, and not on the size of the graph."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import full, inline, kernel, prefetch

_GOLDEN = 0x9E3779B97F4A7C15
_SLACK = 4  # slots for each id, so that most probes end at once


class Table(NamedTuple):
    """Linear probing starts at `id * _GOLDEN >> shift` in 64 bits. Without a shift, every possible id has a slot."""

    slots: Array  # each holds a number or -1
    ids: Array  # the id of each number
    shift: int | None


def empty_table(capacity: int, bound: int, lookups: int) -> Table:
    """A table for at most `capacity` ids below `bound`. Many `lookups` repay a larger, directly addressed one."""
    bits = max(_SLACK * capacity - 1, 1).bit_length()
    is_direct = bound <= max(2 << bits, 2 * _SLACK * lookups)
    slots = np.empty(bound if is_direct else 1 << bits, np.int32)
    slots.fill(-1)
    return Table(slots, np.empty(capacity + 1, np.int64), None if is_direct else 64 - bits)


@inline
def table_over(ids: Array, count: int) -> Table:
    """Inside a kernel, an empty hash table for at most `count` of the `ids`."""
    bits = 1
    while 1 << bits < _SLACK * count:
        bits += 1
    return Table(full(1 << bits, -1, np.int32), ids, 64 - bits)


@inline
def _home_of(table: Table, key: int) -> int:
    return key if table.shift is None else key * _GOLDEN >> table.shift & (len(table.slots) - 1)


@inline
def prefetch_slot(table: Table, key: int) -> None:
    """Prefetch the slot at which the search for an id will begin."""
    prefetch(table.slots, _home_of(table, key))


@inline
def _slot_of(table: Table, key: int) -> int:
    """The slot that has an id's number, or the free one where it would go."""
    slots, ids, shift = table
    if shift is None:
        return key
    at = _home_of(table, key)
    while slots[at] >= 0 and ids[slots[at]] != key:
        at = (at + 1) & (len(slots) - 1)
    return at


@inline
def number_of(table: Table, key: int) -> int:
    """An id's number, or -1."""
    return int(table.slots[_slot_of(table, key)])


@inline
def add_id(table: Table, key: int, count: int) -> int:
    """Insert an id and return its number, which is `count` if it is new. Branchless, since that is unpredictable."""
    at = _slot_of(table, key)
    number = count if table.slots[at] < 0 else table.slots[at]
    table.slots[at], table.ids[count] = number, key
    return number


@kernel
def add_ids(table: Table, ids: Array) -> int:
    """Number distinct `ids` in order, in an empty table. Returns -1, or where an id first comes again."""
    for k in range(len(ids)):
        if add_id(table, ids[k], k) != k:
            return k
    return -1


def table_of(ids: Array, spare: int, bound: int, lookups: int) -> Table:
    """A table that numbers distinct `ids` in order, with room for `spare` more."""
    table = empty_table(len(ids) + spare, bound, lookups)
    add_ids(table, ids)
    return table
