"""A graph as a description and plain arrays, and back. Graphs that differ only in their sizes share a description.

The arrays are the numbers of nodes, each type's sources and destinations, any counts of a batch, and the features.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.files.tensor_record import Arrays, record_tensors, restore_tensors
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import FORMATS, DGLGraph
from tilesparse.dgl.ids import as_tensor
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Types
from tilesparse.storage.collection import Item

_CPU = torch.device("cpu")
_UNSIGNED: dict[np.dtype[np.generic], np.dtype[np.generic]] = {
    np.dtype(f"i{size}"): np.dtype(f"u{size}") for size in (4, 8)
}


def chosen_formats(formats: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, in DGL's order."""
    names = [formats] if isinstance(formats, str) else list(formats)
    for name in names or [None]:  # type: ignore[list-item]
        check_choice(name, "a format", FORMATS)
    return tuple(name for name in FORMATS if name in names)


def created_among(allowed: tuple[str, ...], created: Sequence[str]) -> tuple[str, ...]:
    """The formats that a graph reports as created, once it may have only some."""
    return tuple(name for name in created if name in allowed) or allowed[:1]


def record_graph(g: DGLGraph, allowed: tuple[str, ...] | None) -> Item:
    """With `allowed`, the graph will have only those formats."""
    if not isinstance(g, DGLGraph):
        raise DGLError(f"g_list must hold graphs, got {type(g).__name__}")
    types, batch = g._types, (g._batch_nodes, g._batch_edges)
    arrays = [np.array([frame.size for frame in g._node_frames], np.int64)]
    for relation in g._relations:
        arrays += relation.src.numpy(force=True), relation.dst.numpy(force=True)
    for counts in batch:
        if counts is not None:
            arrays += [each.numpy(force=True) for each in counts]
    description = (
        (types.nodes, types.edges, len(types.sources) if types.is_block else None),
        (g._allowed, g._created) if allowed is None else (allowed, allowed),
        (batch[0] is not None, batch[1] is not None),
        tuple([record_tensors(frame, arrays) for frame in g._node_frames + g._edge_frames]),
    )
    return description, arrays


class Description:
    """A description from a file. What its graphs share is checked and built once."""

    def __init__(self, fields: list[Any]) -> None:
        self.fields = fields

    @functools.cached_property
    def types(self) -> Types:
        nodes, edges, sources = self.fields[0]
        edges = [(u, name, v) for u, name, v in edges]
        sides = [nodes] if sources is None else [nodes[:sources], nodes[sources:]]
        if not edges or not all(isinstance(name, str) for names in (nodes, *edges) for name in names):
            raise ValueError("a graph needs a type of edge, and strings as the names of its types")
        if any(len(set(names)) != len(names) for names in (*sides, edges)):
            raise ValueError("a graph cannot have one type twice")
        return Types.of(nodes, edges) if sources is None else Types.of_block(sides[0], sides[1], edges)

    @functools.cached_property
    def formats(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those that are allowed, and those that are created."""
        allowed, created = map(chosen_formats, self.fields[1])
        return allowed, created_among(allowed, created)


def restore_graph(description: Description, arrays: Arrays) -> DGLGraph:
    """The reverse of `record_graph`. Nothing is trusted."""
    types, (_, _, (has_batch_nodes, has_batch_edges), features) = description.types, description.fields
    arrays.reverse()
    counts = arrays.pop().tolist()
    if len(counts) != len(types.nodes) or not all(type(count) is int and 0 <= count < 2**31 for count in counts):
        raise ValueError(f"each type needs a number of nodes from 0 to {2**31 - 1}")
    relations, idtype = [], arrays[-1].dtype
    for u, v in types.ends:
        src, dst = arrays.pop(), arrays.pop()
        if src.ndim != 1 or src.shape != dst.shape or not src.dtype == dst.dtype == idtype or idtype not in _UNSIGNED:
            raise ValueError("sources and destinations must be equally long vectors, all of int32 or all of int64")
        relations.append(Relation(_ids(src, counts[u]), _ids(dst, counts[v]), counts[u], counts[v]))
    nodes, edges = [Frame(count, _CPU) for count in counts], [Frame(each.num_edges, _CPU) for each in relations]
    g = DGLGraph._of(types, relations, nodes, edges)
    g._allowed, g._created = description.formats
    if has_batch_nodes:
        g._batch_nodes = [as_tensor(torch.from_numpy(arrays.pop()), "a batch's counts") for _ in nodes]
    if has_batch_edges:
        g._batch_edges = [as_tensor(torch.from_numpy(arrays.pop()), "a batch's counts") for _ in edges]
    for frame, described in zip(nodes + edges, features, strict=True):
        for name, feature in restore_tensors(described, arrays).items():
            frame[name] = feature
    return g


def _ids(ids: np.ndarray, count: int) -> Tensor:
    """Read without its sign, a negative id is too large as well. On a few ids, `argmax` is quicker than `max`."""
    if len(ids) and not 0 <= (worst := ids.item(ids.view(_UNSIGNED[ids.dtype]).argmax())) < count:
        raise ValueError(f"node ids must not be negative and must be below {count}, got {worst}")
    return torch.from_numpy(ids)
