"""Local reordering: fill each window with rows that use the same columns.

Rows move only within a *neighbourhood*, a range of the global order. The longest unassigned row is the *anchor* of a
new window, which then greedily takes the row most Jaccard-similar to its columns so far, until it is full. Overlaps are
counted on bit sets over the neighbourhood's most used columns, as many as keep the work linear in the entries.
"""

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.compact import Block, compact, rank_descending
from tilesparse.runtime.generator import (
    Team,
    count_bits,
    full,
    in_vectors,
    inline,
    kernel,
    load,
    parallel,
    store,
)

# A neighbourhood's size grows with the mean row length: long rows can afford a wider search, and gain more from it.
_FEWEST_ROWS, _MOST_ROWS, _ROWS_PER_ENTRY = 1024, 8192, 16
_EFFORT = 1024  # limits a neighbourhood's rows times the words of a bit set, per entry of an average row


@inline
def _bit_sets(block: Block, row_rank: Array) -> Array:
    """Each row's set of the most used columns, as `bits[word, rank]`. Rows are the inner axis, for vector loads."""
    rows, shared = len(row_rank), 0
    for uses in block.uses:
        shared += uses > 1
    words = max(1, min(-(-shared // 64), _EFFORT * len(block.local) // (rows * rows)))
    column_rank = rank_descending(block.uses)
    bits = np.zeros((words, rows), np.int64)
    for r in range(rows):
        for k in range(block.indptr[r], block.indptr[r + 1]):
            bit = column_rank[block.local[k]]
            if bit < 64 * words:
                bits[bit >> 6, row_rank[r]] |= 1 << (bit & 63)
    return bits


@inline
def _join(bits: Array, row: int, union: Array, overlaps: Array, first: int) -> None:
    """Add a row's columns to the window, and bring the overlaps of the rows from `first` up to date."""
    later = overlaps[first:]
    for word in range(len(union)):
        fresh = bits[word, row] & ~union[word]
        if fresh:
            union[word] |= fresh
            theirs = bits[word][first:]
            for lanes, starts in in_vectors(len(later), 8):
                for at in starts:
                    store(later, at, load(later, at, lanes) + count_bits(load(theirs, at, lanes) & fresh))


@inline
def _most_similar(lengths: Array, overlaps: Array, window_columns: int, first: int) -> int:
    best, best_shared, best_union = first, -1, 1
    for row in range(first, len(lengths)):
        union = max(window_columns + lengths[row] - overlaps[row], 1)  # Never 0, even among empty rows.
        if overlaps[row] * best_union > best_shared * union and lengths[row] >= 0:
            best, best_shared, best_union = row, overlaps[row], union
    return best


@inline
def _cluster_neighbourhood(csr: Csr, members: Array, window_rows: int, result: Array) -> None:
    block, rows = compact(csr, members), len(members)
    lengths = np.empty(rows, np.int32)
    for r in range(rows):
        lengths[r] = block.indptr[r + 1] - block.indptr[r]
    rank = rank_descending(lengths)
    ranked, free_lengths = np.empty(rows, np.int32), np.empty(rows, np.int64)  # by rank; -1 once taken
    for r in range(rows):
        ranked[rank[r]], free_lengths[rank[r]] = r, lengths[r]
    bits = _bit_sets(block, rank)
    follower = full(rows, -1, np.int32)  # the next row of the same window
    anchors = np.zeros(rows, np.bool_)
    left, short_window = rows, -1
    for anchor in range(rows):
        if free_lengths[anchor] < 0:
            continue
        union, overlaps = np.zeros(len(bits), np.int64), np.zeros(rows, np.int64)
        row, columns = anchor, free_lengths[anchor]
        free_lengths[anchor] = -1
        for _ in range(min(window_rows, left) - 1):
            _join(bits, row, union, overlaps, anchor + 1)
            chosen = _most_similar(free_lengths, overlaps, columns, anchor + 1)
            columns += free_lengths[chosen] - overlaps[chosen]
            follower[ranked[row]], free_lengths[chosen], row = ranked[chosen], -1, chosen
        if left < window_rows:
            short_window = ranked[anchor]
        else:
            anchors[ranked[anchor]] = True
        left -= window_rows
    # Windows keep the order of their anchors, and with it the global order's locality.
    at = 0
    for r in range(rows + 1):
        member = short_window if r == rows else r if anchors[r] else -1
        while member >= 0:
            result[at] = members[member]
            member, at = follower[member], at + 1


@kernel
def _cluster(
    team: Team, first: int, end: int, csr: Csr, order: Array, bounds: Array, window_rows: int, result: Array
) -> None:
    for task, _ in parallel(team, end - first):
        start = bounds[first + task]
        _cluster_neighbourhood(csr, order[start : bounds[first + task + 1]], window_rows, result[start:])


def neighbourhoods(csr: Csr, rows: int, window_rows: int) -> Array:
    """Pointers that cut an order of `rows` rows into neighbourhoods. All but the last hold whole windows."""
    size = min(max(_ROWS_PER_ENTRY * csr.nnz // max(csr.rows, 1), _FEWEST_ROWS), _MOST_ROWS)
    return np.append(np.arange(0, rows, size - size % window_rows), rows)


def cluster_rows(csr: Csr, order: Array, window_rows: int) -> Array:
    """A new order, in which the rows of each window use similar columns."""
    bounds = neighbourhoods(csr, len(order), window_rows)
    result = order.copy()
    for_each_block("Clustering rows", csr, bounds, _cluster, csr, order, bounds, window_rows, result)
    return result
