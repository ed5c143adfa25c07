"""Room for work that ends the process, rather than raise an error, if memory runs out in the middle of it."""

import mmap


def reserve(nbytes: int, what: str) -> mmap.mmap:
    """Hold so many bytes of the process's limits until the result is closed. No page is touched."""
    try:
        return mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError(f"there is no room left for {what}") from None
