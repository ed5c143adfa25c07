"""Software prefetch of rows that a loop will come to. Hardware prefetch cannot predict a plan's order, or a graph's."""

from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import inline, prefetch
from tilesparse.runtime.host import CACHE_LINE

_PREFETCHED_BYTES = 512


def prefetch_row(array: Array, row: int, width: int) -> None:
    """Prefetch a row of a flat array, or only the start of a long one, after which hardware prefetch takes over."""
    for at in range(0, min(width, _PREFETCHED_BYTES // array.itemsize), CACHE_LINE // array.itemsize):
        prefetch(array, row * width + at)


@inline
def upcoming(items: Array, position: int, ahead: int = 3) -> int:
    """`items[position + ahead]`, or the last item."""
    return int(items[min(position + ahead, len(items) - 1)])
