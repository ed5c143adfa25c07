"""Each row of X times its group's matrix, and the gradient of those matrices, as batched products of padded pieces."""

from typing import Any

from tilesparse.backends.portable.messages.row_schedule import Walk


def _matmul(walk: Walk, left: Any, right: Any) -> Any:
    """Where the framework is set to round a matrix product's operands, this adds outer products instead."""
    framework, steps = walk.framework, walk.steps
    if steps.is_matmul_exact(left, False):
        return steps.matmul(left, right)
    (count, rows, inner), width = left.shape, right.shape[2]
    left, right = framework.permute(left, [2, 0, 1]), framework.permute(right, [1, 0, 2])
    terms = ((steps.rows(left, k, k + 1), steps.rows(right, k, k + 1)) for k in range(inner))
    return sum(column.reshape(count, rows, 1) * row.reshape(count, 1, width) for column, row in terms)


def apply(walk: Walk, x: Any, w: Any) -> Any:
    """For `x` of (nnz, inner) and `w` of (groups, inner, width)."""
    steps, (_, inner, width), parts = walk.steps, w.shape, []
    for size, items, owners, _ in walk.buckets.stages[0]:
        for ids, groups in walk.batches(size * (inner + width) + inner * width, items, owners):
            rows = steps.gather(x, ids.reshape(-1)).reshape(-1, size, inner)
            parts.append(_matmul(walk, rows, steps.gather(w, groups)).reshape(-1, width))
    return steps.gather(steps.join(parts, 0), walk.places)


def outer(walk: Walk, x: Any, g: Any) -> Any:
    """For each group, the sum of the outer products of its rows of `x` and `g`."""
    framework, steps, inner, width = walk.framework, walk.steps, x.shape[1], g.shape[1]
    total = steps.zeros((walk.rows, inner * width), x)
    for size, *arrays in walk.buckets.stages[0]:
        for ids, groups, lengths in walk.batches(size * (inner + width) + inner * width, *arrays):
            is_padding = (steps.arange(size, x) >= lengths.reshape(-1, 1)).reshape(-1, 1)
            left, right = (framework.xp.where(is_padding, 0, steps.gather(each, ids.reshape(-1))) for each in (x, g))
            left = framework.permute(left.reshape(-1, size, inner), [0, 2, 1])
            sums = _matmul(walk, left, right.reshape(-1, size, width))
            total = steps.add_rows(total, framework.cast(groups, steps.ROW_IDS), sums.reshape(-1, inner * width))
    return total.reshape(walk.rows, inner, width)
