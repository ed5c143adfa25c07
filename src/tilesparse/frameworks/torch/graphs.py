"""Primitives in PyTorch's compiled graphs, for its adapter. One custom operator carries them all."""

from functools import partial
from typing import Any

import torch

from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.handles import wrap_handles
from tilesparse.frameworks.primitive import MOST_ARRAYS, OPERANDS, PRIMITIVES, Primitive, Traced, as_tuple

_PROXY = torch._C._TorchDispatchModeKey.PROXY
_NAME = "tilesparse::apply"
_SCHEMA = (
    f"({''.join(f'Tensor? array{k}, ' for k in range(MOST_ARRAYS))} Tensor? operand, "
    "int count, str words, float[] numbers, bool flipped, SymInt rows, SymInt cols, SymInt nnz, "
    "str plan) -> Tensor[]"
)


def call(primitive: Primitive, operand: Any, arrays: tuple[Any, ...], options: tuple[Any, ...]) -> Any:
    """Put a primitive in the graph."""
    traced = Traced("none", None, False, (0, 0), 0) if operand is None else operand.traced(is_exported=is_exporting())
    words = " ".join([primitive.name, traced.kind, *[each for each in options if isinstance(each, str)]])
    numbers = [each for each in options if not isinstance(each, str)]
    slots = [*arrays, *[None] * (MOST_ARRAYS - len(arrays))]
    results = torch.ops.tilesparse.apply(
        *slots, traced.array, len(arrays), words, numbers, traced.flipped, *traced.shape, traced.nnz, traced.options
    )
    return results[0] if len(results) == 1 else tuple(results)


def is_exporting() -> bool:
    """Whether the graph may be saved and run in another process, as `torch.export`'s and `torch.jit.trace`'s are."""
    return torch.compiler.is_exporting() or (not torch.compiler.is_compiling() and torch._C._is_tracing())


def is_proxied() -> bool:
    """Whether `make_fx` is recording operators, as it does for `torch.func.linearize`."""
    return torch._C._len_torch_dispatch_stack() > 0 and torch._C._get_dispatch_mode(_PROXY) is not None


def run(
    adapter: Framework, primitive: Primitive, operand: Any, arrays: tuple[Any, ...], options: tuple[Any, ...]
) -> Any:
    """A primitive's results, outside autograd. A recorder would not see the kernels, so it gets the operator."""
    if type(operand) is Traced or is_proxied():
        return call(primitive, operand, arrays, options)
    return primitive.forward(adapter, operand, *arrays, *options)


def _unpack(inputs: tuple[Any, ...]) -> tuple[Primitive, Traced, tuple[Any, ...], tuple[Any, ...]]:
    """The reverse of `call`."""
    array, count, words, numbers, flipped, rows, cols, nnz, plan = inputs[MOST_ARRAYS:]
    name, kind, *choices = words.split()
    traced = Traced(kind, array, flipped, (rows, cols), nnz, plan)
    return PRIMITIVES[name], traced, inputs[:count], (*choices, *numbers)


def _run(adapter: Framework, *inputs: Any) -> list[Any]:
    primitive, traced, arrays, options = _unpack(inputs)
    results = primitive.forward(adapter, OPERANDS[traced.kind](traced), *arrays, *options)
    return [result.contiguous() for result in as_tuple(results)]


def _describe(adapter: Framework, *inputs: Any) -> list[Any]:
    primitive, traced, arrays, options = _unpack(inputs)
    like = next(array for array in reversed(arrays) if array is not None)
    described = primitive.describe(adapter, traced, *arrays, *options)
    return [like.new_empty(shape, dtype=getattr(torch, element)) for shape, element in described]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: list[Any]) -> None:
    ctx.primitive, traced, arrays, ctx.options = _unpack(inputs)
    ctx.traced, ctx.count, ctx.inputs = traced._replace(array=None), len(arrays), len(inputs)
    wanted = tuple(array is not None and array.requires_grad for array in arrays)
    ctx.save_for_backward(traced.array, *ctx.primitive.keep(wanted, *arrays, *output, *ctx.options))
    ctx.mark_non_differentiable(*output[1:])


def _differentiate(adapter: Framework, ctx: Any, gradients: list[Any]) -> Any:
    array, *kept = ctx.saved_tensors
    operand, wanted = ctx.traced._replace(array=array), tuple(ctx.needs_input_grad[: ctx.count])
    found = ctx.primitive.backward(adapter, operand, gradients[0], wanted, *kept, *ctx.options)
    unused: list[Any] = [
        [] if isinstance(each, list) and not each else None for each in ctx.needs_input_grad[ctx.count :]
    ]
    return *found, *unused


def _wrap_handle(memory: Array) -> Any:
    """A graph saves its handles for the backward pass, which it could not do with inference tensors."""
    if not torch.is_inference_mode_enabled():
        return torch.from_numpy(memory)
    with torch.inference_mode(False):
        return torch.from_numpy(memory)


def define(adapter: Framework) -> None:
    """Make the operator known to PyTorch."""
    wrap_handles(_wrap_handle)
    torch.library.define(_NAME, _SCHEMA)
    torch.library.impl(_NAME, "default", partial(_run, adapter))
    torch.library.register_fake(_NAME, partial(_describe, adapter))
    torch.library.register_autograd(_NAME, partial(_differentiate, adapter), setup_context=_remember)
