"""The row engine: one row's sum stays in registers while its entries pass."""

from typing import Any

from tilesparse.backends.cpu.sums import Sums, deposit, resume
from tilesparse.backends.cpu.vectors import fma, item, load, onward, prefetch, prefetch_far, weight
from tilesparse.formats.csr import Array
from tilesparse.formats.layout import FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS
from tilesparse.runtime.jit import hot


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
    k = 0
    for segment in range(run[FIRST_ITEM], run[FIRST_ITEM] + run[ITEMS]):
        end = k + item(segments, 3 * segment)
        vectors = resume(strip, sums, item(segments, 3 * segment + 1), slot_start)
        # A loop for each case, because one instruction more is a tenth of the time at width 32.
        if end > last_prefetch:
            while k < end:
                vectors = fma(weight(strip, own, k), load(strip, x, item(indices, k) * width), vectors)
                k += 1
        elif is_far:
            while k < end:
                prefetch_far(strip, x, item(indices, k + ahead) * width, True)
                vectors = fma(weight(strip, own, k), load(strip, x, item(indices, k) * width), vectors)
                k += 1
        else:
            while k < end:
                prefetch(strip, x, item(indices, k + ahead) * width, True)
                vectors = fma(weight(strip, own, k), load(strip, x, item(indices, k) * width), vectors)
                k += 1
        deposit(strip, sums, item(segments, 3 * segment + 2), slot_start, start, vectors)
