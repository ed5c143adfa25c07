"""Column compaction: a block of rows as a small matrix of its own, over only the columns that it uses."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.planning.lookahead import prefetch_coming_rows
from tilesparse.runtime.generator import inline


class Block(NamedTuple):
    """Some rows in CSR form, with their columns renumbered in order of first appearance."""

    indptr: Array
    local: Array  # each entry's column, in the block's numbering
    uses: Array  # the number of entries in each of those columns


@inline
def compact(csr: Csr, rows: Array) -> Block:
    """Compact `rows` through a hash table, so that time and memory depend on their entries, not the matrix's width."""
    indptr = np.empty(len(rows) + 1, np.int64)
    indptr[0] = 0
    for r in range(len(rows)):
        indptr[r + 1] = indptr[r] + csr.indptr[rows[r] + 1] - csr.indptr[rows[r]]
    entries = indptr[len(rows)]
    bits = 1
    while 1 << bits < min(2 * entries, csr.cols):
        bits += 1
    direct = csr.cols <= 1 << bits
    table = np.zeros(1 << bits, np.int32)  # a column's local number plus one
    local = np.empty(entries, np.int32)
    column_of = np.empty(min(entries, csr.cols), np.int32)
    uses = np.zeros(len(column_of), np.int32)
    distinct = 0
    for r in range(len(rows)):
        prefetch_coming_rows(csr.indptr, csr.indices, rows, r)
        offset = csr.indptr[rows[r]] - indptr[r]
        for k in range(indptr[r], indptr[r + 1]):
            column = csr.indices[offset + k]
            cell = column if direct else (column * 0x9E3779B1 & 0xFFFFFFFF) >> (32 - bits)
            while table[cell] and column_of[table[cell] - 1] != column:
                cell = (cell + 1) & ((1 << bits) - 1)
            if not table[cell]:
                column_of[distinct] = column
                distinct += 1
                table[cell] = distinct
            local[k] = table[cell] - 1
            uses[table[cell] - 1] += 1
    return Block(indptr, local, uses[:distinct])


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
