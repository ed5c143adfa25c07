"""Merging what several types of edge bring to one type of node."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tilesparse.dgl.ops.kernels import check_same_rows, mark_unreached, where_rows
from tilesparse.dgl.precision import narrowed, widened
from tilesparse.dgl.relation import Relation

ACROSS_TYPES: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "sum": lambda parts: sum(map(widened, parts[1:]), widened(parts[0])),
    "mean": lambda parts: ACROSS_TYPES["sum"](parts) / len(parts),
    "max": lambda parts: torch.stack(parts).max(0).values,
    "min": lambda parts: torch.stack(parts).min(0).values,
    "stack": lambda parts: torch.stack(parts, 1),
}


class Part(NamedTuple):
    """One type's result. With a `relation`, it counts in a maximum or minimum only where that has edges."""

    values: Tensor
    dtype: torch.dtype  # of the operands; the values may still be wider
    relation: Relation | None = None


def merge(how: str | Callable[[list[Tensor]], Tensor], parts: Sequence[Part]) -> Tensor:
    """The parts as one, by one of `ACROSS_TYPES` or by the user's function."""
    if len(parts) == 1 and how != "stack":
        return narrowed(parts[0].values, parts[0].dtype)
    if callable(how):
        return how([narrowed(part.values, part.dtype) for part in parts])
    check_same_rows([part.values for part in parts], "the results for one type of node")
    merged = ACROSS_TYPES[how](
        [values if own is None else mark_unreached(own, how, values) for values, _, own in parts]
    )
    degrees = [own.degrees("in") for _, _, own in parts if own is not None and how in ("max", "min")]
    if len(degrees) == len(parts):
        merged = where_rows(torch.stack(degrees).sum(0) == 0, 0, merged)
    return narrowed(merged, functools.reduce(torch.promote_types, (part.dtype for part in parts)))
