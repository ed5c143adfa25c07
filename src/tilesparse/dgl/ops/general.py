"""`gspmm`, `gsddmm` and `edge_softmax`."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import ALL, DGLError, check_choice, is_all, translated
from tilesparse.dgl.function import OPERATORS, REDUCERS
from tilesparse.dgl.ops.kernels import ARITHMETIC, combine, mark_unreached, on_edges, reduce_messages
from tilesparse.dgl.relation import Relation

if TYPE_CHECKING:
    from tilesparse.dgl.schema import Schema

_COPIES = ("copy_lhs", "copy_rhs")


def gspmm(g: "Schema", op: str, reduce_op: str, lhs_data: Any, rhs_data: Any) -> Tensor:
    """Each node's reduction of `op(lhs_data[source], rhs_data[edge])` over its incoming edges.

    Unless the graph has no edges at all, a maximum of none is minus infinity and a minimum is infinity.
    """
    check_choice(op, "op", (*ARITHMETIC, *_COPIES))
    check_choice(reduce_op, "reduce_op", REDUCERS)
    if op in ARITHMETIC and (lhs_data is None or rhs_data is None):
        raise DGLError(f"{op!r} needs both lhs_data and rhs_data")
    relation, x, e = g._relation(), None if op == "copy_rhs" else lhs_data, None if op == "copy_lhs" else rhs_data
    reduced = reduce_messages(relation, op, reduce_op, x, e)
    return mark_unreached(relation, reduce_op, reduced) if relation.num_edges else reduced


def gsddmm(g: "Schema", op: str, lhs_data: Any, rhs_data: Any, lhs_target: str = "u", rhs_target: str = "v") -> Tensor:
    """For each edge, `op` of data on its source ("u"), its destination ("v") or itself ("e")."""
    check_choice(op, "op", (*OPERATORS, *_COPIES))
    check_choice(lhs_target, "lhs_target", ("u", "v", "e"))
    check_choice(rhs_target, "rhs_target", ("u", "v", "e"))
    if op in _COPIES:
        return on_edges(g._relation(), *((lhs_target, lhs_data) if op == "copy_lhs" else (rhs_target, rhs_data)))
    return combine(g._relation(), op, (lhs_target, rhs_target), lhs_data, rhs_data)


@translated
def edge_softmax(graph: "Schema", logits: Any, eids: Any = ALL, norm_by: str = "dst") -> Any:
    """The softmax among the edges into each node, or with "src" out of it. With `eids`, only those edges take part.

    With several types of edge, `logits` and the result are dictionaries, and all types that meet at a node compete.
    """
    check_choice(norm_by, "norm_by", ("dst", "src"))
    if not isinstance(logits, dict):
        relation = graph._relation()
        relation = relation if is_all(eids) else relation.taking(graph._ids(eids, "eids", relation.num_edges))
        return ts.edge_softmax(relation.side("in" if norm_by == "dst" else "out"), logits)
    if not is_all(eids):
        raise DGLError("eids is for a tensor of logits, and these are a dictionary")
    given, end = {graph.get_etype_id(key): each for key, each in logits.items()}, norm_by == "dst"
    found: dict[int, Tensor] = {}
    for ntype in {graph._types.ends[at][end] for at in given}:
        rivals = [at for at in given if graph._types.ends[at][end] == ntype]
        nodes = [getattr(graph._relations[at], norm_by) for at in rivals]
        scores = torch.cat([on_edges(graph._relations[at], "e", given[at]) for at in rivals])
        merged = Relation(torch.zeros_like(ends := torch.cat(nodes)), ends, 1, graph._node_frames[ntype].size)
        found |= zip(rivals, ts.edge_softmax(merged.matrix, scores).split([*map(len, nodes)]), strict=True)
    return {graph._types.edges[at]: found[at] for at in given}
