"""Softmax over each row's entries. It makes three passes while the row is in cache, so hubs are not cut."""

import functools
from collections.abc import Callable
from typing import Any

from tilesparse.backends.cpu.messages.bands import band_code, choose_band, make_band
from tilesparse.backends.cpu.messages.row_schedule import threads_for
from tilesparse.backends.cpu.messages.templates import softmax_piece
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.simd.vectors import item
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_EXP_WORK = 16  # multiply-adds that take as long as an exponential


@hot
def _soften_task(task: int, worker: int, band: Any, rows: Any, scores: Array, weights: Array) -> None:
    task_ptr, indptr, _, ids, _, _ = rows
    for row in range(task_ptr[task], task_ptr[task + 1]):
        softmax_piece(band, (item(indptr, row), item(indptr, row + 1)), ids, scores, weights, None, 0, True)


_soften_tasks = parallel(_soften_task)


@functools.cache
def _specialised(band: str) -> Callable[..., None]:
    @kernel
    def soften(team: Team, rows: Any, scores: Array, weights: Array, width: int) -> None:
        _soften_tasks(team, len(rows[0]) - 1, (make_band(weights, band, 1, width), rows, scores, weights))

    return soften


def edge_softmax(schedule: RowSchedule, scores: Array) -> Array:
    width, weights = scores.shape[1], memory.empty(scores.shape, scores.dtype)
    soften = _specialised(band_code(choose_band(1, width, scores.itemsize)))
    threads = threads_for(schedule, width * _EXP_WORK)
    launch(soften, threads, tuple(schedule.whole), flatten(scores), weights.reshape(-1), width)
    return weights
