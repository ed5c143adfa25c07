"""Primitives in MindSpore's automatic differentiation, for its adapter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from mindspore import Tensor

from tilesparse.frameworks.autodiff import Arrays, Call, Differentiable, Results, SparseOperand
from tilesparse.frameworks.mindspore.private import Function, derivative_order, is_grad_enabled, without_mixed_precision


class _Recorded(Function):  # type: ignore[misc]
    """A primitive as an operator that MindSpore can differentiate."""

    @staticmethod
    def forward(ctx: Any, call: Call, *arrays: Tensor | None) -> Any:
        ctx.call, results = call, call.primitive.run(call.operand, arrays)
        ctx.save_for_backward(None, *call.save(ctx.needs_input_grad[1:], arrays, results))
        return results

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *_: Any) -> Any:
        return None, *ctx.call.backward(gradient, ctx.needs_input_grad[1:], ctx.saved_tensors[1:])


class _Probe(Function):  # type: ignore[misc]
    """Reports whether a tensor's gradient is wanted. In MindSpore 2.7 the tensor itself cannot be asked."""

    @staticmethod
    def forward(ctx: Any, array: Tensor, report: Callable[[bool], None]) -> Tensor:
        report(ctx.needs_input_grad[0])
        return Tensor.from_numpy(np.zeros(1, np.float32))


def is_recording(*arrays: Tensor | None) -> bool:
    answers: list[bool] = []
    if is_grad_enabled():
        for array in arrays:
            if array is not None:
                _Probe.apply(array, answers.append)
    return any(answers)


def refuse_second_order(array: Tensor, name: str) -> None:
    """MindSpore silently drops the terms of a second derivative that pass through a reshape, an index or a sum."""
    if is_grad_enabled() and derivative_order() > 1 and is_recording(array):
        raise ValueError(
            f"{name} can be differentiated only once under MindSpore, which loses terms of second derivatives; "
            "use PyTorch for those"
        )


def run(primitive: Differentiable, operand: SparseOperand | None, arrays: Arrays) -> Results:
    """Run a primitive, and record it if MindSpore is recording for a gradient."""
    with without_mixed_precision():
        if is_grad_enabled():
            return _Recorded.apply(Call(primitive, operand), *arrays)  # type: ignore[no-any-return]
        return primitive.run(operand, arrays)
