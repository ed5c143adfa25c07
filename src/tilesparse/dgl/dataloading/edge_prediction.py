"""Batches of edges, for edge classification and link prediction."""

import inspect
from collections.abc import Callable, Mapping
from typing import Protocol

import tilesparse as ts
from tilesparse.dgl.base import NID, DGLError
from tilesparse.dgl.dataloading.exclusion import Exclusion, ReverseTypes, check_exclusion, find_exclude_eids
from tilesparse.dgl.dataloading.negative_sampler import GlobalUniform, Pairs
from tilesparse.dgl.dataloading.prefetch import set_edge_lazy_features
from tilesparse.dgl.dataloading.samplers import Sampler, prepare_draws
from tilesparse.dgl.graph_parts.queries import paired
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import ByEType, Device
from tilesparse.dgl.ids import as_idtype, as_tensor
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sampling.hints import Edges, Names, Nodes
from tilesparse.dgl.schema import by_type
from tilesparse.dgl.subgraphs import edge_subgraph
from tilesparse.dgl.transforms.merging import compact_graphs

__all__ = ["EdgePredictionSampler", "as_edge_prediction_sampler"]

NegativeSampler = Callable[[DGLGraph, Edges], Pairs | ByEType[Pairs]]
Batch = tuple[Nodes, DGLGraph, object] | tuple[Nodes, DGLGraph, DGLGraph, object]


class NodeSampler(Protocol):
    """A sampler of nodes that can leave edges out."""

    def sample(self, g: DGLGraph, nodes: Nodes, exclude_eids: Edges | None, /) -> tuple[Nodes, Nodes, object]: ...


class EdgePredictionSampler(Sampler):
    """What `as_edge_prediction_sampler` makes."""

    def __init__(
        self,
        sampler: NodeSampler,
        exclude: Exclusion = None,
        reverse_eids: Edges | None = None,
        reverse_etypes: ReverseTypes = None,
        negative_sampler: NegativeSampler | None = None,
        prefetch_labels: Names = None,
    ) -> None:
        try:
            inspect.signature(sampler.sample).bind("g", "nodes", "exclude_eids")
        except TypeError:
            raise DGLError(f"{type(sampler).__name__}.sample must take the edges to exclude, third") from None
        check_exclusion(exclude, reverse_eids, reverse_etypes)
        self.sampler, self.negative_sampler, self.prefetch_labels = sampler, negative_sampler, prefetch_labels or []
        self.exclude, self.reverse_eids, self.reverse_etypes = exclude, reverse_eids, reverse_etypes
        self.output_device: Device = getattr(sampler, "output_device", None)

    def assign_lazy_features(self, result: Batch) -> Batch:
        """Gather the features of the batch's edges that are named for prefetching."""
        set_edge_lazy_features(result[1], self.prefetch_labels)
        return result

    def sample(self, g: DGLGraph, seed_edges: Edges) -> Batch:
        """The input nodes, the graph of these edges, that of the negative pairs if there are any, and the blocks."""
        if isinstance(seed_edges, Mapping):
            seed_edges = {g.to_canonical_etype(etype): ids for etype, ids in seed_edges.items()}
        graphs = [edge_subgraph(g, seed_edges, relabel_nodes=False)]
        if self.negative_sampler is not None:
            graphs.append(_graph_of_pairs(g, self.negative_sampler(g, seed_edges)))
        graphs = compact_graphs(graphs)
        barred = find_exclude_eids(g, seed_edges, self.exclude, self.reverse_eids, self.reverse_etypes)
        inputs, _, blocks = self.sampler.sample(g, graphs[0].ndata[NID], barred)
        pairs, *negative = (each.to(self.output_device) for each in graphs)
        return self.assign_lazy_features((inputs, pairs, negative[0], blocks) if negative else (inputs, pairs, blocks))

    def _prepare(self, g: DGLGraph) -> None:
        prepare_draws(g, getattr(self.sampler, "edge_dir", "in"), excluding=self.exclude is not None)
        if isinstance(self.sampler, Sampler):
            self.sampler._prepare(g)
        for relation in g._relations if isinstance(self.negative_sampler, GlobalUniform) else ():
            ts.find_entries(relation.side("out"), relation.src[:1], relation.dst[:1])


def as_edge_prediction_sampler(
    sampler: NodeSampler,
    exclude: Exclusion = None,
    reverse_eids: Edges | None = None,
    reverse_etypes: ReverseTypes = None,
    negative_sampler: NegativeSampler | None = None,
    prefetch_labels: Names = None,
) -> EdgePredictionSampler:
    """A sampler for batches of edges, which runs a sampler of nodes on their ends.

    A loader then yields `(input_nodes, pair_graph, blocks)`, or with a negative sampler `(input_nodes, pair_graph,
    negative_graph, blocks)`. Both graphs have the nodes that the blocks compute, in that order.

    Parameters
    ----------
    exclude, reverse_eids, reverse_etypes
        The edges that the blocks must not have, as for `find_exclude_eids`.
    negative_sampler : callable, optional
        Takes the graph and the batch, and returns sources and destinations, or such pairs by type.
    prefetch_labels : list of str, or a dictionary of them, optional
        Features of the edges to gather with `pair_graph`.
    """
    return EdgePredictionSampler(sampler, exclude, reverse_eids, reverse_etypes, negative_sampler, prefetch_labels)


def _graph_of_pairs(g: DGLGraph, pairs: Pairs | ByEType[Pairs]) -> DGLGraph:
    """All nodes, with a negative sampler's pairs as edges. Those may come on any device and with either type of id."""
    given, relations, name = by_type(pairs, g.get_etype_id), [], "the nodes of negative pairs"
    no_pairs = g._count_to(0), g._count_to(0)
    for at, whole in enumerate(g._relations):
        ends = zip(given.get(at, no_pairs), (whole.num_src, whole.num_dst), strict=True)
        src, dst = (
            g._ids(as_idtype(as_tensor(ids, name), g.idtype, name).to(g.device), name, bound) for ids, bound in ends
        )
        relations.append(Relation(*paired(src, dst), whole.num_src, whole.num_dst))
    return DGLGraph._of(g._types, relations, [frame.cleared() for frame in g._node_frames])
