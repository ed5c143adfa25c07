"""The general operators on a graph with several types of edge.

An operand is a sequence by the ids of the node or edge types, as in DGL, or a dictionary by their names. A type of edge
whose operand is None, or left out of a dictionary, takes no part.
"""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.function import TARGET_NAMES
from tilesparse.dgl.hints import Canonical, EType
from tilesparse.dgl.ops.kernels import (
    check_floats,
    check_same_rows,
    mark_unreached,
    on_edges,
    reduce_messages,
    result_type,
)
from tilesparse.dgl.precision import narrowed, widened
from tilesparse.dgl.relation import Relation

if TYPE_CHECKING:
    from tilesparse.dgl.schema import Schema

ByType = Sequence[Tensor | None] | Mapping[str, Tensor] | Mapping[Canonical, Tensor]
Operand = Tensor | ByType | None
Result = Tensor | tuple[Tensor | None, ...]


def operands_by_etype(g: "Schema", operands: Sequence[tuple[str, Operand]]) -> dict[int, list[Tensor]]:
    """For each type of edge that has them all, its tensors. Each operand comes with its target, "u", "v" or "e"."""
    columns = [_for_each_etype(g, target, operand) for target, operand in operands]
    found = {at: [each for each in own if each is not None] for at, own in enumerate(zip(*columns, strict=True))}
    return {at: own for at, own in found.items() if len(own) == len(operands)}


def reduce_over_types(g: "Schema", op: str, reducer: str, operands: Mapping[str, Operand]) -> tuple[Tensor | None, ...]:
    """`gspmm`: for each type of node, one reduction over all types that reach it, or None if none does."""
    incoming: dict[int, dict[int, list[Tensor]]] = {}
    for at, own in operands_by_etype(g, list(operands.items())).items():
        incoming.setdefault(g._types.ends[at][1], {})[at] = own
    widen = functools.cache(widened)  # A feature that several types read has one wide gradient.
    results: list[Tensor | None] = [None] * len(g._types.nodes)
    for ntype, rivals in incoming.items():
        given = [each for own in rivals.values() for each in own]
        check_floats(*given)
        parts = []
        for at, own in rivals.items():
            relation, wide = g._relations[at], dict(zip(operands, map(widen, own), strict=True))
            part = reduce_messages(relation, op, "sum" if reducer == "mean" else reducer, wide.get("u"), wide.get("e"))
            parts.append(mark_unreached(relation, reducer, part))
        check_same_rows(parts, f"the messages to {g._types.nodes[ntype]!r}")
        merged = _merged(reducer, parts, [g._relations[at] for at in rivals])
        results[ntype] = narrowed(merged, result_type(*given))
    return tuple(results)


def softmax_over_types(graph: "Schema", logits: Mapping[EType, Tensor], norm_by: str) -> dict[Canonical, Tensor]:
    """`edge_softmax`, in which all the given types that meet at a node compete."""
    given = {graph.get_etype_id(etype): each for etype, each in logits.items()}
    scores = {at: on_edges(graph._relations[at], "e", each) for at, each in given.items()}
    check_floats(*scores.values())
    sides = {at: graph._types.ends[at][norm_by == "dst"] for at in given}
    for ntype in set(sides.values()):
        rivals = [scores[at] for at, side in sides.items() if side == ntype]
        check_same_rows(rivals, f"the logits that meet at {graph._types.nodes[ntype]!r}")
    # All of one shape share a softmax. So, as in DGL, each gets a gradient even if its own result is not used.
    firsts = [0, *itertools.accumulate(frame.size for frame in graph._node_frames)]
    found: dict[int, Tensor] = {}
    for shape in dict.fromkeys(each.shape[1:] for each in scores.values()):
        alike = {at: graph._relations[at] for at, each in scores.items() if each.shape[1:] == shape}
        nodes = [(each.dst if norm_by == "dst" else each.src).long() + firsts[sides[at]] for at, each in alike.items()]
        ends = torch.cat(nodes)
        groups = ts.from_coo(ends, torch.zeros_like(ends), shape=(firsts[-1], 1))
        weights = ts.edge_softmax(groups, torch.cat([scores[at] for at in alike]))
        found |= zip(alike, weights.split([*map(len, nodes)]), strict=True)
    return {graph._types.edges[at]: found[at] for at in given}


def _merged(reducer: str, parts: list[Tensor], relations: list[Relation]) -> Tensor:
    if reducer in ("max", "min"):
        stacked = torch.stack(parts)
        return (stacked.max(0) if reducer == "max" else stacked.min(0)).values
    total = functools.reduce(torch.add, parts)
    if reducer == "sum":
        return total
    degrees = torch.stack([each.degrees("in") for each in relations]).sum(0)
    return total / degrees.clamp(min=1).reshape(-1, *[1] * (total.ndim - 1))


def _for_each_etype(g: "Schema", target: str, operand: Operand) -> list[Tensor | None]:
    count = len(g._types.edges if target == "e" else g._types.nodes)
    by_number: dict[int, Tensor | None]
    if isinstance(operand, Mapping):
        finders: dict[str, Callable[..., int]] = {
            "u": g.get_ntype_id_from_src,
            "v": g.get_ntype_id_from_dst,
            "e": g.get_etype_id,
        }
        by_number = {finders[target](kind): each for kind, each in operand.items()}
    elif isinstance(operand, (list, tuple)) and len(operand) == count:
        by_number = dict(enumerate(operand))
    else:
        got = f"a sequence of {len(operand)}" if isinstance(operand, (list, tuple)) else type(operand).__name__
        raise DGLError(
            f"the graph has several types of edge, so the data on each {TARGET_NAMES[target]} must be a dictionary "
            f"by type or a sequence of {count} in the order of {'etypes' if target == 'e' else 'ntypes'}, got {got}"
        )
    return [by_number.get({"u": u, "v": v, "e": at}[target]) for at, (u, v) in enumerate(g._types.ends)]
