"""Message passing on a graph's features, with built-in functions or the user's."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from torch import Tensor

from tilesparse.dgl.base import ALL, DGLError, check_choice, is_all
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.function import BuiltinFunction, Message, Reducer
from tilesparse.dgl.graph_parts.across_types import ACROSS_TYPES, Part, merge
from tilesparse.dgl.graph_parts.flow import Flow
from tilesparse.dgl.graph_parts.matrices import Matrices
from tilesparse.dgl.hints import EType, Ids
from tilesparse.dgl.precision import widened
from tilesparse.dgl.udf import EdgeBatch, EdgeFunction, NodeBatch, NodeFunction, checked

Edges = Ids | tuple[Ids, Ids]  # their ids, or their sources and destinations
Send = Message | EdgeFunction
Reduce = Reducer | NodeFunction
Functions = tuple[Send, Reduce] | tuple[Send, Reduce, NodeFunction | None]


class Passing(Matrices):
    """The part of `DGLGraph` that passes messages."""

    def apply_nodes(self, func: NodeFunction, v: Ids | str = ALL, ntype: str | None = None) -> None:
        """Set the features that `func` returns for a `NodeBatch` of all nodes, or of some."""
        frame = self._nodes(ntype)
        ids = None if is_all(v) else self._ids(v, "v", frame.size)
        frame.write(ids, checked(func, "apply")(self._node_batch(ntype, ids)))

    def apply_edges(self, func: Send, edges: Edges | str = ALL, etype: EType = None) -> None:
        """Set the features that `func` gives for all edges, or for some: ids, or a pair of their ends.

        Without `etype`, a built-in function goes to every type that has its operands.
        """
        if etype is None and len(self._relations) > 1 and isinstance(func, Message) and is_all(edges):
            for at, flow in self._flows_with(func).items():
                self._edge_frames[at].write(None, flow.messages(func))
            return
        flow = self._flow_along(edges, etype)
        self._edges(etype).write(flow.edge_ids, flow.messages(func))

    def filter_nodes(
        self, predicate: Callable[[NodeBatch], Tensor], nodes: Ids | str = ALL, ntype: str | None = None
    ) -> Tensor:
        """The ids of the nodes for which `predicate` gives true."""
        batch = self._node_batch(ntype, None if is_all(nodes) else self._ids(nodes, "nodes", self._nodes(ntype).size))
        return _where(predicate(batch), batch.nodes())

    def filter_edges(
        self, predicate: Callable[[EdgeBatch], Tensor], edges: Edges | str = ALL, etype: EType = None
    ) -> Tensor:
        """The ids of the edges for which `predicate` gives true."""
        batch = self._flow_along(edges, etype).edge_batch()
        return _where(predicate(batch), batch.edges()[2])

    def update_all(
        self, message_func: Send, reduce_func: Reduce, apply_node_func: NodeFunction | None = None, etype: EType = None
    ) -> None:
        """Send a message along every edge, and set the features that each node reduces them to.

        Without `etype`, built-in functions reduce over every type that has their operands.
        """
        if etype is not None or len(self._relations) == 1:
            self._update(self._flow_along(ALL, etype), message_func, reduce_func, apply_node_func)
            return
        if not (isinstance(message_func, Message) and isinstance(reduce_func, Reducer)) or reduce_func.name == "mean":
            raise DGLError("several types of edge take only built-in functions, and no mean; see multi_update_all")
        incoming: dict[int, list[Flow]] = {}
        for at, flow in self._flows_with(message_func).items():
            incoming.setdefault(self._types.ends[at][1], []).append(flow)
        widen = functools.cache(widened)  # A feature that several types read has one wide gradient.
        # Every result is worked out before any is set, since it may have the name of an operand.
        results = [
            merge(reduce_func.name, [flow.wide_part(message_func, reduce_func, widen) for flow in flows])
            for flows in incoming.values()
        ]
        for (flow, *_), merged in zip(incoming.values(), results, strict=True):
            reduced = Frame(len(merged), merged.device, {reduce_func.out_field: merged})
            flow.frames["v"].update(flow.applied(reduced, apply_node_func))

    def multi_update_all(
        self,
        etype_dict: Mapping[EType, Functions],
        cross_reducer: str | Callable[[list[Tensor]], Tensor],
        apply_node_func: NodeFunction | None = None,
    ) -> None:
        """`update_all` for each type with its own functions, and then `cross_reducer` over the types' results."""
        if not callable(cross_reducer):
            check_choice(cross_reducer, "cross_reducer", ACROSS_TYPES)
        results: dict[int, tuple[Flow, dict[str, list[Part]]]] = {}  # by type of node, and by field
        widen = functools.cache(widened)
        given = [(self.get_etype_id(etype), functions) for etype, functions in etype_dict.items()]
        for at, functions in sorted(given, key=lambda each: each[0]) if cross_reducer == "stack" else given:
            flow, (message, reducer, apply) = self._flow(at), _three_functions(functions)
            if apply is None and isinstance(reducer, Reducer):
                part = flow.wide_part(message, reducer, widen)
                parts = {reducer.out_field: part if reducer.name == cross_reducer else part._replace(relation=None)}
            else:
                applied = flow.applied(flow.reduced(message, reducer), apply)
                parts = {name: Part(feature, feature.dtype) for name, feature in applied.items()}
            for name, part in parts.items():
                results.setdefault(self._types.ends[at][1], (flow, {}))[1].setdefault(name, []).append(part)
        for flow, features in results.values():
            nodes = flow.frames["v"]
            merged = nodes.cleared()
            merged.update({name: merge(cross_reducer, parts) for name, parts in features.items()})
            nodes.update(merged)
            nodes.update(flow.applied(merged, apply_node_func))

    def send_and_recv(
        self,
        edges: Edges,
        message_func: Send,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: EType = None,
    ) -> None:
        """`update_all` along some edges, given as ids or as a pair of their ends. Only their destinations change."""
        flow = self._flow_along(edges, etype)
        if flow.relation.num_edges:
            self._update(flow.into(flow.relation.dst.unique()), message_func, reduce_func, apply_node_func)

    def pull(
        self,
        v: Ids,
        message_func: Send,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: EType = None,
    ) -> None:
        """`update_all` for the nodes `v` alone, along all their incoming edges."""
        nodes = self._ids(v, "v")
        if len(nodes):
            flow = self._flow(self.get_etype_id(etype)).along(self._incident("in", nodes, "v", etype))
            self._update(flow.into(nodes.unique()), message_func, reduce_func, apply_node_func)

    def push(
        self,
        u: Ids,
        message_func: Send,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: EType = None,
    ) -> None:
        """`send_and_recv` along the edges out of the nodes `u`."""
        self.send_and_recv(self._incident("out", u, "u", etype), message_func, reduce_func, apply_node_func, etype)

    def prop_nodes(
        self,
        nodes_generator: Iterable[Ids],
        message_func: Send,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: EType = None,
    ) -> None:
        """`pull` for each group of nodes in turn. The groups may be on the CPU, as a traversal's are."""
        for nodes in nodes_generator:
            here = nodes.to(self.device) if isinstance(nodes, Tensor) else nodes
            self.pull(here, message_func, reduce_func, apply_node_func, etype)

    def prop_edges(
        self,
        edges_generator: Iterable[Edges],
        message_func: Send,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: EType = None,
    ) -> None:
        """`send_and_recv` for each group of edges in turn. The groups may be on the CPU, as a traversal's are."""
        for edges in edges_generator:
            here = edges.to(self.device) if isinstance(edges, Tensor) else edges
            self.send_and_recv(here, message_func, reduce_func, apply_node_func, etype)

    def _update(self, flow: Flow, message: Send, reducer: Reduce, apply: NodeFunction | None) -> None:
        results = flow.applied(flow.reduced(message, reducer), apply)
        self._destinations(flow.etype[2]).write(flow.node_ids, results)

    def _flow(self, at: int) -> Flow:
        u, v = self._types.ends[at]
        frames = {"u": self._node_frames[u], "e": self._edge_frames[at], "v": self._node_frames[v]}
        return Flow(self, self._relations[at], self._types.edges[at], frames)

    def _flow_along(self, edges: Edges | str, etype: EType) -> Flow:
        flow = self._flow(self.get_etype_id(etype))
        return flow if is_all(edges) else flow.along(self._edge_selection(edges, etype))

    def _flows_with(self, message: Message) -> dict[int, Flow]:
        """Those of the types that have the message's operands, by the types' numbers."""
        flows = {at: flow for at in range(len(self._relations)) if (flow := self._flow(at)).has_operands(message)}
        if not flows:
            raise DGLError(f"no type of edge has the features {message.fields} that {message.name} needs")
        return flows

    def _node_batch(self, ntype: str | None, ids: Tensor | None) -> NodeBatch:
        at = self.get_ntype_id(ntype)
        frame, name = self._node_frames[at], self._types.nodes[at]
        if ids is None:
            return NodeBatch(self._count_to(frame.size), name, frame.copy())
        return NodeBatch(ids, name, frame.taking(ids))


def _three_functions(given: Functions) -> tuple[Send, Reduce, NodeFunction | None]:
    if not isinstance(given, Sequence) or isinstance(given, BuiltinFunction) or len(given) not in (2, 3):
        raise DGLError("each type needs a message function, a reduce function and perhaps an apply function")
    return given[0], given[1], given[2] if len(given) == 3 else None


def _where(answers: Tensor, ids: Tensor) -> Tensor:
    """The ids for which a predicate's answer is true, or not 0."""
    if not isinstance(answers, Tensor) or answers.numel() != len(ids):
        got = f"shape {tuple(answers.shape)}" if isinstance(answers, Tensor) else type(answers).__name__
        raise DGLError(f"predicate must return a tensor of {len(ids)} booleans, got {got}")
    return ids[answers.reshape(-1).bool()]
