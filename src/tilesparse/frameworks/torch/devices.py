"""PyTorch's devices and streams, for its adapter."""

import functools
from collections.abc import Callable, Hashable, Iterator, ValuesView
from typing import Any

import torch

from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import STREAMED, address_view_at, in_order
from tilesparse.runtime.limits import memory_bytes

_ADVICE = {
    "cuda": "it takes an NVIDIA GPU with its driver, and a CUDA build of PyTorch (https://pytorch.org/get-started)",
    "npu": "it takes an Ascend NPU with its driver and CANN, and `pip install torch-npu triton-ascend`",
}


def find_device(device: object) -> str:
    kind, _, number = str(device).lower().partition(":")
    kind = "npu" if kind == "ascend" else kind
    if kind == "cpu" and number in ("", "0"):
        return kind
    module: Any = getattr(torch, kind, None)
    is_kind = kind != "cpu" and hasattr(module, "is_available") and hasattr(module, "device_count")
    if not (is_kind or kind in _ADVICE) or not (number or "0").isdecimal():
        raise ValueError(f"device must be 'cpu', 'cuda', 'npu' or another of PyTorch's, got {str(device)!r}")
    if not (is_kind and module.is_available()):
        advice = _ADVICE.get(kind, "it takes the device's driver, and a build of PyTorch for it")
        raise ValueError(f"device {str(device)!r} is not available to PyTorch {torch.__version__}: {advice}")
    index = int(number or getattr(module, "current_device", int)())
    if index >= module.device_count():
        raise ValueError(f"device {str(device)!r} is not available: there are {module.device_count()}, counted from 0")
    return f"{kind}:{index}"


@functools.cache
def native_device(device: str) -> torch.device:
    return torch.device(device)


def device_of(array: Any) -> str:
    return "cpu" if array.is_cpu else f"{array.device.type}:{array.device.index or 0}"


def move(array: Any, device: str) -> Any:
    return array if device == "cpu" and array.is_cpu else array.to(device)


@functools.cache
def streams_of(device: str) -> Any:
    """The module with the device's streams and events, such as `torch.cuda`, or None."""
    kind = device.partition(":")[0]
    return torch.get_device_module(kind) if kind in STREAMED else None


def launch_key(array: Any) -> Hashable:
    streams = streams_of((device := array.device).type)
    return array.dtype, array.shape, device, streams and streams.current_stream(device)


def is_capturing(device: str) -> bool:
    return bool(getattr(streams_of(device), "is_current_stream_capturing", bool)())


def record_event(device: str) -> Callable[[], None] | None:
    streams = streams_of(device)
    if streams is None:
        return in_order
    if is_capturing(device):
        return None
    event = streams.current_stream(device).record_event()

    def wait() -> None:
        if not is_capturing(device):  # A capture may not wait for work outside it, and begins on an idle device.
            streams.current_stream(device).wait_event(event)

    return wait


def record_stream(device: str, record: object, borrowers: set[object]) -> None:
    """PyTorch reuses a freed tensor's memory in the order of its own stream, unless it is told of other streams."""
    if streams := streams_of(device):
        stream = streams.current_stream(device)
        borrowers.add(stream)
        for tensor in _tensors_in(record, set()) if len(borrowers) > 1 else ():
            if device_of(tensor) == device:
                tensor.record_stream(stream)


def _tensors_in(item: object, seen: set[int]) -> Iterator[torch.Tensor]:
    """The tensors inside `item`, searching containers and the attributes of our own objects."""
    if isinstance(item, torch.Tensor):
        yield item
    elif id(item) not in seen:
        seen.add(id(item))
        is_ours = type(item).__module__.startswith("tilesparse.") and not isinstance(item, tuple)
        parts = vars(item).values() if is_ours else item.values() if isinstance(item, dict) else item
        for part in list(parts) if isinstance(parts, tuple | list | ValuesView) else ():
            yield from _tensors_in(part, seen)


def synchronize(device: str) -> None:
    if device != "cpu":
        (streams_of(device) or torch.accelerator).synchronize(device)


def capacity(device: str) -> int:
    streams = streams_of(device)
    return int(streams.get_device_properties(device).total_memory) if streams else memory_bytes()


def address_view(array: Any) -> Array:
    return address_view_at(array.data_ptr(), array)
