"""SDDMM: for each entry (i, j), a dot product or an elementwise operation of X[i] and Y[j]."""

import numpy as np

from tilesparse.backends.cpu.messages.bands import Band, choose_band
from tilesparse.backends.cpu.messages.row_schedule import gathered, streams, threads_for
from tilesparse.backends.cpu.messages.rules import Rule
from tilesparse.backends.cpu.messages.templates import combine_piece, dot_piece, piece_of
from tilesparse.backends.cpu.operands import flatten, sum_type
from tilesparse.backends.cpu.simd.halves import converts_float16
from tilesparse.backends.cpu.simd.lookahead import prefetch_row, upcoming
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule, RowTasks
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fence, kernel, parallel
from tilesparse.runtime.launch import launch


@kernel
def _dot(team: Team, pieces: RowTasks, x: Array, y: Array, result: Array, *, band: Band, ahead: int) -> None:
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            if pieces.entry_ids is not None:
                prefetch_row(x, upcoming(pieces.owners, number), band.width)
                prefetch_row(result, upcoming(pieces.entry_ids, upcoming(pieces.indptr, number), 0), band.heads)
            dot_piece(band, piece_of(pieces, number), x, pieces.owners[number], y, result, ahead)


@kernel
def _combine(
    team: Team,
    pieces: RowTasks,
    x: Array,
    y: Array | None,
    result: Array,
    *,
    rule: Rule,
    band: Band,
    ahead: int,
    streaming: bool,
) -> None:
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            combine_piece(rule, band, piece_of(pieces, number), x, pieces.owners[number], y, result, ahead, streaming)
        if streaming:
            fence()


def edge_dot(schedule: RowSchedule, x: Array, y: Array) -> Array:
    if x.dtype == np.uint16 and not converts_float16():
        return edge_dot(schedule, *(operand.view(np.float16).astype(np.float32) for operand in (x, y)))
    heads, depth = x.shape[1:]
    result = memory.empty((schedule.nnz, heads), sum_type(x))
    band, threads = choose_band(heads, depth, result.dtype), threads_for(schedule, heads * depth)
    neighbours, ahead = gathered(schedule, y, band)
    launch(_dot, threads, schedule.pieces, flatten(x), neighbours, result.reshape(-1), band=band, ahead=ahead)
    return result


def edge_combine(schedule: RowSchedule, x: Array, y: Array | None, op: str) -> Array:
    width = x.shape[1]
    result, band = memory.empty((schedule.nnz, width), x.dtype), choose_band(1, width, x.dtype)
    neighbours, ahead = (None, 0) if y is None else gathered(schedule, y, band)
    threads, arrays = threads_for(schedule, width), (schedule.pieces, flatten(x), neighbours, result.reshape(-1))
    launch(_combine, threads, *arrays, rule=Rule(op), band=band, ahead=ahead, streaming=streams(result, band))
    return result
