"""Maxima and minima with PyG's gradient, which all the members of a tie share. Ours goes to the first of them.

PyTorch's `scatter_reduce`, which PyG calls, also counts the zero that it starts from as a member of a tie.
"""

from typing import Literal, Protocol

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.api.matrix.construct import operand_of
from tilesparse.frameworks import framework_of
from tilesparse.ops.messages.gates import GatedSum

Extreme = Literal["max", "min"]


class _Context(Protocol):
    saved_tensors: tuple[Tensor, ...]
    matrix: "ts.SparseMatrix | ts.Plan"
    reduce: Extreme

    def save_for_backward(self, *tensors: Tensor) -> None: ...


class ExtremeOfNeighbours(torch.autograd.Function):
    """`ts.aggregate` of a 2-D `x`."""

    @staticmethod
    def forward(ctx: _Context, x: Tensor, matrix: "ts.SparseMatrix | ts.Plan", reduce: Extreme) -> Tensor:
        result = ts.aggregate(matrix, x, reduce=reduce).detach()
        ctx.matrix, ctx.reduce = matrix, reduce
        ctx.save_for_backward(x, result)
        return result

    @staticmethod
    def backward(ctx: _Context, gradient: Tensor) -> tuple[Tensor, None, None]:
        wide = torch.promote_types(gradient.dtype, torch.float32)
        x, result = (each.detach().to(wide)[:, None] for each in ctx.saved_tensors)
        # The gates are 1 for a neighbour that is not beaten.
        own, other = (result, -x) if ctx.reduce == "max" else (-result, x)
        A = operand_of(ctx.matrix, framework_of(x))
        counts = GatedSum(0.0, 1.0, "entry").apply(A, own, other, x.new_ones(A.nnz, 1)) + (result == 0)
        shares = GatedSum(0.0, 1.0, "col").apply(A.transposed(), other, own, gradient.to(wide)[:, None] / counts)
        return torch.as_tensor(shares)[:, 0].to(gradient.dtype), None, None


class ExtremeOfGroups(torch.autograd.Function):
    """`ts.scatter`."""

    @staticmethod
    def forward(ctx: _Context, values: Tensor, index: Tensor, size: int, reduce: Extreme) -> Tensor:
        result = ts.scatter(values, index, size, reduce=reduce).detach()
        ctx.save_for_backward(values, index, result)
        return result

    @staticmethod
    def backward(ctx: _Context, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        values, index, result = (each.detach() for each in ctx.saved_tensors)
        is_tied = ts.gather(result, index).eq_(values).to(torch.promote_types(gradient.dtype, torch.float32))
        counts = ts.scatter(is_tied, index, len(result)) + (result == 0)
        return ts.gather(gradient / counts, index).mul_(is_tied).to(gradient.dtype), None, None, None
