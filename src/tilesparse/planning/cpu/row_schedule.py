"""The order in which message-passing operators visit rows, and the CPU's tasks along it."""

import numpy as np

from tilesparse.backends.cpu.structure.selection import take_rows
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.formats.row_schedule import Rows, Stretches, Walk
from tilesparse.planning.cpu.direct import even_tasks
from tilesparse.planning.pieces import cut_hubs

_TASK_WORK = 4096


def rows_in_order(csr: Csr, entry_ids: Array | None, piece_order: Array) -> Rows:
    """The rows as a plan visits them. A hub comes where its first piece does."""
    pieces = cut_hubs(csr)
    leads = pieces.targets.copy()
    leads[np.flatnonzero(leads >= csr.rows)[pieces.hubs[:, 1]]] = pieces.hubs[:, 0]
    order = leads[piece_order]
    order = order[order < csr.rows]
    return Rows(*take_rows(Compressed(csr, entry_ids), order.astype(np.int64)), order)


def cpu_walk(rows: Rows) -> Walk:
    """It shares the columns and the entry ids of `rows`."""
    csr, pieces = rows.csr, cut_hubs(rows.csr)
    entry_ids = np.empty(0, np.int32) if rows.entry_ids is None else rows.entry_ids
    order = np.arange(csr.rows, dtype=np.int32) if rows.order is None else rows.order
    whole = cut = Stretches(even_tasks(csr.indptr, _TASK_WORK), csr.indptr, csr.indices, entry_ids, order, order)
    hubs, indptr = pieces.hubs, pieces.csr.indptr
    if len(hubs):
        hubs[:, 0] = order[hubs[:, 0]]
        owners = np.concatenate([order, np.repeat(hubs[:, 0], hubs[:, 2])])[pieces.targets]
        targets = np.where(pieces.targets < csr.rows, owners, pieces.targets)
        cut = Stretches(even_tasks(indptr, _TASK_WORK), indptr, csr.indices, entry_ids, owners, targets)
    return Walk(cut, whole, hubs, csr.rows, csr.cols, int(np.diff(indptr).max()), {})
