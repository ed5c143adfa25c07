"""Generalised SpMM: each row takes the sum, mean, maximum or minimum of its entries' messages."""

import numpy as np

from tilesparse.backends.cpu.messages.bands import Band, choose_band
from tilesparse.backends.cpu.messages.row_schedule import (
    entry_counts,
    for_pieces,
    gathered,
    merged,
    streams,
    threads_for,
)
from tilesparse.backends.cpu.messages.rules import Rule
from tilesparse.backends.cpu.messages.templates import piece_of, reduce_piece
from tilesparse.backends.cpu.operands import flatten
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.row_schedule import RowSchedule, RowTasks
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fence, kernel, parallel
from tilesparse.runtime.launch import launch

_MERGES = {"sum": np.add, "mean": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@kernel
def _reduce(
    team: Team,
    pieces: RowTasks,
    rows: int,
    x: Array | None,
    e: Array | None,
    result: Array,
    argmax: Array | None,
    *,
    rule: Rule,
    band: Band,
    ahead: int,
    streaming: bool,
) -> None:
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            piece, target = piece_of(pieces, number), pieces.targets[number]
            count = max(piece.end - piece.first, 1) if target < rows else 1
            reduce_piece(
                rule, band, piece, x, e, result, target, argmax=argmax, divisor=count, ahead=ahead, streaming=streaming
            )
        if streaming:
            fence()


def aggregate(
    schedule: RowSchedule, x: Array | None, e: Array | None, op: str, reduce: str, with_argmax: bool
) -> tuple[Array, ...]:
    given = e if x is None else x
    assert given is not None
    shape = (given.shape[1], 1) if x is None else x.shape[1:]
    per_head = e is not None and shape[1] > 1
    heads, depth = shape if per_head else (1, shape[0] * shape[1])
    band = choose_band(heads, depth, given.dtype)
    result = memory.empty((schedule.targets, *shape), given.dtype)
    argmax = memory.empty(result.shape, np.dtype(id_type(schedule.nnz))) if with_argmax else None
    neighbours, ahead = (None, 0) if x is None else gathered(schedule, x, band)
    launch(
        _reduce,
        threads_for(schedule, heads * depth),
        schedule.pieces,
        schedule.rows,
        neighbours,
        None if e is None else flatten(e),
        result.reshape(-1),
        None if argmax is None else argmax.reshape(-1),
        rule=Rule(op, reduce, per_head),
        band=band,
        ahead=ahead,
        streaming=streams(result, band),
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
