"""For each entry (i, j), the dot product of X[i] and Y[j]. It is the gradient of a product's values."""

from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from tilesparse.backends.triton.launch import launch, on_device
from tilesparse.backends.triton.operands import padded, sum_type
from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import Framework

_PAIRS = 32  # entries in a task


class Pairs(NamedTuple):
    """The entries' rows and columns on a device, padded to whole tasks."""

    device: str
    row: Any
    col: Any
    nnz: int


@triton.jit(do_not_specialize=["tasks", "blocks"])
def dot_pairs(
    rows: tl.tensor,
    columns: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    dots: tl.tensor,
    tasks: tl.tensor,
    blocks: tl.tensor,
    PAIRS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    width = blocks.to(tl.int64) * BLOCK
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        entries = tl.cast(task, tl.int64) * PAIRS + tl.arange(0, PAIRS)
        left = tl.load(rows + entries).to(tl.int64)[:, None] * width
        right = tl.load(columns + entries).to(tl.int64)[:, None] * width
        sums = tl.zeros((PAIRS, BLOCK), dots.dtype.element_ty)
        for block in range(blocks):
            across = (block * BLOCK + tl.arange(0, BLOCK))[None, :]
            sums += tl.load(x + left + across).to(sums.dtype) * tl.load(y + right + across).to(sums.dtype)
        tl.store(dots + entries, tl.sum(sums, 1))


def prepare(framework: Framework, device: str, row: Array, col: Array) -> Pairs:
    """Send the entries' rows and columns to a device."""
    rows, columns = (torch.from_numpy(np.pad(ids, (0, -len(ids) % _PAIRS))).to(device) for ids in (row, col))
    return Pairs(device, rows, columns, len(row))


def sddmm(framework: Framework, pairs: Pairs, x: Any, y: Any) -> Any:
    """The dot products in the order of `pairs`, in the type that sums `x` and `y`."""
    target, tasks = target_of(pairs.device), len(pairs.row) // _PAIRS
    block = target.block(x.shape[1])
    with on_device(pairs.device):
        x, y = padded(x, block), padded(y, block)
        dots = x.new_empty(len(pairs.row), dtype=sum_type(x))
        args = pairs.row, pairs.col, x, y, dots, tasks, x.shape[1] // block
        launch(dot_pairs, min(tasks, target.row_programs), *args, PAIRS=_PAIRS, BLOCK=block)
        return dots.resize_(pairs.nnz)  # Unlike a slice, this is no view, which autograd would restrict.
