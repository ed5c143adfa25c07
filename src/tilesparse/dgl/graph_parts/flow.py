"""One round of messages along the edges of one type, or along some of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.function import Message, Reducer
from tilesparse.dgl.graph_parts.across_types import Part
from tilesparse.dgl.hints import Canonical
from tilesparse.dgl.ops.kernels import ARITHMETIC, combine, on_edges, reduce_messages, result_type
from tilesparse.dgl.precision import narrowed, widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Schema
from tilesparse.dgl.udf import EdgeBatch, EdgeFunction, NodeBatch, NodeFunction, checked, reduce_by_degree


class Flow(NamedTuple):
    """Edges with the features on them and at their ends. Nothing here writes to the graph."""

    graph: Schema
    relation: Relation
    etype: Canonical
    frames: dict[str, Frame]  # of the sources ("u"), the edges ("e") and the destinations ("v")
    # The graph's own ids of these edges and destinations, unless they are all of them.
    edge_ids: Tensor | None = None
    node_ids: Tensor | None = None

    def along(self, edge_ids: Tensor) -> "Flow":
        """Some of the edges, between all nodes."""
        frames = self.frames | {"e": self.frames["e"].taking(edge_ids)}
        return self._replace(relation=self.relation.taking(edge_ids), frames=frames, edge_ids=edge_ids)

    def into(self, node_ids: Tensor) -> "Flow":
        """With only these destinations, which rise and include those of all the edges."""
        old = self.relation
        places = torch.searchsorted(node_ids, old.dst, out_int32=old.dst.dtype == torch.int32)
        relation = Relation(old.src, places, old.num_src, len(node_ids))
        frames = self.frames | {"v": self.frames["v"].taking(node_ids)}
        return self._replace(relation=relation, frames=frames, node_ids=node_ids)

    def has_operands(self, message: Message) -> bool:
        return all(field in self.frames[target] for target, field in zip(message.targets, message.fields, strict=True))

    def edge_batch(self) -> EdgeBatch:
        """What a user's message function is given."""
        src, dst = self.relation.src, self.relation.dst
        ends = src, dst if self.node_ids is None else self.node_ids[dst], self._listed(self.edge_ids, "e")
        frames = self.frames["u"].taking(src), self.frames["e"].copy(), self.frames["v"].taking(dst)
        return EdgeBatch(self.graph, ends, self.etype, *frames)

    def messages(self, function: Message | EdgeFunction) -> Mapping[str, Tensor]:
        """A row for each edge, by name."""
        if isinstance(function, Message):
            return {function.out_field: self._built_in_messages(function, self._operands(function))}
        return checked(function, "message")(self.edge_batch())

    def reduced(self, message: Message | EdgeFunction, reducer: Reducer | NodeFunction) -> Frame:
        """What the destinations reduce their messages to."""
        nodes = self.frames["v"]
        if not isinstance(reducer, Reducer):
            reduce = checked(reducer, "reduce")
            return reduce_by_degree(reduce, self.relation, self.etype[2], nodes, self._stored(message), self.node_ids)
        # A single operator needs no wide copy of its operands.
        is_one_step = not isinstance(message, Message) or _is_fused(message)
        part = self.wide_part(message, reducer, (lambda operand: operand) if is_one_step else widened)
        return Frame(nodes.size, nodes.device, {reducer.out_field: narrowed(part.values, part.dtype)})

    def wide_part(self, message: Message | EdgeFunction, reducer: Reducer, widen: Callable[[Tensor], Tensor]) -> Part:
        """A built-in reduction of the messages, whose operands pass through `widen`."""
        if isinstance(message, Message):
            _check_field(reducer, [message.out_field])
            given = self._operands(message)
        else:
            stored = self._stored(message)
            _check_field(reducer, list(stored))
            given = [stored[reducer.msg_field]]
        # Only half types are widened, so that an error names the type that was given.
        dtype, operands = result_type(*given), [widen(each) if each.is_floating_point() else each for each in given]
        if not isinstance(message, Message):
            op, by_target = "copy", {"e": operands[0]}
        elif _is_fused(message):
            op, by_target = message.op, dict(zip(message.targets, operands, strict=True))
        else:
            op, by_target = "copy", {"e": self._built_in_messages(message, operands)}
        values = reduce_messages(self.relation, op, reducer.name, by_target.get("u"), by_target.get("e"))
        return Part(values, dtype, self.relation)

    def applied(self, reduced: Frame, function: NodeFunction | None) -> Frame:
        """The reduced features, or instead what an apply function makes of them and of the destinations' others."""
        if function is None:
            return reduced
        seen, results = self.frames["v"].copy(), reduced.cleared()
        seen.update(reduced)
        results.write(
            None, checked(function, "apply")(NodeBatch(self._listed(self.node_ids, "v"), self.etype[2], seen))
        )
        return results

    def _listed(self, ids: Tensor | None, target: str) -> Tensor:
        like = self.relation.src
        return torch.arange(self.frames[target].size, dtype=like.dtype, device=like.device) if ids is None else ids

    def _operands(self, message: Message) -> list[Tensor]:
        return [self.frames[target][field] for target, field in zip(message.targets, message.fields, strict=True)]

    def _stored(self, message: Message | EdgeFunction) -> Frame:
        messages = self.frames["e"].cleared()
        messages.write(None, self.messages(message))
        return messages

    def _built_in_messages(self, message: Message, operands: Sequence[Tensor]) -> Tensor:
        if message.op == "copy":
            return on_edges(self.relation, message.targets[0], operands[0])
        return combine(self.relation, message.op, message.targets, *operands)


def _is_fused(message: Message) -> bool:
    """Whether the messages can be reduced without being stored."""
    if message.op == "copy":
        return message.targets != ("v",)
    orders = [("u", "e"), ("e", "u")] if message.op in ("add", "mul") else [("u", "e")]
    return message.op in ARITHMETIC and message.targets in orders


def _check_field(reducer: Reducer, names: list[str]) -> None:
    if reducer.msg_field not in names:
        raise DGLError(f"the reduce function wants the message {reducer.msg_field!r}, got {names}")
