"""The most memory that a call, or the process, holds at once."""

import resource
import sys
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tilesparse.api.settings import release_memory

Result = TypeVar("Result")


def peak_bytes(call: Callable[[], object], framework: str, device: str) -> int:
    """With its result. On the host, what NumPy and PyTorch each hold at most, added up."""
    if framework != "torch":
        return _traced(call)[1]
    from tilesparse.cli.harness import torch_memory

    if device != "cpu":
        return torch_memory.peak_bytes(call, device)
    torch_memory.peak_bytes(call, device)  # The first call keeps what it derives from the structure.
    return sum(_traced(lambda: torch_memory.peak_bytes(call, device)))


def _traced(call: Callable[[], Result]) -> tuple[Result, int]:
    release_memory()
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def status_bytes(field: str) -> int:
    """A size in Linux's /proc/self/status."""
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def peak_resident_bytes() -> int:
    """Since the program began. On Linux, `getrusage` would count the peak of the process that started it too."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if sys.platform == "darwin" else status_bytes("VmHWM")
