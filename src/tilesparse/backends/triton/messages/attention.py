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
from tilesparse.backends.triton.messages.lanes import entry_at, lanes_of, launch_lanes, load_head, store_head
from tilesparse.backends.triton.messages.row_schedule import RowSchedule, Segments
from tilesparse.backends.triton.operands import own_rows, padded, plain, unit_of, unpadded
from tilesparse.formats import scoring as rules
from tilesparse.formats.scoring import Scoring

HEAD_BLOCKS = (8, 16, 32, 64, 128)

_SHIFT_0, _SHIFT_1, _SHIFT_2 = map(tl.constexpr, rules.SHIFTS)
_FACTOR_0, _FACTOR_1 = map(tl.constexpr, rules.FACTORS)
_HEAD_STEP, _DROPPED_BITS, _KEY_HALF = map(tl.constexpr, (rules.HEAD_STEP, rules.DROPPED_BITS, rules.KEY_HALF))
_LOWEST = tl.constexpr(torch.finfo(torch.float32).min)
_SCALARS = ["has_ids", "has_bias", "threshold", "rows", "key_units", "units", "tasks", "segments", "heads"]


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
def _keys(
    array: tl.tensor, number: tl.tensor, depth: tl.tensor, UNIT: tl.constexpr, BLOCK: tl.constexpr, SCORE: tl.constexpr
) -> tl.tensor:
    """Load queries or keys. For an additive score, each is a block of one number."""
    return load_head(array, number, depth, UNIT, BLOCK) if SCORE == "dot" else load_head(array, number, 1, 1, 1)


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
    key_units: tl.tensor,
    units: tl.tensor,
    tasks: tl.tensor,
    segments: tl.tensor,
    heads: tl.tensor,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    UNIT: tl.constexpr,
    SCORE: tl.constexpr,
) -> None:
    """The forward pass. Spill rows stay unnormalised; "merge" takes each one's maximum as a score, times its total."""
    key_depth, depth = key_units * UNIT, units * UNIT
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        segment, head = lanes_of(task, segments, heads, LANES)
        start, length = tl.load(starts + segment), tl.load(lengths + segment)
        if SCORE != "merge":
            own = _keys(query, tl.load(owners + segment).to(tl.int64) * heads + head, key_depth, UNIT, BLOCK, SCORE)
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
                other = _keys(key, neighbour, key_depth, UNIT, BLOCK, SCORE)
                score, _ = _score(own, other, above, below, bias, has_bias, entry * heads + head, SCORE)
                counted, kept = 1.0, _survivors(seed, entry, head, threshold, boost)
            higher = tl.where(live & (score > peak), score, peak)
            carry, term, peak = tl.exp(peak - higher), tl.exp(score - higher), higher
            weighed = (term * kept)[:, None] * load_head(value, neighbour, depth, UNIT, BLOCK)
            total = total * carry + tl.where(live, term * counted, 0.0)
            sums = sums * carry[:, None] + tl.where(live[:, None], weighed, 0.0)
        target = tl.load(targets + segment).to(tl.int64)
        divisor = tl.where((target < rows) & (length > 0), total, 1.0)
        store_head(output, target * heads + head, sums / divisor[:, None], depth, UNIT, BLOCK)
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
    key_units: tl.tensor,
    units: tl.tensor,
    tasks: tl.tensor,
    segments: tl.tensor,
    heads: tl.tensor,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    UNIT: tl.constexpr,
    SCORE: tl.constexpr,
    ALONG_ROWS: tl.constexpr,
) -> None:
    """One backward pass. `for_more` is the bias's gradient along the rows, and the value's along the columns."""
    key_depth, depth = key_units * UNIT, units * UNIT
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        segment, head = lanes_of(task, segments, heads, LANES)
        start = tl.load(starts + segment)
        length = tl.load(lengths + segment)
        owner = tl.load(owners + segment).to(tl.int64)
        own = _keys(own_keys, owner * heads + head, key_depth, UNIT, BLOCK, SCORE)
        own_flow = load_head(own_flows, owner * heads + head, depth, UNIT, BLOCK)
        own_sums, value_sums = tl.zeros(own.shape, tl.float32), tl.zeros((LANES, BLOCK), tl.float32)
        for step in range(tl.max(length)):
            live = step < length
            position = tl.where(live, start + step, 0)
            neighbour, entry = tl.load(indices + position).to(tl.int64), entry_at(ids, has_ids, position)
            other = _keys(other_keys, neighbour * heads + head, key_depth, UNIT, BLOCK, SCORE)
            other_flow = load_head(other_flows, neighbour * heads + head, depth, UNIT, BLOCK)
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
        if SCORE == "dot":
            store_head(for_own, place, own_sums, key_depth, UNIT, BLOCK)
        else:
            store_head(for_own, place, own_sums, 1, 1, 1)
        if not ALONG_ROWS:
            store_head(for_more, place, value_sums, depth, UNIT, BLOCK)


def fuses(key_depth: int, depth: int, element: str) -> bool:
    """The fused kernels sum in float32, and a head must fit one block."""
    return element != "float64" and max(key_depth, depth) <= HEAD_BLOCKS[-1]


class _Launcher:
    """The padded operands and options that attention's forward and backward launches share."""

    def __init__(
        self,
        schedule: RowSchedule,
        inputs: tuple[Tensor, Tensor, Tensor],
        bias: Tensor | None,
        seed: Tensor | None,
        scoring: Scoring,
    ) -> None:
        query, key, value = inputs
        self.block = next(block for block in HEAD_BLOCKS if block >= max(query.shape[2], value.shape[2]))
        self.padding, is_dot = 1 if schedule.target.is_cuda else self.block, scoring.kind == "dot"
        self.query, self.key = (padded(each, self.padding if is_dot else 1) for each in (query, key))
        self.value, self.scoring, self.has_bias = padded(value, self.padding), scoring, int(bias is not None)
        self.depths = (self.key if is_dot else self.value).shape[2], self.value.shape[2]
        self.unit = unit_of(value, self.block, *self.depths)
        self.bias = value.new_empty(1, dtype=torch.float32) if bias is None else plain(bias)
        self.seed = value.new_empty(1, dtype=torch.int64) if seed is None else seed

    def run(self, kernel: Any, schedule: RowSchedule, segments: Segments, *arrays: Any, **constants: Any) -> None:
        scoring, shape = self.scoring, (len(segments.starts), self.value.shape[1], self.block)
        factors = scoring.above, scoring.below, scoring.boost
        integers = (
            schedule.has_ids,
            self.has_bias,
            scoring.threshold,
            schedule.rows,
            *(each // self.unit for each in self.depths),
        )
        args = *segments, schedule.indices, schedule.ids, self.bias, self.seed, *arrays, *factors, *integers
        launch_lanes(
            kernel, "attention", schedule, *shape, *args, **{"UNIT": self.unit, "SCORE": scoring.kind} | constants
        )

    def like(self, array: Tensor, schedule: RowSchedule) -> Tensor:
        return array.new_empty((schedule.stages.targets, *array.shape[1:]), dtype=torch.float32)


def attention(
    schedule: RowSchedule,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    seed: Tensor | None,
    scoring: Scoring,
) -> tuple[Tensor, Tensor]:
    """The output, and for each row the maximum score and the sum of exponentials. All are float32, as gradients are."""
    with on_device(schedule.device):
        it, stages = _Launcher(schedule, (query, key, value), bias, seed, scoring), schedule.stages
        output = it.like(it.value, schedule)
        stats = output.new_empty((stages.targets, 2, value.shape[1]))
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
        it = _Launcher(schedule, (query, key, value), bias, seed, scoring)
        flow, shared = padded(gradient, it.padding), (plain(stats), plain((gradient * output).sum(2)))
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
