"""Sums and means over the edges of a small graph, such as a mini-batch of molecules, without making its matrix."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from tilesparse.backends.cpu.products.edge_list import multiply_edge_list

_MOST_NUMBERS = 1 << 21  # in the messages. With more, a matrix and several threads are quicker.


class _Context(Protocol):
    saved_tensors: tuple[Tensor, Tensor | None]
    sources: int
    into: int

    def save_for_backward(self, *tensors: Tensor | None) -> None: ...


class _Sum(torch.autograd.Function):
    """`edges[into]` holds the destinations."""

    @staticmethod
    def forward(ctx: _Context, x: Tensor, edges: Tensor, weights: Tensor | None, into: int, rows: int) -> Tensor:
        ctx.save_for_backward(edges, weights)
        ctx.sources, ctx.into, ends = len(x), into, edges.numpy()
        values = None if weights is None else weights.numpy(force=True)
        return torch.from_numpy(multiply_edge_list(ends[into], ends[1 - into], values, x.numpy(force=True), rows))

    @staticmethod
    def backward(ctx: _Context, gradient: Tensor) -> tuple[Tensor, None, None, None, None]:
        edges, weights = ctx.saved_tensors
        if weights is not None and weights.shape != edges.shape[1:]:  # `.data` may have been replaced.
            raise ValueError("the edges and their weights must keep their number between the two passes")
        return _sum(gradient, edges, weights, 1 - ctx.into, ctx.sources), None, None, None, None


_sum: Callable[..., Tensor] = _Sum.apply


def is_small(x: Tensor, edges: Tensor, weights: Tensor | None) -> bool:
    """Whether `reduce_over_edges` takes these, and is the quicker way."""
    if weights is not None and (weights.requires_grad or weights.dtype != x.dtype):
        return False
    is_plain = (
        type(edges) is Tensor
        and edges.layout == torch.strided
        and x.is_cpu
        and x.dim() == 2
        and x.dtype in (torch.float32, torch.float64)
    )
    return is_plain and 0 < edges.shape[1] * x.shape[1] <= _MOST_NUMBERS


def reduce_over_edges(x: Tensor, edges: Tensor, weights: Tensor | None, into: int, rows: int, reduce: str) -> Tensor:
    """It raises IndexError if a node is out of range."""
    sums = _sum(x, edges, weights, into, rows)
    return sums if reduce == "sum" else sums / edges[into].bincount(minlength=rows).clamp_(min=1)[:, None].to(x.dtype)
