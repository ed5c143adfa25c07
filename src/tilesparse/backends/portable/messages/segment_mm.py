"""Segmented matrix product and its weights' gradient, as batched matmuls over padded pieces of the groups."""

import math

from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.backends.portable.products.matmul import exact_matmul
from tilesparse.formats.tensor import Tensor


def segment_mm(schedule: RowSchedule, x: Tensor, w: Tensor) -> Tensor:
    framework, ops, parts = schedule.framework, schedule.ops, []
    heads, (inner, width) = math.prod(x.shape[1:-1]), w.shape[-2:]
    for size, items, owners, _ in schedule.buckets.stages[0]:
        for ids, groups in schedule.batches(heads * (size * (inner + width) + inner * width), items, owners):
            rows = _by_piece_and_head(schedule, ops.gather(x, ids.reshape(-1)), size)
            products = exact_matmul(framework, rows, ops.gather(w, groups).reshape(-1, inner, width))
            parts.append(
                framework.permute(products.reshape(-1, heads, size, width), [0, 2, 1, 3]).reshape(-1, heads * width)
            )
    return ops.gather(ops.concatenate(parts, 0), schedule.places).reshape(*x.shape[:-1], width)


def segment_outer(schedule: RowSchedule, x: Tensor, g: Tensor) -> Tensor:
    framework, ops = schedule.framework, schedule.ops
    heads, inner, width = math.prod(x.shape[1:-1]), x.shape[-1], g.shape[-1]
    total = ops.zeros((schedule.rows, heads * inner * width), x)
    for size, *arrays in schedule.buckets.stages[0]:
        for ids, groups, lengths in schedule.batches(heads * (size * (inner + width) + inner * width), *arrays):
            is_padding = (ops.arange(size, x) >= lengths.reshape(-1, 1)).reshape(-1, *[1] * (x.ndim - 1))
            padded = (framework.xp.where(is_padding, 0, ops.gather(each, ids.reshape(-1))) for each in (x, g))
            left, right = (_by_piece_and_head(schedule, rows, size) for rows in padded)
            sums = exact_matmul(framework, framework.permute(left, [0, 2, 1]), right)
            total = ops.index_add(total, framework.cast(groups, ops.ROW_IDS), sums.reshape(-1, total.shape[1]))
    return total.reshape(schedule.rows, *x.shape[1:], width)


def _by_piece_and_head(schedule: RowSchedule, rows: Tensor, size: int) -> Tensor:
    """A matrix for each head of each piece of `size` rows."""
    heads, depth = math.prod(rows.shape[1:-1]), rows.shape[-1]
    return schedule.framework.permute(rows.reshape(-1, size, heads, depth), [0, 2, 1, 3]).reshape(-1, size, depth)
