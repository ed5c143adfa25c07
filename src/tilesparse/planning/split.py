"""The split: assign each entry a panel and an engine.

Within a block, the columns are ranked by use. The *core*, those that many rows use, may be cut into panels that fit the
near cache (cache blocking). In each panel, each window goes to the engine that the cost model says is quicker, so one
window may feed both. The other columns may go to sweeps, which do the same for the far cache across all blocks. A
device that pads its tiles has no panels: see `accelerators/split.py`.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.cpu_tiles import MASKS, WINDOW_ROWS, is_worth_grouping
from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import FAR, PANEL, PANELS, TILE
from tilesparse.planning.accelerators.split import split_padded
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.compact import Block, compact, rank_descending
from tilesparse.planning.cost_model import CostModel
from tilesparse.runtime.generator import Team, count_bits, inline, kernel, parallel

_CORE_USES = 3  # A column that a block uses less often has too few repeated loads to save.


class SplitOptions(NamedTuple):
    """Switches for the engines and optimisations that the split may use."""

    row_engine: bool
    tile_engine: bool
    panels: bool
    prefetch: bool
    sweeps: int = 0  # how many to give the columns outside the core to, if any


class Setting(NamedTuple):
    """The inputs of the split that tuning varies. The row order stays fixed."""

    costs: CostModel
    allowed: SplitOptions


class Split(NamedTuple):
    """A schedule's labels, and each block's modelled saving from tiles over the row engine alone."""

    labels: Array
    savings: Array


@inline
def _assign_panels(block: Block, cols: int, costs: CostModel, allowed: SplitOptions, panel_of: Array) -> int:
    """Give each compacted column a panel, and return the number of the core's. Those of any sweeps follow them.

    Every further panel costs each row another segment, and must repay it.
    """
    core_cols = repeats = 0
    for uses in block.uses:
        core_cols, repeats = core_cols + (uses >= _CORE_USES), repeats + (uses >= _CORE_USES) * (uses - 1)
    affordable = int(repeats * costs.panel_saving / (4 * (len(block.indptr) - 1) * costs.segment_cost))
    wanted = -(-core_cols // costs.panel_cols) - (allowed.sweeps > 0)  # Without sweeps, the rest take one more.
    last = max(min(wanted, affordable, PANELS - allowed.sweeps - 1), 0) if allowed.panels else 0
    if last:
        rank = rank_descending(block.uses)
        for column in range(len(rank)):
            panel_of[column] = min(rank[column] // costs.panel_cols, last)
    if allowed.sweeps:
        for column in range(len(panel_of)):
            sweep = last + 1 + block.columns[column] * allowed.sweeps // cols
            panel_of[column] = sweep if block.uses[column] < _CORE_USES else panel_of[column]
    return last + 1


@inline
def _tally(block: Block, first_row: int, end_row: int, panel_of: Array, masks: Array, tallies: Array) -> None:
    """Count a window's entries by panel and mask. `masks` is scratch, zero before and after."""
    for r in range(end_row - first_row):
        for column in block.local[block.indptr[first_row + r] : block.indptr[first_row + r + 1]]:
            masks[column] |= 1 << r
    for r in range(end_row - first_row):
        for column in block.local[block.indptr[first_row + r] : block.indptr[first_row + r + 1]]:
            mask = masks[column] | 1 << r  # A duplicate may find it cleared.
            masks[column] = mask & (1 - (mask >> r) >> 63)
            tallies[panel_of[column], mask] += 1


@inline
def _saving(tally: Array, costs: CostModel) -> float:
    """The row engine's cost for a window's entries in one panel, less the tile engine's. It clears the tally."""
    entries = columns = rows = groups = 0
    for mask in tuple(range(1, MASKS)):
        count, is_group = tally[mask], is_worth_grouping(mask, tally[mask])
        entries, rows, tally[mask] = entries + count, rows | (count > 0) * mask, 0
        columns, groups = columns + (count // mask.bit_count() if is_group else count), groups + is_group
    on_rows = entries * costs.row_entry_cost + count_bits(rows) * costs.segment_cost
    on_tiles = entries * costs.tile_entry_cost + columns * costs.tile_column_cost + groups * costs.group_cost
    return float(on_rows - on_tiles - costs.window_cost) if entries else 0.0


@inline
def _split_block(csr: Csr, members: Array, costs: CostModel, allowed: SplitOptions, labels: Array) -> float:
    """Label one block's entries, and return its modelled saving from tiles."""
    block = compact(csr, members)
    panel_of, masks = np.zeros(len(block.uses), np.uint8), np.zeros(len(block.uses), np.uint8)
    panels, saved = _assign_panels(block, csr.cols, costs, allowed, panel_of), 0.0
    tallies, label_of = np.zeros((PANELS, MASKS), np.int64), np.empty(PANELS, np.uint8)
    for sweep in range(allowed.sweeps):
        label_of[panels + sweep] = (PANELS - allowed.sweeps + sweep) * PANEL + FAR
    for window in range(0, len(members), WINDOW_ROWS):
        end = min(window + WINDOW_ROWS, len(members))
        if allowed.tile_engine:
            _tally(block, window, end, panel_of, masks, tallies)
        for panel in range(panels):
            saving = _saving(tallies[panel], costs) if allowed.tile_engine else 0.0
            is_tile = saving > 0 or not allowed.row_engine
            label_of[panel], saved = panel * PANEL + allowed.prefetch * FAR + is_tile * TILE, saved + is_tile * saving
        for r in range(window, end):
            offset = csr.indptr[members[r]] - block.indptr[r]
            for k in range(block.indptr[r], block.indptr[r + 1]):
                labels[offset + k] = label_of[panel_of[block.local[k]]]
    return saved


@kernel
def _split(
    team: Team, first: int, end: int, csr: Csr, blocks: Csr, setting: Setting, out: Split, *, pads: bool
) -> None:
    costs, allowed = setting
    for task, _ in parallel(team, end - first):
        members = blocks.indices[blocks.indptr[first + task] : blocks.indptr[first + task + 1]]
        if pads:
            out.savings[first + task] = split_padded(csr, members, costs, allowed.row_engine, out.labels)
        else:
            out.savings[first + task] = _split_block(csr, members, costs, allowed, out.labels)


def split(csr: Csr, order: Array, block_ptr: Array, costs: CostModel, allowed: SplitOptions) -> Split:
    """Label the entries of the blocks of `order`, which may be only a sample of the rows."""
    labels = np.full(csr.nnz, FAR, np.uint8) if allowed.prefetch else np.zeros(csr.nnz, np.uint8)
    out = Split(labels, np.zeros(len(block_ptr) - 1))
    if allowed.tile_engine or allowed.panels or allowed.sweeps:
        blocks, pads = Csr(block_ptr, order, csr.rows), costs.pads and allowed.tile_engine
        for_each_block("Splitting", csr.nnz, block_ptr, _split, csr, blocks, Setting(costs, allowed), out, pads=pads)
    return out
