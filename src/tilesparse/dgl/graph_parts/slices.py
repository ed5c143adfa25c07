"""`g[...]`: the graph of one type of edge, or of several as one."""

from collections.abc import Sequence
from typing import TypeVar

import torch

from tilesparse.dgl.base import EID, ETYPE, NID, NTYPE, DGLError
from tilesparse.dgl.frames import Frame, joined
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Schema, Types

Graph = TypeVar("Graph", bound=Schema)
Key = str | slice | tuple[str | slice, str | slice, str | slice]

_ANY = slice(None)


def sliced(graph: Graph, key: Key) -> Graph:
    """The types that match a name of an edge type, or a triple in which ":" matches any name."""
    pattern = key if isinstance(key, tuple) else (_ANY, key, _ANY)
    if len(pattern) != 3 or not all(isinstance(part, (str, slice)) for part in pattern):
        raise DGLError(f"a graph is sliced by g[etype] or g[srctype, etype, dsttype], with ':' for any; got {key!r}")
    found = [
        at
        for at, edge in enumerate(graph._types.edges)
        if all(part in (name, _ANY) for part, name in zip(pattern, edge, strict=True))
    ]
    if not found:
        raise DGLError(f"{key!r} matches none of the types of edge {graph.canonical_etypes}")
    return _one_type(graph, found[0]) if len(found) == 1 else _flattened(graph, found)


def _one_type(graph: Graph, at: int) -> Graph:
    ends = list(dict.fromkeys(graph._types.ends[at]))
    types = _types_between(graph, [graph._types.nodes[end] for end in ends], graph._types.edges[at][1])
    return graph._of_types(types, ends, [at])


def _flattened(graph: Graph, etypes: list[int]) -> Graph:
    """The source types end to end, and the destination types likewise. If both are the same, there is one side."""
    ends = [graph._types.ends[at] for at in etypes]
    sources, destinations = (sorted(set(side)) for side in zip(*ends, strict=True))
    sides = [sources] if sources == destinations else [sources, destinations]
    nodes = [_end_to_end(graph._node_frames, side, NTYPE, NID, torch.int64) for side in sides]  # as in DGL
    src_starts, dst_starts = _starts(graph, sources), _starts(graph, destinations)
    src = torch.cat([graph._relations[at].src + src_starts[u] for at, (u, _) in zip(etypes, ends, strict=True)])
    dst = torch.cat([graph._relations[at].dst + dst_starts[v] for at, (_, v) in zip(etypes, ends, strict=True)])
    names = ["+".join(sorted(graph._types.nodes[at] for at in side)) for side in sides]
    types = _types_between(graph, names, "+".join(sorted(graph._types.edges[at][1] for at in etypes)))
    edges = _end_to_end(graph._edge_frames, etypes, ETYPE, EID, graph.idtype)
    return graph._of(types, [Relation(src, dst, nodes[0].size, nodes[-1].size)], nodes, [edges])


def _types_between(graph: Schema, ntypes: Sequence[str], etype: str) -> Types:
    edges = [(ntypes[0], etype, ntypes[-1])]
    return Types.of_block(ntypes[:1], ntypes[1:], edges) if graph.is_block else Types.of(ntypes, edges)


def _starts(graph: Schema, ntypes: list[int]) -> dict[int, int]:
    """Each type's first id, once the types are end to end."""
    starts, total = {}, 0
    for at in ntypes:
        starts[at] = total
        total += graph._node_frames[at].size
    return starts


def _end_to_end(frames: list[Frame], numbers: list[int], type_name: str, id_name: str, dtype: torch.dtype) -> Frame:
    """The features that all these types have, and each row's old type and id."""
    parts = [frames[at] for at in numbers]
    filled = [each for each in parts if each.size] or parts[:1]
    common = [name for name in filled[0] if name not in (type_name, id_name) and all(name in each for each in filled)]
    frame = joined(parts, common)
    ids = [torch.arange(each.size, dtype=dtype, device=each.device) for each in parts]
    frame[type_name] = torch.cat([torch.full_like(each, at) for each, at in zip(ids, numbers, strict=True)])
    frame[id_name] = torch.cat(ids)
    return frame
