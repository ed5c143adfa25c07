"""Each node's edges in the order of a tag, for `sample_neighbors_biased`."""

from typing import Unpack

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device, Ids
from tilesparse.dgl.ids import MoveOptions, as_tensor, extent
from tilesparse.dgl.relation import Relation

__all__ = ["sort_csc_by_tag", "sort_csr_by_tag"]


class TaggedRelation(Relation):
    """Edges with their usual ids, which also know their order by tag.

    `orders` has, for "out" or "in" or both, the edge ids by source or destination, then by tag, then by id. A node's
    tag offsets count places in its part of that list.
    """

    def __init__(self, edges: Relation, orders: dict[str, Tensor]) -> None:
        super().__init__(edges.src, edges.dst, edges.num_src, edges.num_dst)
        self._edges, self._kept, self.orders = edges, edges._kept, orders

    def reversed(self) -> "TaggedRelation":
        """The same edges the other way, so that the two orders change places."""
        orders = {"in" if direction == "out" else "out": order for direction, order in self.orders.items()}
        return TaggedRelation(self._edges.reversed(), orders)

    def to(self, target: torch.dtype | Device, **options: Unpack[MoveOptions]) -> "TaggedRelation":
        """With ids converted as by `Tensor.to`."""
        edges = self._edges.to(target, **options)
        return TaggedRelation(edges, {direction: order.to(edges.src) for direction, order in self.orders.items()})

    def __reduce__(self) -> tuple[type["TaggedRelation"], tuple[Relation, dict[str, Tensor]]]:
        return TaggedRelation, (self._edges, self.orders)


def sort_csr_by_tag(g: DGLGraph, tag: Ids, tag_offset_name: str = "_TAG_OFFSET", tag_type: str = "node") -> DGLGraph:
    """The graph with each source's edges ordered by the tag of their destination, or by their own. Ids do not change.

    The sources get a feature, in which the edges of tag `t` have the places from column `t` to column `t + 1`.
    """
    return _sorted_by_tag(g, "out", tag, tag_offset_name, tag_type)


def sort_csc_by_tag(g: DGLGraph, tag: Ids, tag_offset_name: str = "_TAG_OFFSET", tag_type: str = "node") -> DGLGraph:
    """The same for each destination's edges, by the tag of their source or by their own."""
    return _sorted_by_tag(g, "in", tag, tag_offset_name, tag_type)


def _sorted_by_tag(g: DGLGraph, direction: str, tag: Ids, offset_name: str, tag_type: str) -> DGLGraph:
    check_choice(tag_type, "tag_type", ("node", "edge"))
    if len(g.etypes) > 1:
        raise DGLError(f"only a graph with one type of edge can be sorted by tag, got {g.etypes}")
    relation, tags = g._relation(), as_tensor(tag, "tag").to(g.device)
    outward = relation if direction == "out" else relation.reversed()
    if len(tags) != (expected := outward.num_dst if tag_type == "node" else outward.num_edges):
        raise DGLError(f"tag must have {expected} items, one for each {tag_type}, got {len(tags)}")
    edge_tags = tags.index_select(0, outward.dst) if tag_type == "node" else tags
    columns = extent(edge_tags, "tag") + 1
    cells = outward.src.long() * columns + edge_tags + 1
    counts = cells.bincount(minlength=outward.num_src * columns).reshape(outward.num_src, columns)
    orders = {direction: cells.argsort(stable=True).to(g.idtype)}
    made = g.clone()
    if isinstance(relation, TaggedRelation):
        orders = relation.orders | orders
        relation = relation._edges
    made._relations = [TaggedRelation(relation, orders)]
    made._node_frames[g._types.ends[0][direction == "in"]][offset_name] = counts.cumsum(1, dtype=g.idtype)
    return made
