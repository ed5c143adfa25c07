"""A plan's order of pieces as an order of whole rows, for the message-passing kernels."""

import numpy as np

from tilesparse.backends.cpu.structure.selection import take_rows
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.row_schedule import OrderedRows


def rows_in_order(csr: Csr, entry_ids: Array | None, piece_order: Array) -> OrderedRows:
    """The rows in a plan's order. A hub takes the place of its first piece."""
    pieces = cut_hubs(csr)
    leads = pieces.targets.copy()
    leads[np.flatnonzero(leads >= csr.rows)[pieces.hubs[:, 1]]] = pieces.hubs[:, 0]
    order = leads[piece_order]
    order = order[order < csr.rows]
    return OrderedRows(*take_rows(Compressed(csr, entry_ids), order.astype(np.int64)), order)
