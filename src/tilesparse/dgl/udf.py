"""What a user's message, reduce and apply functions are given, and how a reduce function is run."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame, joined
from tilesparse.dgl.hints import Canonical
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Schema

__all__ = ["EdgeBatch", "NodeBatch"]

F = TypeVar("F", bound=Callable[..., object])


class EdgeBatch:
    """Some edges, with the features of their sources (`src`), of their destinations (`dst`) and their own (`data`)."""

    def __init__(
        self, graph: Schema, ends: tuple[Tensor, Tensor, Tensor], etype: Canonical, src: Frame, data: Frame, dst: Frame
    ) -> None:
        self._graph = graph  # Libraries such as MatGL read it by this name.
        self._ends, self.canonical_etype, self.src, self.data, self.dst = ends, etype, src, data, dst

    def edges(self) -> tuple[Tensor, Tensor, Tensor]:
        """Their sources, destinations and ids."""
        src, dst, ids = self._ends
        return src.clone(), dst.clone(), ids.clone()

    def batch_size(self) -> int:
        return self.data.size

    __len__ = batch_size


class NodeBatch:
    """Some nodes, with their features (`data`). In a reduce function, `mailbox` has `(nodes, degree, ...)` messages."""

    def __init__(self, ids: Tensor, ntype: str, data: Frame, mailbox: Mapping[str, Tensor] | None = None) -> None:
        self._ids, self.ntype, self.data, self.mailbox = ids, ntype, data, mailbox

    def nodes(self) -> Tensor:
        """Their ids."""
        return self._ids.clone()

    def batch_size(self) -> int:
        return self.data.size

    __len__ = batch_size


EdgeFunction = Callable[[EdgeBatch], Mapping[str, Tensor]]
NodeFunction = Callable[[NodeBatch], Mapping[str, Tensor]]


def checked(function: F, kind: str) -> F:
    """A user's "message", "reduce" or "apply" function."""
    if not callable(function):
        got = f"the built-in function {function.name}" if hasattr(function, "out_field") else repr(function)
        raise DGLError(f"{got} cannot serve as the {kind} function")
    return function


def reduce_by_degree(
    function: NodeFunction,
    relation: Relation,
    ntype: str,
    nodes: Frame,
    messages: Frame,
    node_ids: Tensor | None = None,
) -> Frame:
    """Call `function` once for the nodes of each degree but 0, whose results come from the initialiser.

    `node_ids` are the graph's ids of `nodes`, if those are not all of them.
    """
    buckets, parts = relation.kept("buckets", lambda: _buckets(relation)), []
    # One gather and one split keep the backward pass from making an array of all messages for each degree.
    order, sizes = relation.kept("bucket order", lambda: _order(relation, buckets))
    split = {name: each.index_select(0, order).split(sizes) for name, each in messages.items()} if buckets else {}
    for at, (ids, edges) in enumerate(buckets):
        mailbox = {name: each[at].reshape(*edges.shape, *each[at].shape[1:]) for name, each in split.items()}
        parts.append(Frame(len(ids), nodes.device))
        batch = NodeBatch(ids if node_ids is None else node_ids[ids], ntype, nodes.taking(ids), mailbox)
        parts[-1].write(None, function(batch))
    reduced = nodes.cleared()
    if parts:
        reduced.write(torch.cat([ids for ids, _ in buckets]), joined(parts))
    return reduced


def _buckets(relation: Relation) -> list[tuple[Tensor, Tensor]]:
    """For each degree, its nodes, and their edges in the order of ids."""
    (indptr, _, edges), (degrees, nodes) = relation.matrix.csr(), relation.degrees("in").sort(stable=True)
    distinct, counts = (each.tolist() for each in degrees.unique_consecutive(return_counts=True))
    return [
        (ids.to(edges.dtype), edges[indptr[ids, None] + torch.arange(degree, device=ids.device)])
        for degree, ids in zip(distinct, nodes.split(counts), strict=True)
        if degree
    ]


def _order(relation: Relation, buckets: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, list[int]]:
    edges = [each.reshape(-1) for _, each in buckets]
    return torch.cat([relation.src[:0], *edges]), [*map(len, edges)]
