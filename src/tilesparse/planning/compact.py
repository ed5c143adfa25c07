"""Column compaction: a block of rows as a small matrix of its own, over only the columns that it uses."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.planning.lookahead import prefetch_coming_rows
from tilesparse.runtime.generator import inline

_CELLS_PER_ENTRY = 16  # Clearing a table of so many cells costs less than hashing an entry.


class Block(NamedTuple):
    """Some rows in CSR form, with their columns renumbered in order of first appearance."""

    indptr: Array
    local: Array  # each entry's column, in the block's numbering
    columns: Array  # each of those columns in the matrix's numbering
    uses: Array  # the number of entries in each


@inline
def compact(csr: Csr, rows: Array) -> Block:
    """Compact `rows`. A wide matrix's go through a hash table, so that time and memory depend only on their entries."""
    indptr = np.empty(len(rows) + 1, np.int64)
    indptr[0] = 0
    for r in range(len(rows)):
        indptr[r + 1] = indptr[r] + csr.indptr[rows[r] + 1] - csr.indptr[rows[r]]
    entries = indptr[len(rows)]
    is_direct, bits = csr.cols <= _CELLS_PER_ENTRY * entries, 1
    while 1 << bits < 4 * entries:
        bits += 1
    table = np.zeros(csr.cols if is_direct else 1 << bits, np.int32)  # a column's local number plus one
    local, columns = np.empty(entries, np.int32), np.empty(min(entries, csr.cols) + 1, np.int32)
    uses, distinct = np.zeros(len(columns), np.int32), 0
    for r in range(len(rows)):
        prefetch_coming_rows(csr.indptr, csr.indices, rows, r)
        offset = csr.indptr[rows[r]] - indptr[r]
        for k in range(indptr[r], indptr[r + 1]):
            cell = column = csr.indices[offset + k]
            if not is_direct:
                cell = (column * 0x1E3779B97F4A7C15 >> (64 - bits)) & (len(table) - 1)
                while table[cell] and columns[table[cell] - 1] != column:
                    cell = (cell + 1) & (len(table) - 1)
            columns[distinct], known = column, table[cell]  # Whether it is new is too hard to predict for a branch.
            distinct += known == 0
            number = known | distinct & (known - 1 >> 63)
            table[cell], local[k] = number, number - 1
            uses[number - 1] += 1
    return Block(indptr, local, columns[:distinct], uses[:distinct])


@inline
def rank_descending(counts: Array) -> Array:
    """Each item's rank from the highest count down, by a stable counting sort."""
    highest = 0
    for count in counts:
        highest = max(highest, count)
    starts = np.zeros(highest + 2, np.int32)
    for count in counts:
        starts[highest - count + 1] += 1
    for bucket in range(highest):
        starts[bucket + 1] += starts[bucket]
    rank = np.empty(len(counts), np.int32)
    for i in range(len(counts)):
        rank[i] = starts[highest - counts[i]]
        starts[highest - counts[i]] += 1
    return rank
