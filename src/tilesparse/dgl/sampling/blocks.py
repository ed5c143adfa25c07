"""Numbering the nodes that a sample reached.

Seeds may repeat. Each copy has the edges that were drawn for it, and an edge that reaches the node meets the first.
"""

from typing import NamedTuple

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, NID
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import by_first_appearance
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Types
from tilesparse.dgl.subgraphs import refuse_block

_MOST_TO_SORT = 1024  # Up to here, sorting ids takes less time than making a matrix of them.


class Drawn(NamedTuple):
    """The sampled edges of one type. Those of seed `k` are `edges[indptr[k]:indptr[k + 1]]`."""

    indptr: Tensor
    edges: Tensor

    def seed_places(self) -> Tensor:
        """The place of each edge's seed."""
        return torch.repeat_interleave(self.indptr.diff(), output_size=len(self.edges)).to(self.edges.dtype)


def numbered(ids: Tensor, bound: int) -> tuple[Tensor, Tensor]:
    """`by_first_appearance` for ids below `bound`, in linear time."""
    if len(ids) <= _MOST_TO_SORT:
        return by_first_appearance(ids)
    star = ts.from_coo(ids[:1].expand_as(ids), ids, shape=(bound, bound))  # A block numbers its row first.
    block, distinct = ts.to_block(star, ids[:1], slice(None))
    return distinct, block.coo().col


def after_seeds(seeds: Tensor, reached: list[Tensor], bound: int) -> tuple[Tensor, list[Tensor]]:
    """The seeds as given and then the other nodes by first appearance, and the places of the `reached` among them."""
    distinct, places = numbered(torch.cat([seeds, *reached]), bound)
    count = len(seeds)
    if count and (known := int(places[:count].max()) + 1) < count:
        is_first = torch.ones_like(seeds, dtype=torch.bool)
        is_first[1:] = places[1:count] > places[: count - 1].cummax(0).values
        later = torch.arange(count, count + len(distinct) - known, device=seeds.device)
        places = torch.cat([is_first.nonzero()[:, 0], later]).to(seeds.dtype).index_select(0, places)
        distinct = torch.cat([seeds, distinct[known:]])
    return distinct, list(places.split([count, *map(len, reached)])[1:])


def neighbourhood(
    g: DGLGraph, seeds: list[Tensor], drawn: list[Drawn], edge_dir: str
) -> tuple[list[Tensor], list[Tensor]]:
    """The nodes of each type as in `after_seeds`, and for each type of edge the places of the ends that it reached."""
    refuse_block(g)
    far_types = [ends[edge_dir == "out"] for ends in g._types.ends]
    reached: list[list[Tensor]] = [[] for _ in seeds]
    for relation, ntype, (_, edges) in zip(g._relations, far_types, drawn, strict=True):
        reached[ntype].append((relation.src if edge_dir == "in" else relation.dst).index_select(0, edges))
    found = [after_seeds(seeds[at], reached[at], frame.size) for at, frame in enumerate(g._node_frames)]
    places = [iter(parts) for _, parts in found]
    return [nodes for nodes, _ in found], [next(places[ntype]) for ntype in far_types]


def block_around(g: DGLGraph, seeds: list[Tensor], drawn: list[Drawn], edge_dir: str) -> DGLGraph:
    """The block whose destinations are the seeds. Edges that were drawn "out" are reversed, and so are their types."""
    nodes, places = neighbourhood(g, seeds, drawn, edge_dir)
    way = 1 if edge_dir == "in" else -1
    relations = [
        Relation(far, own.seed_places(), len(nodes[ends[::way][0]]), len(seeds[ends[::way][1]]))
        for far, own, ends in zip(places, drawn, g._types.ends, strict=True)
    ]
    etypes = g._types.edges if edge_dir == "in" else [(v, name, u) for u, name, v in g._types.edges]
    return _block(g, Types.of_block(g._types.nodes, g._types.nodes, etypes), relations, nodes + seeds, drawn)


def block_of_all_nodes(g: DGLGraph, seeds: list[Tensor], drawn: list[Drawn]) -> DGLGraph:
    """The block of edges that were drawn "out", with all the sampled nodes on both sides."""
    nodes, places = neighbourhood(g, seeds, drawn, "out")
    relations = [
        Relation(own.seed_places(), far, len(nodes[u]), len(nodes[v]))
        for far, own, (u, v) in zip(places, drawn, g._types.ends, strict=True)
    ]
    return _block(g, Types.of_block(g._types.nodes, g._types.nodes, g._types.edges), relations, nodes + nodes, drawn)


def _block(g: DGLGraph, types: Types, relations: list[Relation], nodes: list[Tensor], drawn: list[Drawn]) -> DGLGraph:
    node_frames = [frame.taking(ids, NID) for frame, ids in zip(2 * g._node_frames, nodes, strict=True)]
    edge_frames = [frame.taking(own.edges, EID) for frame, own in zip(g._edge_frames, drawn, strict=True)]
    return DGLGraph._of(types, relations, node_frames, edge_frames)
