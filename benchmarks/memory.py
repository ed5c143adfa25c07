"""A measure of memory that sees every library's allocations."""

import ctypes
from collections.abc import Callable
from pathlib import Path

from tilesparse import release_memory
from tilesparse.cli.harness.memory import status_bytes


def resident_growth(call: Callable[[], object]) -> int:
    """How far a call raises the process's resident memory. This needs Linux and glibc."""
    release_memory()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from the present.
    before = status_bytes("VmRSS")
    call()
    return status_bytes("VmHWM") - before
