"""Fused attention: score, online softmax, dropout and sum in one pass. A lane is one head of a segment.

The backward pass recomputes the weights, along the rows and then along the columns. See `cpu/messages/attention.py`.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.launch import on_device
from tilesparse.backends.triton.messages.aggregate import merged
from tilesparse.backends.triton.messages.lanes import block_at, entry_at, lanes_of, launch_lanes
from tilesparse.backends.triton.messages.row_schedule import RowSchedule, Segments
from tilesparse.backends.triton.operands import own_rows, padded, plain, unpadded
from tilesparse.formats import scoring as rules
from tilesparse.formats.scoring import Scoring

HEAD_BLOCKS = (8, 16, 32, 64, 128)

_SHIFT_0, _SHIFT_1, _SHIFT_2 = map(tl.constexpr, rules.SHIFTS)
_FACTOR_0, _FACTOR_1 = map(tl.constexpr, rules.FACTORS)
_HEAD_STEP, _DROPPED_BITS, _KEY_HALF = map(tl.constexpr, (rules.HEAD_STEP, rules.DROPPED_BITS, rules.KEY_HALF))
_LOWEST = tl.constexpr(torch.finfo(torch.float32).min)
_SCALARS = ["has_ids", "has_bias", "threshold", "rows", "tasks", "segments", "heads"]


@triton.jit
def _mix(bits: tl.tensor) -> tl.tensor:
    bits -= bits >> 32 << 32
    bits = (bits ^ bits >> _SHIFT_0) * _FACTOR_0
    bits -= bits >> 32 << 32
    bits = (bits ^ bits >> _SHIFT_1) * _FACTOR_1
    bits -= bits >> 32 << 32
    return bits ^ bits >> _SHIFT_2


@triton.jit
def _survivors(seed: tl.tensor, entry: tl.tensor, head: tl.tensor, threshold: tl.tensor, boost: tl.tensor) -> tl.tensor:
    """The dropout mask of `formats.scoring`: `boost` where a weight is kept, and otherwise 0."""
    kept = tl.full(entry.shape, 1.0, tl.float32)
    if threshold > 0:
        key = tl.load(seed)
        draw = _mix(_mix(entry ^ key % _KEY_HALF) + key // _KEY_HALF + head * _HEAD_STEP) >> _DROPPED_BITS
        kept = tl.where(draw >= threshold, kept * boost, 0.0)
    return kept


@triton.jit
def _keys(array: tl.tensor, number: tl.tensor, BLOCK: tl.constexpr, SCORE: tl.constexpr) -> tl.tensor:
    """Load queries or keys. For an additive score, each is a block of one number."""
    return tl.load(block_at(array, number, BLOCK) if SCORE == "dot" else block_at(array, number, 1))


@triton.jit
def _score(
    own: tl.tensor,
    other: tl.tensor,
    above: tl.tensor,
    below: tl.tensor,
    bias: tl.tensor,
    has_bias: tl.tensor,
    at: tl.tensor,
    SCORE: tl.constexpr,
) -> tl.tensor:
    """The score and the factor that scaled it. Adding even a zero bias stops an FMA with a later subtraction."""
    raw = tl.sum(own * other if SCORE == "dot" else own + other, 1)
    gain = tl.where(raw > 0, above, below)
    return raw * gain + tl.where(has_bias != 0, tl.load(bias + at * has_bias), 0.0), gain


@triton.jit(do_not_specialize=_SCALARS)
def attend_segments(
    starts: tl.tensor,
    lengths: tl.tensor,
    owners: tl.tensor,
    targets: tl.tensor,
    indices: tl.tensor,
    ids: tl.tensor,
    bias: tl.tensor,
    seed: tl.tensor,
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    output: tl.tensor,
    stats: tl.tensor,
    above: tl.tensor,
    below: tl.tensor,
    boost: tl.tensor,
    has_ids: tl.tensor,
    has_bias: tl.tensor,
    threshold: tl.tensor,
    rows: tl.tensor,
    tasks: tl.tensor,
    segments: tl.tensor,
    heads: tl.tensor,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    SCORE: tl.constexpr,
) -> None:
    """The forward pass. Spill rows stay unnormalised; "merge" takes each one's maximum as a score, times its total."""
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        segment, head = lanes_of(task, segments, heads, LANES)
        start, length = tl.load(starts + segment), tl.load(lengths + segment)
        if SCORE != "merge":
            own = _keys(query, tl.load(owners + segment).to(tl.int64) * heads + head, BLOCK, SCORE)
        peak, total = tl.full((LANES,), _LOWEST, tl.float32), tl.zeros((LANES,), tl.float32)
        sums = tl.zeros((LANES, BLOCK), tl.float32)
        for step in range(tl.max(length)):
            live = step < length
            position = tl.where(live, start + step, 0)
            if SCORE == "merge":
                neighbour, at = position * heads + head, 2 * position * heads + head
                score, counted, kept = tl.load(stats + at), tl.load(stats + at + heads), 1.0
            else:
                neighbour = tl.load(indices + position).to(tl.int64) * heads + head
                entry = entry_at(ids, has_ids, position)
                other = _keys(key, neighbour, BLOCK, SCORE)
                score, _ = _score(own, other, above, below, bias, has_bias, entry * heads + head, SCORE)
                counted, kept = 1.0, _survivors(seed, entry, head, threshold, boost)
            higher = tl.where(live & (score > peak), score, peak)
            carry, term, peak = tl.exp(peak - higher), tl.exp(score - higher), higher
            weighed = (term * kept)[:, None] * tl.load(block_at(value, neighbour, BLOCK))
            total = total * carry + tl.where(live, term * counted, 0.0)
            sums = sums * carry[:, None] + tl.where(live[:, None], weighed, 0.0)
        target = tl.load(targets + segment).to(tl.int64)
        divisor = tl.where((target < rows) & (length > 0), total, 1.0)
        tl.store(block_at(output, target * heads + head, BLOCK), sums / divisor[:, None])
        tl.store(stats + 2 * target * heads + head, peak)
        tl.store(stats + (2 * target + 1) * heads + head, total)


@triton.jit(do_not_specialize=_SCALARS)
def backward_segments(
    starts: tl.tensor,
    lengths: tl.tensor,
    owners: tl.tensor,
    targets: tl.tensor,
    indices: tl.tensor,
    ids: tl.tensor,
    bias: tl.tensor,
    seed: tl.tensor,
    own_keys: tl.tensor,
    other_keys: tl.tensor,
    own_flows: tl.tensor,
    other_flows: tl.tensor,
    stats: tl.tensor,
    means: tl.tensor,
    for_own: tl.tensor,
    for_more: tl.tensor,
    above: tl.tensor,
    below: tl.tensor,
    boost: tl.tensor,
    has_ids: tl.tensor,
    has_bias: tl.tensor,
    threshold: tl.tensor,
    rows: tl.tensor,
    tasks: tl.tensor,
    segments: tl.tensor,
    heads: tl.tensor,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    SCORE: tl.constexpr,
    ALONG_ROWS: tl.constexpr,
) -> None:
    """One backward pass. `for_more` is the bias's gradient along the rows, and the value's along the columns."""
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        segment, head = lanes_of(task, segments, heads, LANES)
        start = tl.load(starts + segment)
        length = tl.load(lengths + segment)
        owner = tl.load(owners + segment).to(tl.int64)
        own = _keys(own_keys, owner * heads + head, BLOCK, SCORE)
        own_flow = tl.load(block_at(own_flows, owner * heads + head, BLOCK))
        own_sums, value_sums = tl.zeros(own.shape, tl.float32), tl.zeros((LANES, BLOCK), tl.float32)
        for step in range(tl.max(length)):
            live = step < length
            position = tl.where(live, start + step, 0)
            neighbour, entry = tl.load(indices + position).to(tl.int64), entry_at(ids, has_ids, position)
            other = _keys(other_keys, neighbour * heads + head, BLOCK, SCORE)
            other_flow = tl.load(block_at(other_flows, neighbour * heads + head, BLOCK))
            score, gain = _score(own, other, above, below, bias, has_bias, entry * heads + head, SCORE)
            row, kept = owner if ALONG_ROWS else neighbour, _survivors(seed, entry, head, threshold, boost)
            at = 2 * row * heads + head
            weight = tl.exp(score - tl.load(stats + at)) / tl.load(stats + at + heads)
            slope = weight * (tl.sum(own_flow * other_flow, 1) * kept - tl.load(means + row * heads + head))
            pulled = (slope * gain)[:, None]
            own_sums += tl.where(live[:, None], pulled * other if SCORE == "dot" else pulled, 0.0)
            if ALONG_ROWS:
                if has_bias:
                    tl.store(for_more + entry * heads + head, slope, live)
            else:
                value_sums += tl.where(live[:, None], (weight * kept)[:, None] * other_flow, 0.0)
        place = tl.load(targets + segment).to(tl.int64) * heads + head
        tl.store(block_at(for_own, place, BLOCK) if SCORE == "dot" else block_at(for_own, place, 1), own_sums)
        if not ALONG_ROWS:
            tl.store(block_at(for_more, place, BLOCK), value_sums)


def fuses(key_depth: int, depth: int, element: str) -> bool:
    """The fused kernels take float32 only, and a head must fit one block."""
    return element == "float32" and max(key_depth, depth) <= HEAD_BLOCKS[-1]


class _Launcher:
    """The padded operands and options that attention's forward and backward launches share."""

    def __init__(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, seed: Tensor | None, scoring: Scoring
    ) -> None:
        self.block = next(block for block in HEAD_BLOCKS if block >= max(query.shape[2], value.shape[2]))
        self.query, self.key = (padded(each, self.block if scoring.kind == "dot" else 1) for each in (query, key))
        self.value, self.scoring, self.has_bias = padded(value, self.block), scoring, int(bias is not None)
        self.bias = self.value if bias is None else plain(bias)
        self.seed = value.new_empty(1, dtype=torch.int64) if seed is None else seed

    def run(self, kernel: Any, schedule: RowSchedule, segments: Segments, *arrays: Any, **constants: Any) -> None:
        scoring, shape = self.scoring, (len(segments.starts), self.value.shape[1], self.block)
        factors = scoring.above, scoring.below, scoring.boost
        integers = schedule.has_ids, self.has_bias, scoring.threshold, schedule.rows
        args = *segments, schedule.indices, schedule.ids, self.bias, self.seed, *arrays, *factors, *integers
        launch_lanes(kernel, schedule, *shape, *args, **{"SCORE": scoring.kind} | constants)

    def like(self, array: Tensor, schedule: RowSchedule) -> Tensor:
        return array.new_empty((schedule.stages.targets, *array.shape[1:]))


def attention(
    schedule: RowSchedule,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    seed: Tensor | None,
    scoring: Scoring,
) -> tuple[Tensor, Tensor]:
    """The output, and the softmax's statistics for each row: the maximum score and the sum of exponentials."""
    with on_device(schedule.device):
        it, stages = _Launcher(query, key, value, bias, seed, scoring), schedule.stages
        output, stats = it.like(it.value, schedule), value.new_empty((stages.targets, 2, value.shape[1]))
        it.run(attend_segments, schedule, stages.first, it.query, it.key, it.value, output, stats)
        if stages.merge is not None:
            it.run(attend_segments, schedule, stages.merge, output, output, output, output, stats, SCORE="merge")
        return unpadded(own_rows(output, schedule.rows), value.shape[2]), own_rows(stats, schedule.rows)


def attention_backward(
    schedule: RowSchedule,
    transposed: RowSchedule,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    seed: Tensor | None,
    output: Tensor,
    stats: Tensor,
    gradient: Tensor,
    scoring: Scoring,
) -> tuple[Tensor, ...]:
    with on_device(schedule.device):
        it = _Launcher(query, key, value, bias, seed, scoring)
        flow, shared = padded(gradient, it.block), (plain(stats), plain((gradient * output).sum(2)))
        for_query = it.like(it.query, schedule)
        for_key = it.like(it.key, transposed)
        for_value = it.like(it.value, transposed)
        for_bias = for_value if bias is None else bias.new_empty(bias.shape)
        arrays = it.query, it.key, flow, it.value, *shared, for_query, for_bias
        it.run(backward_segments, schedule, schedule.stages.first, *arrays, ALONG_ROWS=True)
        arrays = it.key, it.query, it.value, flow, *shared, for_key, for_value
        it.run(backward_segments, transposed, transposed.stages.first, *arrays, ALONG_ROWS=False)
        parts = (schedule, for_query, query), (transposed, for_key, key), (transposed, for_value, value)
        found = [unpadded(merged(along, sums), given.shape[2]) for along, sums, given in parts]
        return *found, *([] if bias is None else [for_bias])
