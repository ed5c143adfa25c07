"""Primitives in PyTorch's eager autograd and in `torch.func`, for its adapter."""

from typing import Any

import torch

from tilesparse.frameworks.autodiff import Call, as_tuple
from tilesparse.frameworks.torch import graphs, private


def _forward(call: Call, arrays: tuple[Any, ...]) -> Any:
    """Run the primitive. Views are detached, since autograd forbids writing to a view that a `Function` returns."""
    results: Any = graphs.run(call.primitive, call.operand, arrays)
    own: tuple[Any, ...] = as_tuple(results)
    own = tuple(each.detach() if private.is_view(each) else each for each in own)
    return own if len(own) > 1 else own[0]


def _apply(call: Call, arrays: tuple[Any, ...]) -> Any:
    """The same call on other arrays, recorded."""
    return call.primitive.record(call.operand, arrays)


def _save(ctx: Any, call: Call, arrays: tuple[Any, ...], results: Any, *, everything: bool) -> None:
    """Save what the wanted gradients need, or with `everything` what any derivative needs, as forward mode does.

    So a product with constant values does not usually keep its dense operand alive.
    """
    wanted = tuple(array is not None for array in arrays) if everything else ctx.needs_input_grad[1:]
    ctx.call, saved = call, call.save(wanted, arrays, results)
    ctx.save_for_backward(*saved)
    ctx.set_materialize_grads(False)
    first, *others = results if isinstance(results, tuple) else (results,)
    ctx.mark_non_differentiable(*others)
    if everything:
        ctx.save_for_forward(*saved)
        ctx.results = first.shape, first.dtype, first.device, len(others)


class _Derivatives(torch.autograd.Function):
    @staticmethod
    def backward(ctx: Any, gradient: Any, *_: Any) -> Any:
        wanted = ctx.needs_input_grad[1:]
        if gradient is None:
            return None, *[None] * len(wanted)
        if private.is_symbolic_zero(gradient):  # Kernels need real memory.
            gradient = torch.zeros_like(gradient)
        return None, *ctx.call.backward(gradient, wanted, ctx.saved_tensors)

    @staticmethod
    def jvp(ctx: Any, _: Any, *tangents: Any) -> Any:
        """The product rule for a bilinear primitive. Otherwise the transpose of the backward pass, which is linear."""
        (shape, dtype, device, others), wanted = ctx.results, tuple(each is not None for each in tangents)
        if private.jvp_depth() > 1:
            raise ValueError(
                "forward mode can be applied to these operators only once, because PyTorch would lose the outer "
                "tangent; use reverse mode for one of the two derivatives, as torch.func.hessian does"
            )
        if (call := ctx.call).primitive.is_bilinear:
            first, second = ctx.saved_tensors
            pairs = [
                pair
                for pair, is_wanted in zip([(tangents[0], second), (first, tangents[1])], wanted, strict=True)
                if is_wanted
            ]
            return sum(_apply(call, pair) for pair in pairs)

        def pull(gradient: Any) -> list[Any]:
            found = ctx.call.backward(gradient, wanted, ctx.saved_tensors)
            return [each for each, is_wanted in zip(found, wanted, strict=True) if is_wanted]

        push = torch.func.vjp(pull, torch.zeros(shape, dtype=dtype, device=device))[1]
        [tangent] = push([each for each in tangents if each is not None])
        return (tangent, *[None] * others) if others else tangent


class Recorded(_Derivatives):
    """A primitive in eager autograd."""

    @staticmethod
    def forward(ctx: Any, call: Call, *arrays: Any) -> Any:
        results = _forward(call, arrays)
        _save(ctx, call, arrays, results, everything=private.is_forward_mode())
        return results


class Finished(_Derivatives):
    """The same for a result that is already there. A device computes it while the host does this."""

    @staticmethod
    def forward(ctx: Any, call_and_result: tuple[Call, torch.Tensor], *arrays: Any) -> Any:
        call, result = call_and_result
        _save(ctx, call, arrays, result := result.detach(), everything=False)
        return result


class Transformed(_Derivatives):
    """A primitive under `torch.func`, which needs `setup_context`. That takes tens of microseconds longer to call."""

    @staticmethod
    def forward(call: Call, *arrays: Any) -> Any:
        return _forward(call, arrays)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        call = inputs[0]
        _save(ctx, Call(call.primitive, call.operand), inputs[1:], output, everything=True)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], call: Call, *arrays: Any) -> Any:
        def item(array: Any, axis: int | None, number: int) -> Any:
            if axis is None:
                return array
            # For an empty batch, one call on zeros gives the shape, and keeps the result in the graph.
            return array.select(axis, number) if info.batch_size else array.sum(axis, dtype=array.dtype)

        results: list[tuple[Any, ...]] = []
        for number in range(max(info.batch_size, 1)):
            items = tuple(item(array, axis, number) for array, axis in zip(arrays, axes[1:], strict=True))
            results.append(as_tuple(_apply(call, items)))
        stacked = tuple(torch.stack(batch)[: info.batch_size] for batch in zip(*results, strict=True))
        return (stacked, (0,) * len(stacked)) if len(stacked) > 1 else (stacked[0], 0)
