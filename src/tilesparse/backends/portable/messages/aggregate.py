"""Each row reduces the messages of its entries, a batch of messages at a time."""

import operator
from typing import Any

from tilesparse.backends.portable.batches import merged
from tilesparse.backends.portable.messages.row_schedule import Walk

OPS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def aggregate(walk: Walk, x: Any, e: Any, op: str, reduce: str, track: bool) -> Any:
    """For `x` of (cols, heads, depth) and `e` of (nnz, heads). With `track`, also the entry that won each number."""
    steps, like = walk.steps, e if x is None else x
    shape = (walk.rows, *((e.shape[1], 1) if x is None else x.shape[1:]))
    width = shape[1] * shape[2]

    def messages(columns: Any, own: Any) -> Any:
        if x is None:
            return own
        neighbours = steps.gather(x, columns)
        return (neighbours if e is None else OPS[op](neighbours, own.reshape(-1, shape[1], 1))).reshape(-1, width)

    if reduce in ("max", "min"):

        def of_entries(ids: Any) -> Any:
            return messages(*(None if each is None else steps.gather(each, ids) for each in (columns, e)))

        columns = None if x is None else walk.columns
        best, winners = (each.reshape(shape) for each in _extremes(walk, of_entries, width, like, reduce))
        return (best, winners) if track else best
    targets, spill_owners = walk.targets
    total = steps.zeros((walk.rows + spill_owners.shape[0], width), like)
    for rows, columns, own in walk.batches(width, targets, None if x is None else walk.columns, e):
        total = steps.add_rows(total, rows, messages(columns, own))
    total = merged(steps, total, spill_owners)
    if reduce == "mean":
        total = total / divisors(walk, like).reshape(-1, 1)
    return total.reshape(shape)


def counts(walk: Walk, like: Any) -> Any:
    """The entries in each row, in the type of `like`."""
    return walk.framework.cast(walk.counts, walk.framework.type_name(like))


def divisors(walk: Walk, like: Any) -> Any:
    """What divides each row's sum for its mean."""
    return walk.framework.xp.where(walk.counts == 0, 1, counts(walk, like))


def _extremes(walk: Walk, of_entries: Any, width: int, like: Any, reduce: str) -> tuple[Any, Any]:
    """PyTorch has no maximum by segments on an NPU, so this takes maxima along the padded pieces of `Buckets`."""
    steps, (stages, rows) = walk.steps, walk.buckets
    pool = steps.zeros((1, width), like), steps.zeros((1, width), stages[0][0].items) - 1
    for stage in stages:
        found = [pool]
        for bucket in stage:
            for [items] in walk.batches(bucket.size * width, bucket.items):
                ids = items.reshape(-1)
                messages = of_entries(ids) if stage is stages[0] else steps.gather(pool[0], ids)
                rows_won = _first_extreme(walk, messages.reshape(-1, bucket.size, width), reduce)
                cells = rows_won * width + steps.arange(width, like)
                entries = (ids, rows_won) if stage is stages[0] else (steps.gather(pool[1], ids), cells)
                found.append((_take(walk, messages, cells), _take(walk, *entries)))
        pool = steps.join([best for best, _ in found], 0), steps.join([won for _, won in found], 0)
    return steps.gather(pool[0], rows), steps.gather(pool[1], rows)


def _first_extreme(walk: Walk, messages: Any, reduce: str) -> Any:
    """For (pieces, size, width), the row of (pieces * size) that wins each number: the first NaN or extreme."""
    framework, steps, (pieces, size, width) = walk.framework, walk.steps, messages.shape
    if reduce == "min":  # Negating the lowest integer would overflow.
        messages = -1 - messages if framework.type_name(messages) == "int64" else -messages
    priority = framework.cast(size - steps.arange(size, messages), "float32").reshape(1, size, 1)
    equal = framework.cast(messages == steps.largest(messages).reshape(pieces, 1, width), "float32") * priority
    ranks = framework.cast(steps.largest(framework.xp.where(messages != messages, priority + size, equal)), "int64")
    ends = (steps.arange(pieces, messages).reshape(-1, 1) + 1) * size
    return ends - framework.xp.where(ranks > size, ranks - size, ranks)


def _take(walk: Walk, array: Any, cells: Any) -> Any:
    return walk.steps.gather(array.reshape(-1), cells.reshape(-1)).reshape(cells.shape)
