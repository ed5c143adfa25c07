"""How much the labels of a graph's neighbours have to do with each other. Counts are exact, and results float32."""

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import extent
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.transforms import to_bidirected
from tilesparse.dgl.transforms.common import homogeneous_relation, node_labels

__all__ = [
    "adjusted_homophily",
    "edge_homophily",
    "edge_label_informativeness",
    "linkx_homophily",
    "node_homophily",
    "node_label_informativeness",
]


def node_homophily(graph: DGLGraph, y: Tensor) -> float:
    """The mean over the nodes of the share of their predecessors with their own label. Without any it is 0."""
    relation, labels = homogeneous_relation(graph, "node_homophily"), node_labels(graph, y, "y")
    alike = relation.dst[_joins_alike(relation, labels)].bincount(minlength=len(labels))
    return float((alike / relation.dst.bincount(minlength=len(labels)).clamp(min=1)).mean())


def edge_homophily(graph: DGLGraph, y: Tensor) -> float:
    """The share of the edges whose ends have one label."""
    relation = homogeneous_relation(graph, "edge_homophily")
    return float(_joins_alike(relation, node_labels(graph, y, "y")).sum() / relation.num_edges)


def linkx_homophily(graph: DGLGraph, y: Tensor) -> float:
    """How far each class's share of edges from itself exceeds its share of the nodes (Lim and others, 2021).

    The excesses are summed, and divided by one less than the number of classes.
    """
    relation, (labels, classes) = homogeneous_relation(graph, "linkx_homophily"), _classes(graph, y)
    if classes < 2:
        raise DGLError(f"y must have at least two classes, got {classes}")
    receivers = labels[relation.dst]
    alike = receivers[_joins_alike(relation, labels)].bincount(minlength=classes)
    excess = alike / receivers.bincount(minlength=classes).clamp(min=1) - labels.bincount() / len(labels)
    return float(excess.clamp(min=0).sum()) / (classes - 1)


def adjusted_homophily(graph: DGLGraph, y: Tensor) -> float:
    """The undirected graph's edge homophily, scaled so that chance gives 0 (Platonov and others, 2023)."""
    relation, (labels, _) = _undirected(graph, "adjusted_homophily"), _classes(graph, y)
    by_chance = (labels[relation.dst].bincount() / relation.num_edges).square().sum()
    observed = _joins_alike(relation, labels).sum() / relation.num_edges
    return float((observed - by_chance) / (1 - by_chance))


def edge_label_informativeness(graph: DGLGraph, y: Tensor, eps: float = 1e-8) -> float:
    """The share of a label's entropy that a neighbour's label explains, along an even draw of an undirected edge."""
    relation, (labels, classes) = _undirected(graph, "edge_label_informativeness"), _classes(graph, y)
    joint = _pairs(relation, labels, classes).bincount(minlength=classes**2) / relation.num_edges
    return float(2 - _entropy(joint + eps) / _entropy(labels[relation.dst].bincount() / relation.num_edges))


def node_label_informativeness(graph: DGLGraph, y: Tensor, eps: float = 1e-8) -> float:
    """The same for an even draw of a node that has neighbours, and then of one of those."""
    relation, (labels, classes) = _undirected(graph, "node_label_informativeness"), _classes(graph, y)
    relation, labels = relation.to("cpu"), labels.cpu()  # The chances are too small and too many to add in float32.
    degrees = relation.src.bincount(minlength=len(labels)).double()
    chances = 1 / (degrees.count_nonzero() * degrees[relation.src])
    joint = _pairs(relation, labels, classes).bincount(chances, classes**2).reshape(classes, classes) + eps
    of_nodes = labels.bincount().double() / len(labels)
    independent = of_nodes.outer(labels.bincount(degrees) / relation.num_edges)
    information = joint.xlogy(joint / independent)[independent > 0].sum()
    return float((information / _entropy(of_nodes)).float())


def _classes(graph: DGLGraph, y: Tensor) -> tuple[Tensor, int]:
    """Labels that count from 0, and how many classes that makes."""
    labels = node_labels(graph, y, "y")
    if labels.is_floating_point():
        raise DGLError(f"y must hold integers, got {labels.dtype}")
    return labels.long(), extent(labels.long(), "y")


def _undirected(graph: DGLGraph, caller: str) -> Relation:
    homogeneous_relation(graph, caller)
    return to_bidirected(graph)._relation()


def _joins_alike(relation: Relation, labels: Tensor) -> Tensor:
    return labels.index_select(0, relation.src) == labels.index_select(0, relation.dst)


def _pairs(relation: Relation, labels: Tensor, classes: int) -> Tensor:
    """Each edge's pair of labels, as one number."""
    return labels[relation.src] * classes + labels[relation.dst]


def _entropy(chances: Tensor) -> Tensor:
    return -torch.xlogy(chances, chances).sum()
