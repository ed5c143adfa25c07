"""What the transforms share: checks of their arguments, and ways to put a new graph together."""

import numbers
from collections.abc import Mapping

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import HOMOGENEOUS, Types
from tilesparse.dgl.subgraphs import refuse_block

Edges = tuple[Relation, Frame]  # of one type, with their features


def homogeneous_relation(g: DGLGraph, caller: str) -> Relation:
    """The edges of a graph that must have one type of node and one of edge."""
    if not g.is_homogeneous:
        raise DGLError(f"{caller} needs a homogeneous graph, got one with {g.ntypes} and {g.etypes}")
    return g._relations[0]


def check_count(count: object, name: str, least: int = 0) -> int:
    """An integer, which may be NumPy's or a tensor of one element."""
    number = count.item() if isinstance(count, Tensor) and count.numel() == 1 else count
    if not isinstance(number, numbers.Integral) or int(number) < least:
        raise DGLError(f"{name} must be an integer of at least {least}, got {count!r}")
    return int(number)


def feature(frame: Frame, name: str) -> Tensor:
    """A feature that must exist."""
    if name not in frame:
        raise DGLError(f"the graph has no feature {name!r}, only {list(frame)}")
    return frame[name]


def edge_weights(frame: Frame, name: str) -> Tensor:
    """A feature that is one number for each edge, as a vector."""
    weights = feature(frame, name)
    if weights.shape[1:].numel() != 1:
        raise DGLError(f"the feature {name!r} must be one number for each edge, got shape {tuple(weights.shape)}")
    return weights.reshape(frame.size)


def plain_graph(src: Tensor, dst: Tensor, num_nodes: int) -> DGLGraph:
    """A graph without features that takes over these ids, which must be in range."""
    return DGLGraph._of(HOMOGENEOUS, [Relation(src, dst, num_nodes, num_nodes)], [Frame(num_nodes, src.device)])


def featureless(relation: Relation) -> Edges:
    """Edges that have no features yet."""
    return relation, Frame(relation.num_edges, relation.src.device)


def typed_graph(nodes: Mapping[str, Frame], edges: Mapping[Canonical, Edges]) -> DGLGraph:
    """A graph whose types are numbered in alphabetical order, as by `heterograph`. It has copies of the frames."""
    if not edges:
        raise DGLError("a graph must have at least one type of edge")
    ntypes, etypes = sorted(nodes), sorted(edges)
    return DGLGraph._of(
        Types.of(ntypes, etypes),
        [edges[etype][0] for etype in etypes],
        [nodes[ntype].copy() for ntype in ntypes],
        [edges[etype][1].copy() for etype in etypes],
    )


def nodes_by_type(g: DGLGraph) -> dict[str, Frame]:
    """The nodes, as `typed_graph` takes them."""
    refuse_block(g)
    return dict(zip(g._types.nodes, g._node_frames, strict=True))


def edges_by_type(g: DGLGraph) -> dict[Canonical, Edges]:
    """The edges, as `typed_graph` takes them."""
    return dict(zip(g._types.edges, zip(g._relations, g._edge_frames, strict=True), strict=True))


def node_labels(g: DGLGraph, labels: object, name: str) -> Tensor:
    """One number for each node, as a vector on the graph's device."""
    vector = torch.as_tensor(labels, device=g.device)
    if vector.shape[:1] != (g.num_nodes(),) or vector.shape[1:].numel() != 1:
        raise DGLError(f"{name} must have one number for each of {g.num_nodes()} nodes, got {tuple(vector.shape)}")
    return vector.reshape(g.num_nodes())
