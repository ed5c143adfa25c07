"""`torch_cluster.random_walk`."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.operators import operator


@operator(
    "torch_cluster::random_walk(Tensor rowptr, Tensor col, Tensor start, int walk_length, float p, float q) "
    "-> (Tensor, Tensor)"
)
def _walk_rows(
    rowptr: Tensor, col: Tensor, start: Tensor, walk_length: int, p: float, q: float
) -> tuple[Tensor, Tensor]:
    nodes, edge_ids = ts.random_walk(ts.CsrView(rowptr, col), start, walk_length, p=p, q=q)
    return nodes, edge_ids


def random_walk(
    row: Tensor,
    col: Tensor,
    start: Tensor,
    walk_length: int,
    p: float = 1,
    q: float = 1,
    coalesced: bool = True,
    num_nodes: int | None = None,
    return_edge_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The nodes of a node2vec walk along the edges `row -> col` from each start, as (starts, walk_length + 1).

    `coalesced` sorts the edges by row and column; without it they must come sorted by row. `return_edge_indices` adds
    each step's edge, by its place among the sorted edges, or -1 where a walk stays at a dead end.
    """
    if num_nodes is None:
        num_nodes = 0
        for ids in (row, col, start):
            if ids.numel() > 0:
                num_nodes = max(num_nodes, int(ids.max()) + 1)
    if row.shape != col.shape:
        raise ValueError(f"row and col must have one shape, got {list(row.shape)} and {list(col.shape)}")
    if row.numel() > 0:
        lowest, highest = torch.aminmax(row)
        if int(lowest) < 0 or int(highest) >= num_nodes:
            raise IndexError(f"row must be from 0 and below {num_nodes}, got ids from {int(lowest)} to {int(highest)}")
    if coalesced:
        keys = torch.add(col, row.long(), alpha=num_nodes)
        if bool((keys[1:] < keys[:-1]).any()):
            col = col[keys.argsort()]
    counts = torch.bincount(row, minlength=num_nodes)
    rowptr = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
    nodes, edge_ids = _walk_rows(rowptr, col, start, walk_length, p, q)
    if return_edge_indices:
        return nodes, edge_ids
    return nodes
