"""Segmented matrix product: each row of X times its group's matrix, and the gradient of those matrices.

Each row of the schedule is a group, and its entries are the group's rows of X.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.messages.row_schedule import merged, threads_for
from tilesparse.backends.cpu.messages.templates import slot
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.simd.strips import choose_cover
from tilesparse.backends.cpu.simd.vectors import fma, item, load, make_strip, span, store, zeros
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule
from tilesparse.runtime import memory
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.jit import hot, inline, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_CHUNK = 64  # rows of X that stay in cache while a group's matrix streams past
_VECTORS = 3 if describe_host().registers <= 16 else 4  # Register blocking: 4 rows of these, plus operands.


@inline
def _four_rows(
    strip: Any, left: Array, starts: Any, step: int, right: Array, width: int, ids: Any, terms: Any, sums: Any
) -> Any:
    """The micro-kernel: add to four accumulator strips the rows of `right` in `terms`, scaled by numbers of `left`."""
    a, b, c, d = sums
    for term in range(terms[0], terms[1]):
        row = slot(ids, term, 0)
        vectors, at = load(strip, right, row * width), row * step
        a, b = fma(item(left, starts[0] + at), vectors, a), fma(item(left, starts[1] + at), vectors, b)
        c, d = fma(item(left, starts[2] + at), vectors, c), fma(item(left, starts[3] + at), vectors, d)
    return a, b, c, d


@inline
def _four(ids: Any, first: int, end: int, size: int) -> Any:
    """The offsets of four consecutive rows. Past `end`, the last row is repeated."""
    return (
        slot(ids, first, 0) * size,
        slot(ids, min(first + 1, end - 1), 0) * size,
        slot(ids, min(first + 2, end - 1), 0) * size,
        slot(ids, min(first + 3, end - 1), 0) * size,
    )


@inline
def _store_four(strip: Any, result: Array, starts: Any, sums: Any) -> None:
    store(strip, result, starts[0], sums[0])
    store(strip, result, starts[1], sums[1])
    store(strip, result, starts[2], sums[2])
    store(strip, result, starts[3], sums[3])


@hot
def _apply_task(task: int, worker: int, strip: Any, pieces: Any, x: Array, w: Array, result: Array, sizes: Any) -> None:
    (first_pieces, indptr, indices, ids, owners, _), (inner, width), zero = pieces, sizes, zeros(strip)
    covered, piece, first = min(span(strip), width), first_pieces[task], task * _CHUNK
    while first < min((task + 1) * _CHUNK, len(indices)):
        end = min((task + 1) * _CHUNK, indptr[piece + 1])
        for column in range(0, width if first < end else 0, covered):
            start = min(column, width - covered)
            matrix = w[owners[piece] * inner * width + start :]
            for k in range(first, end, 4):
                starts = _four(ids, k, end, inner)
                sums = _four_rows(strip, x, starts, 1, matrix, width, None, (0, inner), (zero, zero, zero, zero))
                _store_four(strip, result[start:], _four(ids, k, end, width), sums)
        first, piece = end, piece + 1


@hot
def _outer_task(task: int, worker: int, strip: Any, pieces: Any, x: Array, g: Array, result: Array, sizes: Any) -> None:
    (task_ptr, indptr, _, ids, _, targets), (inner, width), zero = pieces, sizes, zeros(strip)
    covered = min(span(strip), width)
    for piece in range(task_ptr[task], task_ptr[task + 1]):
        first, end = indptr[piece], indptr[piece + 1]
        for column in range(0, width, covered):
            start = min(column, width - covered)
            matrix = result[targets[piece] * inner * width + start :]
            for chunk in range(first, max(end, first + 1), _CHUNK):
                for row in range(0, inner, 4):
                    at, sums = _four(None, row, inner, width), (zero, zero, zero, zero)
                    if chunk > first:
                        a, b = load(strip, matrix, at[0]), load(strip, matrix, at[1])
                        sums = a, b, load(strip, matrix, at[2]), load(strip, matrix, at[3])
                    terms, starts = (chunk, min(chunk + _CHUNK, end)), _four(None, row, inner, 1)
                    _store_four(
                        strip, matrix, at, _four_rows(strip, x, starts, inner, g[start:], width, ids, terms, sums)
                    )


_apply_tasks, _outer_tasks = parallel(_apply_task), parallel(_outer_task)


@functools.cache
def _specialised(lanes: int, count: int, outer: bool) -> Callable[..., None]:
    @kernel
    def multiply(team: Team, pieces: Any, x: Array, right: Array, result: Array, sizes: Any) -> None:
        strip = make_strip(result, lanes, count, max(lanes * count - sizes[1], 0))
        if outer:
            _outer_tasks(team, len(pieces[0]) - 1, (strip, pieces, x, right, result, sizes))
        else:
            _apply_tasks(team, len(pieces[0]), (strip, pieces, x, right, result, sizes))

    return multiply


def _run(schedule: RowSchedule, pieces: Any, x: Array, right: Array, result: Array, *, outer: bool) -> Array:
    sizes = x.shape[1], right.shape[-1]
    multiply = _specialised(*choose_cover(sizes[1], x.itemsize, describe_host().vector_bytes, _VECTORS), outer)
    threads = threads_for(schedule, sizes[0] * sizes[1])
    launch(multiply, threads, tuple(pieces), flatten(x), flatten(right), result.reshape(-1), sizes)
    return result


def segment_mm(schedule: RowSchedule, x: Array, w: Array) -> Array:
    first_pieces = np.searchsorted(schedule.whole.indptr, np.arange(0, schedule.nnz, _CHUNK), side="right") - 1
    result = memory.empty((schedule.nnz, w.shape[2]), x.dtype)
    return _run(schedule, schedule.whole._replace(task_ptr=first_pieces), x, w, result, outer=False)


def segment_outer(schedule: RowSchedule, x: Array, g: Array) -> Array:
    result = memory.empty((schedule.targets, x.shape[1], g.shape[1]), x.dtype)
    return merged(schedule, _run(schedule, schedule.pieces, x, g, result, outer=True))
