"""Hash tables that renumber ids. Their size depends on the ids inserted, and not on the size of the graph."""

import numpy as np

from tilesparse.backends.cpu.simd.vectors import item
from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import helper, inline

_GOLDEN = 0x9E3779B9
_SLACK = 4  # slots for each id, so that most probes end at once

# (slots, ids, shift): each slot holds a number or -1, and `ids` has the id of each number. Linear probing starts at `id
# * _GOLDEN >> shift` in 32 bits. A shift of 0 means direct addressing, with a slot for every possible id.
Table = tuple[Array, Array, int]


@helper
def empty_table(capacity: int, bound: int, lookups: int) -> Table:
    """A table for at most `capacity` ids below `bound`. Many `lookups` repay a larger, directly addressed one."""
    bits = 1
    while 1 << bits < _SLACK * capacity:
        bits += 1
    is_direct = bound <= max(2 << bits, 2 * _SLACK * lookups)
    return (
        np.full(bound if is_direct else 1 << bits, -1, np.int32),
        np.empty(capacity + 1, np.int64),
        0 if is_direct else 32 - bits,
    )


@inline
def _slot_of(table: Table, key: int) -> int:
    """The slot that has an id's number, or the free one where it would go."""
    slots, ids, shift = table
    if not shift:
        return key
    at = (key * _GOLDEN & 0xFFFFFFFF) >> shift
    while item(slots, at) >= 0 and item(ids, item(slots, at)) != key:
        at = (at + 1) & (len(slots) - 1)
    return at


@inline
def number_of(table: Table, key: int) -> int:
    """An id's number, or -1."""
    return item(table[0], _slot_of(table, key))  # type: ignore[no-any-return]


@inline
def add_id(table: Table, key: int, count: int) -> int:
    """Insert an id and return its number, which is `count` if it is new. Branchless, since that is unpredictable."""
    at = np.uint64(_slot_of(table, key))
    number = count if table[0][at] < 0 else table[0][at]
    table[0][at], table[1][np.uint64(count)] = number, key
    return number


@helper
def table_of(ids: Array, spare: int, bound: int, lookups: int) -> Table:
    """A table that numbers distinct `ids` in order, with room for `spare` more."""
    table = empty_table(len(ids) + spare, bound, lookups)
    for k in range(len(ids)):
        add_id(table, ids[k], k)
    return table
