"""PyTorch's OpenMP threads, on loan.

They spin for milliseconds after each PyTorch operator. A second pool would have to fight them for the cores,
so where they exist we hand our jobs to them.
"""

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import NamedTuple

_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC
_PAUSE_SOFT = 1  # OpenMP's omp_pause_soft


class Entry(NamedTuple):
    """The addresses of `GOMP_parallel` and `omp_get_thread_num`."""

    parallel: int
    thread_number: int


def borrowed_entry() -> Entry | None:
    """The way to PyTorch's threads, or None where there is none that is safe to take."""
    return _find_entry() if "torch._C" in sys.modules else None


@functools.cache
def _find_entry() -> Entry | None:
    if sys.platform != "linux" or _is_forked():
        return None
    library = ctypes.CDLL(sys.modules["torch._C"].__file__)
    if not (hasattr(library, "GOMP_parallel") and hasattr(library, "omp_pause_resource_all")):
        return None
    # GNU OpenMP hangs in a child whose parent had threads. We may be the ones who started them, so we stop
    # them before a fork; they start again when next needed.
    os.register_at_fork(before=functools.partial(library.omp_pause_resource_all, _PAUSE_SOFT))
    functions = library.GOMP_parallel, library.omp_get_thread_num
    return Entry(*(ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions))


def _is_forked() -> bool:
    """Ask the kernel, since the fork may have happened before tilesparse was imported."""
    status = Path("/proc/self/stat")
    if not status.exists():
        return True
    return bool(int(status.read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)


os.register_at_fork(after_in_child=_find_entry.cache_clear)
