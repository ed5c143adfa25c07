"""`torch_cluster.neighbor_sampler`."""

from typing import cast

from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.operators import operator


@operator("torch_cluster::neighbor_sampler(Tensor start, Tensor rowptr, int count, float factor) -> Tensor")
def _draw_edges(start: Tensor, rowptr: Tensor, count: int, factor: float) -> Tensor:
    # Only the edges' ids are wanted, so all of them lead to node 0, through a stride of 0.
    col = rowptr.new_zeros(1).expand(max(int(rowptr[-1]), 0))
    fanout = count if count > 0 else min(factor, 1.0) if factor > 0 else 0
    return cast(Tensor, ts.sample_neighbors(ts.CsrView(rowptr, col), start, [fanout]).entry_ids)


def neighbor_sampler(start: Tensor, rowptr: Tensor, size: float) -> Tensor:
    """The ids of distinct random edges from each row in `start`: `size` of them, or that share if it is at most 1."""
    if size <= 0:
        raise ValueError(f"size must be positive, got {size}")
    return _draw_edges(start, rowptr, int(size) if size > 1 else -1, float(size))
