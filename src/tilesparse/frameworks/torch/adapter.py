"""The adapter for PyTorch. See `adapter.Framework`."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import TYPES, ArrayOps
from tilesparse.frameworks.autodiff import Arrays, Call, Differentiable, Results, SparseOperand
from tilesparse.frameworks.torch import array_ops, devices, graphs, private
from tilesparse.frameworks.torch.gradients import Recorded, Transformed

NAME = "torch"
xp: Any = torch
ops: ArrayOps = array_ops

find_device = devices.find_device
native_device = devices.native_device
device_of = devices.device_of
move = devices.move
record_stream = devices.record_stream
record_event = devices.record_event
synchronize = devices.synchronize
capacity = devices.capacity
is_capturing = devices.is_capturing
launch_key = devices.launch_key
address_view = devices.address_view
is_exporting = graphs.is_exporting

_CARRIERS = {torch.float16: torch.uint16, torch.bfloat16: torch.int16}
_NAMES = {getattr(torch, name): name for name in TYPES}


def accept(array: Any, name: str) -> Any:
    if array.layout != torch.strided or array.is_nested:
        raise TypeError(f"{name} must be a dense tensor, got {'a nested one' if array.is_nested else array.layout}")
    if array.is_meta:
        raise ValueError(f"{name} must be on a device that holds numbers, got {array.device}")
    return array


def type_name(array: Tensor) -> str:
    return _NAMES.get(array.dtype) or str(array.dtype).removeprefix("torch.")


def cast(array: Any, type_name: str) -> Any:
    return array.to(getattr(torch, type_name))


def autocast_type(array: Any) -> str | None:
    kind = "cpu" if array.is_cpu else array.device.type
    if kind != "cpu" and not torch.amp.autocast_mode.is_autocast_available(kind):
        return None
    if torch.is_autocast_enabled(kind) and array.is_floating_point() and array.dtype != torch.float64:
        return _NAMES[torch.get_autocast_dtype(kind)]
    return None


def ones(shape: tuple[int, ...], type_name: str, device: str) -> torch.Tensor:
    return torch.ones(shape, dtype=getattr(torch, type_name), device=device)


def number(value: float, like: Any, type_name: str | None = None) -> torch.Tensor:
    return torch.full((), value, dtype=getattr(torch, type_name) if type_name else like.dtype, device=like.device)


def random_bits(like: Any) -> torch.Tensor:
    return torch.randint(2**62, (), device=like.device)


def permute(array: Any, axes: list[int]) -> Any:
    return array.permute(axes)


def copy(array: Any) -> Any:
    return array.clone(memory_format=torch.contiguous_format)


def contiguous(array: Any) -> Any:
    return array.contiguous()


def saveable_copy(array: Any) -> Any:
    with torch.inference_mode(False):
        return array.clone()


def detached(array: Any) -> Any:
    return array.detach()


def protected(array: Any) -> Any:
    return array.clone()  # No tensor is read-only.


def to_numpy(array: Any) -> Array:
    if private.is_transforming():
        plain = unwrapped(array)
        with private.outside_transforms():
            return _numbers(plain)
    return _numbers(array)


def _numbers(array: torch.Tensor) -> Array:
    is_plain = array.is_cpu and not (array.requires_grad or array.is_neg() or array.is_conj())  # `force` is slow.
    numbers: Array = (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=not is_plain)
    return numbers


def from_numpy(array: Array) -> torch.Tensor:
    return torch.from_numpy(array if array.flags.carray else np.require(array, requirements=("C", "W")))


def to_kernel(array: Any) -> Array:
    if array.itemsize == 2:
        array = array.detach().resolve_neg().view(_CARRIERS[array.dtype])
    view: Array = array.numpy(force=True) if array.requires_grad or array.is_neg() else array.numpy()
    return view


def is_plain(array: Tensor) -> bool:
    if type(array) is not torch.Tensor or array.layout != torch.strided or array.is_nested or private.is_intercepted():
        return False
    return autocast_type(array) in (None, _NAMES.get(array.dtype))


def plain_view(array: Tensor) -> Array | None:
    if type(array) is not torch.Tensor or array.requires_grad or private.is_intercepted():
        return None
    try:
        return None if torch.is_autocast_enabled("cpu") else array.numpy()
    except (RuntimeError, TypeError):  # It is on a device, or has a type or layout that NumPy lacks.
        return None


def from_kernel(array: Array, like: Any) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(like.dtype) if array.itemsize == 2 else tensor


def takes_kernel_writes(array: Any) -> bool:
    is_plain = array.is_cpu and not is_tracing() and array.is_contiguous() and not array.is_neg()
    return is_plain and to_kernel(array).flags.aligned


def mark_written(array: Any) -> None:
    torch.autograd.graph.increment_version(array)


def is_live(array: Tensor) -> bool:
    return isinstance(array, torch.nn.Parameter) or needs_gradient(array) or _is_taped()


def needs_gradient(array: Any) -> bool:
    return array.requires_grad or is_tracing() or private.is_transforming() or _has_tangent(array)


def is_recording(*arrays: Tensor | None) -> bool:
    """True under a transform or `torch.jit.trace` too, since those may record the operation later."""
    return (not is_tracing() and (private.is_transforming() or private.is_jit_tracing())) or _is_recorded(arrays)


def _is_recorded(arrays: tuple[Any, ...]) -> bool:
    for array in arrays:
        if array is not None and ((array.requires_grad and torch.is_grad_enabled()) or _has_tangent(array)):
            return True
    return False


def is_tracing() -> bool:
    return torch.compiler.is_compiling()


def _is_taped() -> bool:
    """Whether `torch.jit.trace` or `make_fx` is recording. They would store a matrix's own copy as a constant."""
    return private.is_jit_tracing() or private.is_proxied()


def deferred_ids(ids: object) -> torch.Tensor | None:
    if is_tracing():
        return torch.as_tensor(ids)
    if not (_is_taped() or private.is_transforming()):
        return None
    plain: torch.Tensor = unwrapped(torch.as_tensor(ids))
    return plain


def outside_transforms() -> AbstractContextManager[object]:
    return private.outside_transforms()


def unwrapped(ids: Any) -> Any:
    """The plain tensor inside the wrappers of `torch.func`. Under `vmap` the batch's items must all be equal."""
    if (wrapped := private.unwrap_once(ids)) is None:
        return ids
    inner, batch_axis = unwrapped(wrapped[0]), wrapped[1]
    if batch_axis is None:
        return inner
    with private.outside_transforms():
        items = inner.unbind(batch_axis)
        if not items or not all(items[0].equal(item) for item in items[1:]):
            raise ValueError("ids, pointers and weights must be the same throughout a vmap, got a batch that differs")
    return items[0]


def _has_tangent(array: torch.Tensor) -> bool:
    """Whether forward-mode differentiation is tracking the tensor."""
    return private.is_forward_mode() and forward_ad.unpack_dual(array).tangent is not None  # type: ignore[no-untyped-call]


def apply(primitive: Differentiable, operand: SparseOperand | None, arrays: Arrays) -> Results:
    if is_tracing() or private.is_jit_tracing():
        return graphs.call(primitive, operand, arrays)
    if private.is_transforming():
        return Transformed.apply(Call(primitive, operand), *arrays)  # type: ignore[no-any-return,no-untyped-call]
    if _is_recorded(arrays):
        return Recorded.apply(Call(primitive, operand), *arrays)  # type: ignore[no-any-return,no-untyped-call]
    return graphs.run(primitive, operand, arrays)


graphs.define()
