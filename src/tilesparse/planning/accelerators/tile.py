"""Build the `Hybrid` format from a schedule. Only the TILE bit of each label is used.

The same code runs twice, first to count and then to write, so that every array is allocated at its exact size.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr, id_type
from tilesparse.formats.hybrid import STRIP, Hybrid, Tiles
from tilesparse.formats.schedule import TILE, Pieces, Schedule
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.compact import Block, compact
from tilesparse.runtime.generator import Team, count_bits, full, inline, kernel, parallel


class _Output(NamedTuple):
    """The arrays being built. The first three hold counts after the first pass, and their prefix sums in the second."""

    strips: Array
    values: Array
    rest: Array
    tiles: Tiles
    indices: Array
    positions: Array
    writing: bool


@inline
def _assign_slots(csr: Csr, members: Array, window: Block, labels: Array) -> tuple[Array, int]:
    """Each entry's *slot*, its column in the window's tiles, or -1 on the row engine; and the number of slots.

    No two entries may share a cell, so a duplicate entry takes the next slot in a linked list for its column.
    """
    slots, following = full(len(window.local), -1, np.int32), full(len(window.local), -1, np.int32)
    head, latest, latest_row = (full(len(window.uses), -1, np.int32) for _ in range(3))
    count = 0
    for r in range(len(members)):
        offset = csr.indptr[members[r]] - window.indptr[r]
        for k in range(window.indptr[r], window.indptr[r + 1]):
            if labels[offset + k] & TILE:
                column = window.local[k]
                links, at = (following, latest[column]) if latest_row[column] == r else (head, column)
                if links[at] < 0:
                    links[at] = count
                    count += 1
                slots[k] = latest[column] = links[at]
                latest_row[column] = r
    return slots, count


@inline
def _write_tiles(csr: Csr, members: Array, window: Block, slots: Array, number: int, out: _Output) -> None:
    tiles, first, end = out.tiles, out.strips[number], out.strips[number + 1]
    for r in range(len(members)):
        for k in range(window.indptr[r], window.indptr[r + 1]):
            if slots[k] >= 0:
                strip, bit = first + slots[k] // STRIP, slots[k] % STRIP
                tiles.masks[strip, r] |= 1 << bit
                tiles.columns[strip, bit] = csr.indices[csr.indptr[members[r]] + k - window.indptr[r]]
    at = out.values[number]
    for strip in range(first, end):
        tiles.strip_ptr[strip] = at
        for r in range(tiles.masks.shape[1]):
            tiles.starts[strip, r] = at - tiles.strip_ptr[strip]
            at += count_bits(tiles.masks[strip, r] & ((1 << STRIP) - 1))  # The mask is signed.
        for bit in range(STRIP):
            if tiles.columns[strip, bit] < 0:
                tiles.columns[strip, bit] = tiles.columns[first, 0]
    for r in range(len(members)):
        for k in range(window.indptr[r], window.indptr[r + 1]):
            if slots[k] >= 0:
                strip, bit = first + slots[k] // STRIP, slots[k] % STRIP
                before = tiles.starts[strip, r] + count_bits(tiles.masks[strip, r] & ((1 << bit) - 1))
                out.positions[tiles.strip_ptr[strip] + before] = csr.indptr[members[r]] + k - window.indptr[r]


@inline
def _lay_out_window(number: int, csr: Csr, schedule: Schedule, out: _Output) -> None:
    start = number * schedule.window_rows
    members, tiled = schedule.order[start : start + schedule.window_rows], 0
    for r in range(len(members)):
        left = 0
        for position in range(csr.indptr[members[r]], csr.indptr[members[r] + 1]):
            if schedule.labels[position] & TILE:
                tiled += 1
                continue
            if out.writing:
                out.indices[out.rest[start + r] + left] = csr.indices[position]
                out.positions[out.values[-1] + out.rest[start + r] + left] = position
            left += 1
        if not out.writing:
            out.rest[start + r + 1] = left
    if tiled:
        window = compact(csr, members)
        slots, count = _assign_slots(csr, members, window, schedule.labels)
        if out.writing:
            _write_tiles(csr, members, window, slots, number, out)
        else:
            out.strips[number + 1] = -(-count // out.tiles.depth) * (out.tiles.depth // STRIP)
            out.values[number + 1] = tiled


@kernel
def _lay_out(team: Team, first: int, end: int, csr: Csr, schedule: Schedule, out: _Output) -> None:
    for task, _ in parallel(team, end - first):
        _lay_out_window(first + task, csr, schedule, out)


def _blank_tiles(window_ptr: Array, rows: Array, nnz: int, depth: int) -> Tiles:
    strips, height = window_ptr[-1], rows.shape[1]
    columns, masks = np.full((strips, STRIP), -1, np.int32), np.zeros((strips, height), np.int32)
    starts, strip_ptr = np.zeros((strips, height), np.int16), np.full(strips + 1, nnz, np.int64)
    return Tiles(window_ptr, rows, columns, masks, starts, strip_ptr, depth)


def lay_out_padded(pieces: Pieces, schedule: Schedule, depth: int) -> tuple[Hybrid, Array]:
    """The matrix in tiles of `depth` columns, and the CSR position of each of its values."""
    csr, height, count = pieces.csr, schedule.window_rows, len(schedule.order)
    windows = -(-count // height)
    owners = np.concatenate([np.arange(pieces.rows, dtype=np.int32), np.repeat(pieces.hubs[:, 0], pieces.hubs[:, 2])])
    rows = np.full((windows, height), -1, np.int32)
    rows.flat[:count] = owners = owners[pieces.targets[schedule.order]]

    strips, values, rest = (np.zeros(size + 1, np.int64) for size in (windows, windows, count))
    work, positions = (csr.nnz, np.arange(windows + 1), _lay_out, csr, schedule), np.empty(csr.nnz, id_type(csr.nnz))
    out = _Output(strips, values, rest, _blank_tiles(strips, rows, 0, depth), np.empty(0, np.int32), positions, False)
    for_each_block("Measuring tiles", *work, out)
    used = np.flatnonzero(strips[1:])
    for counts in (strips, values, rest):
        np.cumsum(counts, out=counts)
    tiles = _blank_tiles(np.append(strips[used], strips[-1]), rows[used], values[-1], depth)
    out = out._replace(tiles=tiles, indices=np.empty(rest[-1], np.int32), writing=True)
    for_each_block("Building tiles", *work, out)
    return Hybrid(tiles, Csr(rest, out.indices, csr.cols), owners, pieces.rows), positions
