"""Fused attention and its gradient: prepare the operands, launch the kernels, and merge the hubs."""

import numpy as np

from tilesparse.backends.cpu.messages.attention_kernels import (
    BUFFERS,
    Saved,
    Scorer,
    Shape,
    Side,
    Traffic,
    attend,
    backward,
)
from tilesparse.backends.cpu.messages.bands import choose_band
from tilesparse.backends.cpu.messages.dropout import Dropout
from tilesparse.backends.cpu.messages.row_schedule import for_pieces, gathered, merged, streams, threads_for
from tilesparse.backends.cpu.operands import contiguous, flatten
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule
from tilesparse.formats.scoring import KEY_HALF, Scoring
from tilesparse.frameworks.adapter import HALF_TYPES
from tilesparse.runtime import memory
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.launch import launch

_HEAD_WORK = 16  # multiply-adds that take as long as one head's softmax


def _shape_of(query: Array, value: Array, scoring: Scoring) -> Shape:
    (count, depth), is_dot = value.shape[1:], scoring.kind == "dot"
    heads = choose_band(1, count, value.dtype)
    keys = choose_band(count, query.shape[2], value.dtype) if is_dot else heads
    return Shape(heads, keys, choose_band(count, depth, value.dtype), is_dot)


def _scorer(bias: Array | None, seed: Array | None, scoring: Scoring) -> Scorer:
    high, low = divmod(0 if seed is None else int(seed), KEY_HALF)
    dropout = Dropout(low, high, scoring.threshold, scoring.boost) if scoring.threshold else None
    return Scorer(float(scoring.above), float(scoring.below), _flat(bias), dropout)


def _scratch(schedule: RowSchedule, shape: Shape) -> Array:
    """The buffers of as many threads as are worth using."""
    heads = shape.heads.width
    threads = threads_for(schedule, shape.keys.width + shape.values.width + heads * _HEAD_WORK)
    return memory.empty(
        (threads, BUFFERS, (schedule.longest * heads // CACHE_LINE + 1) * CACHE_LINE), shape.heads.dtype
    )


def _gathered(schedule: RowSchedule, side: Side, shape: Shape) -> tuple[Side, tuple[int, int]]:
    """The side that is read by column, ready for the kernel, and its prefetch distances."""
    keys, key_ahead = gathered(schedule, side.keys, shape.keys)
    values, value_ahead = gathered(schedule, side.values, shape.values)
    return Side(keys, values), (key_ahead, value_ahead)


def fuses(key_depth: int, depth: int, element: str) -> bool:
    """The CPU's fused kernels take every head size, in the type of the sums."""
    return element not in HALF_TYPES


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
    shape, scorer = _shape_of(query, value, scoring), _scorer(bias, seed, scoring)
    output = memory.empty((schedule.targets, *value.shape[1:]), value.dtype)
    stats, scratch = memory.empty((schedule.targets, 2, value.shape[1]), value.dtype), _scratch(schedule, shape)
    columns, distances = _gathered(schedule, Side(key, value), shape)
    traffic = Traffic(*distances, streams_keys=False, streams_values=streams(output, shape.values))
    arrays = flatten(query), columns, scorer, output.reshape(-1), stats.reshape(-1), scratch
    launch(attend, len(scratch), schedule.pieces, schedule.rows, *arrays, shape=shape, traffic=traffic)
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
    shape, scorer = _shape_of(query, value, scoring), _scorer(bias, seed, scoring)
    rows, columns = Side(query, contiguous(gradient)), Side(key, value)
    means = memory.empty((schedule.targets, value.shape[1]), value.dtype)

    def sweep(
        along: RowSchedule,
        own: Side,
        other: Side,
        output: Array | None,
        for_values: Array | None,
        for_bias: Array | None,
    ) -> Array:
        for_keys, scratch = memory.empty((along.targets, *query.shape[1:]), value.dtype), _scratch(along, shape)
        other, distances = _gathered(along, other, shape)
        streams_values = for_values is not None and streams(for_values, shape.values)
        traffic = Traffic(*distances, shape.is_dot and streams(for_keys, shape.keys), streams_values)
        saved = Saved(flatten(stats), means.reshape(-1), _flat(output))
        given = Side(flatten(own.keys), flatten(own.values)), other, scorer, saved
        results = for_keys.reshape(-1), _flat(for_values), _flat(for_bias)
        launch(backward, len(scratch), along.pieces, *given, *results, scratch, shape=shape, traffic=traffic)
        return merged(along, for_keys)

    for_bias = None if bias is None else memory.empty(bias.shape, value.dtype)
    for_query = sweep(schedule, rows, columns, output, None, for_bias)
    means[schedule.hubs[:, 0]] = means[schedule.rows + schedule.hubs[:, 1]]
    for_value = memory.empty((transposed.targets, *value.shape[1:]), value.dtype)
    for_key = sweep(transposed, columns, rows, None, for_value, None)
    return for_query, for_key, merged(transposed, for_value), *([] if for_bias is None else [for_bias])


def _flat(array: Array | None) -> Array | None:
    return None if array is None else flatten(array)
