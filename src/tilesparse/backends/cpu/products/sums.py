"""Load and store a row's accumulators in SpMM, at the sources and targets that `formats/cpu_tiles.py` defines."""

from typing import Any, NamedTuple

import numpy as np

from tilesparse.backends.cpu.products.gathering import straightened
from tilesparse.backends.cpu.simd.lanes import divide
from tilesparse.backends.cpu.simd.vectors import item, load, prefetch, span, store, stream, unshifted, zeros
from tilesparse.formats.csr import Array
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.jit import helper, inline

_NARROW = 32  # In strips of at most this many numbers, prefetching the result costs more than it saves.


class Sums(NamedTuple):
    """The flat arrays that a task writes."""

    result: Array
    spill: Array
    scratch: Array
    rows: int
    width: int
    worker_size: int  # of each thread's part of `scratch`, which is a row of slots, each one strip long
    streaming: bool  # whether the result takes non-temporal stores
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
    """Allocate spill rows and scratch slots. Threads share no pair of cache lines, since pairs are fetched together."""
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
    """A row's final value: its sum, divided by its divisor for a mean."""
    if divisors is None:
        return vectors
    return divide(vectors, item(divisors, row))


@inline
def load_sum(strip: Any, sums: Sums, source: int, slot_start: int) -> Any:
    """Load a row's sum so far, or zeros if it starts here. `slot_start` is the offset of the thread's first slot."""
    if source >= 0:
        return zeros(strip)
    return load(unshifted(strip), sums.scratch, slot_start + ~source * span(strip))


@inline
def prefetches_result(strip: Any, sums: Sums) -> bool:
    """Whether prefetching the result with `prefetch_result` pays."""
    return bool(span(strip) > _NARROW and not sums.streaming)


@inline
def prefetch_result(strip: Any, sums: Sums, target: int, start: int) -> None:
    """Prefetch the result lines that `store_sum` will write. Hardware prefetch cannot predict a plan's row order."""
    if 0 <= target < sums.rows:
        prefetch(strip, sums.result, target * sums.width + start, True)


@inline
def store_sum(strip: Any, sums: Sums, target: int, slot_start: int, start: int, vectors: Any) -> None:
    """Store a sum to its scratch slot, spill row or result row. `start` is this strip's offset in a row."""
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
