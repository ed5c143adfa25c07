"""What the explainers share. They work on tensors by type, and answer in the form in which features were given."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import TypeVar, cast

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import NID, DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical, Ids
from tilesparse.dgl.subgraphs import khop_in_subgraph

Key = TypeVar("Key")
Value = TypeVar("Value")

# One tensor if the graph has one type, and otherwise a dictionary.
NodeData = Tensor | Mapping[str, Tensor]
EdgeData = Tensor | Mapping[Canonical, Tensor]


def by_node_type(graph: DGLGraph, data: Value | Mapping[str, Value]) -> dict[str, Value]:
    """A dictionary as it is, and anything else under the graph's only type of node."""
    if isinstance(data, Mapping):
        return dict(data)
    if len(graph.ntypes) > 1:
        raise DGLError(f"the graph has the node types {graph.ntypes}, so data on nodes must be a dictionary by type")
    return {graph.ntypes[0]: data}


def like(features: NodeData, data: dict[Key, Tensor]) -> Tensor | dict[Key, Tensor]:
    """The dictionary if the features are one, and otherwise its only tensor."""
    if not isinstance(features, Tensor):
        return data
    if len(data) > 1:
        raise DGLError("the graph has several types of edge, so feat must be a dictionary by node type")
    return next(iter(data.values()))


def node_features(graph: DGLGraph, feat: NodeData) -> dict[str, Tensor]:
    """The features by type. An explanation passes no gradient to them."""
    features = by_node_type(graph, feat)
    for ntype, each in features.items():
        if each.shape[:1] != (graph.num_nodes(ntype),):
            raise DGLError(f"feat must have a row for each of {graph.num_nodes(ntype)} nodes, got {tuple(each.shape)}")
    return {ntype: each.detach() for ntype, each in features.items()}


def neighbourhood(
    graph: DGLGraph, features: dict[str, Tensor], ntype: str, node: Ids, hops: int
) -> tuple[DGLGraph, dict[str, Tensor], Tensor]:
    """The subgraph that reaches a node within so many hops, its features, and the node's id in it."""
    subgraph, centres = cast(tuple[DGLGraph, NodeData], khop_in_subgraph(graph, {ntype: node}, hops))
    own = {name: features[name][subgraph.nodes[name].data[NID].long()] for name in graph.ntypes if name in features}
    return subgraph, own, by_node_type(subgraph, centres)[ntype]


def mean_entropy(probabilities: Tensor) -> Tensor:
    """The mean entropy of independent coins, or 0 if there are none."""
    both = torch.stack([probabilities, 1 - probabilities]).float()
    return -(both * (both + 1e-15).log()).sum() / max(probabilities.numel(), 1)


@contextlib.contextmanager
def frozen(model: nn.Module) -> Iterator[None]:
    """What the model computes in this context passes no gradient to its parameters, then or later."""
    learnt = [each for each in model.parameters() if each.requires_grad]
    try:
        for parameter in learnt:
            parameter.requires_grad_(False)
        yield
    finally:
        for parameter in learnt:
            parameter.requires_grad_(True)
