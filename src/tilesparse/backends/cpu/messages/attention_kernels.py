"""Fused attention's loops: score, softmax, dropout and sum, a piece at a time. Weights stay in scratch buffers."""

from typing import NamedTuple

from tilesparse.backends.cpu.messages.bands import Band
from tilesparse.backends.cpu.messages.dropout import Dropout
from tilesparse.backends.cpu.messages.rules import Rule
from tilesparse.backends.cpu.messages.templates import (
    Piece,
    combine_piece,
    dot_piece,
    piece_of,
    reduce_piece,
    softmax_piece,
)
from tilesparse.backends.cpu.simd.exponential import exp
from tilesparse.backends.cpu.simd.lookahead import prefetch_row, upcoming
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowTasks
from tilesparse.runtime.generator import Team, Vector, fence, inline, kernel, parallel, where

BUFFERS = 4  # for each thread, each with a number for every head and entry of the longest piece

_ADDING, _WEIGHING = Rule("add"), Rule("mul", per_head=True)
_ENTRIES_AHEAD = 32


class Shape(NamedTuple):
    """The constants of a kernel. For additive scores a key has one number for each head, and `keys` is `heads`."""

    heads: Band
    keys: Band
    values: Band
    is_dot: bool


class Traffic(NamedTuple):
    """More constants: the prefetch distances, and which results take non-temporal stores."""

    key_ahead: int
    value_ahead: int
    streams_keys: bool
    streams_values: bool


class Scorer(NamedTuple):
    """How a raw score becomes a score, and which weights are dropped."""

    above: float
    below: float
    bias: Array | None
    dropout: Dropout | None

    def gains(self, raw: Vector) -> Vector:
        return where(raw > 0, raw.filled(self.above), self.below)

    def score(self, heads: Band, raw: Vector, gains: Vector, entry: int, start: int) -> Vector:
        return raw * gains if self.bias is None else raw * gains + heads.load(self.bias, entry * heads.width + start)


class Side(NamedTuple):
    """The rows' query and the output's gradient, or the columns' key and value."""

    keys: Array
    values: Array


def _raw_scores(shape: Shape, piece: Piece, own: Array, owner: int, other: Array, raw: Array, ahead: int) -> None:
    if shape.is_dot:
        dot_piece(shape.keys, piece, own, owner, other, raw, ahead)
    else:
        combine_piece(_ADDING, shape.keys, piece, own, owner, other, raw, ahead)


@kernel
def attend(
    team: Team,
    pieces: RowTasks,
    rows: int,
    query: Array,
    columns: Side,
    scorer: Scorer,
    output: Array,
    stats: Array,
    scratch: Array,
    *,
    shape: Shape,
    traffic: Traffic,
) -> None:
    """The forward pass."""
    heads, count = shape.heads, shape.heads.width
    for task, worker in parallel(team, len(pieces.task_ptr) - 1):
        raw, scores = scratch[worker, 0], scratch[worker, 1]
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            piece, target = piece_of(pieces, number), pieces.targets[number]
            buffered = piece.buffered()
            prefetch_row(query, upcoming(pieces.owners, number), shape.keys.width)
            prefetch_row(stats, upcoming(pieces.targets, number), 2 * count)
            _raw_scores(shape, buffered, query, pieces.owners[number], columns.keys, raw, traffic.key_ahead)
            for start in heads.starts():
                for k in range(piece.first, piece.end):
                    at = buffered.entry(k) * count + start
                    found = heads.load(raw, at)
                    heads.store(scores, at, scorer.score(heads, found, scorer.gains(found), piece.entry(k), start))
            weights = raw
            softmax_piece(heads, buffered, scores, weights, stats, target, target < rows)
            if scorer.dropout:
                for start in heads.starts():
                    for k in range(piece.first, piece.end):
                        at, kept = buffered.entry(k) * count + start, scorer.dropout.mask(heads, piece.entry(k), start)
                        heads.store(scores, at, heads.load(weights, at) * kept)
                weights = scores
            ahead, streaming = traffic.value_ahead, traffic.streams_values
            reduce_piece(
                _WEIGHING,
                shape.values,
                buffered,
                columns.values,
                weights,
                output,
                target,
                ahead=ahead,
                streaming=streaming,
            )
        if traffic.streams_values:
            fence()


class Saved(NamedTuple):
    """What the backward pass knows of each row. A row's *mean* is the weighted mean of its flows."""

    stats: Array
    means: Array  # written by the pass along the rows
    output: Array | None  # None in the pass along the columns


@inline
def _slopes(
    heads: Band,
    piece: Piece,
    owner: int,
    target: int,
    scorer: Scorer,
    saved: Saved,
    for_bias: Array | None,
    buffers: Array,
) -> None:
    """From a piece's raw scores and flows in the first two buffers, write its slopes and weights to the other two."""
    raw, flows, slopes, weights, count = buffers[0], buffers[1], buffers[2], buffers[3], heads.width
    for start in heads.starts():
        for k in range(piece.first, piece.end):
            entry, at, row, mean_row = piece.entry(k), (k - piece.first) * count + start, owner, target
            if saved.output is None:
                row = mean_row = piece.indices[k]
                later = upcoming(piece.indices, k, _ENTRIES_AHEAD)
                heads.prefetch(saved.stats, 2 * later * count + start, straddles=False)
                heads.prefetch(saved.means, later * count + start, straddles=False)
            found, flow = heads.load(raw, at), heads.load(flows, at)
            gains = scorer.gains(found)
            term = exp(
                scorer.score(heads, found, gains, entry, start) - heads.load(saved.stats, 2 * row * count + start)
            )
            weight = used = term / heads.load(saved.stats, (2 * row + 1) * count + start)
            if scorer.dropout:
                kept = scorer.dropout.mask(heads, entry, start)
                flow, used = flow * kept, weight * kept
            slope = weight * (flow - heads.load(saved.means, mean_row * count + start))
            if for_bias is not None:
                heads.store(for_bias, entry * count + start, slope)
            heads.store(slopes, at, slope * gains)
            heads.store(weights, at, used)


@kernel
def backward(
    team: Team,
    pieces: RowTasks,
    own: Side,
    other: Side,
    scorer: Scorer,
    saved: Saved,
    for_keys: Array,
    for_values: Array | None,
    for_bias: Array | None,
    scratch: Array,
    *,
    shape: Shape,
    traffic: Traffic,
) -> None:
    """One backward pass: along the rows for the query's and bias's gradients, or the columns for the key's and value's.

    Both recompute the weights. A *flow* is the gradient of a weight, and a *slope* that of a score.
    """
    count, values = shape.heads.width, shape.values
    for task, worker in parallel(team, len(pieces.task_ptr) - 1):
        raw, flows, slopes, weights = (scratch[worker, each] for each in range(BUFFERS))
        for number in range(pieces.task_ptr[task], pieces.task_ptr[task + 1]):
            piece, owner, target = piece_of(pieces, number), pieces.owners[number], pieces.targets[number]
            buffered, later = piece.buffered(), upcoming(pieces.owners, number)
            prefetch_row(own.keys, later, shape.keys.width)
            prefetch_row(own.values, later, values.width)
            if saved.output is not None:
                prefetch_row(saved.output, later, values.width)
                prefetch_row(saved.stats, later, 2 * count)
                prefetch_row(saved.means, later, count)
                itself = Piece(number, number + 1, pieces.owners, None, number)
                dot_piece(values, itself, own.values, owner, saved.output, saved.means[target * count :], 0)
            _raw_scores(shape, buffered, own.keys, owner, other.keys, raw, traffic.key_ahead)
            dot_piece(values, buffered, own.values, owner, other.values, flows, traffic.value_ahead)
            _slopes(shape.heads, piece, owner, target, scorer, saved, for_bias, scratch[worker])
            rule, keys = (_WEIGHING, other.keys) if shape.is_dot else (_ADDING, None)
            reduce_piece(rule, shape.keys, buffered, keys, slopes, for_keys, target, streaming=traffic.streams_keys)
            if for_values is not None:
                streaming = traffic.streams_values
                reduce_piece(
                    _WEIGHING, values, buffered, other.values, weights, for_values, target, streaming=streaming
                )
        if traffic.streams_keys or traffic.streams_values:
            fence()
