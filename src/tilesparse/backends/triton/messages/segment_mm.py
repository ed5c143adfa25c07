"""Segmented matrix product: each row of X times its group's matrix, and those matrices' gradient, by `tl.dot`."""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.launch import launch, on_device
from tilesparse.backends.triton.messages.aggregate import merged
from tilesparse.backends.triton.messages.lanes import block_at, entry_at
from tilesparse.backends.triton.messages.row_schedule import TILE_ROWS, RowSchedule, Segments
from tilesparse.backends.triton.operands import padded, unpadded

_SCALARS = ["has_ids", "heads", "inner_blocks", "blocks", "tasks"]


@triton.jit(do_not_specialize=_SCALARS)
def apply_matrices(
    starts: tl.tensor,
    lengths: tl.tensor,
    owners: tl.tensor,
    ids: tl.tensor,
    x: tl.tensor,
    w: tl.tensor,
    result: tl.tensor,
    has_ids: tl.tensor,
    heads: tl.tensor,
    inner_blocks: tl.tensor,
    blocks: tl.tensor,
    tasks: tl.tensor,
    SIDE: tl.constexpr,
) -> None:
    """A task is one block of one head of a tile of rows. A short tile repeats its last row."""
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        tile, head, block = task // blocks // heads, task // blocks % heads, task % blocks
        length = tl.load(lengths + tile)
        if length > 0:
            rows = entry_at(ids, has_ids, tl.load(starts + tile) + tl.minimum(tl.arange(0, SIDE), length - 1))
            rows = rows * heads + head
            first = (tl.load(owners + tile).to(tl.int64) * heads + head) * inner_blocks
            sums = tl.zeros((SIDE, SIDE), result.dtype.element_ty)
            for inner in range(inner_blocks):
                left = tl.load(block_at(x, rows * inner_blocks + inner, SIDE))
                right = tl.load(block_at(w, ((first + inner) * SIDE + tl.arange(0, SIDE)) * blocks + block, SIDE))
                sums = tl.dot(left, right, sums, input_precision="ieee", out_dtype=sums.dtype)
            tl.store(block_at(result, rows * blocks + block, SIDE), sums)


@triton.jit(do_not_specialize=_SCALARS)
def sum_outer_products(
    starts: tl.tensor,
    lengths: tl.tensor,
    targets: tl.tensor,
    ids: tl.tensor,
    x: tl.tensor,
    g: tl.tensor,
    result: tl.tensor,
    has_ids: tl.tensor,
    heads: tl.tensor,
    inner_blocks: tl.tensor,
    blocks: tl.tensor,
    tasks: tl.tensor,
    SIDE: tl.constexpr,
) -> None:
    """A task computes one `SIDE` x `SIDE` block of a segment's sum of outer products in one head."""
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        matrix, inner, block = task // blocks // inner_blocks, task // blocks % inner_blocks, task % blocks
        segment, head = matrix // heads, matrix % heads
        start, length = tl.load(starts + segment), tl.load(lengths + segment)
        sums = tl.zeros((SIDE, SIDE), result.dtype.element_ty)
        for first in range(0, length, SIDE):
            live = first + tl.arange(0, SIDE) < length
            rows = entry_at(ids, has_ids, tl.where(live, start + first + tl.arange(0, SIDE), 0)) * heads + head
            left = tl.where(live[:, None], tl.load(block_at(x, rows * inner_blocks + inner, SIDE)), 0.0)
            right = tl.where(live[:, None], tl.load(block_at(g, rows * blocks + block, SIDE)), 0.0)
            sums = tl.dot(tl.trans(left), right, sums, input_precision="ieee", out_dtype=sums.dtype)
        target = tl.load(targets + segment).to(tl.int64) * heads + head
        lines = (target * inner_blocks + inner) * SIDE + tl.arange(0, SIDE)
        tl.store(block_at(result, lines * blocks + block, SIDE), sums)


def _run(kernel: Any, schedule: RowSchedule, segments: Segments, places: Any, arrays: Any, squares: int) -> None:
    inner_blocks, blocks = arrays[0].shape[-1] // TILE_ROWS, arrays[1].shape[-1] // TILE_ROWS
    heads = math.prod(arrays[0].shape[1:-1])
    tasks = len(places) * heads * squares * blocks
    integers = schedule.has_ids, heads, inner_blocks, blocks, tasks
    args = segments.starts, segments.lengths, places, schedule.ids, *arrays, *integers
    launch(kernel, min(tasks, schedule.target.tile_programs), *args, SIDE=TILE_ROWS)


def segment_mm(schedule: RowSchedule, x: Tensor, w: Tensor) -> Tensor:
    with on_device(schedule.device):
        whole = torch.nn.functional.pad(w, (0, 0, 0, -w.shape[-2] % TILE_ROWS)) if w.shape[-2] % TILE_ROWS else w
        x, whole = padded(x, TILE_ROWS), padded(whole, TILE_ROWS)
        result = x.new_empty((*x.shape[:-1], whole.shape[-1]))
        _run(apply_matrices, schedule, schedule.tiles, schedule.tiles.owners, (x, whole, result), 1)
        return unpadded(result, w.shape[-1])


def segment_outer(schedule: RowSchedule, x: Tensor, g: Tensor) -> Tensor:
    with on_device(schedule.device):
        left, right, first = padded(x, TILE_ROWS), padded(g, TILE_ROWS), schedule.stages.first
        result = x.new_empty((schedule.stages.targets, *left.shape[1:], right.shape[-1]))
        _run(sum_outer_products, schedule, first, first.targets, (left, right, result), left.shape[-1] // TILE_ROWS)
        return merged(schedule, result)[..., : x.shape[-1], : g.shape[-1]].contiguous()
