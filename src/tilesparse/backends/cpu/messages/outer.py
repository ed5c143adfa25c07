"""Sums in which all heads share one vector of each column, and the two kernels that their gradient takes."""

from tilesparse.backends.cpu.messages.bands import Band, choose_band
from tilesparse.backends.cpu.messages.row_schedule import gathered, merged, threads_for
from tilesparse.backends.cpu.messages.templates import load_neighbour, piece_of
from tilesparse.backends.cpu.operands import flatten
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule, RowTasks
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, Vector, fma, joined, kernel, parallel
from tilesparse.runtime.launch import launch


def _in_every_head(band: Band, strip: Vector) -> Vector:
    return joined([strip] * band.together)


@kernel
def _outer_sum(team: Team, pieces: RowTasks, x: Array, e: Array, sums: Array, *, band: Band, ahead: int) -> None:
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            piece = piece_of(pieces, number)
            for head in band.first_heads():
                for column in band.starts():
                    total = band.zeros()
                    for k in range(piece.first, piece.end):
                        shared = load_neighbour(band.one_head, x, piece.indices, k, column, ahead)
                        weights = band.per_head(e, piece.entry(k) * band.heads + head)
                        total = fma(_in_every_head(band, shared), weights, total)
                    band.store(sums, pieces.targets[number] * band.width + head * band.depth + column, total)


@kernel
def _sum_of_heads(team: Team, pieces: RowTasks, y: Array, e: Array, sums: Array, *, heads: int, band: Band) -> None:
    """The band is of one head. Each entry has a sum of its own, so that those of several are under way at once."""
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            piece = piece_of(pieces, number)
            for column in band.starts():
                total = band.zeros()
                for k in range(piece.first, piece.end):
                    message, first, weights = band.zeros(), piece.indices[k] * heads, e[piece.entry(k) * heads :]
                    for head in range(heads):
                        message = fma(weights[head], band.load(y, (first + head) * band.width + column), message)
                    total += message
                band.store(sums, pieces.targets[number] * band.width + column, total)


@kernel
def _shared_dot(team: Team, pieces: RowTasks, y: Array, x: Array, dots: Array, *, band: Band, ahead: int) -> None:
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            piece = piece_of(pieces, number)
            for head in band.first_heads():
                for counted in range(0, band.depth, band.covered):
                    column = min(counted, band.depth - band.covered)
                    own = band.load(y, pieces.owners[number] * band.width + head * band.depth + column)
                    for k in range(piece.first, piece.end):
                        shared = load_neighbour(band.one_head, x, piece.indices, k, column, ahead)
                        at = piece.entry(k) * band.heads + head
                        band.store_dots(dots, at, own, _in_every_head(band, shared), column, counted)


def outer_sum(schedule: RowSchedule, x: Array, e: Array) -> Array:
    heads, depth = e.shape[1], x.shape[1]
    sums, band = memory.empty((schedule.targets, heads, depth), x.dtype), choose_band(heads, depth, x.dtype)
    neighbours, ahead = gathered(schedule, x, band.one_head)
    arrays = neighbours, flatten(e), sums.reshape(-1)
    launch(_outer_sum, threads_for(schedule, band.width), schedule.pieces, *arrays, band=band, ahead=ahead)
    return merged(schedule, sums)


def sum_of_heads(schedule: RowSchedule, y: Array, e: Array) -> Array:
    heads, depth = y.shape[1:]
    sums, band = memory.empty((schedule.targets, depth), y.dtype), choose_band(1, depth, y.dtype)
    arrays = flatten(y), flatten(e), sums.reshape(-1)
    launch(_sum_of_heads, threads_for(schedule, heads * depth), schedule.pieces, *arrays, heads=heads, band=band)
    return merged(schedule, sums)


def shared_dot(schedule: RowSchedule, y: Array, x: Array) -> Array:
    heads, depth = y.shape[1:]
    dots, band = memory.empty((schedule.nnz, heads), y.dtype), choose_band(heads, depth, y.dtype)
    neighbours, ahead = gathered(schedule, x, band.one_head)
    arrays = flatten(y), neighbours, dots.reshape(-1)
    launch(_shared_dot, threads_for(schedule, band.width), schedule.pieces, *arrays, band=band, ahead=ahead)
    return dots
