"""Generalised SpMM: each row takes the sum, mean, maximum or minimum of its entries' messages."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.messages.bands import band_code, choose_band, make_band
from tilesparse.backends.cpu.messages.row_schedule import (
    entry_counts,
    flatten_if_given,
    for_pieces,
    gathered,
    merged,
    streams,
    threads_for,
)
from tilesparse.backends.cpu.messages.rules import make_rule, rule_code
from tilesparse.backends.cpu.messages.templates import reduce_piece
from tilesparse.backends.cpu.simd.vectors import fence, item
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.row_schedule import RowSchedule
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_MERGES = {"sum": np.add, "mean": np.add, "max": np.maximum, "min": np.minimum}


@hot
def _reduce_task(
    task: int, worker: int, rule: Any, band: Any, pieces: Any, arrays: Any, rows: int, traffic: Any
) -> None:
    (task_ptr, indptr, indices, ids, _, targets), (x, e, result, argmax) = pieces, arrays
    for piece in range(task_ptr[task], task_ptr[task + 1]):
        span, target = (item(indptr, piece), item(indptr, piece + 1)), item(targets, piece)
        count = max(span[1] - span[0], 1) if target < rows else 1
        reduce_piece(rule, band, span, indices, ids, x, e, result, argmax, target, count, traffic)
    fence()


_reduce_tasks = parallel(_reduce_task)


@functools.cache
def _specialised(rule: str, band: str) -> Callable[..., None]:
    @kernel
    def reduce(team: Team, pieces: Any, arrays: Any, heads: int, depth: int, rows: int, traffic: Any) -> None:
        constants = make_rule(rule), make_band(arrays[2], band, heads, depth)
        _reduce_tasks(team, len(pieces[0]) - 1, (constants[0], constants[1], pieces, arrays, rows, traffic))

    return reduce


def aggregate(
    schedule: RowSchedule, x: Array | None, e: Array | None, op: str, reduce: str, with_argmax: bool
) -> tuple[Array, ...]:
    given: Any = e if x is None else x
    shape = (given.shape[1], 1) if x is None else x.shape[1:]
    per_head = e is not None and shape[1] > 1
    heads, depth = shape if per_head else (1, shape[0] * shape[1])
    band = choose_band(heads, depth, given.itemsize)
    result = memory.empty((schedule.targets, *shape), given.dtype)
    argmax = memory.empty(result.shape, np.dtype(id_type(schedule.nnz))) if with_argmax else None
    neighbours, ahead = gathered(schedule, x, band)
    launch(
        _specialised(rule_code(op, reduce, per_head=per_head), band_code(band)),
        threads_for(schedule, heads * depth),
        tuple(schedule.pieces),
        (neighbours, flatten_if_given(e), result.reshape(-1), None if argmax is None else argmax.reshape(-1)),
        heads,
        depth,
        schedule.rows,
        (ahead, streams(result, band)),
    )
    reduced = merged(schedule, result, _MERGES[reduce])
    if reduce == "mean" and len(schedule.hubs):
        reduced[schedule.hubs[:, 0]] /= entry_counts(schedule, np.float64)[schedule.hubs[:, 0], None, None]
    if argmax is None:
        return (reduced,)
    pieces = result[schedule.rows :]
    argmax[schedule.rows :][(pieces != for_pieces(schedule, reduced)) & ~np.isnan(pieces)] = schedule.nnz
    return reduced, merged(schedule, argmax, np.minimum)


def row_counts(schedule: RowSchedule, like: Array) -> Array:
    return entry_counts(schedule, like.dtype)


def mean_divisors(schedule: RowSchedule, like: Array) -> Array:
    """Cached in the schedule for each type, so the caller must not write to the result."""
    if like.dtype.char not in schedule.derived:
        schedule.derived[like.dtype.char] = np.maximum(row_counts(schedule, like), 1)
    return schedule.derived[like.dtype.char]
