"""Generalised SpMM: each row takes the sum, mean, maximum or minimum of its entries' messages."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.launch import on_device
from tilesparse.backends.triton.messages.lanes import (
    OPS,
    block_at,
    combine,
    dividing_block,
    entry_at,
    lanes_of,
    launch_lanes,
)
from tilesparse.backends.triton.messages.row_schedule import RowSchedule, Segments
from tilesparse.backends.triton.operands import own_rows, plain


@triton.jit(do_not_specialize=["has_ids", "op", "is_min", "track", "head_blocks", "tasks", "segments", "blocks"])
def reduce_segments(
    starts: tl.tensor,
    lengths: tl.tensor,
    targets: tl.tensor,
    indices: tl.tensor,
    ids: tl.tensor,
    x: tl.tensor,
    e: tl.tensor,
    result: tl.tensor,
    argmax: tl.tensor,
    has_ids: tl.tensor,
    op: tl.tensor,
    is_min: tl.tensor,
    track: tl.tensor,
    head_blocks: tl.tensor,
    tasks: tl.tensor,
    segments: tl.tensor,
    blocks: tl.tensor,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    MESSAGE: tl.constexpr,
    REDUCE: tl.constexpr,
) -> None:
    """Reduce the messages of each segment to its target row.

    `MESSAGE` is "x" or "e" for that operand alone, or `op(x, e)` with an `e` for each of the "heads" or "numbers". With
    "won", `e` holds an argmax, and the message is `x` where that names this entry, and otherwise 0.
    `REDUCE` is "sum", "mul" or "extreme".
    """
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        segment, block = lanes_of(task, segments, blocks, LANES)
        start, length, head = tl.load(starts + segment), tl.load(lengths + segment), block // head_blocks
        best = tl.zeros((LANES, BLOCK), result.dtype.element_ty)
        won = tl.full((LANES, BLOCK), -1, argmax.dtype.element_ty)
        for step in range(tl.max(length)):
            live = step < length
            position = tl.where(live, start + step, 0)
            entry = entry_at(ids, has_ids, position)
            if MESSAGE == "e":
                message = tl.load(block_at(e, entry * blocks + block, BLOCK))
            else:
                neighbour = tl.load(indices + position).to(tl.int64) * blocks + block
                message = tl.load(block_at(x, neighbour, BLOCK))
                if MESSAGE == "heads":
                    message = combine(op, message, tl.load(e + entry * (blocks // head_blocks) + head)[:, None])
                if MESSAGE == "numbers":
                    message = combine(op, message, tl.load(block_at(e, entry * blocks + block, BLOCK)))
                if MESSAGE == "won":
                    is_mine = tl.load(block_at(e, neighbour, BLOCK)) == entry.to(e.dtype.element_ty)[:, None]
                    message = tl.where(is_mine, message, 0.0)
            if REDUCE == "extreme":
                beats = ((is_min != 0) & (message < best)) | ((is_min == 0) & (message > best))
                wins = live[:, None] & (beats | (won < 0) | ((message != message) & (best == best)))
                best, won = tl.where(wins, message, best), tl.where(wins, entry.to(won.dtype)[:, None], won)
            elif REDUCE == "mul":
                best = tl.where(live[:, None], tl.where(step == 0, message, best * message), best)
            else:
                best += tl.where(live[:, None], message, 0)
        place = tl.load(targets + segment).to(tl.int64) * blocks + block
        tl.store(block_at(result, place, BLOCK), best)
        if REDUCE == "extreme":  # noqa: SIM102 (one condition is a constant)
            if track:
                tl.store(block_at(argmax, place, BLOCK), won)


def _run(
    schedule: RowSchedule, segments: Segments, arrays: Any, has_ids: int, message: str, op: str, reduce: str
) -> None:
    x, e, result, argmax = arrays
    width = result[0].numel()
    depth = result.shape[2] if message == "heads" else width
    block, spare = dividing_block(depth), schedule.ids if schedule.has_ids else schedule.indices
    pointers = (result if each is None else each for each in (x, e))
    args = segments.starts, segments.lengths, segments.targets, schedule.indices, schedule.ids, *pointers, result
    choices = has_ids, OPS.index(op), int(reduce == "min"), int(argmax is not None), depth // block
    shape = len(segments.starts), width // block, block
    constants = {"MESSAGE": message, "REDUCE": {"max": "extreme", "min": "extreme", "mean": "sum"}.get(reduce, reduce)}
    launch_lanes(
        reduce_segments, "messages", schedule, *shape, *args, spare if argmax is None else argmax, *choices, **constants
    )


def merged(schedule: RowSchedule, result: Tensor, reduce: str = "sum", argmax: Tensor | None = None) -> Tensor:
    """Reduce each hub's spill rows into its own row, in place, and return the result without the spill rows."""
    merge = schedule.stages.merge
    if merge is not None:
        _run(schedule, merge, (None, result, result, argmax), 0, "e", "add", reduce)
        if argmax is not None:  # The merge's argmax names spill rows. Replace them with those rows' entries.
            hubs = merge.targets.long()
            argmax.index_copy_(0, hubs, argmax.gather(0, argmax.index_select(0, hubs).clamp_(min=0).long()))
    return own_rows(result, schedule.rows)


def reduce_messages(
    schedule: RowSchedule,
    x: Tensor | None,
    e: Tensor | None,
    message: str,
    op: str,
    reduce: str,
    with_argmax: bool = False,
) -> tuple[Tensor, ...]:
    """Launch `reduce_segments` over every row, and merge the hubs."""
    with on_device(schedule.device):
        x, e = (None if each is None else plain(each) for each in (x, e))
        like = next(each for each in (x, e) if each is not None)
        shape = schedule.stages.targets, like.shape[1], 1 if x is None else x.shape[2]
        result = like.new_empty(shape)
        argmax = (
            result.new_empty(shape, dtype=torch.int32 if schedule.nnz < 2**31 else torch.int64) if with_argmax else None
        )
        _run(schedule, schedule.stages.first, (x, e, result, argmax), schedule.has_ids, message, op, reduce)
        result = merged(schedule, result, reduce, argmax)
        if reduce == "mean":
            result /= mean_divisors(schedule, result)[:, None, None]
        return (result,) if argmax is None else (result, own_rows(argmax, schedule.rows))


def aggregate(
    schedule: RowSchedule, x: Tensor | None, e: Tensor | None, op: str, reduce: str, with_argmax: bool
) -> tuple[Tensor, ...]:
    message = "e" if x is None else "x" if e is None else "heads" if x.shape[2] > 1 else "numbers"
    return reduce_messages(schedule, x, e, message, op, reduce, with_argmax)


def row_counts(schedule: RowSchedule, like: Tensor) -> Tensor:
    return schedule.counts.to(like.dtype)


def mean_divisors(schedule: RowSchedule, like: Tensor) -> Tensor:
    return row_counts(schedule, like).clamp(min=1)
