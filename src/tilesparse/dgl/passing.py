"""Message passing on a graph's features, with built-in functions or the user's."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor

from tilesparse.dgl.across_types import ACROSS_TYPES, Part, merge
from tilesparse.dgl.base import ALL, DGLError, check_choice, is_all
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.function import Message, Reducer
from tilesparse.dgl.ops.kernels import ARITHMETIC, combine, on_edges, reduce_messages, result_type
from tilesparse.dgl.precision import gather_rows, narrowed, widened
from tilesparse.dgl.queries import Queries
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.udf import EdgeBatch, NodeBatch, reduce_by_degree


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
        results: dict[int, dict[Any, list[Part]]] = {}  # by type of node, and by field
        widen = functools.cache(widened)
        given = [(self.get_etype_id(etype), functions) for etype, functions in etype_dict.items()]
        for at, functions in sorted(given, key=lambda each: each[0]) if cross_reducer == "stack" else given:
            if (
                not isinstance(functions, (tuple, list))
                or isinstance(functions, (Message, Reducer))
                or len(functions) not in (2, 3)
            ):
                raise DGLError("each type needs a message function, a reduce function and perhaps an apply function")
            ntype, (message, reducer, apply) = self._types.ends[at][1], (*functions, None)[:3]
            if apply is None and isinstance(reducer, Reducer):
                part = self._wide_part(at, message, reducer, widen)
                parts = {reducer.out_field: part if reducer.name == cross_reducer else part._replace(relation=None)}
            else:
                applied = self._applied(ntype, self._reduced(at, message, reducer), apply)
                parts = {name: Part(feature, feature.dtype) for name, feature in applied.items()}
            for name, part in parts.items():
                results.setdefault(ntype, {}).setdefault(name, []).append(part)
        for ntype, features in results.items():
            merged = self._node_frames[ntype].cleared()
            merged.update({name: merge(cross_reducer, parts) for name, parts in features.items()})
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
        relation, operands = self._relations[at], self._operands(at, function)
        if ids is not None:
            relation, pairs = relation.taking(ids), zip(function.targets, operands, strict=True)
            operands = [gather_rows(each, ids) if target == "e" else each for target, each in pairs]
        return {function.out_field: _built_in_messages(relation, function, operands)}

    def _written(self, at: int, message: Any) -> Frame:
        messages = self._edge_frames[at].cleared()
        messages.write(None, self._messages(at, message))
        return messages

    def _reduced(self, at: int, message: Any, reducer: Any) -> Frame:
        relation, ntype = self._relations[at], self._types.ends[at][1]
        nodes = self._node_frames[ntype]
        if not isinstance(reducer, Reducer):
            messages = self._written(at, message)
            return reduce_by_degree(_callable(reducer, "reduce"), relation, self._types.nodes[ntype], nodes, messages)
        # A single operator needs no wide copy of its operands.
        is_one_step = not isinstance(message, Message) or _is_fused(message)
        part = self._wide_part(at, message, reducer, (lambda operand: operand) if is_one_step else widened)
        return Frame(nodes.size, nodes.device, {reducer.out_field: narrowed(part.values, part.dtype)})

    def _wide_part(self, at: int, message: Any, reducer: Reducer, widen: Callable[[Tensor], Tensor]) -> Part:
        """A built-in reduction of one type's messages, whose operands pass through `widen`."""
        relation, is_built_in = self._relations[at], isinstance(message, Message)
        messages = {message.out_field: None} if is_built_in else self._written(at, message)
        if reducer.msg_field not in messages:
            raise DGLError(f"the reduce function wants the message {reducer.msg_field!r}, got {list(messages)}")
        given: list[Any] = self._operands(at, message) if is_built_in else [messages[reducer.msg_field]]
        dtype, operands = result_type(*given), [*map(widen, given)]
        if _is_fused(message):
            by_target, op = dict(zip(message.targets, operands, strict=True)), message.op
        else:
            by_target = {"e": _built_in_messages(relation, message, operands) if is_built_in else operands[0]}
            op = "copy"
        return Part(
            reduce_messages(relation, op, reducer.name, by_target.get("u"), by_target.get("e")), dtype, relation
        )

    def _reduced_over_types(self, message: Any, reducer: Any) -> dict[int, Frame]:
        if not (isinstance(message, Message) and isinstance(reducer, Reducer)) or reducer.name == "mean":
            raise DGLError("several types of edge take only built-in functions, and no mean; see multi_update_all")
        incoming: dict[int, list[int]] = {}
        for at in self._types_with(message):
            incoming.setdefault(self._types.ends[at][1], []).append(at)
        results, widen = {}, functools.cache(widened)  # A feature that several types read has one wide gradient.
        for ntype, own in incoming.items():
            merged = merge(reducer.name, [self._wide_part(at, message, reducer, widen) for at in own])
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


def _built_in_messages(relation: Relation, message: Message, operands: Sequence[Tensor]) -> Tensor:
    if message.op == "copy":
        return on_edges(relation, message.targets[0], operands[0])
    return combine(relation, message.op, message.targets, *operands)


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
