"""The split: give each entry a panel and an engine.

Within a block, the columns are ranked by use. Those that few rows use are the fringe, which the row engine
fetches from afar, ahead of need. The rest, the core, is cut into panels that fit the near cache. In each panel,
each window goes to the engine that the device's costs say is quicker, so one window may feed both.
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
_FRINGE = _PANELS - 1


class Freedom(NamedTuple):
    """What the split may do."""

    row_engine: bool
    tile_engine: bool
    panels: bool  # cut rows at panels and at the fringe
    prefetch: bool  # misses are common, and go far


@helper
def _assign_panels(block: Block, device: Device, freedom: Freedom) -> Array:
    """Each compacted column's panel. Every further panel costs each row another segment, and must repay it."""
    rows, entries = len(block.indptr) - 1, len(block.local)
    panel_of = np.full(len(block.uses), _FRINGE if freedom.prefetch else 0, np.uint8)
    fewest_uses = 2 + entries // (128 * rows) // 2 if freedom.prefetch else 1
    core_cols = core_entries = 0
    for uses in block.uses:
        core_cols += uses >= fewest_uses
        core_entries += uses if uses >= fewest_uses else 0
    affordable = int((core_entries - core_cols) * device.near_miss_cost / (2 * rows * device.segment_cost))
    if not freedom.panels or affordable == 0:
        return panel_of
    panels = min(-(-core_cols // device.panel_cols), affordable, _FRINGE)
    panel_cols = min(-(-core_cols // panels), device.panel_cols)
    rank = rank_descending(block.uses)
    for column in range(len(rank)):
        if rank[column] < core_cols:
            panel_of[column] = min(rank[column] // panel_cols, panels - 1)
    return panel_of


@hot
def tiles_are_quicker(entries: int, columns: int, rows: int, device: Device) -> bool:
    """The cost model, for a window's `entries` in one panel, which lie in so many of its columns and rows."""
    padded = -(-columns // device.tile_cols) * device.tile_cols
    masks = (1 << min(rows, 16)) - 1
    # Columns spread over the masks, unless the rows are so alike that few masks can occur.
    groups = min(masks * columns / (masks + columns), 1 + (rows * columns - entries) / 2)
    tiled = entries * device.tile_entry_cost + padded * device.tile_column_cost + groups * device.group_cost
    return tiled + device.window_cost < entries * device.row_entry_cost + rows * device.segment_cost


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
    labels: Array,
) -> None:
    members = order[block_ptr[first + task] : block_ptr[first + task + 1]]
    block = compact(csr, members)
    panel_of = _assign_panels(block, device, freedom)
    last_window = np.full(len(block.uses), -1, np.int32)
    tally = np.full((_PANELS, 5), -1, np.int32)
    entries, columns, rows, last_row, label_of = 0, 1, 2, 3, 4
    panels = 1
    for panel in panel_of:
        panels = max(panels, panel + 1)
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
            if not tally[panel, entries]:
                continue
            tiled = not freedom.row_engine or (
                freedom.tile_engine
                and tiles_are_quicker(tally[panel, entries], tally[panel, columns], tally[panel, rows], device)
            )
            tally[panel, label_of] = panel * PANEL + (TILE if tiled else FAR if panel == _FRINGE else 0)
        for r in range(window, end):
            offset = csr.indptr[members[r]] - block.indptr[r]
            for k in range(block.indptr[r], block.indptr[r + 1]):
                labels[offset + k] = tally[panel_of[block.local[k]], label_of]


_each_block = parallel(_split_block)


@kernel
def _split(
    team: Team,
    first: int,
    end: int,
    csr: Csr,
    order: Array,
    block_ptr: Array,
    device: Device,
    freedom: Freedom,
    labels: Array,
) -> None:
    _each_block(team, end - first, (first, csr, order, block_ptr, device, freedom, labels))


def split(csr: Csr, order: Array, block_ptr: Array, device: Device, freedom: Freedom) -> Array:
    """A schedule's labels."""
    labels = np.full(csr.nnz, FAR if freedom.prefetch else 0, np.uint8)
    if freedom.tile_engine or freedom.panels:
        for_each_block("Splitting", csr, block_ptr, _split, csr, order, block_ptr, device, freedom, labels)
    return labels
