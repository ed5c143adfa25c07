"""Segmented matrix product: each row of X times its group's matrix, and the gradient of those matrices.

Each row of the schedule is a group, and its entries are the group's rows of X. Each head has its own matrices.
"""

import math

import numpy as np

from tilesparse.backends.cpu.dense.blocks import add_terms
from tilesparse.backends.cpu.messages.bands import Band
from tilesparse.backends.cpu.messages.row_schedule import merged, threads_for
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.simd.strips import choose_strip
from tilesparse.formats.csr import Array, entry_at
from tilesparse.formats.row_schedule import RowSchedule, RowTasks
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, inline, kernel, parallel
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.launch import launch

_CHUNK = 64  # rows of X that stay in cache while a group's matrix streams past
_ROWS, _VECTORS = 4, 3 if describe_host().registers <= 16 else 4  # Register blocking: these sums, plus operands.


@inline
def _block(ids: Array | None, first: int, end: int) -> list[int]:
    """`_ROWS` consecutive rows. Past `end`, the last row is repeated."""
    return [entry_at(ids, min(first + r, end - 1)) for r in range(_ROWS)]


@kernel
def _apply(
    team: Team, groups: RowTasks, first_groups: Array, x: Array, w: Array, result: Array, *, inner: int, band: Band
) -> None:
    """Each task is a chunk of rows, and begins in its item of `first_groups`."""
    strip, heads = band.one_head, band.heads
    for task, _ in parallel(team, len(first_groups)):
        group, first = first_groups[task], task * _CHUNK
        while first < min((task + 1) * _CHUNK, len(groups.indices)):
            end = min((task + 1) * _CHUNK, groups.indptr[group + 1])
            for head in range(heads):
                for start in strip.starts():
                    matrix = w[(groups.owners[group] * heads + head) * inner * strip.width + start :]
                    for k in range(first, end, _ROWS):
                        rows = [row * heads + head for row in _block(groups.entry_ids, k, end)]
                        lefts = [x[row * inner :] for row in rows]
                        sums = add_terms(strip, [strip.zeros()] * _ROWS, lefts, 1, matrix, None, (0, inner))
                        for row, summed in zip(rows, sums, strict=True):
                            strip.store(result, row * strip.width + start, summed)
            first, group = end, group + 1


@kernel
def _outer(team: Team, pieces: RowTasks, x: Array, g: Array, result: Array, *, inner: int, band: Band) -> None:
    strip, heads = band.one_head, band.heads
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for piece in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            first, end = pieces.indptr[piece], pieces.indptr[piece + 1]
            for start in strip.starts():
                for chunk in range(first, max(end, first + 1), _CHUNK):
                    for head in range(heads):
                        matrix = result[(pieces.targets[piece] * heads + head) * inner * strip.width + start :]
                        right, terms = g[head * strip.width + start :], (chunk, min(chunk + _CHUNK, end))
                        for k in range(0, inner, _ROWS):
                            rows, so_far = _block(None, k, inner), [strip.zeros()] * _ROWS
                            if chunk > first:
                                so_far = [strip.load(matrix, row * strip.width) for row in rows]
                            lefts = [x[head * inner + row :] for row in rows]
                            sums = add_terms(band, so_far, lefts, heads * inner, right, pieces.entry_ids, terms)
                            for row, summed in zip(rows, sums, strict=True):
                                strip.store(matrix, row * strip.width, summed)


def _band_for(rows: Array) -> Band:
    """A strip of one head at a time."""
    heads, width = math.prod(rows.shape[1:-1]), rows.shape[-1]
    strip = choose_strip(width, rows.dtype, describe_host().vector_bytes, _VECTORS)
    return Band(rows.dtype, strip.lanes, strip.vectors, heads * width, heads, 1)


def segment_mm(schedule: RowSchedule, x: Array, w: Array) -> Array:
    first_groups = np.searchsorted(schedule.whole.indptr, np.arange(0, schedule.nnz, _CHUNK), side="right") - 1
    result, threads = memory.empty((*x.shape[:-1], w.shape[-1]), x.dtype), threads_for(schedule, w[0].size)
    arrays = first_groups, flatten(x), flatten(w), result.reshape(-1)
    launch(_apply, threads, schedule.whole, *arrays, inner=x.shape[-1], band=_band_for(result))
    return result


def segment_outer(schedule: RowSchedule, x: Array, g: Array) -> Array:
    result = memory.empty((schedule.targets, *x.shape[1:], g.shape[-1]), x.dtype)
    threads, arrays = threads_for(schedule, result[0].size), (flatten(x), flatten(g), result.reshape(-1))
    launch(_outer, threads, schedule.pieces, *arrays, inner=x.shape[-1], band=_band_for(g))
    return merged(schedule, result)
