"""How the message-passing kernels divide their work between Triton programs.

The dense width is cut into equal *blocks*. A *lane* is one block of one segment or entry, and a program takes `LANES`
neighbouring lanes. An idle lane reads position 0 or repeats the last lane, so no lane needs a mask.
"""

from typing import Any

import triton
import triton.language as tl

from tilesparse.backends.triton.launch import launch
from tilesparse.backends.triton.messages.row_schedule import RowSchedule
from tilesparse.backends.triton.operands import columns_inside

OPS = ("add", "sub", "mul", "div")
DIVIDING_BLOCKS = (32, 8, 1)
_MOST_LANES = 128  # in a program


def dividing_block(width: int) -> int:
    return next(block for block in DIVIDING_BLOCKS if width % block == 0)


def launch_lanes(
    kernel: Any,
    tuned_as: str,
    schedule: RowSchedule,
    items: int,
    blocks: int,
    block: int,
    /,
    *args: Any,
    **constants: Any,
) -> None:
    """Launch a kernel over `items * blocks` lanes. It gets the task count, `items` and `blocks` after `args`."""
    shape = schedule.target.shape_of(tuned_as)
    # A thread that loads single numbers takes part in four times as many lanes, and needs registers for each.
    numbers = shape.block // 4 if constants.get("UNIT") == 1 < block else shape.block
    lanes = max(min(numbers // block, _MOST_LANES), 1)
    tasks = -(-items * blocks // lanes)
    constants |= schedule.target.options(shape)
    programs = min(tasks, schedule.target.row_programs)
    launch(kernel, programs, *args, tasks, items, blocks, LANES=lanes, BLOCK=block, **constants)


@triton.jit
def lanes_of(task: tl.tensor, items: tl.tensor, blocks: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    """Each lane's item and block. Only the first takes a division in 64 bits, which is a call on CUDA."""
    first = tl.cast(task, tl.int64) * LANES
    last = tl.minimum(items.to(tl.int64) * blocks - 1 - first, LANES - 1).to(tl.int32)
    lane = tl.minimum(tl.arange(0, LANES), last) + (first % blocks).to(tl.int32)
    return first // blocks + lane // blocks, (lane % blocks).to(tl.int64)


@triton.jit
def entry_at(ids: tl.tensor, has_ids: tl.tensor, position: tl.tensor) -> tl.tensor:
    return tl.where(has_ids != 0, tl.load(ids + position * has_ids).to(tl.int64), position)


@triton.jit
def block_at(array: tl.tensor, number: tl.tensor, BLOCK: tl.constexpr) -> tl.tensor:
    """Pointers to the block with each lane's `number`."""
    return array + number[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]


@triton.jit
def load_head(
    array: tl.tensor, number: tl.tensor, depth: tl.tensor, UNIT: tl.constexpr, BLOCK: tl.constexpr
) -> tl.tensor:
    """Each lane's head of `depth` numbers, which fits a block, in float32 and with zeros after it."""
    across = tl.arange(0, BLOCK)[None, :]
    inside = columns_inside(across, depth, UNIT, BLOCK)
    return tl.load(array + number[:, None] * depth + across, inside, 0.0).to(tl.float32)


@triton.jit
def store_head(
    array: tl.tensor, number: tl.tensor, sums: tl.tensor, depth: tl.tensor, UNIT: tl.constexpr, BLOCK: tl.constexpr
) -> None:
    across = tl.arange(0, BLOCK)[None, :]
    tl.store(array + number[:, None] * depth + across, sums, columns_inside(across, depth, UNIT, BLOCK))


@triton.jit
def combine(op: tl.tensor, left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """Apply `OPS[op]`. A run-time branch, uniform over all threads, is cheaper than compiling four kernels."""
    if op == 0:
        left += right
    elif op == 1:
        left -= right
    elif op == 2:
        left *= right
    else:
        left /= right
    return left
