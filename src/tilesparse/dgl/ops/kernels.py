"""DGL's two general operators on one relation, in terms of tilesparse's.

They check their operands themselves, since tilesparse's messages speak of matrices and of its own arguments.
"""

import operator
from collections.abc import Sequence

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.precision import HALF_TYPES, common_type, gather_rows, narrowed, widened
from tilesparse.dgl.relation import Relation

ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
_FLOATS = (torch.float32, torch.float64, *HALF_TYPES)


def reduce_messages(relation: Relation, op: str, reducer: str, x: Tensor | None, e: Tensor | None) -> Tensor:
    """Each destination's reduction of `op(x[source], e[edge])`, or of the one that is given. No edges give 0."""
    operands = [relation.checked(target, each) for target, each in (("u", x), ("e", e)) if each is not None]
    check_floats(*operands)
    if x is not None and e is not None:
        _check_broadcast(x, e)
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
    relation.checked(target, features)
    return features if target == "e" else gather_rows(features, relation.src if target == "u" else relation.dst)


def combine(relation: Relation, op: str, targets: tuple[str, ...], left: Tensor, right: Tensor) -> Tensor:
    """For each edge, `op` of the features on two targets. "dot" keeps its axis."""
    _check_broadcast(relation.checked(targets[0], left), relation.checked(targets[1], right))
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
        check_floats(left, right)
        operand = relation.operand(right) if targets[0] == "v" else relation.side("out")
        found: Tensor = ts.sddmm(operand, left, right, op=op)  # type: ignore[arg-type]
        return found.unsqueeze(-1) if op == "dot" and rank > 1 else found
    dtype = result_type(left, right)
    found = ARITHMETIC.get(op, operator.mul)(
        on_edges(relation, targets[0], widened(left)), on_edges(relation, targets[1], widened(right))
    )
    return narrowed(found.sum(-1, keepdim=True) if op == "dot" and rank > 1 else found, dtype)


def result_type(*operands: Tensor) -> torch.dtype:
    """The type that operands share. Under autocast they may differ, and it is the widest."""
    dtypes = dict.fromkeys(each.dtype for each in operands)
    if len(dtypes) > 1 and not torch.is_autocast_enabled(operands[0].device.type):
        raise DGLError(f"the operands must have one type, got {' and '.join(map(str, dtypes))}")
    return common_type(*operands)


def check_floats(*operands: Tensor) -> None:
    """The operands of a kernel hold floating-point numbers of one type, on one device."""
    for each in operands:
        if each.dtype not in _FLOATS:
            raise DGLError(f"the data must be float16, bfloat16, float32 or float64, got {each.dtype}")
        if each.device != operands[0].device:
            raise DGLError(f"the operands must be on one device, got {operands[0].device} and {each.device}")
    if len(operands) > 1:
        result_type(*operands)


def check_same_rows(parts: Sequence[Tensor], subject: str) -> None:
    """What several types contribute has one shape after the first axis."""
    shapes = dict.fromkeys(tuple(each.shape[1:]) for each in parts)
    if len(shapes) > 1:
        raise DGLError(f"{subject} must have one shape for every type of edge, got {' and '.join(map(str, shapes))}")


def _check_broadcast(left: Tensor, right: Tensor) -> None:
    if any(1 != a != b != 1 for a, b in zip(reversed(left.shape[1:]), reversed(right.shape[1:]), strict=False)):
        raise DGLError(f"the axes after the first must broadcast, got {tuple(left.shape)} and {tuple(right.shape)}")
