"""Build `CpuTiles` from a schedule: sort each block's entries into runs, segments and windows.

A first pass over the labels counts the records of each block. It only bounds the groups and the indices, so those are
written with gaps, which `squeeze.py` closes.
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
    MASKS,
    RUN_FIELDS,
    WINDOW_ROWS,
    CpuTiles,
)
from tilesparse.formats.csr import Array, Csr, id_type
from tilesparse.formats.schedule import LABELS, PANEL, PANELS, TILE, Pieces, Schedule
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.compact import compact
from tilesparse.planning.cpu.squeeze import squeeze
from tilesparse.planning.cpu.windows import LONGEST_GROUP, WindowEntries, lay_out_window
from tilesparse.planning.lookahead import prefetch_coming_rows
from tilesparse.runtime.generator import Team, copy_items, fill, in_vectors, inline, kernel, load, parallel, stack_array

# A block's counts after the first pass, and its write offsets in the layout during the second.
_RUN, _SEGMENT, _WINDOW, _GROUP, _VALUE, _SLOT = range(6)
# What is counted for each label of a block. A *stretch* is one row's entries with that label.
_ENTRIES, _STRETCHES, _WINDOWS, _LAST_ROW = range(4)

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
    used: Array  # for each run, its indices and its groups


class _Block(NamedTuple):
    """A block's stretches, sorted by label and then by row, and the way that each row's sum takes through them."""

    entries: WindowEntries
    ends: Array  # of each stretch in `entries`, after a first 0
    rows: Array  # of each stretch, within the block
    label_ranges: Array  # (rows, 2): the first label and the last
    targets: Array
    dummy: int  # the slot that a window's unused rows write. Those of the rows follow it.


@inline
def _step(labels: Array) -> int:
    """How many of a row's entries to take at a time: all if they have one label, and otherwise one."""
    for lanes, starts in in_vectors(len(labels), 16):
        for k in starts:
            if (load(labels, k, lanes) != labels[0]).bits():
                return 1
    return max(len(labels), 1)


@inline
def _count_labels(csr: Csr, members: Array, labels: Array, counts: Array) -> None:
    """An empty row has an empty stretch with label 0, which writes its zeros."""
    for label in range(LABELS):
        counts[label, _ENTRIES] = counts[label, _STRETCHES] = counts[label, _WINDOWS] = 0
        counts[label, _LAST_ROW] = -WINDOW_ROWS
    for r in range(len(members)):
        prefetch_coming_rows(csr.indptr, labels, members, r)
        own = labels[csr.indptr[members[r]] : csr.indptr[members[r] + 1]]
        counts[0, _STRETCHES] += not len(own)
        step = _step(own)
        for k in range(0, len(own), step):
            tally = counts[own[k]]
            tally[_ENTRIES] += step
            tally[_STRETCHES] += tally[_LAST_ROW] != r
            tally[_WINDOWS] += tally[_LAST_ROW] < r - r % WINDOW_ROWS
            tally[_LAST_ROW] = r


@kernel
def _measure(team: Team, first: int, end: int, csr: Csr, schedule: Schedule, sizes: Array) -> None:
    for task, _ in parallel(team, end - first):
        members, size = _members(schedule, first + task), sizes[first + task]
        counts = stack_array(4 * LABELS, np.int64).reshape(LABELS, 4)
        _count_labels(csr, members, schedule.labels, counts)
        for label in range(LABELS):
            entries, stretches, windows = counts[label, _ENTRIES], counts[label, _STRETCHES], counts[label, _WINDOWS]
            size[_RUN] += stretches > 0
            size[_VALUE] += entries
            if label & TILE:
                size[_WINDOW] += windows
                size[_GROUP] += min((MASKS - 1) * windows + entries // LONGEST_GROUP, entries)
            else:
                size[_SEGMENT] += stretches
        size[_SLOT] = 1 + len(members)


@inline
def _members(schedule: Schedule, block: int) -> Array:
    return schedule.order[schedule.block_ptr[block] : schedule.block_ptr[block + 1]]


@inline
def _sort(pieces: Pieces, members: Array, labels: Array, counts: Array, like: Array, dummy: int) -> _Block:
    """Sort by label. Afterwards `counts` has the end of each label's entries and stretches."""
    csr, entries, stretches, has_tiles = pieces.csr, 0, 0, False
    for label in range(LABELS):
        tally = counts[label]
        has_tiles |= (label & TILE > 0) & (tally[_ENTRIES] > 0)
        tally[_ENTRIES], entries = entries, entries + tally[_ENTRIES]
        tally[_STRETCHES], stretches, tally[_LAST_ROW] = stretches, stretches + tally[_STRETCHES], -1
    compacted, positions = compact(csr, members[: len(members) * has_tiles]), np.empty(entries, like.dtype)
    scratch = np.zeros(len(compacted.uses) + 1, np.uint8), np.empty(len(compacted.uses) + 1, np.int32)
    local = np.empty(entries * has_tiles, np.int32)
    ends, rows = np.zeros(stretches + 1, np.int64), np.empty(stretches, np.int32)
    ranges, targets = np.empty((len(members), 2), np.uint8), np.empty(len(members), np.int32)
    for r in range(len(members)):
        start, end, lowest, highest = csr.indptr[members[r]], csr.indptr[members[r] + 1], LABELS - 1, 0
        step = _step(labels[start:end])
        for position in range(start, end, step):
            tally = counts[labels[position]]
            lowest, highest = min(lowest, labels[position]), max(highest, labels[position])
            at, stretch = tally[_ENTRIES], tally[_STRETCHES] + (tally[_LAST_ROW] != r)
            tally[_ENTRIES], tally[_STRETCHES], tally[_LAST_ROW] = at + step, stretch, r
            ends[stretch], rows[stretch - 1] = at + step, r
            for k in range(step):
                positions[at + k] = position + k
                if has_tiles:
                    local[at + k] = compacted.local[compacted.indptr[r] + position + k - start]
        if start == end:
            lowest, stretch = 0, counts[0, _STRETCHES] + 1
            counts[0, _STRETCHES], ends[stretch], rows[stretch - 1] = stretch, counts[0, _ENTRIES], r
        ranges[r, 0], ranges[r, 1], targets[r] = lowest, highest, pieces.targets[members[r]]
    return _Block(WindowEntries(positions, local, *scratch), ends, rows, ranges, targets, dummy)


@inline
def _route(block: _Block, r: int, label: int, record: Array, at: int) -> None:
    """Write a row's source and target for this run: its slot, unless the run is its first or last."""
    slot = block.dummy + 1 + r
    record[at] = 0 if label == block.label_ranges[r, 0] else ~slot
    record[at + 1] = block.targets[r] if label == block.label_ranges[r, 1] else ~slot


@inline
def _add_segments(columns: Array, block: _Block, first: int, end: int, label: int, at: Array, out: _Output) -> None:
    """Lay out stretches for the row engine. Nearby segments are sorted by length, to make loop exits predictable."""
    order, starts = stack_array(_SORTED_SEGMENTS, np.int64), stack_array(_LONG_SEGMENT + 2, np.int64)
    ends, value = block.ends, at[_VALUE]
    for batch in range(first, end, _SORTED_SEGMENTS):
        count = min(end - batch, _SORTED_SEGMENTS)
        fill(starts, 0)
        for stretch in range(batch, batch + count):
            starts[1 + max(_LONG_SEGMENT - ends[stretch + 1] + ends[stretch], 0)] += 1
        for key in range(_LONG_SEGMENT):
            starts[key + 1] += starts[key]
        for stretch in range(batch, batch + count):
            key = max(_LONG_SEGMENT - ends[stretch + 1] + ends[stretch], 0)
            order[starts[key]], starts[key] = stretch, starts[key] + 1
        for stretch in order[:count]:
            out.segments[at[_SEGMENT], 0] = ends[stretch + 1] - ends[stretch]
            _route(block, block.rows[stretch], label, out.segments[at[_SEGMENT]], 1)
            at[_SEGMENT] += 1
            for position in block.entries.positions[ends[stretch] : ends[stretch + 1]]:
                out.positions[value], out.indices[value], value = position, columns[position], value + 1
    out.used[at[_RUN], 0], at[_VALUE] = value - at[_VALUE], value


@inline
def _add_windows(columns: Array, block: _Block, stretch: int, end: int, label: int, at: Array, out: _Output) -> None:
    """Lay out stretches for the tile engine."""
    bounds, indices, used = stack_array(WINDOW_ROWS + 1, np.int64), out.indices[at[_VALUE] :], out.used[at[_RUN]]
    while stretch < end:
        first_row, record = block.rows[stretch] // WINDOW_ROWS * WINDOW_ROWS, out.windows[at[_WINDOW]]
        bounds[0] = block.ends[stretch]
        for r in range(WINDOW_ROWS):
            record[1 + 2 * r], record[2 + 2 * r] = 0, ~block.dummy
            if stretch < end and block.rows[stretch] == first_row + r:
                _route(block, first_row + r, label, record, 1 + 2 * r)
                stretch += 1
            bounds[r + 1] = block.ends[stretch]
        written = out.groups[at[_GROUP] :], indices[used[0] :], out.positions[at[_VALUE] :]
        record[0], count = lay_out_window(columns, block.entries, bounds, *written)
        used[0], used[1] = used[0] + count, used[1] + record[0]
        at[_WINDOW], at[_GROUP] = at[_WINDOW] + 1, at[_GROUP] + record[0]
        at[_VALUE] += bounds[WINDOW_ROWS] - bounds[0]


@kernel
def _lay_out(team: Team, first: int, end: int, pieces: Pieces, schedule: Schedule, starts: Array, out: _Output) -> None:
    for task, _ in parallel(team, end - first):
        members, at = _members(schedule, first + task), stack_array(_SLOT + 1, np.int64)
        counts, stretch = stack_array(4 * LABELS, np.int64).reshape(LABELS, 4), 0
        copy_items(starts[first + task], at)
        _count_labels(pieces.csr, members, schedule.labels, counts)
        block = _sort(pieces, members, schedule.labels, counts, out.positions, at[_SLOT] if schedule.sweeps else 0)
        for label in range(LABELS):
            if stretch == counts[label, _STRETCHES]:
                continue
            run, kind = out.runs[at[_RUN]], _WINDOW if label & TILE else _SEGMENT
            run[LABEL], run[FIRST_ITEM], run[FIRST_GROUP] = label, at[kind], at[_GROUP]
            run[FIRST_INDEX] = run[FIRST_VALUE] = at[_VALUE]
            if label & TILE:
                _add_windows(pieces.csr.indices, block, stretch, counts[label, _STRETCHES], label, at, out)
            else:
                _add_segments(pieces.csr.indices, block, stretch, counts[label, _STRETCHES], label, at, out)
            run[ITEMS], at[_RUN], stretch = at[kind] - run[FIRST_ITEM], at[_RUN] + 1, counts[label, _STRETCHES]


def _tasks(runs: Array, run_ptr: Array, sweeps: int) -> tuple[Array, Array]:
    """A task is one block's runs in one pass. Returns the pointers to each pass's tasks, and the tasks."""
    passes = np.maximum(runs[:, LABEL] // PANEL - (PANELS - 1 - sweeps), 0)
    cuts = np.union1d(run_ptr, np.flatnonzero(np.diff(passes)) + 1)
    order = np.argsort(passes[cuts[:-1]], kind="stable")
    return np.searchsorted(passes[cuts[order]], np.arange(sweeps + 2)), np.column_stack([cuts[order], cuts[order + 1]])


def lay_out(pieces: Pieces, schedule: Schedule) -> tuple[CpuTiles, Array]:
    """The CPU's layout, and the CSR position of each of its values."""
    csr, sizes = pieces.csr, np.zeros((len(schedule.block_ptr), _SLOT + 1), np.int64)
    for_each_block("Measuring tiles", csr.nnz, schedule.block_ptr, _measure, csr, schedule, sizes[1:])
    starts = np.cumsum(sizes, axis=0)
    total = starts[-1].tolist()
    out = _Output(
        np.zeros((total[_RUN], RUN_FIELDS), np.int64),
        np.empty((total[_SEGMENT], 3), np.int32),
        np.empty((total[_WINDOW], 1 + 2 * WINDOW_ROWS), np.int32),
        np.empty((total[_GROUP], 2), np.uint16),
        np.empty(csr.nnz, np.int32),
        np.empty(csr.nnz, id_type(csr.nnz)),
        np.zeros((total[_RUN], 2), np.int64),
    )
    for_each_block("Building tiles", csr.nnz, schedule.block_ptr, _lay_out, pieces, schedule, starts, out)
    groups, indices = squeeze(out.runs, out.used, out.groups, out.indices)
    task_rows = int(np.diff(schedule.block_ptr).max(initial=0))
    is_plain = not len(out.windows) and len(out.segments) == csr.rows
    slots = total[_SLOT] if schedule.sweeps else 0 if is_plain else 1 + task_rows
    arrays = *_tasks(out.runs, starts[:, _RUN], schedule.sweeps), *out[:3], groups, indices, pieces.hubs
    return CpuTiles(*arrays, pieces.rows, slots, task_rows), out.positions


def labels_of(layout: CpuTiles, positions: Array) -> Array:
    """The schedule's labels, read back from its layout."""
    labels = np.empty(len(positions), np.uint8)
    labels[positions] = np.repeat(layout.runs[:, LABEL].astype(np.uint8), run_entries(layout, len(positions)))
    return labels


def run_entries(layout: CpuTiles, nnz: int) -> Array:
    """How many entries each run has."""
    return np.diff(layout.runs[:, FIRST_VALUE], append=nnz)
