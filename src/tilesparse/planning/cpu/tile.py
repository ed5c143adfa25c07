"""Build `CpuTiles` from a schedule: sort each block's entries into runs, segments, windows and groups.

The same code runs twice, first to count and then to write, so that every array is allocated at its exact size.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.cpu_tiles import (
    FIRST_GROUP,
    FIRST_INDEX,
    FIRST_ITEM,
    FIRST_VALUE,
    ITEMS,
    LABEL,
    RUN_FIELDS,
    CpuTiles,
)
from tilesparse.formats.csr import Array, Csr, id_type
from tilesparse.formats.schedule import LABELS, TILE, Pieces, Schedule
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.compact import Block, compact, rank_descending
from tilesparse.runtime.generator import Team, copy_items, fill, full, inline, kernel, parallel, stack_array

# A block's cursors: its counts after the first pass, and its write offsets in the layout during the second.
_RUN, _SEGMENT, _WINDOW, _GROUP, _INDEX, _VALUE, _SLOT = range(7)
_CURSORS = 7

_UNUSED_SLOT = 0  # A dummy scratch slot, written by the rows of a window that have no entries in the run.

# Segments are sorted by length in batches of the first size, which keeps most of the order's locality. Lengths above
# the second count as equal, since one mispredicted branch is negligible in so long a segment.
_SORTED_SEGMENTS, _LONG_SEGMENT = 256, 32


class _Output(NamedTuple):
    runs: Array
    segments: Array
    windows: Array
    groups: Array
    indices: Array
    positions: Array
    writing: bool


class _Entries(NamedTuple):
    """A block's entries, sorted by label and then by row."""

    label_ptr: Array
    row: Array  # within the block
    position: Array  # in the matrix, or -1 for the dummy entry that makes an empty row write its zeros
    local: Array  # compacted column


class _Rows(NamedTuple):
    """For each row of a block: its first and last run, the scratch slot for its sum in between, and its target."""

    first_label: Array
    last_label: Array
    slot: Array
    target: Array


@inline
def _sort_entries(csr: Csr, members: Array, block: Block, labels: Array, rows: _Rows) -> _Entries:
    label_ptr = np.zeros(LABELS + 2, np.int64)
    for r in range(len(members)):
        first, last = LABELS, 0
        for position in range(csr.indptr[members[r]], csr.indptr[members[r] + 1]):
            label = labels[position]
            label_ptr[label + 2] += 1
            first, last = min(first, label), max(last, label)
        if first == LABELS:
            first = 0
            label_ptr[2] += 1
        rows.first_label[r], rows.last_label[r] = first, last
    for label in range(LABELS):
        label_ptr[label + 2] += label_ptr[label + 1]
    count = label_ptr[LABELS + 1]
    entries = _Entries(label_ptr, np.empty(count, np.int32), np.empty(count, np.int64), np.empty(count, np.int32))
    for r in range(len(members)):
        start, end = csr.indptr[members[r]], csr.indptr[members[r] + 1]
        if start == end:
            entries.row[label_ptr[1]], entries.position[label_ptr[1]] = r, -1
            label_ptr[1] += 1
        for position in range(start, end):
            at = label_ptr[labels[position] + 1]
            label_ptr[labels[position] + 1] += 1
            entries.row[at], entries.position[at] = r, position
            entries.local[at] = block.local[block.indptr[r] + position - start]
    return entries


@inline
def _route(rows: _Rows, r: int, label: int, record: Array, at: int) -> None:
    """Write a row's source and target for this run: its scratch slot, unless the run is its first or last."""
    record[at] = 0 if label == rows.first_label[r] else ~rows.slot[r]
    record[at + 1] = rows.target[r] if label == rows.last_label[r] else ~rows.slot[r]


@inline
def _add_segment(
    csr: Csr, entries: _Entries, start: int, end: int, rows: _Rows, label: int, at: Array, out: _Output
) -> None:
    length = end - start if entries.position[start] >= 0 else 0
    if out.writing:
        out.segments[at[_SEGMENT], 0] = length
        _route(rows, entries.row[start], label, out.segments[at[_SEGMENT]], 1)
        for k in range(length):
            out.positions[at[_VALUE] + k] = entries.position[start + k]
            out.indices[at[_INDEX] + k] = csr.indices[entries.position[start + k]]
    at[_SEGMENT] += 1
    at[_INDEX] += length
    at[_VALUE] += length


@inline
def _add_segments(
    csr: Csr, entries: _Entries, start: int, end: int, rows: _Rows, label: int, at: Array, out: _Output
) -> None:
    """Lay out a run of the row engine. Nearby segments are sorted by length, to make loop exits predictable."""
    starts, keys = np.empty(_SORTED_SEGMENTS + 1, np.int64), np.empty(_SORTED_SEGMENTS, np.int32)
    order = np.empty(_SORTED_SEGMENTS, np.int32)
    while start < end:
        count, starts[0] = 0, start
        while start < end and count < _SORTED_SEGMENTS:
            while start < end and entries.row[start] == entries.row[starts[count]]:
                start += 1
            keys[count], starts[count + 1] = min(start - starts[count], _LONG_SEGMENT), start
            count += 1
        rank = rank_descending(keys[:count])
        for segment in range(count):
            order[rank[segment]] = segment
        for segment in order[:count]:
            _add_segment(csr, entries, starts[segment], starts[segment + 1], rows, label, at, out)


@inline
def _gather_columns(entries: _Entries, start: int, end: int, window_rows: int, column_at: Array) -> tuple[Array, Array]:
    """For each tile column of a window: the mask of rows that use it, and the position of each such row's entry.

    A duplicate entry opens another tile column, so that no two entries share a cell.
    """
    masks = np.zeros(end - start, np.int32)
    cells = np.empty((end - start, window_rows), np.int64)
    count = 0
    for k in range(start, end):
        r = entries.row[k] % window_rows
        column = column_at[entries.local[k]]
        if column < 0 or masks[column] >> r & 1:
            column = column_at[entries.local[k]] = count
            count += 1
        masks[column] |= 1 << r
        cells[column, r] = entries.position[k]
    for k in range(start, end):
        column_at[entries.local[k]] = -1
    return masks[:count], cells


@inline
def _order_by_mask(masks: Array, window_rows: int) -> Array:
    """A stable radix sort, four bits at a time."""
    order, spare = np.empty(len(masks), np.int32), np.empty(len(masks), np.int32)
    for k in range(len(masks)):
        order[k] = k
    for shift in range(0, window_rows, 4):
        starts = stack_array(17, np.int32)
        fill(starts, 0)
        for mask in masks:
            starts[(mask >> shift & 15) + 1] += 1
        for digit in range(16):
            starts[digit + 1] += starts[digit]
        for column in order:
            spare[starts[masks[column] >> shift & 15]] = column
            starts[masks[column] >> shift & 15] += 1
        order, spare = spare, order
    return order


@inline
def _add_window(
    csr: Csr,
    masks: Array,
    cells: Array,
    order: Array,
    first_row: int,
    rows: _Rows,
    label: int,
    at: Array,
    out: _Output,
) -> None:
    first_group, previous, used, columns = at[_GROUP], 0, 0, 0
    for column in order:
        mask = masks[column]
        if mask != previous or columns == 0xFFFF:
            at[_GROUP] += 1
            previous, used, columns = mask, used | mask, 0
        columns += 1
        if out.writing:
            out.groups[at[_GROUP] - 1, 0], out.groups[at[_GROUP] - 1, 1] = mask, columns
            for r in range(cells.shape[1]):
                if mask >> r & 1:
                    out.positions[at[_VALUE]] = cells[column, r]
                    at[_VALUE] += 1
            out.indices[at[_INDEX]] = csr.indices[out.positions[at[_VALUE] - 1]]
        at[_INDEX] += 1
    if out.writing:
        record = out.windows[at[_WINDOW]]
        record[0] = at[_GROUP] - first_group
        for r in range(cells.shape[1]):
            record[1 + 2 * r], record[2 + 2 * r] = 0, ~_UNUSED_SLOT
            if used >> r & 1:
                _route(rows, first_row + r, label, record, 1 + 2 * r)
    at[_WINDOW] += 1


@inline
def _add_windows(
    csr: Csr,
    entries: _Entries,
    start: int,
    run_end: int,
    rows: _Rows,
    label: int,
    at: Array,
    out: _Output,
    window_rows: int,
    column_at: Array,
) -> None:
    """Lay out a run of the tile engine."""
    while start < run_end:
        first_row, end = entries.row[start] // window_rows * window_rows, start
        while end < run_end and entries.row[end] < first_row + window_rows:
            end += 1
        masks, cells = _gather_columns(entries, start, end, window_rows, column_at)
        _add_window(csr, masks, cells, _order_by_mask(masks, window_rows), first_row, rows, label, at, out)
        at[_VALUE] += 0 if out.writing else end - start
        start = end


@inline
def _lay_out_block(pieces: Pieces, schedule: Schedule, members: Array, cursors: Array, out: _Output) -> None:
    csr, window_rows = pieces.csr, schedule.window_rows
    at, before = stack_array(_CURSORS, np.int64), stack_array(_CURSORS, np.int64)
    copy_items(cursors, at)
    block = compact(csr, members)
    table = np.empty((4, len(members)), np.int32)
    rows = _Rows(table[0], table[1], table[2], table[3])
    entries = _sort_entries(csr, members, block, schedule.labels, rows)
    at[_SLOT] = _UNUSED_SLOT + 1
    for r in range(len(members)):
        rows.target[r], rows.slot[r] = pieces.targets[members[r]], at[_SLOT]
        at[_SLOT] += rows.first_label[r] != rows.last_label[r]
    column_at = full(len(block.uses), -1, np.int32)
    for label in range(LABELS):
        start, run_end = entries.label_ptr[label], entries.label_ptr[label + 1]
        if start == run_end:
            continue
        kind = _WINDOW if label & TILE else _SEGMENT
        copy_items(at, before)
        if label & TILE:
            _add_windows(csr, entries, start, run_end, rows, label, at, out, window_rows, column_at)
        else:
            _add_segments(csr, entries, start, run_end, rows, label, at, out)
        if out.writing:
            run = out.runs[at[_RUN]]
            run[LABEL], run[FIRST_ITEM], run[ITEMS] = label, before[kind], at[kind] - before[kind]
            run[FIRST_INDEX], run[FIRST_VALUE], run[FIRST_GROUP] = before[_INDEX], before[_VALUE], before[_GROUP]
        at[_RUN] += 1
    copy_items(at, cursors)


@kernel
def _lay_out(
    team: Team, first: int, end: int, pieces: Pieces, schedule: Schedule, cursors: Array, out: _Output
) -> None:
    for task, _ in parallel(team, end - first):
        members = schedule.order[schedule.block_ptr[first + task] : schedule.block_ptr[first + task + 1]]
        _lay_out_block(pieces, schedule, members, cursors[first + task], out)


def _allocate(counts: Array, window_rows: int, nnz: int, *, writing: bool) -> _Output:
    return _Output(
        np.zeros((counts[_RUN], RUN_FIELDS), np.int64),
        np.zeros((counts[_SEGMENT], 3), np.int32),
        np.zeros((counts[_WINDOW], 1 + 2 * window_rows), np.int32),
        np.zeros((counts[_GROUP], 2), np.uint16),
        np.empty(counts[_INDEX], np.int32),
        np.empty(counts[_VALUE], id_type(nnz)),
        writing,
    )


def lay_out(pieces: Pieces, schedule: Schedule) -> tuple[CpuTiles, Array]:
    """The CPU's layout, and the CSR position of each of its values."""
    sizes = (schedule.window_rows, pieces.csr.nnz)
    counts = np.zeros((len(schedule.block_ptr) - 1, _CURSORS), np.int64)
    work = (pieces.csr, schedule.block_ptr, _lay_out, pieces, schedule)
    for_each_block("Measuring tiles", *work, counts, _allocate(counts.sum(0), *sizes, writing=False))
    starts = np.zeros((len(counts) + 1, _CURSORS), np.int64)
    np.cumsum(counts, axis=0, out=starts[1:])
    out = _allocate(starts[-1], *sizes, writing=True)
    for_each_block("Building tiles", *work, starts.copy(), out)
    slots, task_rows = int(counts[:, _SLOT].max(initial=0)), int(np.diff(schedule.block_ptr).max(initial=0))
    return CpuTiles(starts[:, _RUN].copy(), *out[:5], pieces.hubs, pieces.rows, slots, task_rows), out.positions


def labels_of(layout: CpuTiles, positions: Array) -> Array:
    """The schedule's labels, read back from its layout."""
    labels = np.empty(len(positions), np.uint8)
    labels[positions] = np.repeat(layout.runs[:, LABEL].astype(np.uint8), run_entries(layout, len(positions)))
    return labels


def run_entries(layout: CpuTiles, nnz: int) -> Array:
    """How many entries each run has."""
    return np.diff(layout.runs[:, FIRST_VALUE], append=nnz)
