"""Where a row's running sum comes from and where it goes: the sources and targets of a layout."""

from typing import Any, NamedTuple

import numpy as np

from tilesparse.backends.cpu.products.gathering import straightened
from tilesparse.backends.cpu.simd.lanes import divide
from tilesparse.backends.cpu.simd.vectors import item, load, prefetch, span, store, stream, unshifted, zeros
from tilesparse.formats.csr import Array
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.jit import helper, inline

_NARROW = 32  # numbers. In rows so short, prefetching the result costs more instructions than it saves in waiting.


class Sums(NamedTuple):
    """The flat arrays that a task writes."""

    result: Array
    spill: Array
    scratch: Array
    rows: int
    width: int
    worker_size: int  # of each thread's part of `scratch`, which is a row of slots, each one strip long
    streaming: bool
    divisors: Array | None  # one for each row, for a mean


@helper
def make_sums(
    strip: Any,
    like: Array,
    result: Array,
    hubs: Array,
    rows: int,
    width: int,
    workers: int,
    slots: int,
    streaming: bool,
    divisors: Array | None,
) -> Sums:
    """Allocate spill rows and slots of `like`'s type. Threads share no cache line, nor the pairs fetched together."""
    pair = 2 * CACHE_LINE // like.itemsize
    worker_size = -(-slots * span(strip) // pair) * pair
    spill_rows = hubs[len(hubs) - 1, 1] + hubs[len(hubs) - 1, 2] if len(hubs) else 0
    space = np.empty(pair + workers * worker_size + spill_rows * width, like.dtype)
    start = -np.int64(space.ctypes.data // like.itemsize) % pair
    end = start + workers * worker_size
    spill = space[end : end + spill_rows * width]
    return Sums(result, spill, space[start:end], rows, width, worker_size, streaming, divisors)


@inline
def finished(vectors: Any, divisors: Array | None, row: int) -> Any:
    """A row's whole sum, as it goes to the result."""
    if divisors is None:
        return vectors
    return divide(vectors, item(divisors, row))


@inline
def resume(strip: Any, sums: Sums, source: int, slot_start: int) -> Any:
    """The sum so far. `slot_start` is where this strip lies in the thread's first slot."""
    if source >= 0:
        return zeros(strip)
    return load(unshifted(strip), sums.scratch, slot_start + ~source * span(strip))


@inline
def is_expecting(strip: Any, sums: Sums) -> bool:
    """Whether `expect` is worth calling."""
    return bool(span(strip) > _NARROW and not sums.streaming)


@inline
def expect(strip: Any, sums: Sums, target: int, start: int) -> None:
    """Ask for the lines that a later `deposit` will write. A plan writes rows in no order that the processor sees."""
    if 0 <= target < sums.rows:
        prefetch(strip, sums.result, target * sums.width + start, True)


@inline
def deposit(strip: Any, sums: Sums, target: int, slot_start: int, start: int, vectors: Any) -> None:
    """Write a sum. `start` is where this strip lies in a row of the result."""
    if target < 0:
        store(unshifted(strip), sums.scratch, slot_start + ~target * span(strip), vectors)
        return
    vectors = straightened(strip, vectors, sums.result)
    if target >= sums.rows:
        store(strip, sums.spill, (target - sums.rows) * sums.width + start, vectors)
    elif sums.streaming:
        stream(strip, sums.result, target * sums.width + start, finished(vectors, sums.divisors, target))
    else:
        store(strip, sums.result, target * sums.width + start, finished(vectors, sums.divisors, target))
