"""Farthest point sampling. A task is a whole cloud, which it passes over once for each sample."""

import math

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.geometry.coordinates import by_axis, table
from tilesparse.backends.triton.launch import launch, on_device
from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.clouds import Clouds
from tilesparse.formats.csr import Array
from tilesparse.frameworks.torch.devices import device_of

BLOCKS = (128, 1024)  # points, for small clouds and for large ones


@triton.jit(do_not_specialize=["dims", "stride", "tasks"])
def sample_farthest(
    points: tl.tensor,
    clouds: tl.tensor,
    gaps: tl.tensor,
    samples: tl.tensor,
    dims: tl.tensor,
    stride: tl.tensor,
    tasks: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """`gaps` has each point's squared distance to the samples so far, or -1 for a sample, in whole blocks."""
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        row = clouds + 6 * tl.cast(task, tl.int64)
        first, size, sample, own_gaps = tl.load(row), tl.load(row + 1), tl.load(row + 2), gaps + tl.load(row + 3)
        for place in range(tl.load(row + 4), tl.load(row + 5)):
            tl.store(samples + place, first + sample)
            widest, widest_ids = tl.full((BLOCK,), -1, points.dtype.element_ty), tl.zeros((BLOCK,), tl.int32)
            for start in range(0, size, BLOCK):
                sums = tl.zeros((BLOCK,), points.dtype.element_ty)
                for axis in range(dims):
                    line = points + tl.cast(axis, tl.int64) * stride + first
                    steps = tl.load(line + start + tl.arange(0, BLOCK)) - tl.load(line + sample)
                    sums += steps * steps
                ids = tl.cast(start, tl.int32) + tl.arange(0, BLOCK)
                sums = tl.minimum(sums, tl.load(own_gaps + start + tl.arange(0, BLOCK)))
                sums = tl.where((ids < size.to(tl.int32)) & (ids != sample.to(tl.int32)), sums, -1.0)
                tl.store(own_gaps + start + tl.arange(0, BLOCK), sums)
                widest, widest_ids = tl.maximum(sums, widest), tl.where(sums > widest, ids, widest_ids)
            sample = tl.min(tl.where(widest == tl.max(widest, 0), widest_ids, 2**31 - 1), 0).to(tl.int64)


def farthest_points(given: Clouds[Tensor], starts: Array, places: Array) -> Tensor:
    name, device, firsts, sizes = device_of(given.points), given.points.device, given.indptr[:-1], given.sizes
    block = BLOCKS[int(sizes.mean() > BLOCKS[1] // 2)]
    padded = -(-sizes // block) * block
    with on_device(name):
        axes = by_axis(given.points, block)
        clouds = table(device, firsts, sizes, starts - firsts, np.cumsum(padded) - padded, places[:-1], places[1:])
        gaps, samples = axes.new_full((int(padded.sum()),), math.inf), axes.new_zeros(places[-1], dtype=torch.int64)
        programs = min(len(sizes), target_of(name).row_programs)
        launch(sample_farthest, programs, axes, clouds, gaps, samples, *axes.shape, len(sizes), BLOCK=block)
        return samples
