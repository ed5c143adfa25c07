"""Blocks of squared distances, each from some points to all the points of their clouds, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from tilesparse.backends.portable.batches import batch_rows
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor


def cut_blocks(v: VectorOps, widths: Array) -> Iterator[slice]:
    """Ranges of rows that take bounded memory when padded to the widest of them. A very wide row is alone."""
    first, budget = 0, 32 * batch_rows(v.device)
    while first < len(widths):
        widest = np.maximum.accumulate(widths[first : first + max(budget // max(widths[first], 1), 1)])
        end = first + max(int(np.searchsorted(widest * np.arange(1, len(widest) + 1), budget, "right")), 1)
        yield slice(first, end)
        first = end


def axes_of(v: VectorOps, points: Tensor) -> list[Tensor]:
    """A vector for each coordinate."""
    return [v.ops.columns(points, axis, axis + 1).reshape(-1) for axis in range(points.shape[1])]


def padded_ids(v: VectorOps, firsts: Array, sizes: Array, width: int) -> tuple[Tensor, Tensor]:
    """A row of `width` ids for each range of points, padded with point 0, and which of them are no padding."""
    within = v.arange(width).reshape(1, width)
    is_point = within < v.upload(sizes.reshape(-1, 1))
    return (within + v.upload(firsts.reshape(-1, 1))) * v.int64(is_point), is_point


def squared_distances(v: VectorOps, axes: list[Tensor], ids: Tensor, origins: list[Tensor]) -> Tensor:
    """From each of `origins` to the points in its row of `ids`, summed axis by axis as the CPU's kernels do."""
    total: Tensor | None = None
    for axis, origin in zip(axes, origins, strict=True):
        gaps = v.gather(axis, ids.reshape(-1)).reshape(ids.shape) - origin.reshape(-1, 1)
        total = gaps * gaps if total is None else total + gaps * gaps
    assert total is not None
    return total
