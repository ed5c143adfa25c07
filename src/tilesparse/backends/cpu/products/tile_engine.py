"""The tile engine: register-blocked SpMM, in which one load of the operand serves up to four rows of a window."""

from typing import Any

from tilesparse.backends.cpu.products.gathering import load_operand
from tilesparse.backends.cpu.products.sums import Sums, load_sum, prefetch_result, prefetches_result, store_sum
from tilesparse.backends.cpu.products.tile_kernel import WINDOW_ROWS, sum_group
from tilesparse.backends.cpu.simd.lanes import add
from tilesparse.backends.cpu.simd.vectors import item, load, prefetch, span, store, unshifted, zeros
from tilesparse.formats.cpu_tiles import FIRST_GROUP, FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS
from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import hot, inline

# A long group is cut into chunks that read this much of the operand, which stays in L1 for every part of the strip.
_CHUNK_BYTES = 12 << 10


@inline
def _share_sum(
    strip: Any, mask: int, tile: Array, indices: Array, x: Array, width: int, first: int, end: int, ahead: int
) -> None:
    """For a pattern: every row of a group gains the same sum, so compute it once and add it to each."""
    shared = zeros(strip)
    for k in range(first, end):
        if ahead:
            prefetch(strip, x, item(indices, k + ahead) * width, True)
        shared = add(shared, load_operand(strip, x, item(indices, k) * width))
    for r in range(WINDOW_ROWS):
        if mask >> r & 1:
            store(unshifted(strip), tile, r * span(strip), add(load(unshifted(strip), tile, r * span(strip)), shared))


@hot
def run_windows(
    strip: Any,
    run: Array,
    windows: Array,
    groups: Array,
    indices: Array,
    values: Array | None,
    pattern: Array | None,
    x: Array,
    sums: Sums,
    slot_start: int,
    start: int,
    ahead: int,
) -> None:
    """Sum one strip of a run's windows. The current window's sums are in the scratch slots before `slot_start`.

    Either `values` or `pattern` is None, so that Numba prunes the other branch at compile time.
    """
    k, v, group = run[FIRST_INDEX], run[FIRST_VALUE], run[FIRST_GROUP]
    x, tile = x[start:], sums.scratch[slot_start - WINDOW_ROWS * span(strip) : slot_start]
    last_prefetch = len(indices) - ahead if ahead else -1
    chunk = _CHUNK_BYTES // (span(strip) * x.itemsize)
    for window in range(run[FIRST_ITEM], run[FIRST_ITEM] + run[ITEMS]):
        at = window * (1 + 2 * WINDOW_ROWS)
        for r in range(WINDOW_ROWS):
            if prefetches_result(strip, sums):
                prefetch_result(strip, sums, item(windows, at + 2 + 2 * r), start)
            so_far = load_sum(strip, sums, item(windows, at + 1 + 2 * r), slot_start)
            store(unshifted(strip), tile, r * span(strip), so_far)
        for _ in range(item(windows, at)):
            mask, end = item(groups, 2 * group), k + item(groups, 2 * group + 1)
            group += 1
            if pattern is not None:
                _share_sum(strip, mask, tile, indices, x, sums.width, k, end, ahead if end <= last_prefetch else 0)
                k = end
            if values is not None:
                while k < end:
                    columns = min(end - k, chunk)
                    if end <= last_prefetch:
                        v = sum_group(strip, mask, tile, indices, values, x, sums.width, (k, columns, v, ahead))
                    else:
                        v = sum_group(strip, mask, tile, indices, values, x, sums.width, (k, columns, v, None))
                    k += columns
        for r in range(WINDOW_ROWS):
            summed = load(unshifted(strip), tile, r * span(strip))
            store_sum(strip, sums, item(windows, at + 2 + 2 * r), slot_start, start, summed)
