"""The adapter for PyTorch. See `adapter.Framework`."""

import sys
from typing import Any, NamedTuple

import torch
from torch.autograd.forward_ad import unpack_dual

from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import PRIMITIVES, Primitive
from tilesparse.frameworks.handles import resolve_handle

NAME = "torch"
xp: Any = torch

_ADAPTER = sys.modules[__name__]
_CARRIERS = {torch.float16: torch.uint16, torch.bfloat16: torch.int16}


def accept(array: Any, name: str) -> Any:
    if array.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor, got layout {array.layout}")
    if not array.is_cpu:
        raise ValueError(f"{name} must be on the cpu, the only device with a back end, got {array.device}")
    return array


def type_name(array: Any) -> str:
    return str(array.dtype)[len("torch.") :]


def cast(array: Any, type_name: str) -> Any:
    return array.to(getattr(torch, type_name))


def autocast(array: Any) -> Any:
    if torch.is_autocast_enabled("cpu") and array.is_floating_point() and array.dtype != torch.float64:
        return array.to(torch.get_autocast_dtype("cpu"))
    return array


def copy(array: Any) -> Any:
    return array.clone(memory_format=torch.contiguous_format)


def expose(array: Any) -> Any:
    return array.clone()  # No tensor is read-only.


def to_numpy(array: Any) -> Array:
    numbers: Array = (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)
    return numbers


def from_numpy(array: Array) -> Any:
    return torch.from_numpy(array)


def to_kernel(array: Any) -> Array:
    if array.dtype in _CARRIERS:
        array = array.detach().resolve_neg().view(_CARRIERS[array.dtype])
    view: Array = array.numpy(force=True)
    return view


def from_kernel(array: Array, like: Any) -> Any:
    tensor = torch.from_numpy(array)
    return tensor.view(like.dtype) if array.itemsize == 2 else tensor


def mark_written(array: Any) -> None:
    torch.autograd.graph.increment_version(array)


def is_live(array: Any) -> bool:
    return bool(array.requires_grad) or is_tracing()


def is_recording(*arrays: Any) -> bool:
    for array in arrays:
        if array is not None and (
            (array.requires_grad and torch.is_grad_enabled()) or unpack_dual(array).tangent is not None
        ):
            return True
    return False


def is_tracing() -> bool:
    return torch.compiler.is_compiling()


def apply(primitive: Primitive, operand: Any, first: Any, second: Any) -> Any:
    if isinstance(operand, _Traced) or is_tracing():
        handle = torch.as_tensor(operand.handle)
        return torch.ops.tilesparse.apply(
            first, second, handle, primitive.name, operand.flipped, *operand.shape, operand.nnz
        )
    if is_recording(first, second):
        return _Recorded.apply(first, second, primitive, operand)  # type: ignore[no-untyped-call]
    return primitive.forward(_ADAPTER, operand, first, second)


class _Recorded(torch.autograd.Function):
    """A primitive in eager autograd. Its backward pass applies primitives too, so every order works."""

    @staticmethod
    def forward(ctx: Any, first: Any, second: Any, primitive: Primitive, operand: Any) -> Any:
        ctx.primitive, ctx.operand = primitive, operand
        ctx.save_for_backward(first, second)
        return primitive.forward(_ADAPTER, operand, first, second)

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        wanted = ctx.needs_input_grad[:2]
        return (
            *ctx.primitive.backward(_ADAPTER, ctx.operand, *ctx.saved_tensors, gradient, wanted),
            None,
            None,
        )


class _Traced(NamedTuple):
    """A sparse operand as a compiled graph knows it."""

    handle: Any
    flipped: bool
    shape: tuple[int, int]
    nnz: int

    def transposed(self) -> "_Traced":
        return _Traced(self.handle, not self.flipped, (self.shape[1], self.shape[0]), self.nnz)


def _run(first: Any, second: Any, handle: Any, name: str, flipped: bool, *sizes: int) -> Any:
    return PRIMITIVES[name].forward(_ADAPTER, resolve_handle(int(handle)).operand(flipped), first, second)


def _describe(first: Any, second: Any, handle: Any, name: str, flipped: bool, *sizes: int) -> Any:
    operand = _Traced(handle, flipped, (sizes[0], sizes[1]), sizes[2])
    shape, element = PRIMITIVES[name].describe(_ADAPTER, operand, first, second)
    return second.new_empty(shape, dtype=getattr(torch, element))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.details = inputs[3:]


def _differentiate(ctx: Any, gradient: Any) -> Any:
    (first, second, handle), (name, flipped, rows, cols, nnz) = ctx.saved_tensors, ctx.details
    operand, wanted = _Traced(handle, flipped, (rows, cols), nnz), ctx.needs_input_grad[:2]
    return *PRIMITIVES[name].backward(_ADAPTER, operand, first, second, gradient, wanted), *[None] * 6


torch.library.define(
    "tilesparse::apply",
    "(Tensor? first, Tensor second, Tensor handle, str name, bool flipped, SymInt rows, SymInt cols, SymInt nnz)"
    " -> Tensor",
)
torch.library.impl("tilesparse::apply", "cpu", _run)
torch.library.register_fake("tilesparse::apply", _describe)
torch.library.register_autograd("tilesparse::apply", _differentiate, setup_context=_remember)
