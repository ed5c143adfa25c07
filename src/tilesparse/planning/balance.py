"""Cut an order of rows into blocks of about equal cost. The cuts never depend on the thread count."""

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.planning.cost_model import Device

# A block's working arrays grow with its entries, on each planning thread.
_MOST_ENTRIES = 1 << 19


def cut_blocks(lengths: Array, device: Device) -> Array:
    """Pointers to blocks of whole windows, for rows of these lengths in this order."""
    rows, height = len(lengths), device.window_rows
    if not rows:
        return np.zeros(1, np.int64)
    costs = np.add.reduceat(lengths, np.arange(0, rows, height)) * device.row_entry_cost
    costs += height * device.segment_cost
    aim = min(max(costs.sum() / device.tasks, device.task_cost), _MOST_ENTRIES * device.row_entry_cost)
    # A window fills a block by its cost or by its rows, whichever is the larger share.
    filled = np.cumsum(np.maximum(costs / aim, height / device.block_rows))
    blocks = int(np.ceil(filled[-1] - 1e-9))
    cuts = np.searchsorted(filled, np.arange(1, blocks) * (filled[-1] / blocks), side="right") * height
    return np.unique(np.concatenate([[0], cuts, [rows]])).astype(np.int64)
