"""Primitives in MindSpore's automatic differentiation, for its adapter."""

from typing import Any

import mindspore
import numpy as np
from mindspore.common import _Function

from tilesparse.frameworks.autodiff import Arrays, Call, Differentiable, Results, SparseOperand
from tilesparse.frameworks.mindspore.hooks import EXECUTOR, derivative_order, exact_types


class _Recorded(_Function):  # type: ignore[misc]
    """Unlike `Cell.bprop`, it is told which gradients are wanted."""

    @staticmethod
    def forward(ctx: Any, call: Call, *arrays: Any) -> Any:
        ctx.call, results = call, call.primitive.run(call.operand, arrays)
        ctx.save_for_backward(None, *call.save(ctx.needs_input_grad[1:], arrays, results))
        return results

    @staticmethod
    def backward(ctx: Any, gradient: Any, *_: Any) -> Any:
        return None, *ctx.call.backward(gradient, ctx.needs_input_grad[1:], ctx.saved_tensors[1:])


class _Probe(_Function):  # type: ignore[misc]
    """Notes whether a tensor's gradient is wanted, which a tensor of MindSpore 2.7 does not say itself."""

    @staticmethod
    def forward(ctx: Any, array: Any, report: Any) -> Any:
        report(ctx.needs_input_grad[0])
        return mindspore.Tensor.from_numpy(np.zeros(1, np.float32))


def is_recording(*arrays: Any) -> bool:
    answers: list[bool] = []
    if EXECUTOR.requires_grad():
        for array in arrays:
            if array is not None:
                _Probe.apply(array, answers.append)
    return any(answers)


def refuse_second_order(array: Any, name: str) -> None:
    """MindSpore silently drops the terms of a second derivative that pass through a reshape, an index or a sum."""
    if EXECUTOR.requires_grad() and derivative_order() > 1 and is_recording(array):
        raise ValueError(
            f"{name} can be differentiated only once under MindSpore, which loses terms of second derivatives; "
            "use PyTorch for those"
        )


def run(primitive: Differentiable, operand: SparseOperand | None, arrays: Arrays) -> Results:
    """The primitive's result, with its place in any gradient that is being recorded."""
    with exact_types():
        if EXECUTOR.requires_grad():
            return _Recorded.apply(Call(primitive, operand), *arrays)  # type: ignore[no-any-return]
        return primitive.run(operand, arrays)
