"""How the message-passing kernels divide their work between Triton programs.

The dense width is cut into equal *blocks*. A *lane* is one block of one segment or entry, and a program takes `LANES`
neighbouring lanes. An idle lane reads position 0 or repeats the last lane, so no access needs a mask.
"""

from typing import Any

import triton
import triton.language as tl

from tilesparse.backends.triton.launch import launch
from tilesparse.backends.triton.messages.row_schedule import RowSchedule

OPS = ("add", "sub", "mul", "div")
DIVIDING_BLOCKS = (32, 8, 1)
_NUMBERS, _MOST_LANES = 1024, 128  # in a program
_MOST_REGISTERS = 168  # Without a stated limit, the assembler spills a few bytes to use fewer registers.


def dividing_block(width: int) -> int:
    return next(block for block in DIVIDING_BLOCKS if width % block == 0)


def launch_lanes(
    kernel: Any, schedule: RowSchedule, items: int, blocks: int, block: int, /, *args: Any, **constants: Any
) -> None:
    """Launch a kernel over `items * blocks` lanes. It gets the task count, `items` and `blocks` after `args`."""
    lanes = min(_NUMBERS // block, _MOST_LANES)
    tasks = -(-items * blocks // lanes)
    if schedule.target.is_cuda:
        constants["maxnreg"] = _MOST_REGISTERS
    programs = min(tasks, schedule.target.row_programs)
    launch(kernel, programs, *args, tasks, items, blocks, LANES=lanes, BLOCK=block, **constants)


@triton.jit
def lanes_of(task: tl.tensor, items: tl.tensor, blocks: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    """Each lane's item and block."""
    lane = tl.minimum(tl.cast(task, tl.int64) * LANES + tl.arange(0, LANES), items.to(tl.int64) * blocks - 1)
    return lane // blocks, lane % blocks


@triton.jit
def entry_at(ids: tl.tensor, has_ids: tl.tensor, position: tl.tensor) -> tl.tensor:
    return tl.where(has_ids != 0, tl.load(ids + position * has_ids).to(tl.int64), position)


@triton.jit
def block_at(array: tl.tensor, number: tl.tensor, BLOCK: tl.constexpr) -> tl.tensor:
    """Pointers to the block with each lane's `number`."""
    return array + number[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]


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
