"""The adapter for PyTorch. See `adapter.Framework`."""

import sys
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from tilesparse.formats.csr import Array
from tilesparse.frameworks import torch_devices, torch_steps
from tilesparse.frameworks.adapter import PRIMITIVES, TYPES, Primitive, Steps
from tilesparse.frameworks.handles import resolve_handle, wrap_handles

NAME = "torch"
xp: Any = torch
steps: Steps = torch_steps

find_device = torch_devices.find_device
native_device = torch_devices.native_device
device_of = torch_devices.device_of
move = torch_devices.move
publish = torch_devices.publish
synchronize = torch_devices.synchronize
footprint = torch_devices.footprint

_ADAPTER = sys.modules[__name__]
_CARRIERS = {torch.float16: torch.uint16, torch.bfloat16: torch.int16}
_NAMES = {getattr(torch, name): name for name in TYPES}


def accept(array: Any, name: str) -> Any:
    if array.layout != torch.strided or array.is_nested:
        raise TypeError(f"{name} must be a dense tensor, got {'a nested one' if array.is_nested else array.layout}")
    if array.is_meta:
        raise ValueError(f"{name} must be on a device that holds numbers, got {array.device}")
    return array


def type_name(array: Any) -> str:
    return _NAMES.get(array.dtype) or str(array.dtype).removeprefix("torch.")


def cast(array: Any, type_name: str) -> Any:
    return array.to(getattr(torch, type_name))


def autocast(array: Any) -> Any:
    kind = "cpu" if array.is_cpu else array.device.type
    if kind != "cpu" and not torch.amp.autocast_mode.is_autocast_available(kind):
        return array
    if torch.is_autocast_enabled(kind) and array.is_floating_point() and array.dtype != torch.float64:
        return array.to(torch.get_autocast_dtype(kind))
    return array


def ones(shape: tuple[int, ...], type_name: str, device: str) -> Any:
    return torch.ones(shape, dtype=getattr(torch, type_name), device=device)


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
    if array.itemsize == 2:
        array = array.detach().resolve_neg().view(_CARRIERS[array.dtype])
    view: Array = array.numpy(force=True) if array.requires_grad or array.is_neg() else array.numpy()
    return view


def from_kernel(array: Array, like: Any) -> Any:
    tensor = torch.from_numpy(array)
    return tensor.view(like.dtype) if array.itemsize == 2 else tensor


def takes_kernel_writes(array: Any) -> bool:
    is_plain = array.is_cpu and not is_tracing() and array.is_contiguous() and not array.is_neg()
    return is_plain and to_kernel(array).flags.aligned


def mark_written(array: Any) -> None:
    torch.autograd.graph.increment_version(array)


def is_live(array: Any) -> bool:
    return array.requires_grad or is_tracing() or _is_transforming() or _has_tangent(array)


def is_recording(*arrays: Any) -> bool:
    for array in arrays:
        if array is not None and ((array.requires_grad and torch.is_grad_enabled()) or _has_tangent(array)):
            return True
    return False


def is_tracing() -> bool:
    return torch.compiler.is_compiling()


def _has_tangent(array: Any) -> bool:
    """Whether forward-mode differentiation is following the tensor."""
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(array).tangent is not None  # type: ignore[no-untyped-call]


def _is_transforming() -> bool:
    """Whether `torch.func` is at work, with wrapped tensors that have no memory of their own."""
    return torch._C._are_functorch_transforms_active()


def apply(primitive: Primitive, operand: Any, first: Any, second: Any) -> Any:
    if type(operand) is _Traced or is_tracing() or torch._C._is_tracing():  # The last is for `torch.jit.trace`.
        handle = operand.handle if isinstance(operand, _Traced) else operand.handle.array
        return torch.ops.tilesparse.apply(
            first, second, handle, primitive.name, operand.flipped, *operand.shape, operand.nnz
        )
    if _is_transforming():
        return _Transformed.apply(first, second, primitive, operand)  # type: ignore[no-untyped-call]
    if is_recording(first, second):
        return _Recorded.apply(first, second, primitive, operand)  # type: ignore[no-untyped-call]
    return primitive.forward(_ADAPTER, operand, first, second)


def _save(ctx: Any, first: Any, second: Any, *more: Any) -> None:
    """With constant values, a product does not keep its dense operand alive."""
    ctx.save_for_backward(first, second if ctx.needs_input_grad[0] else None, *more)


class _Derivatives(torch.autograd.Function):
    """A primitive's derivatives in eager autograd. They apply primitives too, so every order works."""

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        wanted = ctx.needs_input_grad[:2]
        return *ctx.primitive.backward(_ADAPTER, ctx.operand, *ctx.saved_tensors, gradient, wanted), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        first, second = ctx.saved_tensors
        pairs = [(first, tangents[1])] if first is None else [(first, tangents[1]), (tangents[0], second)]
        return sum(apply(ctx.primitive, ctx.operand, *pair) for pair in pairs)


class _Recorded(_Derivatives):
    """The usual form."""

    @staticmethod
    def forward(ctx: Any, first: Any, second: Any, primitive: Primitive, operand: Any) -> Any:
        ctx.primitive, ctx.operand = primitive, operand
        ctx.save_for_forward(first, second)
        _save(ctx, first, second)
        return primitive.forward(_ADAPTER, operand, first, second)


class _Transformed(_Derivatives):
    """The form that `torch.func` needs, which takes tens of microseconds longer to call."""

    @staticmethod
    def forward(first: Any, second: Any, primitive: Primitive, operand: Any) -> Any:
        return primitive.forward(_ADAPTER, operand, first, second)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.primitive, ctx.operand = inputs[2:]
        ctx.save_for_forward(*inputs[:2])
        ctx.save_for_backward(*inputs[:2])

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], first: Any, second: Any, primitive: Primitive, operand: Any) -> Any:
        if not info.batch_size:  # One product of zeros gives the shape, and keeps the result in the graph.
            pair = (
                array if axis is None else array.sum(axis) for array, axis in zip((first, second), axes, strict=False)
            )
            return apply(primitive, operand, *pair)[None][:0], 0
        firsts, seconds = (
            [array] * info.batch_size if axis is None else array.unbind(axis)
            for array, axis in zip((first, second), axes[:2], strict=True)
        )
        return torch.stack([apply(primitive, operand, *pair) for pair in zip(firsts, seconds, strict=True)]), 0


class _Traced(NamedTuple):
    """A sparse operand as a compiled graph knows it."""

    handle: Any
    flipped: bool
    shape: tuple[int, int]
    nnz: int

    def transposed(self) -> "_Traced":
        return _Traced(self.handle, not self.flipped, (self.shape[1], self.shape[0]), self.nnz)


def _run(first: Any, second: Any, handle: Any, name: str, flipped: bool, *sizes: int) -> Any:
    operand = resolve_handle(int(handle)).untraced_operand(flipped)
    return PRIMITIVES[name].forward(_ADAPTER, operand, first, second)


def _describe(first: Any, second: Any, handle: Any, name: str, flipped: bool, *sizes: int) -> Any:
    operand = _Traced(handle, flipped, (sizes[0], sizes[1]), sizes[2])
    shape, element = PRIMITIVES[name].describe(_ADAPTER, operand, first, second)
    return second.new_empty(shape, dtype=getattr(torch, element))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    _save(ctx, *inputs[:3])
    ctx.details = inputs[3:]


def _differentiate(ctx: Any, gradient: Any) -> Any:
    (first, second, handle), (name, flipped, rows, cols, nnz) = ctx.saved_tensors, ctx.details
    operand, wanted = _Traced(handle, flipped, (rows, cols), nnz), ctx.needs_input_grad[:2]
    return *PRIMITIVES[name].backward(_ADAPTER, operand, first, second, gradient, wanted), *[None] * 6


def _wrap_handle(memory: Array) -> Any:
    """A graph saves its handles for the backward pass, which it could not do with inference tensors."""
    if not torch.is_inference_mode_enabled():
        return torch.from_numpy(memory)
    with torch.inference_mode(False):
        return torch.from_numpy(memory)


wrap_handles(_wrap_handle)
torch.library.define(
    "tilesparse::apply",
    "(Tensor? first, Tensor second, Tensor handle, str name, bool flipped, SymInt rows, SymInt cols, SymInt nnz)"
    " -> Tensor",
)
torch.library.impl("tilesparse::apply", "default", _run)
torch.library.register_fake("tilesparse::apply", _describe)
torch.library.register_autograd("tilesparse::apply", _differentiate, setup_context=_remember)
