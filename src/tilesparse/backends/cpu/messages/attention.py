"""Fused attention: score, softmax, dropout and sum, a piece at a time. Weights stay in per-thread scratch buffers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.messages.bands import band_code, choose_band, extent, make_band
from tilesparse.backends.cpu.messages.row_schedule import for_pieces, gathered, merged, streams, threads_for
from tilesparse.backends.cpu.messages.rules import make_rule, rule_code
from tilesparse.backends.cpu.messages.templates import (
    Span,
    combine_piece,
    dot_piece,
    prefetch_row,
    reduce_piece,
    slot,
    softmax_piece,
    upcoming,
)
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.simd.lanes import add, by_sign, divide, dropout_mask, exp, multiply, subtract
from tilesparse.backends.cpu.simd.vectors import fence, item, load, prefetch, store
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule
from tilesparse.formats.scoring import KEY_HALF, Scoring
from tilesparse.runtime import memory
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.jit import hot, inline, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_ADDING, _WEIGHING = rule_code("add"), rule_code("mul", per_head=True)
_BUFFERS, _ENTRIES_AHEAD = 4, 32
_HEAD_WORK = 16  # multiply-adds that take as long as one head's softmax


@inline
def _raw_scores(
    added: Any, keys: Any, span: Span, indices: Array, own: Array, owner: int, other: Array, raw: Array, ahead: int
) -> None:
    """Write a piece's unscaled scores to `raw`. One band is None: `keys` if additive, `added` for a dot product."""
    if added is not None:
        combine_piece(make_rule(_ADDING), added, span, indices, None, own, owner, other, raw, (ahead, False))
    if keys is not None:
        dot_piece(keys, span, indices, None, own, owner, other, raw, ahead)


@inline
def _score(heads: Any, raw: Any, gains: Any, bias: Array, at: int) -> Any:
    scaled = multiply(raw, gains)
    return add(scaled, load(heads, bias, at)) if len(bias) else scaled


@hot
def _attend_task(
    task: int,
    worker: int,
    bands: Any,
    pieces: Any,
    arrays: Any,
    results: Any,
    scoring: Any,
    traffic: Any,
    scratch: Array,
) -> None:
    (heads, added, keys, values), (task_ptr, indptr, indices, ids, owners, targets) = bands, pieces
    (query, key, value, bias), (output, stats), (above, below, boost, dropout) = arrays, results, scoring
    (key_width, key_ahead, value_ahead, streaming, rows), (_, count, _, covered) = traffic, extent(heads)
    for piece in range(task_ptr[task], task_ptr[task + 1]):
        first, end = span = item(indptr, piece), item(indptr, piece + 1)
        raw, scores, weights = scratch[worker, 0], scratch[worker, 1], scratch[worker, 0]
        prefetch_row(query, upcoming(owners, piece), key_width)
        prefetch_row(stats, upcoming(targets, piece), 2 * count)
        _raw_scores(added, keys, span, indices, query, item(owners, piece), key, raw, key_ahead)
        for column in range(0, count, covered):
            start = min(column, count - covered)
            for k in range(first, end):
                vectors = load(heads, raw, (k - first) * count + start)
                score = _score(heads, vectors, by_sign(vectors, above, below), bias, slot(ids, k, 0) * count + start)
                store(heads, scores, (k - first) * count + start, score)
        target = item(targets, piece)
        softmax_piece(heads, span, None, scores, weights, stats, target, target < rows)
        if dropout[2]:
            for column in range(0, count, covered):
                start = min(column, count - covered)
                for k in range(first, end):
                    at, kept = (k - first) * count + start, dropout_mask(heads, slot(ids, k, 0), start, dropout, boost)
                    store(heads, scores, at, multiply(load(heads, weights, at), kept))
            weights = scores
        rule, ahead = make_rule(_WEIGHING), (value_ahead, streaming)
        reduce_piece(rule, values, span, indices, None, value, weights, output, None, target, 1, ahead)
    fence()


@inline
def _sum_to_query(
    added: Any,
    keys: Any,
    span: Span,
    indices: Array,
    other: Array,
    slopes: Array,
    result: Array,
    target: int,
    streaming: bool,
) -> None:
    if added is not None:
        reduce_piece(make_rule(_ADDING), added, span, indices, None, None, slopes, result, None, target, 1, (0, False))
    if keys is not None:
        reduce_piece(
            make_rule(_WEIGHING), keys, span, indices, None, other, slopes, result, None, target, 1, (0, streaming)
        )


@hot
def _backward_task(
    task: int,
    worker: int,
    bands: Any,
    pieces: Any,
    arrays: Any,
    results: Any,
    scoring: Any,
    traffic: Any,
    scratch: Array,
) -> None:
    """One backward pass: along the rows for the query's and bias's gradients, or the columns for the key's and value's.

    Both recompute the weights. Along the rows `own` is the query and `own_flow` the output's gradient; along the
    columns they are the key and the value. `other` and `other_flow` are the opposite pair. A *flow* is the gradient of
    a weight, a *slope* that of a score, and a row's `mean` is the weighted mean of its flows.
    """
    (heads, added, keys, values), (task_ptr, indptr, indices, ids, owners, targets) = bands, pieces
    own, other, own_flow, other_flow, bias, stats, output = arrays
    (for_own, for_value, for_bias, means), (above, below, boost, dropout) = results, scoring
    (key_width, key_ahead, value_ahead, key_streaming, value_streaming), (_, count, _, covered) = traffic, extent(heads)
    raw, flows, slopes, weights = scratch[worker, 0], scratch[worker, 1], scratch[worker, 2], scratch[worker, 3]
    along_rows, width = len(output) > 0, count * extent(values)[1]
    for piece in range(task_ptr[task], task_ptr[task + 1]):
        first, end = span = item(indptr, piece), item(indptr, piece + 1)
        owner, target = item(owners, piece), item(targets, piece)
        later = upcoming(owners, piece)
        prefetch_row(own, later, key_width)
        prefetch_row(own_flow, later, width)
        if along_rows:
            prefetch_row(output, later, width)
            prefetch_row(stats, later, 2 * count)
            prefetch_row(means, later, count)
            dot_piece(values, (piece, piece + 1), owners, None, own_flow, owner, output, means[target * count :], 0)
        _raw_scores(added, keys, span, indices, own, owner, other, raw, key_ahead)
        dot_piece(values, span, indices, None, own_flow, owner, other_flow, flows, value_ahead)
        for column in range(0, count, covered):
            start = min(column, count - covered)
            for k in range(first, end):
                entry, at = slot(ids, k, 0), (k - first) * count + start
                row = owner
                if not along_rows:
                    row, later = item(indices, k), upcoming(indices, k, _ENTRIES_AHEAD)
                    prefetch(heads, stats, 2 * later * count + start, False)
                    prefetch(heads, means, later * count + start, False)
                vectors, flow = load(heads, raw, at), load(heads, flows, at)
                gains = by_sign(vectors, above, below)
                score = _score(heads, vectors, gains, bias, entry * count + start)
                term = exp(subtract(score, load(heads, stats, 2 * row * count + start)))
                weight = used = divide(term, load(heads, stats, (2 * row + 1) * count + start))
                if dropout[2]:
                    kept = dropout_mask(heads, entry, start, dropout, boost)
                    flow, used = multiply(flow, kept), multiply(weight, kept)
                mean = load(heads, means, (target if along_rows else row) * count + start)
                slope = multiply(weight, subtract(flow, mean))
                if len(for_bias):
                    store(heads, for_bias, entry * count + start, slope)
                store(heads, slopes, at, multiply(slope, gains))
                store(heads, weights, at, used)
        _sum_to_query(added, keys, span, indices, other, slopes, for_own, target, key_streaming)
        if not along_rows:
            rule, writing = make_rule(_WEIGHING), (0, value_streaming)
            reduce_piece(rule, values, span, indices, None, other_flow, weights, for_value, None, target, 1, writing)
    fence()


_attend_tasks, _backward_tasks = parallel(_attend_task), parallel(_backward_task)


@functools.cache
def _specialised(
    heads_code: str, added_code: str, keys_code: str, values_code: str, backward: bool
) -> Callable[..., None]:
    @kernel
    def attend(
        team: Team, sizes: Any, pieces: Any, arrays: Any, results: Any, scoring: Any, traffic: Any, scratch: Array
    ) -> None:
        heads, key_depth, value_depth = sizes
        bands = (
            make_band(scratch, heads_code, 1, heads),
            make_band(scratch, added_code, 1, heads),
            make_band(scratch, keys_code, heads, key_depth),
            make_band(scratch, values_code, heads, value_depth),
        )
        if backward:
            _backward_tasks(team, len(pieces[0]) - 1, (bands, pieces, arrays, results, scoring, traffic, scratch))
        else:
            _attend_tasks(team, len(pieces[0]) - 1, (bands, pieces, arrays, results, scoring, traffic, scratch))

    return attend


class _Launcher:
    """The sizes, bands and options that attention's forward and backward launches share."""

    def __init__(self, query: Array, value: Array, bias: Array | None, seed: Array | None, scoring: Scoring) -> None:
        self.dtype, self.nothing, (heads, depth) = value.dtype, np.empty(0, value.dtype), value.shape[1:]
        self.sizes, self.bias = (heads, query.shape[2], depth), flatten(self.nothing if bias is None else bias)
        self.heads, self.values = choose_band(1, heads, value.itemsize), choose_band(heads, depth, value.itemsize)
        self.keys = choose_band(heads, query.shape[2], value.itemsize) if scoring.kind == "dot" else self.heads
        keys = ("", band_code(self.keys)) if scoring.kind == "dot" else (band_code(self.keys), "")
        self.codes = band_code(self.heads), *keys, band_code(self.values)
        high, low = divmod(0 if seed is None else int(seed), KEY_HALF)
        self.scoring = scoring.above, scoring.below, scoring.boost, (low, high, scoring.threshold)

    def empty(self, *shape: int) -> Array:
        return memory.empty(shape, self.dtype)

    def run(self, schedule: RowSchedule, arrays: Any, results: Any, traffic: Any, *, backward: bool) -> None:
        heads, key_depth, depth = self.sizes
        threads = threads_for(schedule, heads * (key_depth + depth + _HEAD_WORK))
        scratch = self.empty(threads, _BUFFERS, (schedule.longest * heads // CACHE_LINE + 1) * CACHE_LINE)
        args = (
            tuple(schedule.pieces),
            arrays,
            tuple(each.reshape(-1) for each in results),
            self.scoring,
            (heads * key_depth, *traffic),
            scratch,
        )
        launch(_specialised(*self.codes, backward), threads, self.sizes, *args)


def fuses(key_depth: int, depth: int, element: str) -> bool:
    """The CPU's fused kernels take every head size and type."""
    return True


def attention(
    schedule: RowSchedule,
    query: Array,
    key: Array,
    value: Array,
    bias: Array | None,
    seed: Array | None,
    scoring: Scoring,
) -> tuple[Array, Array]:
    """The output, and the softmax's statistics for each row: the maximum score and the sum of exponentials."""
    it = _Launcher(query, value, bias, seed, scoring)
    output, stats = it.empty(schedule.targets, *value.shape[1:]), it.empty(schedule.targets, 2, value.shape[1])
    (key, key_ahead), (value, value_ahead) = (
        gathered(schedule, key, it.keys),
        gathered(schedule, value, it.values),
    )
    traffic = key_ahead, value_ahead, streams(output, it.values), schedule.rows
    it.run(schedule, (flatten(query), key, value, it.bias), (output, stats), traffic, backward=False)
    if len(schedule.hubs):
        _weigh_pieces(schedule, output, stats)
    return merged(schedule, output), stats[: schedule.rows]


def _weigh_pieces(schedule: RowSchedule, output: Array, stats: Array) -> None:
    """Rescale each piece of a hub, unnormalised and relative to its own maximum, to the whole row's softmax."""
    peaks, totals, pieces = stats[:, 0], stats[:, 1], slice(schedule.rows, None)
    with np.errstate(all="ignore"):
        carries = np.exp(peaks[pieces] - for_pieces(schedule, merged(schedule, peaks, np.maximum)))
        totals[pieces] *= carries
        output[pieces] *= (carries / for_pieces(schedule, merged(schedule, totals)))[:, :, None]


def attention_backward(
    schedule: RowSchedule,
    transposed: RowSchedule,
    query: Array,
    key: Array,
    value: Array,
    bias: Array | None,
    seed: Array | None,
    output: Array,
    stats: Array,
    gradient: Array,
    scoring: Scoring,
) -> tuple[Array, ...]:
    it, gradient = _Launcher(query, value, bias, seed, scoring), flatten(gradient).reshape(gradient.shape)
    for_bias, means = it.nothing if bias is None else it.empty(*bias.shape), it.empty(schedule.targets, value.shape[1])

    def sweep(along: RowSchedule, own: Any, other: Any, output: Array, for_value: Array, for_bias: Array) -> Array:
        for_own = it.empty(along.targets, *query.shape[1:])
        (keys, key_ahead), (flows, ahead) = (
            gathered(along, other[0], it.keys),
            gathered(along, other[1], it.values),
        )
        arrays = flatten(own[0]), keys, flatten(own[1]), flows, it.bias, flatten(stats), flatten(output)
        traffic = (
            key_ahead,
            ahead,
            streams(for_own, it.keys),
            for_value.size > 0 and streams(for_value, it.values),
        )
        it.run(along, arrays, (for_own, for_value, for_bias, means), traffic, backward=True)
        return merged(along, for_own)

    for_query = sweep(schedule, (query, gradient), (key, value), output, it.nothing, for_bias)
    means[schedule.hubs[:, 0]] = means[schedule.rows + schedule.hubs[:, 1]]
    for_value = it.empty(transposed.targets, *value.shape[1:])
    for_key = sweep(transposed, (key, value), (query, gradient), it.nothing, for_value, it.nothing)
    return for_query, for_key, merged(transposed, for_value), *([] if bias is None else [for_bias])
