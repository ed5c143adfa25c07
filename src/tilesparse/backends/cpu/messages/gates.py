"""Operators on `x[i] + y[j]` that never store it: GATv2's scores, and the sums that their gradient takes."""

from tilesparse.backends.contract import Axis
from tilesparse.backends.cpu.messages.bands import Band, choose_band
from tilesparse.backends.cpu.messages.row_schedule import gathered, merged, threads_for
from tilesparse.backends.cpu.messages.templates import load_neighbour, piece_of
from tilesparse.backends.cpu.operands import flatten
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule, RowTasks
from tilesparse.formats.scoring import Gate
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fma, kernel, parallel, where
from tilesparse.runtime.launch import launch


@kernel
def _score(
    team: Team,
    pieces: RowTasks,
    x: Array,
    y: Array,
    weight: Array,
    slope: float,
    scores: Array,
    *,
    band: Band,
    ahead: int,
) -> None:
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            piece = piece_of(pieces, number)
            for head in band.first_heads():
                for counted in range(0, band.depth, band.covered):
                    column = min(counted, band.depth - band.covered)
                    start = head * band.depth + column
                    own, weights = band.load(x, pieces.owners[number] * band.width + start), band.load(weight, start)
                    for k in range(piece.first, piece.end):
                        both = own + load_neighbour(band, y, piece.indices, k, start, ahead)
                        rectified, at = where(both > 0, both, both * slope), piece.entry(k) * band.heads + head
                        band.store_dots(scores, at, weights, rectified, column, counted)


@kernel
def _sum(
    team: Team,
    pieces: RowTasks,
    x: Array,
    y: Array,
    terms: Array,
    gate: Gate,
    sums: Array,
    *,
    axis: Axis,
    band: Band,
    ahead: int,
) -> None:
    for task, _ in parallel(team, len(pieces.task_ptr) - 1):
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            piece = piece_of(pieces, number)
            for head in band.first_heads():
                for column in band.starts():
                    start = head * band.depth + column
                    own, total = band.load(x, pieces.owners[number] * band.width + start), band.zeros()
                    for k in range(piece.first, piece.end):
                        both = own + load_neighbour(band, y, piece.indices, k, start, ahead)
                        if axis == "col":
                            term = load_neighbour(band, terms, piece.indices, k, start, ahead)
                        else:
                            term = band.per_head(terms, piece.entry(k) * band.heads + head)
                        total = fma(where(both > 0, band.filled(gate.above), band.filled(gate.below)), term, total)
                    band.store(sums, pieces.targets[number] * band.width + start, total)


def gatv2_scores(schedule: RowSchedule, x: Array, y: Array, weight: Array, slope: float) -> Array:
    heads, depth = weight.shape
    scores, band = memory.empty((schedule.nnz, heads), x.dtype), choose_band(heads, depth, x.dtype)
    neighbours, ahead = gathered(schedule, y, band)
    arrays = flatten(x), neighbours, flatten(weight), slope, scores.reshape(-1)
    launch(_score, threads_for(schedule, band.width), schedule.pieces, *arrays, band=band, ahead=ahead)
    return scores


def gated_sum(schedule: RowSchedule, x: Array, y: Array, terms: Array, axis: Axis, gate: Gate) -> Array:
    heads, depth = x.shape[1:]
    sums, band = memory.empty((schedule.targets, heads, depth), x.dtype), choose_band(heads, depth, x.dtype)
    neighbours, ahead = gathered(schedule, y, band)
    arrays = flatten(x), neighbours, flatten(terms), gate, sums.reshape(-1)
    launch(_sum, threads_for(schedule, band.width), schedule.pieces, *arrays, axis=axis, band=band, ahead=ahead)
    return merged(schedule, sums)
