"""Primitives in PyTorch's compiled graphs, for its adapter. One custom operator carries them all."""

import ast
import dataclasses
import functools
from typing import Any

import torch

from tilesparse.formats.csr import Array
from tilesparse.frameworks.autodiff import (
    MOST_ARRAYS,
    OPERAND_KINDS,
    PRIMITIVES,
    Arrays,
    Differentiable,
    Results,
    SparseOperand,
    Traced,
    as_tuple,
)
from tilesparse.frameworks.handles import wrap_handles
from tilesparse.frameworks.torch.private import is_jit_tracing, is_proxied

_NAME = "tilesparse::apply"
_SCHEMA = (
    f"({''.join(f'Tensor? array{k}, ' for k in range(MOST_ARRAYS))} Tensor? operand, int count, str primitive, "
    "float[] floats, str kind, bool is_transposed, SymInt rows, SymInt cols, SymInt nnz, str plan) -> Tensor[]"
)
_parse = functools.cache(ast.literal_eval)


def call(primitive: Differentiable, operand: SparseOperand | None, arrays: Arrays) -> Results:
    """Put a primitive in the graph, as a call of our custom operator.

    Its name and options become the text of a tuple. Floats may be symbolic, so they are passed in a separate list.
    """
    traced = Traced("none", None, False, (0, 0), 0) if operand is None else operand.traced(is_exported=is_exporting())
    literal, floats = f"{primitive.qualified_name!r},", []
    for field in dataclasses.fields(primitive):
        option = getattr(primitive, field.name)
        if option is None or isinstance(option, (str, int)):
            literal += f"({field.name!r}, {option!r}),"
        else:
            literal += f"({field.name!r}, ...),"
            floats.append(option)
    slots = [*arrays, *[None] * (MOST_ARRAYS - len(arrays))]
    matrix = traced.kind, traced.is_transposed, *traced.shape, traced.nnz, traced.options
    results = torch.ops.tilesparse.apply(*slots, traced.array, len(arrays), literal, floats, *matrix)
    return results[0] if len(results) == 1 else tuple(results)


def is_exporting() -> bool:
    """Whether the graph may be saved and run in another process, as `torch.export`'s and `torch.jit.trace`'s are."""
    return torch.compiler.is_exporting() or (not torch.compiler.is_compiling() and is_jit_tracing())


def run(primitive: Differentiable, operand: SparseOperand | None, arrays: Arrays) -> Results:
    """A primitive's results, outside autograd. A tracer cannot see our kernels, so it gets the custom operator."""
    if type(operand) is Traced or is_proxied():
        return call(primitive, operand, arrays)
    return primitive.run(operand, arrays)


def _unpack(inputs: tuple[Any, ...]) -> tuple[Differentiable, Traced, tuple[Any, ...]]:
    """The primitive, the sparse operand and the arrays that `call` packed into the operator's inputs."""
    array, count, literal, floats, kind, is_transposed, rows, cols, nnz, plan = inputs[MOST_ARRAYS:]
    (name, *options), numbers = _parse(literal), iter(floats)
    primitive = PRIMITIVES[name](**{key: next(numbers) if option is ... else option for key, option in options})
    return primitive, Traced(kind, array, is_transposed, (rows, cols), nnz, plan), inputs[:count]


def _run(*inputs: Any) -> list[torch.Tensor]:
    primitive, traced, arrays = _unpack(inputs)
    results: tuple[Any, ...] = as_tuple(primitive.run(OPERAND_KINDS[traced.kind](traced), arrays))
    return [result.contiguous() for result in results]


def _describe(*inputs: Any) -> list[torch.Tensor]:
    primitive, traced, arrays = _unpack(inputs)
    like = next(array for array in reversed(arrays) if array is not None)
    return [
        like.new_empty(shape, dtype=getattr(torch, element)) for shape, element in primitive.describe(traced, arrays)
    ]


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[torch.Tensor]) -> None:
    ctx.primitive, traced, arrays = _unpack(inputs)
    ctx.traced, ctx.count = traced._replace(array=None), len(arrays)
    wanted = tuple(array is not None and array.requires_grad for array in arrays)
    ctx.save_for_backward(traced.array, *ctx.primitive.save(wanted, arrays, tuple(output)))
    ctx.mark_non_differentiable(*output[1:])


def _differentiate(ctx: Any, gradients: list[torch.Tensor]) -> tuple[Any, ...]:
    array, *saved = ctx.saved_tensors
    operand = ctx.traced._replace(array=array)
    found = ctx.primitive.differentiate(operand, gradients[0], tuple(ctx.needs_input_grad[: ctx.count]), tuple(saved))
    unused: list[Any] = [
        [] if isinstance(each, list) and not each else None for each in ctx.needs_input_grad[ctx.count :]
    ]
    return *found, *unused


def _wrap_handle(memory: Array) -> torch.Tensor:
    """A handle's memory as a tensor. It is never an inference tensor, which a graph could not save for backward."""
    if not torch.is_inference_mode_enabled():
        return torch.from_numpy(memory)
    with torch.inference_mode(False):
        return torch.from_numpy(memory)


def define() -> None:
    """Register the custom operator, with its shape function and its gradient."""
    wrap_handles(_wrap_handle)
    torch.library.define(_NAME, _SCHEMA)
    torch.library.impl(_NAME, "default", _run)
    torch.library.register_fake(_NAME, _describe)
    torch.library.register_autograd(_NAME, _differentiate, setup_context=_save)
