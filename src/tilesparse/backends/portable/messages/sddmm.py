"""For each entry (i, j), a function of X[i] and Y[j]."""

from typing import Any

from tilesparse.backends.portable.messages.aggregate import OPS
from tilesparse.backends.portable.messages.row_schedule import Walk
from tilesparse.frameworks.adapter import sum_type_name


def dots(walk: Walk, x: Any, y: Any) -> Any:
    """The dot product in each head, for operands of (n, heads, depth), in the type that sums them."""
    framework, steps = walk.framework, walk.steps
    x, y = (framework.cast(each, sum_type_name(framework.type_name(x))) for each in (x, y))
    batches = walk.batches(x.shape[1] * x.shape[2], walk.owners, walk.columns)
    return steps.join([steps.row_sums(steps.gather(x, row) * steps.gather(y, col)) for row, col in batches], 0)


def pairs(walk: Walk, x: Any, y: Any, op: str) -> Any:
    """`op(x[i], y[j])` for matrices, or without `y` just `x[i]`."""
    own = walk.steps.gather(x, walk.owners)
    return own if y is None else OPS[op](own, walk.steps.gather(y, walk.columns))
