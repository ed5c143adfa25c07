"""The sizes that tilesparse accepts. Past them it refuses before it allocates."""

import functools
import os

# Kernels read 32-bit row and column ids. Entries are counted in 64 bits and limited by memory alone.
MAX_DIMENSION = 2**31 - 1


def check_dimensions(rows: int, cols: int, what: str) -> None:
    """Refuse a shape with more rows or columns than an id can name."""
    if max(rows, cols) > MAX_DIMENSION:
        raise ValueError(f"{what} is {rows:,} x {cols:,}; the limit is {MAX_DIMENSION:,} rows or columns")


def check_fits(nbytes: int, what: str) -> None:
    """Refuse an allocation that is larger than this machine's memory."""
    if nbytes > memory_bytes():
        raise ValueError(
            f"{what} needs {nbytes / 2**30:,.1f} GiB, and cannot fit in this machine's "
            f"{memory_bytes() / 2**30:,.1f} GiB of memory"
        )


@functools.cache
def memory_bytes() -> int:
    """The machine's physical memory."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
