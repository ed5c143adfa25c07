"""Limits on dimensions and memory, checked before anything is allocated."""

import functools
import os
import resource
from collections.abc import Iterator
from pathlib import Path

# Kernels read 32-bit row and column ids. Entries are counted in 64 bits and limited by memory alone.
MAX_DIMENSION = 2**31 - 1

# For each controller in /proc/self/cgroup (version 2 names none): its folder, and the file that holds its limit.
_CGROUP_LIMITS = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


class TooLargeError(MemoryError, ValueError):
    """A job that cannot fit in memory. Callers may catch it as a bad argument or as a lack of memory."""


def check_dimensions(rows: int, cols: int, what: str) -> None:
    """Refuse a shape with more rows or columns than an id can name."""
    if max(rows, cols) > MAX_DIMENSION:
        raise ValueError(f"{what} is {rows:,} x {cols:,}; the limit is {MAX_DIMENSION:,} rows or columns")


def check_fits(nbytes: int, what: str) -> None:
    """Refuse an allocation that is larger than the memory that this process may use."""
    if nbytes > memory_bytes():
        raise TooLargeError(
            f"{what} needs {nbytes / 2**30:,.1f} GiB, and cannot fit in the "
            f"{memory_bytes() / 2**30:,.1f} GiB of memory that this process may use"
        )


@functools.cache
def memory_bytes() -> int:
    """The machine's physical memory, or the lowest limit that the process had when tilesparse was imported."""
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits = [limit for limit in limits if limit != resource.RLIM_INFINITY]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits, *cgroup_limits(Path("/"))])


def cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of the process's control group and of those above it.

    A container may have its own group mounted as the root, so the path in /proc/self/cgroup need not exist.
    """
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controller, group = line.split(":", 2)
        if controller in _CGROUP_LIMITS:
            (mount, name), own = _CGROUP_LIMITS[controller], Path(group.lstrip("/"))
            found = (_read(root / "sys/fs/cgroup" / mount / folder / name).strip() for folder in (own, *own.parents))
            yield from map(int, filter(str.isdecimal, found))


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if os.access(path, os.R_OK) else ""
