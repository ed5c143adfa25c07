"""Cutting hubs into pieces and rows into tasks, so that threads get about equal work."""

import numpy as np

from tilesparse.formats.csr import Array, Csr, expand
from tilesparse.formats.schedule import PIECE, Pieces
from tilesparse.runtime.limits import MAX_DIMENSION


def cut_hubs(csr: Csr) -> Pieces:
    """Cut each row of more than `PIECE` entries after every `PIECE` of them."""
    lengths = csr.indptr[1:] - csr.indptr[:-1]
    [hub_rows] = (lengths > PIECE).nonzero()
    targets = np.arange(csr.rows, dtype=np.int32)
    if not len(hub_rows):
        return Pieces(csr, targets, np.empty((0, 3), np.int32), csr.rows)
    counts = -(-lengths[hub_rows] // PIECE)
    first_spill = np.cumsum(counts) - counts
    if csr.rows + counts.sum() > MAX_DIMENSION:
        raise ValueError(f"the rows and the pieces of long rows together exceed the limit of {MAX_DIMENSION:,}")
    hub, within = expand(counts)
    owner, later = hub_rows[hub], within > 0
    indptr = np.insert(csr.indptr, owner[later] + 1, (csr.indptr[owner] + within * PIECE)[later])
    targets[hub_rows] = csr.rows + first_spill
    targets = np.insert(targets, owner[later] + 1, csr.rows + np.flatnonzero(later))
    hubs = np.column_stack([hub_rows, first_spill, counts]).astype(np.int32)
    return Pieces(Csr(indptr, csr.indices, csr.cols), targets, hubs, csr.rows)


def piece_order(pieces: Pieces, row_order: Array) -> Array:
    """Turn an order of the rows into an order of their pieces, keeping each hub's pieces together."""
    if not len(pieces.hubs):
        return row_order
    counts = np.ones(pieces.rows, np.int64)
    counts[pieces.hubs[:, 0]] = pieces.hubs[:, 2]
    old_starts, counts = np.cumsum(counts) - counts, counts[row_order]
    moves = old_starts[row_order] - (np.cumsum(counts) - counts)
    return np.asarray(np.repeat(moves, counts) + np.arange(pieces.csr.rows), np.int32)


def even_tasks(indptr: Array, size: int) -> Array:
    """Row pointers of tasks with about `size` work each, counting one for an entry and four for a row."""
    work = indptr + np.arange(0, 4 * len(indptr), 4)
    cuts = np.minimum(work.searchsorted(np.arange(-size, work[-1] + size, size)), len(indptr) - 1)
    cuts[0] = -1
    return np.asarray(cuts[1:][cuts[1:] != cuts[:-1]])
