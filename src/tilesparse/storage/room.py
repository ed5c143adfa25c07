"""A check for work that ends the process, rather than raise an error, if memory runs out in the middle of it."""

import mmap


def check_room(nbytes: int, what: str) -> None:
    """Raise `MemoryError` unless the process's limits leave room for so many more bytes. No page is touched."""
    try:
        mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE).close()
    except OSError:
        raise MemoryError(f"there is no room left for {what}") from None
