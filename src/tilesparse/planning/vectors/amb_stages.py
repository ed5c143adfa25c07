"""Stage AMB for an accelerator, where lanes run concurrently and so cannot add to a shared row.

A lane that holds its whole row writes the result. The others write partial sums, grouped by row. Adding those up is an
SpMV with a matrix of ones, which is packed in the same way, until every row is one lane.
"""

import numpy as np

from tilesparse.formats.amb import MOST_SEGMENT, Amb, Blocking, Stage, Stages
from tilesparse.formats.csr import Array, Csr
from tilesparse.planning.vectors.amb import cut_windows, pack


def in_stages(layout: Amb, cells: Array, nnz: int) -> Stages:
    """The stages for a layout of `nnz` entries. There must be at least one entry."""
    rows, hubs = layout.rows, layout.hubs
    owners = np.concatenate([np.arange(rows), np.repeat(hubs[:, 0], hubs[:, 2])])
    owners = owners[layout.targets] if len(layout.targets) else owners
    stages: list[Stage] = []
    size, source, has_gaps = rows + 1, 0, False
    while True:
        window = np.repeat(np.arange(len(layout.row_ptr) - 1), np.diff(layout.window_ptr) * layout.height)
        used = np.flatnonzero(layout.lanes < np.diff(layout.row_ptr)[window])
        lane_rows = owners[layout.row_ptr[window[used]] + layout.lanes[used]]
        counts, places = np.bincount(lane_rows, minlength=rows), np.full(len(window), rows, np.int64)
        places[used], shared = lane_rows, np.flatnonzero(counts[lane_rows] > 1)
        places[used[shared[np.argsort(lane_rows[shared], kind="stable")]]] = size + np.arange(len(shared))
        has_gaps = has_gaps if stages else not counts.all()
        stages.append(Stage(layout, cells < nnz if stages else None, places, source))
        if not len(shared):
            return Stages(stages, rows, size, has_gaps)
        owners, source, nnz, size = np.flatnonzero(counts > 1), size, len(shared), size + len(shared)
        merge = Csr(np.append(0, np.cumsum(counts[owners])), np.arange(nnz, dtype=np.int32), nnz)
        layout, cells = pack(merge, cut_windows(merge), Blocking(1, MOST_SEGMENT), layout.height)
