"""Partition a matrix between ranks: who owns each row and column, and which dense rows they must exchange.

A column's *place* is its index in the partition's column order, so each rank owns a contiguous range of places. A
rank's *halo* is the places that its rows use and other ranks own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.backends.cpu.structure.convert import compress
from tilesparse.backends.cpu.structure.selection import take_rows
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.planning.ordering.reorder import locality_orders, node_order
from tilesparse.runtime.progress import step

ROW_WORK = 4  # The row engine's fixed cost for a row, in entries.


class Cut(NamedTuple):
    """Rank `p` owns `row_order[row_ptr[p] : row_ptr[p + 1]]`, and columns likewise."""

    row_order: Array
    row_ptr: Array
    col_order: Array
    col_ptr: Array

    @property
    def parts(self) -> int:
        return len(self.row_ptr) - 1

    def rows_of(self, rank: int) -> Array:
        return self.row_order[self.row_ptr[rank] : self.row_ptr[rank + 1]]

    def cols_of(self, rank: int) -> Array:
        return self.col_order[self.col_ptr[rank] : self.col_ptr[rank + 1]]

    def places(self) -> Array:
        """Each column's place."""
        places = np.empty(len(self.col_order), np.int32)
        places[self.col_order] = np.arange(len(places), dtype=np.int32)
        return places


class Part(NamedTuple):
    """One rank's share."""

    entries: Compressed  # its rows, over its own columns and then its halo, with each entry's id in the whole matrix
    fetch_counts: Array  # how much of its halo each rank owns
    send: Array  # its own columns that the others use, rank by rank
    send_counts: Array


def cut_by_communities(csr: Csr, parts: int) -> Cut:
    """Partition in community order. In a square matrix a rank owns the same rows as columns, so products can chain."""
    if csr.rows == csr.cols:
        return cut_nodes(csr, node_order(csr), parts)
    row_order, col_order = locality_orders(csr)
    rows = cut_nodes(csr, row_order, parts)
    by_owner = compress(_column_owners(csr, rows)[col_order], col_order, parts, csr.cols).csr
    return rows._replace(col_order=by_owner.indices, col_ptr=by_owner.indptr)


def cut_nodes(csr: Csr, order: Array, parts: int) -> Cut:
    """Cut an order into ranges of equal work. A row goes to the range that holds the midpoint of its work."""
    work = np.diff(csr.indptr)[order] + ROW_WORK
    middles = np.cumsum(work) - work / 2
    pointers = np.searchsorted(middles, np.linspace(0, work.sum(), parts + 1))
    return Cut(order, pointers, order, pointers)


def _column_owners(csr: Csr, cut: Cut) -> Array:
    """The rank that uses each column most. Ties are broken at random, and unused columns go round robin."""
    owners, claims = np.arange(csr.cols, dtype=np.int32) % np.int32(cut.parts), np.zeros(csr.cols)
    for rank in range(cut.parts):
        used, uses = np.unique(_columns(csr, cut, rank), return_counts=True)
        claim = uses + np.random.default_rng(rank).random(len(used))
        won = claim > claims[used]
        owners[used[won]], claims[used[won]] = rank, claim[won]
    return owners


def _columns(csr: Csr, cut: Cut, rank: int) -> Array:
    return take_rows(Compressed(csr, None), cut.rows_of(rank).astype(np.int64)).csr.indices


def find_halos(csr: Csr, cut: Cut) -> list[Array]:
    """Each rank's halo, in rising order."""
    halos, places = [], cut.places()
    with step("Finding the rows to exchange", cut.parts) as advance:
        for rank in range(cut.parts):
            used = gather(places, _columns(csr, cut, rank))
            foreign = np.sort(used[(used < cut.col_ptr[rank]) | (used >= cut.col_ptr[rank + 1])])
            halos.append(foreign[np.diff(foreign, prepend=np.int32(-1)) != 0])
            advance(1)
    return halos


def make_parts(whole: Compressed, cut: Cut, halos: list[Array]) -> Iterator[Part]:
    """Yield each rank's `Part`, in time and memory proportional to its entries."""
    counts = np.array([np.diff(np.searchsorted(halo, cut.col_ptr)) for halo in halos])  # by fetcher, then by owner
    owners = np.concatenate([np.repeat(np.arange(cut.parts, dtype=np.int32), row) for row in counts])
    sends = compress(owners, np.concatenate(halos), cut.parts, whole.csr.cols).csr
    del owners
    local = np.empty(whole.csr.cols, np.int32)  # Never cleared: a rank reads only what it has just written.
    for rank, halo in enumerate(halos):
        columns = np.concatenate([cut.cols_of(rank), cut.col_order[halo]])
        local[columns] = np.arange(len(columns))
        rows, entry_ids = take_rows(whole, cut.rows_of(rank).astype(np.int64))
        send = sends.indices[sends.indptr[rank] : sends.indptr[rank + 1]] - np.int32(cut.col_ptr[rank])
        entries = Compressed(Csr(rows.indptr, gather(local, rows.indices), len(columns)), entry_ids)
        yield Part(entries, counts[rank], send, counts[:, rank].copy())
