"""Load balancing: cut an order of rows into blocks of about equal cost, which never depend on the thread count."""

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.planning.cost_model import CostModel

# Limits a block, because each planning thread's working arrays grow with the block's entries.
_MOST_ENTRIES = 1 << 19


def cut_blocks(lengths: Array, costs: CostModel) -> Array:
    """Pointers to blocks of whole windows, for rows of these lengths in this order."""
    rows, height = len(lengths), costs.window_rows
    if not rows:
        return np.zeros(1, np.int64)
    window_costs = np.add.reduceat(lengths, np.arange(0, rows, height)) * costs.row_entry_cost
    window_costs += height * costs.segment_cost
    aim = min(max(window_costs.sum() / costs.tasks, costs.task_cost), _MOST_ENTRIES * costs.row_entry_cost)
    # A window fills a block by its cost or by its rows, whichever is the larger share.
    filled = np.cumsum(np.maximum(window_costs / aim, height / costs.block_rows))
    blocks = int(np.ceil(filled[-1] - 1e-9))
    cuts = np.searchsorted(filled, np.arange(1, blocks) * (filled[-1] / blocks), side="right") * height
    return np.unique(np.concatenate([[0], cuts, [rows]])).astype(np.int64)
