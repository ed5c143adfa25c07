"""The layout of a matrix that was not planned: its rows as they stand, all on the row engine."""

import numpy as np

from tilesparse.formats.cpu_tiles import (
    FIRST_INDEX,
    FIRST_ITEM,
    FIRST_VALUE,
    ITEMS,
    LABEL,
    RUN_FIELDS,
    WINDOW_ROWS,
    CpuTiles,
)
from tilesparse.formats.csr import Array
from tilesparse.formats.pieces import even_tasks
from tilesparse.formats.schedule import FAR, Pieces

_TASK_WORK = 8192  # a few microseconds at width 32, and small enough to balance the load at any width
_SAMPLE, _LOADS_OF_NEAR_COLUMN = 31, 8
_FEW_TASKS = 16  # Sampling them would take longer than it could save in a few products.


def direct_layout(pieces: Pieces) -> CpuTiles:
    """The layout shares the matrix's column array, and takes values in CSR order."""
    indptr, count = pieces.csr.indptr, pieces.csr.rows
    cuts = even_tasks(indptr, _TASK_WORK)
    runs = np.zeros((len(cuts) - 1, RUN_FIELDS), np.int64)
    runs[:, FIRST_ITEM], runs[:, ITEMS] = cuts[:-1], cuts[1:] - cuts[:-1]
    runs[:, LABEL] = _labels(pieces.csr.indices, indptr[cuts])
    runs[:, FIRST_INDEX] = runs[:, FIRST_VALUE] = indptr[cuts[:-1]]
    segments = np.zeros((count, 3), np.int32)
    segments[:, 0], segments[:, 2] = indptr[1:] - indptr[:-1], pieces.targets
    windows, groups = np.empty((0, 1 + 2 * WINDOW_ROWS), np.int32), np.empty((0, 2), np.uint16)
    tasks = np.arange(1, 2 * len(runs) + 1).reshape(-1, 2) // 2
    arrays = np.array([0, len(runs)]), tasks, runs, segments, windows, groups, pieces.csr.indices, pieces.hubs
    return CpuTiles(*arrays, pieces.rows, 0, int(runs[:, ITEMS].max(initial=0)))


def _labels(indices: Array, bounds: Array) -> Array | int:
    """`FAR` for each range of entries, unless a sample of its columns is so close together that few loads miss."""
    if len(bounds) <= _FEW_TASKS or not len(indices):
        return FAR
    counts = np.diff(bounds)
    columns = indices.take(bounds[:-1, None] + counts[:, None] * np.arange(_SAMPLE) // _SAMPLE, mode="clip")
    return np.where(np.ptp(columns, axis=1) < counts // _LOADS_OF_NEAR_COLUMN, 0, FAR)
