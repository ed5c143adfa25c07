"""Message passing on a graph's features, with built-in functions or the user's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tilesparse.dgl.base import ALL, DGLError, check_choice, is_all
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.function import Message, Reducer
from tilesparse.dgl.ops.kernels import ARITHMETIC, combine, mark_unreached, on_edges, reduce_messages, where_rows
from tilesparse.dgl.queries import Queries
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.udf import EdgeBatch, NodeBatch, reduce_by_degree

ACROSS_TYPES: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "sum": lambda parts: sum(parts[1:], parts[0]),
    "mean": lambda parts: sum(parts[1:], parts[0]) / len(parts),
    "max": lambda parts: torch.stack(parts).max(0).values,
    "min": lambda parts: torch.stack(parts).min(0).values,
    "stack": lambda parts: torch.stack(parts, 1),
}


class Passing(Queries):
    """The part of `DGLGraph` that passes messages."""

    def apply_nodes(self, func: Any, v: Any = ALL, ntype: str | None = None) -> None:
        """Set the features that `func` returns for a `NodeBatch` of all nodes, or of some."""
        at = self.get_ntype_id(ntype)
        frame = self._node_frames[at]
        ids = None if is_all(v) else self._ids(v, "v", frame.size)
        frame.write(ids, func(self._node_batch(at, frame, ids)))

    def apply_edges(self, func: Any, edges: Any = ALL, etype: Any = None) -> None:
        """Set the features that `func` gives for all edges, or for some: ids, or a pair of their ends.

        Without `etype`, a built-in function goes to every type that has its operands.
        """
        if etype is None and len(self._relations) > 1 and isinstance(func, Message) and is_all(edges):
            for at in self._types_with(func):
                self._edge_frames[at].write(None, self._messages(at, func))
            return
        ids = self._edge_selection(edges, etype)
        self._edges(etype).write(ids, self._messages(self.get_etype_id(etype), func, ids))

    def filter_nodes(self, predicate: Any, nodes: Any = ALL, ntype: str | None = None) -> Tensor:
        """The ids of the nodes for which `predicate` gives true."""
        frame = self._nodes(ntype)
        ids = self._count_to(frame.size) if is_all(nodes) else self._ids(nodes, "nodes", frame.size)
        return ids[predicate(self._node_batch(self.get_ntype_id(ntype), frame, ids))]

    def filter_edges(self, predicate: Any, edges: Any = ALL, etype: Any = None) -> Tensor:
        """The ids of the edges for which `predicate` gives true."""
        batch = self._edge_batch(self.get_etype_id(etype), self._edge_selection(edges, etype))
        return batch.edges()[2][predicate(batch)]

    def update_all(self, message_func: Any, reduce_func: Any, apply_node_func: Any = None, etype: Any = None) -> None:
        """Send a message along every edge, and set the features that each node reduces them to.

        Without `etype`, built-in functions reduce over every type that has their operands.
        """
        if etype is not None or len(self._relations) == 1:
            at = self.get_etype_id(etype)
            results = {self._types.ends[at][1]: self._reduced(at, message_func, reduce_func)}
        else:
            results = self._reduced_over_types(message_func, reduce_func)
        for ntype, reduced in results.items():
            self._node_frames[ntype].update(self._applied(ntype, reduced, apply_node_func))

    def multi_update_all(self, etype_dict: Mapping[Any, Any], cross_reducer: Any, apply_node_func: Any = None) -> None:
        """`update_all` for each type with its own functions, and then `cross_reducer` over the types' results."""
        if not callable(cross_reducer):
            check_choice(cross_reducer, "cross_reducer", ACROSS_TYPES)
        # For each type of node and each field: the results, and for an extreme of extremes their relations.
        results: dict[int, dict[Any, list[tuple[Tensor, Relation | None]]]] = {}
        given = [(self.get_etype_id(etype), functions) for etype, functions in etype_dict.items()]
        for at, functions in sorted(given, key=lambda each: each[0]) if cross_reducer == "stack" else given:
            if (
                not isinstance(functions, (tuple, list))
                or isinstance(functions, (Message, Reducer))
                or len(functions) not in (2, 3)
            ):
                raise DGLError("each type needs a message function, a reduce function and perhaps an apply function")
            ntype, reducer = self._types.ends[at][1], functions[1]
            is_extreme = len(functions) == 2 and isinstance(reducer, Reducer) and reducer.name == cross_reducer
            for name, feature in self._applied(ntype, self._reduced(at, functions[0], reducer), *functions[2:]).items():
                results.setdefault(ntype, {}).setdefault(name, []).append(
                    (feature, self._relations[at] if is_extreme else None)
                )
        for ntype, features in results.items():
            merged = self._node_frames[ntype].cleared()
            merged.update({name: _merge(cross_reducer, parts) for name, parts in features.items()})
            self._node_frames[ntype].update(merged)
            self._node_frames[ntype].update(self._applied(ntype, merged, apply_node_func))

    def _edge_selection(self, edges: Any, etype: Any) -> Tensor | None:
        if isinstance(edges, tuple):
            return self._ids(self.edge_ids(edges[0], edges[1], etype=etype), "edges")
        return None if is_all(edges) else self._ids(edges, "edges", self._relation(etype).num_edges)

    def _frames_around(self, at: int) -> dict[str, Frame]:
        u, v = self._types.ends[at]
        return {"u": self._node_frames[u], "e": self._edge_frames[at], "v": self._node_frames[v]}

    def _operands(self, at: int, message: Message) -> list[Tensor]:
        frames = self._frames_around(at)
        return [frames[target][field] for target, field in zip(message.targets, message.fields, strict=True)]

    def _types_with(self, message: Message) -> list[int]:
        wanted = list(zip(message.targets, message.fields, strict=True))
        found = [
            at
            for at in range(len(self._relations))
            if all(field in self._frames_around(at)[target] for target, field in wanted)
        ]
        if not found:
            raise DGLError(f"no type of edge has the features {message.fields} that {message.name} needs")
        return found

    def _node_batch(self, ntype: int, frame: Frame, ids: Tensor | None) -> NodeBatch:
        own = frame.copy() if ids is None else frame.taking(ids)
        return NodeBatch(self._count_to(frame.size) if ids is None else ids, self._types.nodes[ntype], own)

    def _edge_batch(self, at: int, ids: Tensor | None) -> EdgeBatch:
        relation = self._relations[at] if ids is None else self._relations[at].taking(ids)
        frames = self._frames_around(at)
        ends = relation.src, relation.dst, self._count_to(relation.num_edges) if ids is None else ids
        own = frames["e"].copy() if ids is None else frames["e"].taking(ids)
        return EdgeBatch(ends, self._types.edges[at], frames["u"].taking(ends[0]), own, frames["v"].taking(ends[1]))

    def _messages(self, at: int, function: Any, ids: Tensor | None = None) -> Any:
        if not isinstance(function, Message):
            return _callable(function, "message")(self._edge_batch(at, ids))
        relation, targets, operands = self._relations[at], function.targets, self._operands(at, function)
        if ids is not None:
            relation = relation.taking(ids)
            operands = [each[ids] if target == "e" else each for target, each in zip(targets, operands, strict=True)]
        if function.op == "copy":
            return {function.out_field: on_edges(relation, targets[0], operands[0])}
        return {function.out_field: combine(relation, function.op, targets, *operands)}

    def _reduced(self, at: int, message: Any, reducer: Any) -> Frame:
        relation, ntype = self._relations[at], self._types.ends[at][1]
        nodes, messages = self._node_frames[ntype], self._edge_frames[at].cleared()
        is_builtin = isinstance(reducer, Reducer)
        if is_builtin and _is_fused(message) and message.out_field == reducer.msg_field:
            operands, op = dict(zip(message.targets, self._operands(at, message), strict=True)), message.op
        else:
            messages.write(None, self._messages(at, message))
            if not is_builtin:
                return reduce_by_degree(
                    _callable(reducer, "reduce"), relation, self._types.nodes[ntype], nodes, messages
                )
            if reducer.msg_field not in messages:
                raise DGLError(f"the reduce function wants the message {reducer.msg_field!r}, got {list(messages)}")
            operands, op = {"e": messages[reducer.msg_field]}, "copy"
        reduced = reduce_messages(relation, op, reducer.name, operands.get("u"), operands.get("e"))
        return Frame(nodes.size, nodes.device, {reducer.out_field: reduced})

    def _reduced_over_types(self, message: Any, reducer: Any) -> dict[int, Frame]:
        if not (isinstance(message, Message) and isinstance(reducer, Reducer)) or reducer.name == "mean":
            raise DGLError("several types of edge take only built-in functions, and no mean; see multi_update_all")
        incoming: dict[int, list[int]] = {}
        for at in self._types_with(message):
            incoming.setdefault(self._types.ends[at][1], []).append(at)
        results = {}
        for ntype, own in incoming.items():
            parts = [(self._reduced(at, message, reducer)[reducer.out_field], self._relations[at]) for at in own]
            merged = _merge(reducer.name, parts)
            results[ntype] = Frame(len(merged), merged.device, {reducer.out_field: merged})
        return results

    def _applied(self, ntype: int, reduced: Frame, function: Any = None) -> Frame:
        """The reduced features, or instead what an apply function makes of them and of the nodes' others."""
        if function is None:
            return reduced
        seen, results = self._node_frames[ntype].copy(), reduced.cleared()
        seen.update(reduced)
        results.write(None, _callable(function, "apply")(self._node_batch(ntype, seen, None)))
        return results


def _merge(how: Any, parts: Sequence[tuple[Tensor, Relation | None]]) -> Tensor:
    """The results of several types as one. In an extreme, a part that has a relation counts where that has edges."""
    features = [feature for feature, _ in parts]
    if len(parts) == 1 and how != "stack":
        return features[0]
    if how not in ("max", "min"):
        return (how if callable(how) else ACROSS_TYPES[how])(features)
    merged = ACROSS_TYPES[how]([part if own is None else mark_unreached(own, how, part) for part, own in parts])
    degrees = [own.degrees("in") for _, own in parts if own is not None]
    return where_rows(torch.stack(degrees).sum(0) == 0, 0, merged) if len(degrees) == len(parts) else merged


def _is_fused(message: Any) -> bool:
    """Whether the messages can be reduced without being stored."""
    if not isinstance(message, Message):
        return False
    orders = [("u", "e"), ("e", "u")] if message.op in ("add", "mul") else [("u", "e")]
    return message.op == "copy" or (message.op in ARITHMETIC and message.targets in orders)


def _callable(function: Any, kind: str) -> Any:
    if not callable(function):
        raise DGLError(f"expected a {kind} function, got {function!r}")
    return function
