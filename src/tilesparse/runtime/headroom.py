"""Checks of the memory left under `ulimit -v` and `ulimit -d`, made before calling code that cannot fail cleanly.

LLVM aborts when an allocation fails, and native thread pools exit or hang when a thread's stack is refused. A trial
mapping of the same size shows beforehand whether that would happen.
"""

import mmap
import resource

# A new thread's stack, which is as large as `ulimit -s` was at the start, and what the thread allocates at first.
THREAD_BYTES = max(resource.getrlimit(resource.RLIMIT_STACK)[0], 8 << 20) + (2 << 20)


def reserve(nbytes: int, what: str) -> mmap.mmap:
    """Map `nbytes`, which count against the process's limits until the result is closed. No page is touched."""
    try:
        return mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError(f"there is no room left for {what}") from None


def has_room(nbytes: int) -> bool:
    """Whether the process's limits allow another `nbytes` at this moment."""
    limits = resource.getrlimit(resource.RLIMIT_AS)[0], resource.getrlimit(resource.RLIMIT_DATA)[0]
    if limits == (resource.RLIM_INFINITY, resource.RLIM_INFINITY):
        return True
    try:
        reserve(nbytes, "it").close()
    except MemoryError:
        return False
    return True


def check_room(nbytes: int, what: str) -> None:
    """Raise `MemoryError` unless the process's limits allow another `nbytes`."""
    if not has_room(nbytes):
        raise MemoryError(f"{what} needs {nbytes >> 20} MiB, and less is left of the memory that this process may use")
