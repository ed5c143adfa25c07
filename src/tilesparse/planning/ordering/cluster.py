"""Local reordering: fill each window with rows that use the same columns.

Rows move only within a *neighbourhood*, a range of the global order. The longest unassigned row is the *anchor* of a
new window, which then greedily takes the row most Jaccard-similar to its columns so far, until it is full. Similar rows
have similar lengths, so it looks only among the next longest. Overlaps are counted on bit sets over the neighbourhood's
most used columns, as many as keep the work linear in the entries.
"""

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.compact import Block, compact, rank_descending
from tilesparse.runtime.generator import (
    Team,
    broadcast,
    constant,
    count_bits,
    fill,
    full,
    inline,
    kernel,
    load,
    parallel,
    store,
    where,
)

# A neighbourhood's size grows with the mean row length: long rows can afford a wider search, and gain more from it.
_FEWEST_ROWS, _MOST_ROWS, _ROWS_PER_ENTRY = 1024, 8192, 16
_LEAST_REACH, _REACH_PER_ENTRY = 256, 3  # The same goes for the *reach*: how many rows a window looks among.
_EFFORT = 512  # limits the reach times the words of a bit set, per entry of an average row
_LANES = 8


@inline
def _rank_rows(block: Block) -> Array:
    """From the longest down. Rows of one length go by their newest column, which brings equal rows together."""
    rows = len(block.indptr) - 1
    ages, lengths = np.empty(rows, np.int32), np.empty(rows, np.int32)
    for r in range(rows):
        newest = 0
        for column in block.local[block.indptr[r] : block.indptr[r + 1]]:
            newest = max(newest, column)
        ages[r] = len(block.uses) - newest
    rank = rank_descending(ages)
    for r in range(rows):
        lengths[rank[r]] = block.indptr[r + 1] - block.indptr[r]
    by_length = rank_descending(lengths)
    for r in range(rows):
        rank[r] = by_length[rank[r]]
    return rank


@inline
def _bit_sets(block: Block, row_rank: Array, reach: int) -> Array:
    """Each row's set of the most used columns, as `bits[word, rank]`. Rows are the inner axis, for vector loads."""
    rows, shared = len(row_rank), 0
    for uses in block.uses:
        shared += uses > 1
    words = max(1, min(-(-shared // 64), _EFFORT * len(block.local) // (rows * min(rows, reach))))
    column_rank = rank_descending(block.uses)
    bits = np.zeros((words + 1, rows + _LANES), np.int64)  # The last word takes the other columns.
    for r in range(rows):
        for k in range(block.indptr[r], block.indptr[r + 1]):
            bit = column_rank[block.local[k]]
            bits[min(bit >> 6, words), row_rank[r]] |= 1 << (bit & 63)
    return bits[:words]


@inline
def _join(bits: Array, row: int, union: Array, fresh: Array) -> Array:
    """Add a row's columns to the window's `union`. Returns each word that it adds, after its place in `bits`."""
    count = 0
    for word in range(len(union)):
        added = bits[word, row] & ~union[word]
        fresh[count, 0], fresh[count, 1], union[word] = word * bits.shape[1], added, union[word] | added
        count += added != 0
    return fresh[:count]


@inline
def _most_similar(
    bits: Array, fresh: Array, lengths: Array, overlaps: Array, columns: int, first: int, reach: int
) -> int:
    """The best free row from `first` for a window of so many `columns`. It adds the `fresh` ones to `overlaps`."""
    best = broadcast(-1, np.int32, _LANES)
    for at in range(first, min(first + reach, len(lengths) - _LANES), _LANES):
        gained = broadcast(0, np.int64, _LANES)
        for word in fresh:
            gained += count_bits(load(bits, word[0] + at, _LANES) & word[1])
        shared, own = load(overlaps, at, _LANES) + gained.astype(np.int32), load(lengths, at, _LANES)
        store(overlaps, at, shared)
        similarity = shared.astype(np.float32) / (own - shared + columns).astype(np.float32)
        # The low bits of a similarity give way to the row, so that one maximum finds both.
        key = where(shared > 0, similarity.view(np.int32), 0) | _MOST_ROWS - 1
        key -= constant(range(_LANES), np.int32) + at
        best = where((own >= 0) & (key > best), key, best)
    found = -1
    for lane in tuple(range(_LANES)):
        found = max(found, int(best.lane(lane)))
    row = first if found < 0 else ~found & _MOST_ROWS - 1
    while lengths[row] < 0:  # All within reach are taken.
        row += 1
    return row


@inline
def _cluster_neighbourhood(csr: Csr, members: Array, window_rows: int, result: Array) -> None:
    block, rows = compact(csr, members), len(members)
    rank = _rank_rows(block)
    ranked, free_lengths = np.empty(rows, np.int32), full(rows + _LANES, -1, np.int32)  # by rank; -1 once taken
    for r in range(rows):
        ranked[rank[r]], free_lengths[rank[r]] = r, block.indptr[r + 1] - block.indptr[r]
    reach = max(_REACH_PER_ENTRY * len(block.local) // rows, _LEAST_REACH) // _LANES * _LANES
    bits = _bit_sets(block, rank, reach)
    follower = full(rows, -1, np.int32)  # the next row of the same window
    anchors = np.zeros(rows, np.bool_)
    union, fresh = np.empty(len(bits), np.int64), np.empty((len(bits), 2), np.int64)
    overlaps = np.zeros(rows + _LANES, np.int32)
    left, short_window = rows, -1
    for anchor in range(rows):
        if free_lengths[anchor] < 0:
            continue
        fill(union, 0)
        fill(overlaps[anchor : min(anchor + reach + 1, rows)], 0)
        row, columns = anchor, free_lengths[anchor]
        free_lengths[anchor] = -1
        for _ in range(min(window_rows, left) - 1):
            added = _join(bits, row, union, fresh)
            chosen = _most_similar(bits, added, free_lengths, overlaps, columns, anchor + 1, reach)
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
    size = min(_ROWS_PER_ENTRY * csr.nnz // max(csr.rows, 1), csr.rows // 2 + window_rows)  # Two threads can share it.
    size = min(max(size, _FEWEST_ROWS), _MOST_ROWS)
    return np.append(np.arange(0, rows, size - size % window_rows), rows)


def cluster_rows(csr: Csr, order: Array, window_rows: int) -> Array:
    """A new order, in which the rows of each window use similar columns."""
    bounds = neighbourhoods(csr, len(order), window_rows)
    result = order.copy()
    for_each_block("Clustering rows", csr.nnz, bounds, _cluster, csr, order, bounds, window_rows, result)
    return result
