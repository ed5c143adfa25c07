"""The split: assign each entry a panel and an engine.

Within a block, the columns are ranked by use. The *core*, those that many rows use, may be cut into panels that fit the
near cache (cache blocking). In each panel, each window goes to the engine that the cost model says is quicker, so one
window may feed both. A device that pads its tiles has no panels: see `accelerators/split.py`.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import FAR, LABELS, PANEL, TILE
from tilesparse.planning.accelerators.split import split_padded
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.compact import Block, compact, rank_descending
from tilesparse.planning.cost_model import CostModel
from tilesparse.runtime.generator import Team, count_bits, inline, kernel, parallel

_PANELS = LABELS // PANEL
_CORE_USES = 3  # A column that a block uses less often has too few repeated loads to save.

# The fields of a window's tally in one panel. `_ROW_SET` and `_MASK_SET` are bit sets.
_ENTRIES, _COLUMNS, _ROW_SET, _MASK_SET, _LABEL = range(5)


class SplitOptions(NamedTuple):
    """Switches for the engines and optimisations that the split may use."""

    row_engine: bool
    tile_engine: bool
    panels: bool
    prefetch: bool


class Split(NamedTuple):
    """A schedule's labels, and each block's modelled saving from tiles over the row engine alone."""

    labels: Array
    savings: Array


@inline
def _assign_panels(block: Block, costs: CostModel) -> Array:
    """Each compacted column's panel. Every further panel costs each row another segment, and must repay it."""
    panel_of = np.zeros(len(block.uses), np.uint8)
    core_cols = repeats = 0
    for uses in block.uses:
        if uses >= _CORE_USES:
            core_cols, repeats = core_cols + 1, repeats + uses - 1
    affordable = int(repeats * costs.panel_saving / (4 * (len(block.indptr) - 1) * costs.segment_cost))
    last = min(-(-core_cols // costs.panel_cols), affordable, _PANELS - 1)
    rank = rank_descending(block.uses)
    for column in range(len(rank)):
        panel_of[column] = min(rank[column] // costs.panel_cols, last)
    return panel_of


@inline
def _tally(block: Block, first_row: int, end_row: int, panel_of: Array, masks: Array, tallies: Array) -> None:
    """Count a window's entries, columns, rows and masks in each panel. `masks` is scratch, zero before and after."""
    for r in range(first_row, end_row):
        for k in range(block.indptr[r], block.indptr[r + 1]):
            masks[block.local[k]] |= 1 << (r - first_row)
    for k in range(block.indptr[first_row], block.indptr[end_row]):
        mask, panel = masks[block.local[k]], panel_of[block.local[k]]
        masks[block.local[k]] = 0
        tallies[panel, _ENTRIES] += 1
        tallies[panel, _COLUMNS] += mask != 0
        tallies[panel, _ROW_SET] |= mask
        tallies[panel, _MASK_SET] |= (mask != 0) << mask % 61  # exact for windows of up to five rows


@inline
def _saving(tally: Array, costs: CostModel) -> float:
    """The row engine's cost for a window's entries in one panel, less the tile engine's."""
    on_rows = tally[_ENTRIES] * costs.row_entry_cost + count_bits(tally[_ROW_SET]) * costs.segment_cost
    on_tiles = tally[_ENTRIES] * costs.tile_entry_cost + tally[_COLUMNS] * costs.tile_column_cost + costs.window_cost
    return float(on_rows - on_tiles - count_bits(tally[_MASK_SET]) * costs.group_cost)


@inline
def _split_block(csr: Csr, members: Array, costs: CostModel, allowed: SplitOptions, labels: Array) -> float:
    """Label one block's entries, and return its modelled saving from tiles."""
    block = compact(csr, members)
    panel_of = _assign_panels(block, costs) if allowed.panels else np.zeros(len(block.uses), np.uint8)
    panels, saved = 1, 0.0
    for panel in panel_of:
        panels = max(panels, int(panel) + 1)
    masks, tallies = np.zeros(len(block.uses), np.int32), np.zeros((panels, _LABEL + 1), np.int64)
    for window in range(0, len(members), costs.window_rows):
        end = min(window + costs.window_rows, len(members))
        if allowed.tile_engine:
            _tally(block, window, end, panel_of, masks, tallies)
        for panel in range(panels):
            tally = tallies[panel]
            tally[_LABEL] = panel * PANEL + (FAR if allowed.prefetch else 0)
            saving = _saving(tally, costs)
            if tally[_ENTRIES] and (saving > 0 or not allowed.row_engine):
                tally[_LABEL] += TILE
                saved += saving
            tally[_ENTRIES] = tally[_COLUMNS] = tally[_ROW_SET] = tally[_MASK_SET] = 0
        for r in range(window, end):
            offset = csr.indptr[members[r]] - block.indptr[r]
            for k in range(block.indptr[r], block.indptr[r + 1]):
                labels[offset + k] = tallies[panel_of[block.local[k]], _LABEL]
    return saved


@kernel
def _split(
    team: Team,
    first: int,
    end: int,
    csr: Csr,
    order: Array,
    ptr: Array,
    costs: CostModel,
    allowed: SplitOptions,
    out: Split,
) -> None:
    for task, _ in parallel(team, end - first):
        members = order[ptr[first + task] : ptr[first + task + 1]]
        out.savings[first + task] = _split_block(csr, members, costs, allowed, out.labels)


def split(csr: Csr, order: Array, block_ptr: Array, costs: CostModel, allowed: SplitOptions) -> Split:
    """Label the entries of the blocks of `order`, which may be only a sample of the rows."""
    out = Split(np.full(csr.nnz, FAR if allowed.prefetch else 0, np.uint8), np.zeros(len(block_ptr) - 1))
    if costs.pads and allowed.tile_engine:
        for_each_block(
            "Splitting", csr, block_ptr, split_padded, csr, order, block_ptr, costs, allowed.row_engine, *out
        )
    elif allowed.tile_engine or allowed.panels:
        for_each_block("Splitting", csr, block_ptr, _split, csr, order, block_ptr, costs, allowed, out)
    return out
