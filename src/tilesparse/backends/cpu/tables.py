"""Tables from ids to small numbers, whose size follows the ids put in them and not the graph.

A table is rows of (id, number), with -1 for both in a free row, and is probed linearly.
"""

import numpy as np

from tilesparse.backends.cpu.vectors import item
from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import inline, kernel

_GOLDEN = 0x9E3779B9
_SLACK = 4  # rows for each id, so that most probes end at once


# The rows, a factor and a shift. An id's first row is `id * factor >> shift` in 32 bits, or without a shift the id.
Table = tuple[Array, int, int]


def empty_table(capacity: int, bound: int, lookups: int = 0) -> Table:
    """For at most `capacity` ids below `bound`. So many `lookups` would repay clearing as many rows."""
    bits = max((_SLACK * capacity).bit_length(), 1)
    if bound <= max(1 << bits, _SLACK * lookups):
        return (np.full((bound + 1, 2), -1, np.int32), 1, 0)
    return (np.full((1 << bits, 2), -1, np.int32), _GOLDEN, 32 - bits)


@inline
def row_of(table: Table, key: int) -> int:
    """The row that has an id, or the free one where it would go."""
    rows, factor, shift = table
    if not shift:
        return np.int64(key)  # type: ignore[return-value]
    row = (key * factor & 0xFFFFFFFF) >> shift
    while (item(rows, 2 * row) >= 0) & (item(rows, 2 * row) != key):
        row = (row + 1) & (len(rows) - 1)
    return row


@inline
def number_of(table: Table, key: int) -> int:
    """An id's number, or -1."""
    return item(table[0], 2 * row_of(table, key) + 1)  # type: ignore[no-any-return]


@kernel
def number_all(table: Table, ids: Array, count: int, numbers: Array, firsts: Array) -> int:
    """Write each id's number. A new id gets the next after `count`, and goes there in `firsts`. Returns the count."""
    rows = table[0]
    for k in range(len(ids)):
        row = row_of(table, ids[k])
        if rows[row, 1] < 0:
            rows[row, 0], rows[row, 1], firsts[count] = ids[k], count, ids[k]
            count += 1
        numbers[k] = rows[row, 1]
    return count
