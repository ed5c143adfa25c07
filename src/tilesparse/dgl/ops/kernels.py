"""DGL's two general operators on one relation, in terms of tilesparse's."""

import operator
from typing import Any

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.precision import common_type, gather_rows, narrowed, widened
from tilesparse.dgl.relation import Relation

ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


@translated
def reduce_messages(relation: Relation, op: str, reducer: str, x: Tensor | None, e: Tensor | None) -> Tensor:
    """Each destination's reduction of `op(x[source], e[edge])`, or of the one that is given. No edges give 0."""
    _check_tensors(*(each for each in (x, e) if each is not None))
    operand = relation.matrix if x is None else relation.operand(x)
    return ts.aggregate(operand, x, e, op=op if op in ARITHMETIC else "mul", reduce=reducer)  # type: ignore[call-overload]


def mark_unreached(relation: Relation, reducer: str, reduced: Tensor) -> Tensor:
    """A maximum of no edges as minus infinity, and a minimum as infinity."""
    if reducer not in ("max", "min") or not relation.has_unreached_nodes:
        return reduced
    return where_rows(relation.degrees("in") == 0, -torch.inf if reducer == "max" else torch.inf, reduced)


def where_rows(flags: Tensor, value: float, features: Tensor) -> Tensor:
    """`value` in the rows that are flagged."""
    return features.masked_fill(flags.reshape(-1, *[1] * (features.ndim - 1)), value)


def on_edges(relation: Relation, target: str, features: Tensor) -> Tensor:
    """For each edge, the features of its "u", its "v", or itself."""
    _check_tensors(features)
    rows = {"u": relation.num_src, "v": relation.num_dst, "e": relation.num_edges}[target]
    if len(features) != rows:
        raise DGLError(f"the data on {target!r} must have {rows} rows, got shape {tuple(features.shape)}")
    return features if target == "e" else gather_rows(features, relation.src if target == "u" else relation.dst)


@translated
def combine(relation: Relation, op: str, targets: tuple[str, ...], left: Tensor, right: Tensor) -> Tensor:
    """For each edge, `op` of the features on two targets. "dot" keeps its axis."""
    _check_tensors(left, right)
    rank = max(left.ndim, right.ndim)
    left, right = (
        each.reshape(len(each), *[1] * (rank - each.ndim), *each.shape[1:]) if each.ndim < rank else each
        for each in (left, right)
    )
    if op == "dot" and rank > 1 and left.shape[-1] != right.shape[-1]:
        raise DGLError(f"a dot product needs equal last axes, got shapes {tuple(left.shape)} and {tuple(right.shape)}")
    if targets == ("u", "v") and op not in ("sub", "div"):
        targets, left, right = ("v", "u"), right, left
    if set(targets) == {"u", "v"}:
        operand = relation.operand(right) if targets[0] == "v" else relation.side("out")
        found: Tensor = ts.sddmm(operand, left, right, op=op)  # type: ignore[arg-type]
        return found.unsqueeze(-1) if op == "dot" and rank > 1 else found
    if any(1 != a != b != 1 for a, b in zip(left.shape[1:], right.shape[1:], strict=True)):
        raise DGLError(f"the axes after the first must broadcast, got {tuple(left.shape)} and {tuple(right.shape)}")
    dtype = result_type(left, right)
    found = ARITHMETIC.get(op, operator.mul)(
        on_edges(relation, targets[0], widened(left)), on_edges(relation, targets[1], widened(right))
    )
    return narrowed(found.sum(-1, keepdim=True) if op == "dot" and rank > 1 else found, dtype)


def result_type(*operands: Tensor) -> torch.dtype:
    """The type that operands share. Under autocast they may differ, and it is the widest."""
    if len({each.dtype for each in operands}) > 1 and not torch.is_autocast_enabled(operands[0].device.type):
        raise DGLError(f"both operands must have one type, got {operands[0].dtype} and {operands[1].dtype}")
    return common_type(*operands)


def _check_tensors(*operands: Any) -> None:
    for each in operands or [None]:
        if not isinstance(each, Tensor) or not each.ndim:
            raise DGLError(f"an operand must be a tensor with a row for each node or edge, got {type(each).__name__}")
