"""Transforms of a graph's edges as objects, for a dataset's `transform`."""

import textwrap
from collections.abc import Callable, Mapping, Sequence

import torch

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import joined
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical, EType
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.transforms.common import (
    Edges,
    edges_by_type,
    featureless,
    homogeneous_relation,
    nodes_by_type,
    typed_graph,
)
from tilesparse.dgl.transforms.directions import to_simple
from tilesparse.dgl.transforms.edits import add_self_loop, remove_self_loop
from tilesparse.dgl.transforms.products import khop_graph, line_graph, metapath_reachable_graph

__all__ = [
    "AddMetaPaths",
    "AddReverse",
    "AddSelfLoop",
    "BaseTransform",
    "Compose",
    "KHopGraph",
    "LineGraph",
    "RemoveSelfLoop",
    "ToLevi",
    "ToSimple",
]


class BaseTransform:
    """A function from a graph to a graph."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Compose(BaseTransform):
    """Several, one after another."""

    def __init__(self, transforms: Sequence[Callable[[DGLGraph], DGLGraph]]) -> None:
        self.transforms = transforms

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for transform in self.transforms:
            g = transform(g)
        return g

    def __repr__(self) -> str:
        lines = textwrap.indent(",\n".join(map(repr, self.transforms)), "  ")
        return f"{type(self).__name__}([\n{lines}\n])"


class RemoveSelfLoop(BaseTransform):
    """For every type of edge that can have loops."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for etype in _square_types(g):
            g = remove_self_loop(g, etype)
        return g


class AddSelfLoop(BaseTransform):
    """For every type of edge that can have loops. Unless `allow_duplicate`, those that it had are removed first.

    `new_etypes` also gives each type of node a type of edge named "self", which has loops alone.
    """

    new_etypes = False  # for pickles from before the option

    def __init__(
        self,
        allow_duplicate: bool = False,
        new_etypes: bool = False,
        edge_feat_names: Sequence[str] | None = None,
        fill_data: float | str = 1.0,
    ) -> None:
        self.allow_duplicate, self.new_etypes = allow_duplicate, new_etypes
        self.edge_feat_names, self.fill_data = edge_feat_names, fill_data

    def __call__(self, g: DGLGraph) -> DGLGraph:
        g = g if self.allow_duplicate else RemoveSelfLoop()(g)
        for etype in _square_types(g):
            g = add_self_loop(g, self.edge_feat_names, self.fill_data, etype)
        if not self.new_etypes:
            return g
        loops = {}
        for ntype in g.ntypes:
            ids = g.nodes(ntype)
            loops[ntype, "self", ntype] = featureless(Relation(ids, ids, len(ids), len(ids)))
        return typed_graph(nodes_by_type(g), loops | edges_by_type(g))


class AddReverse(BaseTransform):
    """Add every edge's reverse, as a new type whose name begins with "rev_".

    Between nodes of one type the reverses follow the edges in their own type instead, unless `sym_new_etype`. They
    have the edges' features with `copy_edata`, and otherwise none, or zeros.
    """

    def __init__(self, copy_edata: bool = False, sym_new_etype: bool = False) -> None:
        self.copy_edata, self.sym_new_etype = copy_edata, sym_new_etype

    def __call__(self, g: DGLGraph) -> DGLGraph:
        edges = edges_by_type(g)
        for (u, name, v), (relation, frame) in edges_by_type(g).items():
            features = frame if self.copy_edata else frame.cleared()
            if u != v or self.sym_new_etype:
                _add_type(edges, (v, f"rev_{name}", u), (relation.reversed(), features))
            else:
                src, dst = torch.cat([relation.src, relation.dst]), torch.cat([relation.dst, relation.src])
                both = Relation(src, dst, relation.num_src, relation.num_dst)
                edges[u, name, v] = both, joined([frame, features], fill=True)
        return typed_graph(nodes_by_type(g), edges)


class AddMetaPaths(BaseTransform):
    """Add a type of edge for each named metapath, as `metapath_reachable_graph` finds it."""

    def __init__(self, metapaths: Mapping[str, Sequence[EType]], keep_orig_edges: bool = True) -> None:
        self.metapaths, self.keep_orig_edges = metapaths, keep_orig_edges

    def __call__(self, g: DGLGraph) -> DGLGraph:
        edges = edges_by_type(g) if self.keep_orig_edges else {}
        for name, metapath in self.metapaths.items():
            [((u, _, v), found)] = edges_by_type(metapath_reachable_graph(g, metapath)).items()
            _add_type(edges, (u, name, v), found)
        return typed_graph(nodes_by_type(g), edges)


class ToSimple(BaseTransform):
    """`to_simple`, with the edges' features."""

    def __init__(self, return_counts: str | None = "count", aggregator: str = "arbitrary") -> None:
        self.return_counts, self.aggregator = return_counts, aggregator

    def __call__(self, g: DGLGraph) -> DGLGraph:
        return to_simple(g, self.return_counts, copy_edata=True, aggregator=self.aggregator)


class LineGraph(BaseTransform):
    """`line_graph`, whose nodes have the edges' features."""

    def __init__(self, backtracking: bool = True) -> None:
        self.backtracking = backtracking

    def __call__(self, g: DGLGraph) -> DGLGraph:
        return line_graph(g, self.backtracking, shared=True)


class KHopGraph(BaseTransform):
    """`khop_graph`."""

    def __init__(self, k: int) -> None:
        self.k = k

    def __call__(self, g: DGLGraph) -> DGLGraph:
        return khop_graph(g, self.k)


class ToLevi(BaseTransform):
    """The graph of the types "node" and "edge", in which each old edge is a node between its two ends."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        relation = homogeneous_relation(g, "ToLevi")
        ids = g._count_to(relation.num_edges)
        edges = {
            ("node", "n2e", "edge"): featureless(Relation(relation.src, ids, relation.num_src, len(ids))),
            ("edge", "e2n", "node"): featureless(Relation(ids, relation.dst, len(ids), relation.num_dst)),
        }
        return typed_graph({"node": g._nodes(None), "edge": g._edges(None)}, edges)


def _square_types(g: DGLGraph) -> list[Canonical]:
    return [edge for edge in g.canonical_etypes if edge[0] == edge[2]]


def _add_type(edges: dict[Canonical, Edges], etype: Canonical, added: Edges) -> None:
    if etype in edges:
        raise DGLError(f"the graph has edges of the type {etype} already")
    edges[etype] = added
