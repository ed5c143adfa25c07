"""MindSpore's device, for its adapter.

A process has one device, which runs every operator. A tensor made from host memory is moved there on first use.
"""

import contextlib
import functools
from collections.abc import Callable

import mindspore
from mindspore import Tensor

from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import address_view_at, in_order
from tilesparse.frameworks.mindspore import private
from tilesparse.runtime.limits import memory_bytes

_TARGETS = {"cpu": "CPU", "ascend": "Ascend", "gpu": "GPU"}
_SPELLINGS = {"npu": "ascend", "cuda": "gpu"}
_ADVICE = {
    "ascend": "it takes an Ascend NPU with its driver and firmware, and the CANN toolkit and kernels, "
    "whose set_env.sh must be sourced first (https://www.mindspore.cn/install/en)",
    "gpu": "it takes an NVIDIA GPU with its driver, and the CUDA 11 and cuDNN that MindSpore was built for",
}


def current_device() -> str:
    """Where MindSpore runs its operators."""
    return private.device_target().lower()


def find_device(device: object) -> str:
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
    if not private.is_built_for(_TARGETS[kind]):
        return 0
    try:
        return int(getattr(mindspore.device_context, kind).device_count())
    except RuntimeError:  # The libraries are there, and no driver answers them.
        return 0


def _select(kind: str, index: int | None, before: str, number_before: int) -> bool:
    """Try to make a device the current one. If MindSpore refuses, restore the earlier one and return False."""
    # MindSpore would allow leaving an accelerator that is in use, and the caller's whole model would move to the CPU.
    if before != "cpu" and private.has_started(_TARGETS[before]):
        return False
    try:
        mindspore.set_device(_TARGETS[kind], *([] if index is None else [index]))
    except RuntimeError:
        with contextlib.suppress(RuntimeError):  # `set_device` changes the target even when it raises.
            mindspore.set_device(_TARGETS[before], number_before)
        return False
    return True


def native_device(device: str) -> str:
    return _TARGETS[device]


def device_of(array: Tensor) -> str:
    return current_device()


def move(array: Tensor, device: str) -> Tensor:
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


def address_view(array: Tensor) -> Array:
    offset = 0 if _counts_offset() else array.storage_offset() * array.itemsize
    return address_view_at(_address(array) + offset if array.size else 0, array)


def _address(array: Tensor) -> int:
    """A tensor's address, read from a view, since a tensor may have no device memory until an operator uses it."""
    return int(mindspore.ops.expand_dims(array, 0).data_ptr())


@functools.cache
def _counts_offset() -> bool:
    """Whether a view's address is that of its first element. In MindSpore 2.7 it is that of the whole storage."""
    pair = mindspore.ops.zeros((2,), mindspore.float32)
    return _address(pair[1:]) != _address(pair)


def capacity(device: str) -> int:
    if device == "cpu":
        return memory_bytes()
    mindspore.ops.ones(1) + 1  # Ascend reports no memory until it has run something.
    return int(mindspore.hal.get_device_properties(mindspore.get_current_device().device_id).total_memory)
