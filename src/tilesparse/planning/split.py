"""The split: give each entry a panel and an engine.

Within a block, the columns are ranked by use. Those that many rows use, the core, may be cut into panels that fit
the near cache; the rest are the fringe. In each panel, each window goes to the engine that the device's costs say
is quicker, so one window may feed both.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import FAR, LABELS, PANEL, TILE
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.compact import Block, compact, rank_descending
from tilesparse.planning.device import Device
from tilesparse.runtime.jit import helper, hot, kernel
from tilesparse.runtime.launch import Team
from tilesparse.runtime.parallel import parallel

_PANELS = LABELS // PANEL
_CORE_USES = 3  # A column that a block uses less often has too few repeated loads to save.


class Freedom(NamedTuple):
    """What the split may do."""

    row_engine: bool
    tile_engine: bool
    panels: bool
    prefetch: bool


class Split(NamedTuple):
    """A schedule's labels, and for each block what its tiles save over the row engine by the device's costs."""

    labels: Array
    savings: Array


@helper
def _assign_panels(block: Block, device: Device) -> Array:
    """Each compacted column's panel. Every further panel costs each row another segment, and must repay it."""
    panel_of = np.zeros(len(block.uses), np.uint8)
    core_cols = repeats = 0
    for uses in block.uses:
        if uses >= _CORE_USES:
            core_cols, repeats = core_cols + 1, repeats + uses - 1
    affordable = int(repeats * device.near_miss_cost / (4 * (len(block.indptr) - 1) * device.segment_cost))
    last = min(-(-core_cols // device.panel_cols), affordable, _PANELS - 1)
    rank = rank_descending(block.uses)
    for column in range(len(rank)):
        panel_of[column] = min(rank[column] // device.panel_cols, last)
    return panel_of


@hot
def _saving(entries: int, columns: int, rows: int, device: Device) -> float:
    """The cost model, for a window's `entries` in one panel, which lie in so many of its columns and rows."""
    padded = -(-columns // device.tile_cols) * device.tile_cols
    masks = (1 << min(rows, 16)) - 1
    # Columns spread over the masks, unless the rows are so alike that few masks can occur.
    groups = min(masks * columns / (masks + columns), 1 + (rows * columns - entries) / 2)
    tiled = entries * device.tile_entry_cost + padded * device.tile_column_cost + groups * device.group_cost
    return entries * device.row_entry_cost + rows * device.segment_cost - tiled - device.window_cost


@helper
def _split_block(
    task: int,
    worker: int,
    first: int,
    csr: Csr,
    order: Array,
    block_ptr: Array,
    device: Device,
    freedom: Freedom,
    out: Split,
) -> None:
    members = order[block_ptr[first + task] : block_ptr[first + task + 1]]
    block = compact(csr, members)
    panel_of = _assign_panels(block, device) if freedom.panels else np.zeros(len(block.uses), np.uint8)
    last_window = np.full(len(block.uses), -1, np.int32)
    tally = np.full((_PANELS, 5), -1, np.int32)
    entries, columns, rows, last_row, label_of = 0, 1, 2, 3, 4
    panels = 1
    for panel in panel_of:
        panels = max(panels, int(panel) + 1)
    for window in range(0, len(members), device.window_rows):
        end = min(window + device.window_rows, len(members))
        for panel in range(panels):
            tally[panel, entries] = tally[panel, columns] = tally[panel, rows] = 0
        for r in range(window, end):
            for k in range(block.indptr[r], block.indptr[r + 1]):
                column = block.local[k]
                panel = panel_of[column]
                tally[panel, entries] += 1
                tally[panel, columns] += last_window[column] != window
                tally[panel, rows] += tally[panel, last_row] != r
                last_window[column], tally[panel, last_row] = window, r
        for panel in range(panels):
            tally[panel, label_of] = panel * PANEL + (FAR if freedom.prefetch else 0)
            if freedom.tile_engine and tally[panel, entries]:
                saving = _saving(tally[panel, entries], tally[panel, columns], tally[panel, rows], device)
                if saving > 0 or not freedom.row_engine:
                    tally[panel, label_of] += TILE
                    out.savings[first + task] += saving
        for r in range(window, end):
            offset = csr.indptr[members[r]] - block.indptr[r]
            for k in range(block.indptr[r], block.indptr[r + 1]):
                out.labels[offset + k] = tally[panel_of[block.local[k]], label_of]


_each_block = parallel(_split_block)


@kernel
def _split(
    team: Team, first: int, end: int, csr: Csr, order: Array, ptr: Array, device: Device, freedom: Freedom, out: Split
) -> None:
    _each_block(team, end - first, (first, csr, order, ptr, device, freedom, out))


def split(csr: Csr, order: Array, block_ptr: Array, device: Device, freedom: Freedom) -> Split:
    """Split the blocks of `order`, which need not hold every row."""
    out = Split(np.full(csr.nnz, FAR if freedom.prefetch else 0, np.uint8), np.zeros(len(block_ptr) - 1))
    if freedom.tile_engine or freedom.panels:
        for_each_block("Splitting", csr, block_ptr, _split, csr, order, block_ptr, device, freedom, out)
    return out
