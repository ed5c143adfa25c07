"""The most memory that a call on PyTorch tensors holds at once."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tilesparse.frameworks.torch.private import is_aliasing


class _Ledger(TorchDispatchMode):
    """Counts the storage that operators make, until it dies. What an operator uses inside itself is not seen."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.held: weakref.WeakSet[Any] = weakref.WeakSet()
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not is_aliasing(func):
            self.held.add(result.untyped_storage())
            self.peak = max(self.peak, sum(storage.nbytes() for storage in self.held))
        return result


def peak_bytes(call: Callable[[], object], device: str) -> int:
    """On an accelerator, by its allocator's count. The CPU's keeps none."""
    if device == "cpu":
        with _Ledger() as ledger:
            call()
        return int(ledger.peak)
    memory = torch.get_device_module(device)
    memory.reset_peak_memory_stats(device)
    before = memory.memory_allocated(device)
    call()
    return int(memory.max_memory_allocated(device) - before)
