"""SDDMM: for each entry (i, j), a dot product or an elementwise operation of X[i] and Y[j]."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.messages.bands import band_code, choose_band, extent, make_band
from tilesparse.backends.cpu.messages.row_schedule import gathered, streams, threads_for
from tilesparse.backends.cpu.messages.rules import make_rule, rule_code
from tilesparse.backends.cpu.messages.templates import combine_piece, dot_piece, prefetch_row, upcoming
from tilesparse.backends.cpu.operands import flatten, sum_type
from tilesparse.backends.cpu.simd.halves import converts_float16
from tilesparse.backends.cpu.simd.vectors import fence, item
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel


@hot
def _dot_task(task: int, worker: int, band: Any, pieces: Any, x: Array, y: Array, result: Array, ahead: int) -> None:
    task_ptr, indptr, indices, ids, owners, _ = pieces
    heads, depth, _, _ = extent(band)
    for piece in range(task_ptr[task], task_ptr[task + 1]):
        span = item(indptr, piece), item(indptr, piece + 1)
        if len(ids):
            prefetch_row(x, upcoming(owners, piece), heads * depth)
            prefetch_row(result, upcoming(ids, upcoming(indptr, piece), 0), heads)
        dot_piece(band, span, indices, ids, x, item(owners, piece), y, result, ahead)


@hot
def _pair_task(
    task: int, worker: int, rule: Any, band: Any, pieces: Any, x: Array, y: Any, result: Array, traffic: Any
) -> None:
    task_ptr, indptr, indices, ids, owners, _ = pieces
    for piece in range(task_ptr[task], task_ptr[task + 1]):
        span = item(indptr, piece), item(indptr, piece + 1)
        combine_piece(rule, band, span, indices, ids, x, item(owners, piece), y, result, traffic)
    fence()


_dot_tasks, _pair_tasks = parallel(_dot_task), parallel(_pair_task)


@functools.cache
def _dot_kernel(band: str) -> Callable[..., None]:
    @kernel
    def dot(team: Team, pieces: Any, x: Array, y: Array, result: Array, heads: int, depth: int, ahead: int) -> None:
        _dot_tasks(team, len(pieces[0]) - 1, (make_band(result, band, heads, depth), pieces, x, y, result, ahead))

    return dot


@functools.cache
def _pair_kernel(rule: str, band: str) -> Callable[..., None]:
    @kernel
    def pair(team: Team, pieces: Any, x: Array, y: Any, result: Array, width: int, traffic: Any) -> None:
        shape = make_band(result, band, 1, width)
        _pair_tasks(team, len(pieces[0]) - 1, (make_rule(rule), shape, pieces, x, y, result, traffic))

    return pair


def edge_dot(schedule: RowSchedule, x: Array, y: Array) -> Array:
    if x.dtype == np.uint16 and not converts_float16():
        return edge_dot(schedule, *(operand.view(np.float16).astype(np.float32) for operand in (x, y)))
    heads, depth = x.shape[1:]
    result = memory.empty((schedule.nnz, heads), sum_type(x))
    band = choose_band(heads, depth, result.itemsize)
    (neighbours, ahead), threads = (
        gathered(schedule, y, band),
        threads_for(schedule, heads * depth),
    )
    arrays = flatten(x), neighbours, result.reshape(-1)
    launch(_dot_kernel(band_code(band)), threads, tuple(schedule.pieces), *arrays, heads, depth, ahead)
    return result


def edge_combine(schedule: RowSchedule, x: Array, y: Array | None, op: str) -> Array:
    width = x.shape[1]
    result, band = memory.empty((schedule.nnz, width), x.dtype), choose_band(1, width, x.itemsize)
    (neighbours, ahead), threads = gathered(schedule, y, band), threads_for(schedule, width)
    arrays, traffic = (flatten(x), neighbours, result.reshape(-1)), (ahead, streams(result, band))
    launch(_pair_kernel(rule_code(op), band_code(band)), threads, tuple(schedule.pieces), *arrays, width, traffic)
    return result
