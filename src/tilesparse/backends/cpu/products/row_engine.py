"""The row engine: CSR SpMM that keeps a strip of one output row in registers while it adds the row's entries."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.products.row_kernel import sum_entries
from tilesparse.backends.cpu.products.sums import Sums, load_sum, prefetch_result, prefetches_result, store_sum
from tilesparse.backends.cpu.simd.vectors import item, onward
from tilesparse.formats.cpu_tiles import FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS
from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import hot

_SEGMENTS_AHEAD = 4


@hot
def run_segments(
    strip: Any,
    run: Array,
    segments: Array,
    indices: Array,
    values: Array | None,
    x: Array,
    sums: Sums,
    slot_start: int,
    start: int,
    ahead: int,
    is_far: bool,
) -> None:
    """Sum one strip of a run's segments, prefetching the operand `ahead` entries early unless that is 0."""
    width = sums.width
    indices, own, x = indices[run[FIRST_INDEX] :], onward(values, run[FIRST_VALUE]), x[start:]
    last_prefetch = len(indices) - ahead if ahead else -1
    k, last = np.int64(0), run[FIRST_ITEM] + run[ITEMS] - 1
    for segment in range(run[FIRST_ITEM], last + 1):
        if prefetches_result(strip, sums):
            prefetch_result(strip, sums, item(segments, 3 * min(segment + _SEGMENTS_AHEAD, last) + 2), start)
        end = k + item(segments, 3 * segment)
        vectors = load_sum(strip, sums, item(segments, 3 * segment + 1), slot_start)
        # Each case has its own loop, because one more instruction in it costs a tenth of the time at width 32.
        if end > last_prefetch:
            vectors = sum_entries(strip, vectors, indices, own, x, width, (k, end, 0), 0)
        elif is_far:
            vectors = sum_entries(strip, vectors, indices, own, x, width, (k, end, ahead), 2)
        else:
            vectors = sum_entries(strip, vectors, indices, own, x, width, (k, end, ahead), 1)
        k = end
        store_sum(strip, sums, item(segments, 3 * segment + 2), slot_start, start, vectors)
