"""Generalised SpMM: each row reduces its entries' messages, which are computed a batch at a time."""

import operator
from collections.abc import Callable
from typing import cast

from tilesparse.backends.portable.batches import merged
from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.formats.tensor import Tensor

OPS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


def aggregate(
    schedule: RowSchedule, x: Tensor | None, e: Tensor | None, op: str, reduce: str, with_argmax: bool
) -> tuple[Tensor, ...]:
    ops, like = schedule.ops, next(each for each in (x, e) if each is not None)
    shape = schedule.rows, like.shape[1], 1 if x is None else x.shape[2]
    width, columns = shape[1] * shape[2], None if x is None else schedule.columns

    def messages(columns: Tensor | None, own: Tensor | None) -> Tensor:
        if x is None or columns is None:
            return cast(Tensor, own)
        neighbours = ops.gather(x, columns)
        return (neighbours if own is None else OPS[op](neighbours, own.reshape(-1, shape[1], 1))).reshape(-1, width)

    if reduce == "mul":
        return (_products(schedule, messages(columns, e)).reshape(shape),)
    if reduce in ("max", "min"):

        def of_entries(ids: Tensor) -> Tensor:
            return messages(*(None if each is None else ops.gather(each, ids) for each in (columns, e)))

        best, argmax = (each.reshape(shape) for each in _extremes(schedule, of_entries, width, like, reduce))
        return (best, argmax) if with_argmax else (best,)
    targets, spill_owners = schedule.targets
    total = ops.zeros((schedule.rows + spill_owners.shape[0], width), like)
    for rows, neighbours, own in schedule.batches(width, targets, columns, e):
        total = ops.index_add(total, rows, messages(neighbours, own))
    total = merged(ops, total, spill_owners)
    if reduce == "mean":
        total = total / mean_divisors(schedule, like).reshape(-1, 1)
    return (total.reshape(shape),)


def row_counts(schedule: RowSchedule, like: Tensor) -> Tensor:
    return schedule.framework.cast(schedule.counts, schedule.framework.type_name(like))


def mean_divisors(schedule: RowSchedule, like: Tensor) -> Tensor:
    return schedule.framework.xp.where(schedule.counts == 0, 1, row_counts(schedule, like))


def _products(schedule: RowSchedule, factors: Tensor) -> Tensor:
    """Each row's product of (nnz, width) factors, over padded `Buckets`, which are folded in half until one is left."""
    ops, (stages, rows), width = schedule.ops, schedule.buckets, factors.shape[1]
    pool = ops.zeros((1, width), factors)
    for stage in stages:
        found = [pool]
        for bucket in stage:
            for items, lengths in schedule.batches(bucket.size * width, bucket.items, bucket.lengths):
                padded = ops.gather(factors if stage is stages[0] else pool, items.reshape(-1))
                is_padding = (ops.arange(bucket.size, factors).reshape(1, -1) >= lengths.reshape(-1, 1)).reshape(-1, 1)
                part = schedule.framework.xp.where(is_padding, schedule.framework.number(1, factors), padded)
                part = part.reshape(-1, bucket.size * width)
                while (length := part.shape[1]) > width:
                    part = ops.columns(part, 0, length // 2) * ops.columns(part, length // 2, length)
                found.append(part)
        pool = ops.concatenate(found, 0)
    return ops.gather(pool, rows)


def _extremes(
    schedule: RowSchedule, of_entries: Callable[[Tensor], Tensor], width: int, like: Tensor, reduce: str
) -> tuple[Tensor, Tensor]:
    """Each row's max or min and its argmax, over padded `Buckets`, since PyTorch has no segment maximum on an NPU."""
    ops, (stages, rows) = schedule.ops, schedule.buckets
    pool = ops.zeros((1, width), like), ops.zeros((1, width), stages[0][0].items) - 1
    for stage in stages:
        found = [pool]
        for bucket in stage:
            for [items] in schedule.batches(bucket.size * width, bucket.items):
                ids = items.reshape(-1)
                messages = of_entries(ids) if stage is stages[0] else ops.gather(pool[0], ids)
                rows_won = _first_extreme(schedule, messages.reshape(-1, bucket.size, width), reduce)
                cells = rows_won * width + ops.arange(width, like)
                entries = (ids, rows_won) if stage is stages[0] else (ops.gather(pool[1], ids), cells)
                found.append((_take(schedule, messages, cells), _take(schedule, *entries)))
        pool = ops.concatenate([best for best, _ in found], 0), ops.concatenate([won for _, won in found], 0)
    return ops.gather(pool[0], rows), ops.gather(pool[1], rows)


def _first_extreme(schedule: RowSchedule, messages: Tensor, reduce: str) -> Tensor:
    """The first NaN or extreme along axis 1 of (pieces, size, width), as a row index into (pieces * size)."""
    framework, ops, (pieces, size, width) = schedule.framework, schedule.ops, messages.shape
    if reduce == "min":  # Negating the lowest integer would overflow.
        messages = -1 - messages if framework.type_name(messages) == "int64" else -messages
    priority = framework.cast(size - ops.arange(size, messages), "float32").reshape(1, size, 1)
    equal = framework.cast(messages == ops.amax(messages).reshape(pieces, 1, width), "float32") * priority
    ranks = framework.cast(ops.amax(framework.xp.where(messages != messages, priority + size, equal)), "int64")
    ends = (ops.arange(pieces, messages).reshape(-1, 1) + 1) * size
    return ends - framework.xp.where(ranks > size, ranks - size, ranks)


def _take(schedule: RowSchedule, array: Tensor, cells: Tensor) -> Tensor:
    return schedule.ops.gather(array.reshape(-1), cells.reshape(-1)).reshape(cells.shape)
