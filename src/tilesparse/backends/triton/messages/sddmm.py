"""SDDMM: for each entry (i, j), a dot product or an elementwise operation of X[i] and Y[j]."""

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
from tilesparse.backends.triton.messages.row_schedule import RowSchedule
from tilesparse.backends.triton.operands import columns_inside, padded, plain, sum_type, unit_of


@triton.jit(do_not_specialize=["has_ids", "units", "tasks", "nnz", "heads"])
def edge_dot_kernel(
    owners: tl.tensor,
    indices: tl.tensor,
    ids: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    dots: tl.tensor,
    has_ids: tl.tensor,
    units: tl.tensor,
    tasks: tl.tensor,
    nnz: tl.tensor,
    heads: tl.tensor,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    UNIT: tl.constexpr,
    WON: tl.constexpr,
) -> None:
    """A lane is one head of an entry. With `WON`, `y` is an argmax, and an entry sums `x` where `y` names it."""
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        position, head = lanes_of(task, nnz, heads, LANES)
        entry = entry_at(ids, has_ids, position)
        left = (tl.load(owners + position).to(tl.int64) * heads + head) * units * UNIT
        right = left if WON else (tl.load(indices + position).to(tl.int64) * heads + head) * units * UNIT
        across = tl.arange(0, BLOCK)[None, :]
        owns, others = x + left[:, None] + across, y + right[:, None] + across
        sums = tl.zeros((LANES, BLOCK), dots.dtype.element_ty)
        for first in range(0, units * UNIT, BLOCK):
            inside = columns_inside(first + across, units * UNIT, UNIT, BLOCK)
            own, other = tl.load(owns + first, inside, 0), tl.load(others + first, inside, 0)
            if WON:
                sums += tl.where(other == entry.to(other.dtype)[:, None], own, 0.0)
            else:
                sums += own.to(sums.dtype) * other.to(sums.dtype)
        tl.store(dots + entry * heads + head, tl.sum(sums, 1))


@triton.jit(do_not_specialize=["has_ids", "op", "tasks", "nnz", "blocks"])
def edge_combine_kernel(
    owners: tl.tensor,
    indices: tl.tensor,
    ids: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    result: tl.tensor,
    has_ids: tl.tensor,
    op: tl.tensor,
    tasks: tl.tensor,
    nnz: tl.tensor,
    blocks: tl.tensor,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    OTHER: tl.constexpr,
) -> None:
    """`OTHER` says what indexes `y`: "col", "none", or "entry" for softmax's steps `exp(y - x)` and `y / x`."""
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        position, block = lanes_of(task, nnz, blocks, LANES)
        place = entry_at(ids, has_ids, position) * blocks + block
        paired = tl.load(block_at(x, tl.load(owners + position).to(tl.int64) * blocks + block, BLOCK))
        if OTHER == "col":
            neighbour = tl.load(indices + position).to(tl.int64) * blocks + block
            paired = combine(op, paired, tl.load(block_at(y, neighbour, BLOCK)))
        if OTHER == "entry":
            own = tl.load(block_at(y, place, BLOCK))
            paired = tl.where(op == 1, tl.exp(own - paired), own / paired)
        tl.store(block_at(result, place, BLOCK), paired)


def edge_dot(schedule: RowSchedule, x: Tensor, y: Tensor, *, won: bool = False) -> Tensor:
    """The dot product in each head. `won` is for `scatter_argmax`: see `edge_dot_kernel`."""
    heads, depth = x.shape[1:]
    block = 1 if depth < 4 else 8 if depth <= 8 else schedule.target.block(depth)
    with on_device(schedule.device):
        x, y = (padded(each, 1 if schedule.target.is_cuda else block) for each in (x, y))
        result, unit = x.new_empty((schedule.nnz, heads), dtype=sum_type(x)), unit_of(x, block, x.shape[2])
        args = schedule.owners, schedule.indices, schedule.ids, x, y, result, schedule.has_ids, x.shape[2] // unit
        launch_lanes(edge_dot_kernel, "pairs", schedule, schedule.nnz, heads, block, *args, UNIT=unit, WON=won)
        return result


def edge_combine(schedule: RowSchedule, x: Tensor, y: Tensor | None, op: str, other: str = "col") -> Tensor:
    """`op(x[i], y[j])`, or without `y` just `x[i]`. For `other`, see `edge_combine_kernel`."""
    block = dividing_block(x.shape[1])
    with on_device(schedule.device):
        x, result = plain(x), x.new_empty((schedule.nnz, x.shape[1]))
        arrays = schedule.owners, schedule.indices, schedule.ids, x, x if y is None else plain(y), result
        args, other = (*arrays, schedule.has_ids, OPS.index(op)), "none" if y is None else other
        launch_lanes(
            edge_combine_kernel, "messages", schedule, schedule.nnz, x.shape[1] // block, block, *args, OTHER=other
        )
        return result
