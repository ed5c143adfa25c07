"""MindSpore's device, for its adapter.

A process has one, which runs every operator. A tensor made from host memory goes there on first use, and stays.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import mindspore

# The public forms of these questions log warnings, or take tens of microseconds.
from mindspore._c_expression import DeviceContextManager, MSContext, ms_ctx_param

from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import address_view_at, in_order

_TARGETS = {"cpu": "CPU", "ascend": "Ascend", "gpu": "GPU"}
_SPELLINGS = {"npu": "ascend", "cuda": "gpu"}
_ADVICE = {
    "ascend": "it takes an Ascend NPU with its driver and firmware, and the CANN toolkit and kernels, "
    "whose set_env.sh must be sourced first (https://www.mindspore.cn/install/en)",
    "gpu": "it takes an NVIDIA GPU with its driver, and the CUDA 11 and cuDNN that MindSpore was built for",
}
_CONTEXT = MSContext.get_instance()


def current_device() -> str:
    """Where MindSpore runs its operators."""
    return str(_CONTEXT.get_param(ms_ctx_param.device_target)).lower()


def find_device(device: Any) -> str:
    kind, _, number = str(device).lower().partition(":")
    kind = _SPELLINGS.get(kind, kind)
    if kind not in _TARGETS or not (number or "0").isdecimal():
        raise ValueError(f"device must be 'cpu', 'ascend' or 'gpu' for MindSpore, got {str(device)!r}")
    if not (count := _count(kind)):
        raise ValueError(
            f"device {str(device)!r} is not available to MindSpore {mindspore.__version__}: {_ADVICE[kind]}"
        )
    index = int(number) if number else None
    if index is not None and index >= count:
        raise ValueError(f"device {str(device)!r} is not available: there are {count}, counted from 0")
    before, number_before = current_device(), mindspore.get_current_device().device_id
    if kind == before and (kind == "cpu" or index in (None, number_before)):
        return kind
    if not _select(kind, index, before, number_before):
        raise ValueError(
            f"device {str(device)!r} cannot be selected, because MindSpore keeps to {before}:{number_before} in this "
            f"process; call mindspore.set_device({_TARGETS[kind]!r}, {index or 0}) before anything else"
        )
    return kind


def _count(kind: str) -> int:
    if kind == "cpu":
        return 1
    if not _CONTEXT.is_pkg_support_device(_TARGETS[kind]):
        return 0
    try:
        return int(getattr(mindspore.device_context, kind).device_count())
    except RuntimeError:  # The libraries are there, and no driver answers them.
        return 0


def _has_started(kind: str) -> bool:
    context = DeviceContextManager.get_instance().get_device_context(_TARGETS[kind])
    return context is not None and bool(context.initialized())


def _select(kind: str, index: int | None, before: str, number_before: int) -> bool:
    if before != "cpu" and _has_started(before):  # MindSpore would let the caller's whole model drop to the CPU.
        return False
    try:
        mindspore.set_device(_TARGETS[kind], *([] if index is None else [index]))
    except RuntimeError:
        with contextlib.suppress(RuntimeError):  # It changes the target before it refuses, both times.
            mindspore.set_device(_TARGETS[before], number_before)
        return False
    return True


def native_device(device: str) -> Any:
    return _TARGETS[device]


def device_of(array: Any) -> str:
    return current_device()


def move(array: Any, device: str) -> Any:
    return array


def record_event(device: str) -> Callable[[], None] | None:
    if device == "cpu":
        return in_order
    event = mindspore.runtime.current_stream().record_event()
    return lambda: mindspore.runtime.current_stream().wait_event(event)


def synchronize(device: str) -> None:
    """Operators are queued on the CPU too, and there `runtime.synchronize` only logs an error."""
    if device == "cpu":
        mindspore.ops.zeros((1,), mindspore.float32).asnumpy()
    else:
        mindspore.runtime.synchronize()


def address_view(array: Any) -> Array:
    offset = 0 if _counts_offset() else array.storage_offset() * array.itemsize
    return address_view_at(_address(array) + offset if array.size else 0, array)


def _address(array: Any) -> int:
    """Through a view, since a tensor may have no memory on the device until an operator has met it."""
    return int(mindspore.ops.expand_dims(array, 0).data_ptr())


@functools.cache
def _counts_offset() -> bool:
    """Whether a view's address is that of its first element. In MindSpore 2.7 it is that of the whole storage."""
    pair = mindspore.ops.zeros((2,), mindspore.float32)
    return _address(pair[1:]) != _address(pair)
