"""Pack a CSR structure in the AMB format, whose terms `formats/amb.py` defines."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.amb import LANE_SLOTS, MOST_WINDOW, SPARE_CELLS, Amb, Blocking
from tilesparse.formats.csr import Array, Csr, id_type
from tilesparse.runtime.generator import kernel
from tilesparse.runtime.limits import check_fits

# Each window is one task. Aim for `_WINDOWS`, each with at least `_WINDOW_WORK`: its entries plus two for each row.
_WINDOWS, _WINDOW_WORK = 64, 1 << 14


class Lanes(NamedTuple):
    """A matrix's lanes, in CSR order."""

    firsts: Array  # the position of each lane's first entry
    windows: Array
    rows: Array  # in the window
    bases: Array
    slots: Array


def cut_windows(csr: Csr) -> Array:
    """Row pointers of windows of about equal work."""
    work = csr.indptr + 2 * np.arange(csr.rows + 1)
    size, cuts = max(int(work[-1]) // _WINDOWS, _WINDOW_WORK), [0]
    while cuts[-1] < csr.rows:
        cuts.append(min(int(work.searchsorted(work[cuts[-1]] + size)), cuts[-1] + MOST_WINDOW, csr.rows))
    return np.array(cuts, np.int64)


@kernel
def _cut_lanes(indptr: Array, indices: Array, row_ptr: Array, cols: int, run: int, segment: int, found: Array) -> int:
    """Count the lanes, and record in `found` as many as it has room for."""
    count = 0
    for window in range(len(row_ptr) - 1):
        lowest = cols - run
        for row in range(row_ptr[window], row_ptr[window + 1]):
            if indptr[row] < indptr[row + 1]:
                lowest = min(lowest, indices[indptr[row]])
        for row in range(row_ptr[window], row_ptr[window + 1]):
            at, end = indptr[row], indptr[row + 1]
            while at < end:
                first, slots = at, 0
                base = lowest + (min(indices[at], cols - run) - lowest) // segment * segment
                while at < end and slots < LANE_SLOTS and min(indices[at], cols - run) < base + segment:
                    limit = min(indices[at] + run, cols)
                    at, slots = at + 1, slots + 1
                    while at < end and indices[at - 1] < indices[at] < limit:  # A duplicate takes a new slot.
                        at += 1
                if count < found.shape[1]:
                    found[0, count], found[1, count], found[2, count] = first, window, row - row_ptr[window]
                    found[3, count], found[4, count] = base, slots
                count += 1
    return count


def cut_lanes(csr: Csr, row_ptr: Array, blocking: Blocking) -> Lanes:
    """Cover column-sorted rows with slots, greedily from the left, and group the slots into lanes."""
    given, room = (csr.indptr, csr.indices, row_ptr, csr.cols, *blocking), csr.rows + csr.nnz // LANE_SLOTS
    while (count := _cut_lanes(*given, found := np.empty((len(Lanes._fields), room), np.int64))) > room:
        room = count
    return Lanes(*found[:, :count])


@kernel
def _fill(
    columns: Array, lanes: tuple[Array, Array, Array], cols: int, run: int, height: int, indices: Array, cells: Array
) -> None:
    firsts, bases, first_slots = lanes
    for lane in range(len(firsts)):
        at, slot, end = firsts[lane], first_slots[lane], firsts[lane + 1] if lane + 1 < len(firsts) else len(columns)
        while at < end:
            start = min(columns[at], cols - run)  # No run reaches past the last column.
            indices[slot], cells[slot * run + columns[at] - start] = start - bases[lane], at
            at += 1
            while at < end and columns[at - 1] < columns[at] < start + run:
                cells[slot * run + columns[at] - start] = at
                at += 1
            slot += height


def pack(csr: Csr, row_ptr: Array, blocking: Blocking, height: int) -> tuple[Amb, Array]:
    """The AMB layout of column-sorted rows, and each cell's CSR position, which for padding is `nnz`."""
    (firsts, window, row, base, slots), run = cut_lanes(csr, row_ptr, blocking), blocking.run
    parts = window * (csr.cols // blocking.segment + 1) + base // blocking.segment
    order = np.argsort(parts * (LANE_SLOTS + 1) - slots, kind="stable")
    starts = np.flatnonzero(np.diff(parts[order], prepend=-1))
    within = (np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))) % height
    chunk, leaders = np.cumsum(within == 0) - 1, order[within == 0]
    chunk_ptr = np.append(0, np.cumsum(slots[leaders]))
    size = int(chunk_ptr[-1]) * height
    check_fits(size * (2 + 16 * run), f"the AMB form of {csr.nnz:,} entries")

    lanes = np.repeat(np.diff(row_ptr)[window[leaders]].astype(np.uint16), height)
    lanes[chunk * height + within] = row[order]
    first_slots = np.empty(len(order), np.int64)
    first_slots[order] = chunk_ptr[chunk] * height + within
    indices, cells = np.zeros(size, np.uint16), np.full(size * run + SPARE_CELLS, csr.nnz, id_type(csr.nnz + 1))
    _fill(csr.indices, (firsts, base, first_slots), csr.cols, run, height, indices, cells)
    window_ptr = np.searchsorted(window[leaders], np.arange(len(row_ptr)))
    chunks = chunk_ptr, base[leaders].astype(np.int32), lanes, indices
    targets, hubs = np.empty(0, np.int32), np.empty((0, 3), np.int32)
    return Amb(row_ptr, window_ptr, *chunks, targets, hubs, csr.rows, height, run), cells
