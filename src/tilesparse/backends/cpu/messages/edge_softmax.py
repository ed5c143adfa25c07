"""Softmax over each row's entries. It makes three passes while the row is in cache, so hubs are not cut."""

from tilesparse.backends.cpu.messages.bands import Band, choose_band
from tilesparse.backends.cpu.messages.row_schedule import threads_for
from tilesparse.backends.cpu.messages.templates import piece_of, softmax_piece
from tilesparse.backends.cpu.operands import flatten
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule, RowTasks
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, kernel, parallel
from tilesparse.runtime.launch import launch

_EXP_WORK = 16  # multiply-adds that take as long as an exponential


@kernel
def _softmax(team: Team, rows: RowTasks, scores: Array, weights: Array, *, band: Band) -> None:
    for task, _ in parallel(team, len(rows.task_ptr) - 1):
        for row in range(rows.task_ptr[task], rows.task_ptr[task + 1]):
            softmax_piece(band, piece_of(rows, row), scores, weights, None, 0, True)


def edge_softmax(schedule: RowSchedule, scores: Array) -> Array:
    width, weights = scores.shape[1], memory.empty(scores.shape, scores.dtype)
    threads, band = threads_for(schedule, width * _EXP_WORK), choose_band(1, width, scores.dtype)
    launch(_softmax, threads, schedule.whole, flatten(scores), weights.reshape(-1), band=band)
    return weights
