"""Segmented matrix product and its weights' gradient, as batched matmuls over padded pieces of the groups."""

from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.backends.portable.products.matmul import exact_matmul
from tilesparse.formats.tensor import Tensor


def segment_mm(schedule: RowSchedule, x: Tensor, w: Tensor) -> Tensor:
    ops, (_, inner, width), parts = schedule.ops, w.shape, []
    for size, items, owners, _ in schedule.buckets.stages[0]:
        for ids, groups in schedule.batches(size * (inner + width) + inner * width, items, owners):
            rows = ops.gather(x, ids.reshape(-1)).reshape(-1, size, inner)
            parts.append(exact_matmul(schedule.framework, rows, ops.gather(w, groups)).reshape(-1, width))
    return ops.gather(ops.concatenate(parts, 0), schedule.places)


def segment_outer(schedule: RowSchedule, x: Tensor, g: Tensor) -> Tensor:
    framework, ops, inner, width = schedule.framework, schedule.ops, x.shape[1], g.shape[1]
    total = ops.zeros((schedule.rows, inner * width), x)
    for size, *arrays in schedule.buckets.stages[0]:
        for ids, groups, lengths in schedule.batches(size * (inner + width) + inner * width, *arrays):
            is_padding = (ops.arange(size, x) >= lengths.reshape(-1, 1)).reshape(-1, 1)
            left, right = (framework.xp.where(is_padding, 0, ops.gather(each, ids.reshape(-1))) for each in (x, g))
            left = framework.permute(left.reshape(-1, size, inner), [0, 2, 1])
            sums = exact_matmul(schedule.framework, left, right.reshape(-1, size, width))
            total = ops.index_add(total, framework.cast(groups, ops.ROW_IDS), sums.reshape(-1, inner * width))
    return total.reshape(schedule.rows, inner, width)
