"""PyTorch's OpenMP threads, on loan.

They spin for milliseconds after each PyTorch operator. A second pool would have to fight them for the cores,
so where they exist we hand our jobs to them.
"""

import ctypes
import functools
import os
import sys
from pathlib import Path

_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC
_PAUSE_SOFT = 1  # OpenMP's omp_pause_soft


def borrowed_entry() -> int:
    """The address of PyTorch's `GOMP_parallel`, or 0 where there is none that is safe to call."""
    return _find_entry() if "torch._C" in sys.modules else 0


@functools.cache
def _find_entry() -> int:
    if sys.platform != "linux" or _is_forked():
        return 0
    library = ctypes.CDLL(sys.modules["torch._C"].__file__)
    if not (hasattr(library, "GOMP_parallel") and hasattr(library, "omp_pause_resource_all")):
        return 0
    # GNU OpenMP hangs in a child whose parent had threads. We may be the ones who started them, so we stop
    # them before a fork; they start again when next needed.
    os.register_at_fork(before=functools.partial(library.omp_pause_resource_all, _PAUSE_SOFT))
    return ctypes.cast(library.GOMP_parallel, ctypes.c_void_p).value or 0


def _is_forked() -> bool:
    """Ask the kernel, since the fork may have happened before tilesparse was imported."""
    status = Path("/proc/self/stat")
    if not status.exists():
        return True
    return bool(int(status.read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)


os.register_at_fork(after_in_child=_find_entry.cache_clear)
