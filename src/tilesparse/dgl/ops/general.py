"""`gspmm`, `gsddmm` and `edge_softmax`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, overload

from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import ALL, DGLError, check_choice, is_all
from tilesparse.dgl.function import OPERATORS, REDUCERS
from tilesparse.dgl.hints import Canonical, EType, Ids
from tilesparse.dgl.ids import as_idtype, as_tensor
from tilesparse.dgl.ops.kernels import ARITHMETIC, check_floats, combine, mark_unreached, on_edges, reduce_messages
from tilesparse.dgl.ops.several import Operand, Result, operands_by_etype, reduce_over_types, softmax_over_types
from tilesparse.dgl.relation import Relation

if TYPE_CHECKING:
    from tilesparse.dgl.schema import Schema

_COPIES = ("copy_lhs", "copy_rhs")


@overload
def gspmm(g: "Schema", op: str, reduce_op: str, lhs_data: Tensor | None, rhs_data: Tensor | None) -> Tensor: ...
@overload
def gspmm(g: "Schema", op: str, reduce_op: str, lhs_data: Operand, rhs_data: Operand) -> Result: ...
def gspmm(g: "Schema", op: str, reduce_op: str, lhs_data: Operand, rhs_data: Operand) -> Result:
    """Each node's reduction of `op(lhs_data[source], rhs_data[edge])` over its incoming edges.

    Unless the graph has no edges at all, a maximum of none is minus infinity and a minimum is infinity.

    With several types of edge, the operands are sequences by the ids of the types, or dictionaries by their names. The
    result has an item for each type of node: one reduction over all the types that reach it, or None.
    """
    check_choice(op, "op", (*ARITHMETIC, *_COPIES))
    check_choice(reduce_op, "reduce_op", REDUCERS)
    used = _used(op, ("u", lhs_data), ("e", rhs_data))
    if len(g._relations) > 1:
        return reduce_over_types(g, op, reduce_op, dict(used))
    relation = g._relation()
    tensors = {target: relation.checked(target, data) for target, data in used}
    reduced = reduce_messages(relation, op, reduce_op, tensors.get("u"), tensors.get("e"))
    return mark_unreached(relation, reduce_op, reduced) if relation.num_edges else reduced


@overload
def gsddmm(
    g: "Schema", op: str, lhs_data: Tensor | None, rhs_data: Tensor | None, lhs_target: str = ..., rhs_target: str = ...
) -> Tensor: ...
@overload
def gsddmm(
    g: "Schema", op: str, lhs_data: Operand, rhs_data: Operand, lhs_target: str = ..., rhs_target: str = ...
) -> Result: ...
def gsddmm(
    g: "Schema", op: str, lhs_data: Operand, rhs_data: Operand, lhs_target: str = "u", rhs_target: str = "v"
) -> Result:
    """For each edge, `op` of data on its source ("u"), its destination ("v") or itself ("e").

    With several types of edge, the operands are as for `gspmm`, and the result has an item for each type of edge.
    """
    check_choice(op, "op", (*OPERATORS, *_COPIES))
    check_choice(lhs_target, "lhs_target", ("u", "v", "e"))
    check_choice(rhs_target, "rhs_target", ("u", "v", "e"))
    used = _used(op, (lhs_target, lhs_data), (rhs_target, rhs_data))
    targets = tuple(target for target, _ in used)

    def apply(relation: Relation, operands: Sequence[Tensor]) -> Tensor:
        return on_edges(relation, targets[0], *operands) if op in _COPIES else combine(relation, op, targets, *operands)

    if len(g._relations) == 1:
        return apply(g._relation(), [g._relation().checked(target, data) for target, data in used])
    found = operands_by_etype(g, used)
    return tuple(apply(each, found[at]) if at in found else None for at, each in enumerate(g._relations))


@overload
def edge_softmax(graph: "Schema", logits: Tensor, eids: Ids | str = ..., norm_by: str = ...) -> Tensor: ...
@overload
def edge_softmax(
    graph: "Schema", logits: Mapping[EType, Tensor], eids: Ids | str = ..., norm_by: str = ...
) -> dict[Canonical, Tensor]: ...
def edge_softmax(
    graph: "Schema", logits: Tensor | Mapping[EType, Tensor], eids: Ids | str = ALL, norm_by: str = "dst"
) -> Tensor | dict[Canonical, Tensor]:
    """The softmax among the edges into each node, or with "src" out of it. With `eids`, only those edges take part.

    With several types of edge, `logits` and the result are dictionaries, and all types that meet at a node compete.
    """
    check_choice(norm_by, "norm_by", ("dst", "src"))
    if isinstance(logits, Mapping):
        if not is_all(eids):
            raise DGLError("eids is for a tensor of logits, and these are a dictionary")
        return softmax_over_types(graph, logits, norm_by)
    if len(graph._relations) > 1:
        raise DGLError("the graph has several types of edge, so logits must be a dictionary by type")
    relation = graph._relation()
    if not is_all(eids):
        chosen = as_idtype(as_tensor(eids, "eids"), graph.idtype, "eids").to(graph.device)  # DGL takes either type.
        relation = relation.taking(graph._ids(chosen, "eids", relation.num_edges))
    check_floats(relation.checked("e", logits))
    return ts.edge_softmax(relation.side("in" if norm_by == "dst" else "out"), logits)


def _used(op: str, lhs: tuple[str, Operand], rhs: tuple[str, Operand]) -> list[tuple[str, Operand]]:
    """The operands that `op` reads, each with its target."""
    used = {"lhs_data": lhs, "rhs_data": rhs}
    if op in _COPIES:
        del used["rhs_data" if op == "copy_lhs" else "lhs_data"]
    if any(data is None for _, data in used.values()):
        raise DGLError(f"{op!r} needs {' and '.join(used)}, got None")
    return list(used.values())
