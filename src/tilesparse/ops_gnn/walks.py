"""Uniform random walks that end at a dead end, where torch_sparse's stay there."""

from typing import cast

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.api.checks.arguments import check_count
from tilesparse.ops_gnn.checks import check_ids, check_tensors
from tilesparse.pyg.torch_sparse.indices import extent, lengths_of


def torch_sparse_random_walk(rowptr: Tensor, col: Tensor, start: Tensor, walk_length: int) -> Tensor:
    """The nodes of a walk from each start, as (starts, walk_length + 1). After a dead end they are -1."""
    check_ids(rowptr=rowptr, col=col, start=start)
    nodes, edges = ts.random_walk(ts.CsrView(rowptr, col), start, walk_length)
    nodes[:, 1:].masked_fill_(edges < 0, -1)
    return cast(Tensor, nodes)


def torch_sparse_random_walk_with_rand(
    rowptr: Tensor, col: Tensor, start: Tensor, walk_length: int, rand: Tensor
) -> Tensor:
    """The same, where step `t` of walk `w` takes the edge at the share `rand[w, t]` of its row."""
    check_ids(rowptr=rowptr, col=col, start=start)
    check_tensors(rand=rand)
    if rand.shape != (shape := (len(start), check_count(walk_length, "walk_length", 0))):
        raise ValueError(f"rand must have shape {shape}, a number for each step, got {tuple(rand.shape)}")
    if not (is_share := (rand >= 0) & (rand < 1)).all():
        raise ValueError(f"rand must be at least 0 and below 1, got {rand[~is_share][0].item()}")
    degrees = lengths_of(rowptr, len(col))
    extent(start, len(degrees), "start")
    extent(col, len(degrees), "col")
    # A dead end leads by one more edge to node -1, which as an index is one more dead end.
    degrees, col = torch.cat([degrees, degrees.new_zeros(1)]), torch.cat([col, col.new_full((1,), -1)])
    nodes = [start.to(col.dtype)]
    for shares in rand.to(torch.promote_types(rand.dtype, torch.float32)).unbind(1):
        degree = degrees[nodes[-1]]
        offsets = (shares * degree).long().minimum(degree - 1)  # The product may round up to the degree.
        nodes.append(col[(rowptr[nodes[-1]] + offsets).where(degree > 0, -1)])
    return torch.stack(nodes, 1)
