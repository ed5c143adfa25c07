"""Finds PyTorch's OpenMP runtime, so that our kernels can run on its threads.

Those threads spin for milliseconds after each PyTorch operator. A second pool would compete with them for the cores,
so once PyTorch is imported we use them instead of our own.
"""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC
_PAUSE_SOFT = 1  # OpenMP's omp_pause_soft
_LIBTORCH = "libtorch_cpu.so"  # the library that C++ extensions of PyTorch link against


class Entry(NamedTuple):
    """The addresses of `GOMP_parallel` and `omp_get_thread_num`, and what gives the size of PyTorch's team."""

    parallel: int
    thread_number: int
    team_size: Callable[[], int]


def borrowed_entry() -> Entry | None:
    """The functions of PyTorch's OpenMP, or None without PyTorch, without GNU's interface, or in a forked child."""
    is_loaded = hasattr(sys.modules.get("torch"), "Tensor")  # Another thread may be halfway through importing it.
    return _find_entry() if is_loaded else None


@functools.cache
def _find_entry() -> Entry | None:
    if sys.platform != "linux" or _is_forked():
        return None
    try:
        library = ctypes.CDLL(_LIBTORCH, os.RTLD_NOLOAD)  # A symbol is looked up in its dependencies too.
    except OSError:
        return None
    if not (hasattr(library, "GOMP_parallel") and hasattr(library, "omp_pause_resource_all")):
        return None
    # GNU OpenMP hangs in a child whose parent had threads. We may be the ones who started them, so we stop
    # them before a fork; they start again when next needed.
    os.register_at_fork(before=functools.partial(library.omp_pause_resource_all, _PAUSE_SOFT))
    functions = library.GOMP_parallel, library.omp_get_thread_num
    parallel, thread_number = (ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions)
    return Entry(parallel, thread_number, sys.modules["torch"].get_num_threads)


def _is_forked() -> bool:
    """Whether this process is a forked child. Linux is asked, since the fork may predate our import."""
    status = Path("/proc/self/stat")
    if not status.exists():
        return True
    return bool(int(status.read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)


os.register_at_fork(after_in_child=_find_entry.cache_clear)
