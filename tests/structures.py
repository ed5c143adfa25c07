"""Structures and schedules for the tests of the planner and the kernels, which take plain arrays."""

import ctypes
import mmap

import numpy as np
import scipy.sparse as sp

from tilesparse.formats.csr import Csr
from tilesparse.formats.schedule import LABELS, Schedule
from tilesparse.planning.cpu.cost_model import cpu_cost_model
from tilesparse.runtime.host import Host

# A fixed processor, so that the planner decides alike wherever the tests run.
HOST = Host("model", "AVX2", 32, 16, 32 << 10, 512 << 10, 32 << 20)
DEVICE = cpu_cost_model(HOST, 128, 4)


def from_lists(rows, cols=None):
    """A structure with these columns in each row."""
    indices = np.array([column for row in rows for column in row], np.int32)
    indptr = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return Csr(indptr, indices, int(indices.max()) + 1 if cols is None else cols)


def from_scipy(matrix):
    matrix = sp.csr_array(matrix)
    return Csr(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.shape[1])


def rows_of(csr):
    """Each position's row."""
    return np.repeat(np.arange(csr.rows), np.diff(csr.indptr))


def in_order(csr):
    return np.arange(csr.rows, dtype=np.int32)


def ragged(rng, rows, cols, longest):
    """Unsorted rows with duplicates, a fifth of them empty."""
    lengths = rng.integers(0, longest + 1, rows) * (rng.random(rows) > 0.2)
    return from_lists([rng.integers(0, cols, length) for length in lengths], cols)


def planted(rng, groups, rows, cols, degree, *, symmetric=False, noise=0.05):
    """Groups of `rows` x `cols` with few entries between them, shuffled. Also each row's and column's group."""
    row_group = rng.permutation(np.arange(groups * rows) // rows)
    col_group = row_group if symmetric else rng.permutation(np.arange(groups * cols) // cols)
    row = np.repeat(np.arange(len(row_group)), degree)
    group = np.where(rng.random(len(row)) < noise, rng.integers(0, groups, len(row)), row_group[row])
    col = np.argsort(col_group, kind="stable")[group * cols + rng.integers(0, cols, len(row))]
    matrix = sp.coo_array((np.ones(len(row)), (row, col)), shape=(len(row_group), len(col_group)))
    return from_scipy(matrix + matrix.T if symmetric else matrix), row_group, col_group


def families(rng, count, members, cols, length):
    """Rows in shuffled families, each of whose members has the same columns. Also each row's family."""
    patterns = [rng.choice(cols, length, replace=False) for _ in range(count)]
    family = rng.permutation(np.arange(count * members) // members)
    return from_lists([patterns[each] for each in family], cols), family


def any_schedule(rng, pieces, window_rows=4):
    """A senseless schedule with both engines, panels, perhaps sweeps, and prefetching. It must still be right."""
    count = pieces.csr.rows
    block_ptr = np.unique([0, *rng.integers(0, count + 1, 3), count]).astype(np.int64)
    labels = rng.choice([0, 1, 2, 3, 5, 6, LABELS - 6, LABELS - 2, LABELS - 1], pieces.csr.nnz).astype(np.uint8)
    return Schedule(rng.permutation(count).astype(np.int32), block_ptr, labels, window_rows, int(rng.choice([0, 1, 3])))


def guarded(array, *, at_end):
    """A copy that touches a page which kills the process when read or written."""
    page = mmap.PAGESIZE
    inside = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    for guard in (0, page + inside):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + guard), ctypes.c_size_t(page), 0) == 0
    start = page + (inside - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
