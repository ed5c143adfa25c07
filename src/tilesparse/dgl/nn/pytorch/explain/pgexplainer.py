"""Luo et al.'s PGExplainer: a small network learns to score edges from the model's own node embeddings."""

from collections.abc import Iterator, Mapping
from typing import cast

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import ETYPE, DGLError
from tilesparse.dgl.batching import batch
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Ids
from tilesparse.dgl.ids import as_tensor, groups_of
from tilesparse.dgl.nn.pytorch.explain.common import (
    EdgeData,
    NodeData,
    by_node_type,
    frozen,
    like,
    mean_entropy,
    neighbourhood,
    node_features,
)
from tilesparse.dgl.nn.pytorch.wide import is_plain
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.transforms import to_homogeneous

__all__ = ["HeteroPGExplainer", "PGExplainer"]

_HIDDEN = 64  # the width of the network that scores edges
_EDGES_TO_FUSE = 2048  # With fewer, a hidden vector for each edge costs less than the fused operator's checks.


class PGExplainer(nn.Module):
    """Explains a classifier that is called as `model(graph, feat, embed=, edge_weight=, **kwargs)`.

    With `embed=True` the model returns `num_features` for each node. Every edge needs its reverse, with which it shares
    its importance. To explain nodes, pass `explain_graph=False` and the model's `num_hops`. In the loss, `coff_budget`
    weighs the size of the mask and `coff_connect` its entropy. `sample_bias` keeps the noise that far from 0 and 1.
    """

    def __init__(
        self,
        model: nn.Module,
        num_features: int,
        num_hops: int | None = None,
        explain_graph: bool = True,
        coff_budget: float = 0.01,
        coff_connect: float = 5e-4,
        sample_bias: float = 0.0,
    ) -> None:
        super().__init__()
        self.model, self.num_hops, self.graph_explanation = model, num_hops, explain_graph
        self.coff_budget, self.coff_connect = coff_budget, coff_connect
        self.sample_bias, self.init_bias = sample_bias, 0.0
        self.num_features = num_features * (2 if explain_graph else 3)  # both ends, and the node that is explained
        self.elayers = nn.Sequential(nn.Linear(self.num_features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1))
        self.edge_mask: Tensor | None = None

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        """Those of the network that scores edges, and not the model's."""
        return self.elayers.parameters(recurse)

    def set_masks(self, graph: DGLGraph, edge_mask: Tensor | None = None) -> None:
        """Keep a weight for each edge for `loss`: the given one, or normal noise."""
        if edge_mask is None:
            edge_mask = torch.randn(graph.num_edges()) * (2 / max(graph.num_nodes(), 1)) ** 0.5 + self.init_bias
        self.edge_mask = edge_mask.to(graph.device)

    def clear_masks(self) -> None:
        self.edge_mask = None

    def concrete_sample(self, w: Tensor, beta: float = 1.0, training: bool = True) -> Tensor:
        """Relaxed coin tosses with logits `w` at temperature `beta`, or outside training their probabilities."""
        if not training:
            return w.sigmoid()
        uniform = self.sample_bias + (1 - 2 * self.sample_bias) * torch.rand(w.shape).to(w.device)
        return ((w + uniform.logit()) / beta).sigmoid().to(w.dtype)

    def loss(self, prob: Tensor, ori_pred: Tensor) -> Tensor:
        """How unlikely `prob` makes the classes `ori_pred`, plus the size and the entropy of the last training mask."""
        if self.edge_mask is None:
            raise DGLError("the loss needs the mask of an explanation that was made with training=True")
        surprise = -(prob.gather(-1, ori_pred.unsqueeze(-1)) + 1e-6).log().mean()
        size = self.sparse_mask_values.sum()
        size = (size - self.coff_budget).relu() if self.coff_budget > 0 else size
        entropy = mean_entropy(0.01 + 0.98 * self.edge_mask)  # Its slope has no bound at 0 and at 1.
        return surprise + self.coff_budget * size + self.coff_connect * entropy

    def train_step(self, graph: DGLGraph, feat: NodeData, temperature: float, **kwargs: object) -> Tensor:
        """The loss of explaining a graph, or each graph of a batch."""
        self._prepare(graph, for_graphs=True)
        with torch.no_grad():
            predicted = self.model(graph, feat, embed=False, **kwargs).argmax(-1)
        return self.loss(self.explain_graph(graph, feat, temperature, training=True, **kwargs)[0], predicted)

    def train_step_node(
        self, nodes: Ids | Mapping[str, Ids], graph: DGLGraph, feat: NodeData, temperature: float, **kwargs: object
    ) -> Tensor:
        """The loss of explaining these nodes."""
        probs, _, batched, centres = self.explain_node(nodes, graph, feat, temperature, training=True, **kwargs)
        with torch.no_grad():
            logits = self.model(batched, self.batched_feats, embed=False, **kwargs)

        def at_centres(data: NodeData) -> Tensor:
            rows = by_node_type(batched, data)
            return torch.cat([rows[ntype][ids] for ntype, ids in by_node_type(batched, centres).items() if len(ids)])

        return self.loss(at_centres(probs), at_centres(logits).argmax(-1))

    def explain_graph(
        self, graph: DGLGraph, feat: NodeData, temperature: float = 1.0, training: bool = False, **kwargs: object
    ) -> tuple[Tensor, EdgeData]:
        """The classes' probabilities when each edge is weighted by its importance, and those importances."""
        self._prepare(graph, for_graphs=True)
        feat, flat = like(feat, node_features(graph, feat)), _flattened(graph, feat)
        scores = self._edge_scores(flat._relation(), self._embeddings(graph, feat, kwargs), None)
        logits, weights = self._run_masked(graph, flat, feat, scores, temperature, training, kwargs)
        return logits.softmax(-1), weights

    def explain_node(
        self,
        nodes: Ids | Mapping[str, Ids],
        graph: DGLGraph,
        feat: NodeData,
        temperature: float = 1.0,
        training: bool = False,
        **kwargs: object,
    ) -> tuple[NodeData, EdgeData, DGLGraph, NodeData]:
        """The same for a batch of the subgraphs that reach each node; then that batch, and the nodes' ids in it."""
        self._prepare(graph, for_graphs=False)
        batched = batch([*self._neighbourhoods(nodes, graph, node_features(graph, feat))])
        features = like(feat, {ntype: batched.nodes[ntype].data["feat"] for ntype in by_node_type(graph, feat)})
        flat, embeddings = _flattened(batched, feat), self._embeddings(batched, features, kwargs)
        scores = self._edge_scores(flat._relation(), embeddings, embeddings[_centre_of_each_node(batched)])
        logits, weights = self._run_masked(batched, flat, features, scores, temperature, training, kwargs)
        if training:
            self.batched_feats = features
        probs = {ntype: each.softmax(-1) for ntype, each in by_node_type(batched, logits).items()}
        centres = {ntype: batched.nodes[ntype].data["train"].nonzero()[:, 0] for ntype in graph.ntypes}
        return like(feat, probs), weights, batched, like(feat, centres)

    def _prepare(self, graph: DGLGraph, for_graphs: bool) -> None:
        if bool(self.graph_explanation) != for_graphs:
            raise DGLError(f"this needs an explainer that was made with explain_graph={for_graphs}")
        self.to(graph.device)

    def _neighbourhoods(
        self, nodes: Ids | Mapping[str, Ids], graph: DGLGraph, features: dict[str, Tensor]
    ) -> Iterator[DGLGraph]:
        """Each node's subgraph, which has the features in "feat" and flags that node in "train"."""
        if self.num_hops is None:
            raise DGLError("explaining nodes needs an explainer that was made with num_hops")
        chosen = {ntype: as_tensor(ids, "nodes").tolist() for ntype, ids in by_node_type(graph, nodes).items()}
        if not any(chosen.values()):
            raise DGLError("nodes must have at least one node to explain")
        for ntype, ids in chosen.items():
            for node in ids:
                subgraph, own, centre = neighbourhood(graph, features, ntype, node, self.num_hops)
                for name, each in own.items():
                    subgraph.nodes[name].data["feat"] = each
                for name in graph.ntypes:
                    subgraph.nodes[name].data["train"] = (subgraph.nodes(name) == centre) & (name == ntype)
                yield subgraph

    @torch.no_grad()
    def _embeddings(self, graph: DGLGraph, feat: NodeData, kwargs: Mapping[str, object]) -> Tensor:
        """The model's embeddings of all types of node, end to end."""
        found = by_node_type(graph, self.model(graph, feat, embed=True, **kwargs))
        if missing := [ntype for ntype in graph.ntypes if graph.num_nodes(ntype) and ntype not in found]:
            raise DGLError(f"with embed=True, the model must also return embeddings for the node type {missing[0]!r}")
        embeddings = torch.cat([found[ntype] for ntype in graph.ntypes if ntype in found])
        shape = graph.num_nodes(), self.num_features // (2 if self.graph_explanation else 3)
        if embeddings.shape != shape:
            raise DGLError(f"with embed=True, the model must return shape {shape}, got {tuple(embeddings.shape)}")
        return embeddings

    def _edge_scores(self, edges: Relation, embeddings: Tensor, targets: Tensor | None) -> Tensor:
        """`elayers` of each edge's source, its destination and, if given, the `targets` of its destination."""
        ends = embeddings if targets is None else torch.cat([embeddings, targets], 1)
        if edges.num_edges < _EDGES_TO_FUSE or not _is_two_layers(self.elayers):
            return self.elayers(torch.cat([embeddings[edges.src.long()], ends[edges.dst.long()]], 1)).flatten()
        # The first layer is a sum of one term for each end, and so the whole has the form of GATv2's score.
        first, last = cast(nn.Linear, self.elayers[0]), cast(nn.Linear, self.elayers[2])
        of_source, of_destination = first.weight.split([embeddings.shape[1], ends.shape[1]], 1)
        query = nn.functional.linear(ends, of_destination, first.bias)
        key = nn.functional.linear(embeddings, of_source)
        scores = ts.gatv2_scores(edges.matrix, query[:, None], key[:, None], last.weight, negative_slope=0.0)
        return scores.flatten() if last.bias is None else scores.flatten() + last.bias

    def _run_masked(
        self,
        graph: DGLGraph,
        flat: DGLGraph,
        feat: NodeData,
        scores: Tensor,
        temperature: float,
        training: bool,
        kwargs: Mapping[str, object],
    ) -> tuple[Tensor, EdgeData]:
        """The model's output under the mask that follows from the `scores` of `flat`'s edges, and that mask."""
        edges = flat._relation()
        reverses = ts.find_entries(edges.matrix, edges.src, edges.dst).long()
        if (reverses < 0).any():
            raise DGLError("PGExplainer needs the reverse of every edge: see dgl.AddReverse")
        self.sparse_mask_values = gates = self.concrete_sample(scores, temperature, training)
        mask = (gates + gates[reverses]) / 2
        weights: EdgeData = mask
        if not isinstance(feat, Tensor):
            weights = {etype: mask[flat.edata[ETYPE] == at] for at, etype in enumerate(graph.canonical_etypes)}
        if training:
            self.set_masks(flat, mask)
        else:
            self.clear_masks()
        with frozen(self.model):
            return self.model(graph, feat, edge_weight=weights, **kwargs), weights


class HeteroPGExplainer(PGExplainer):
    """`PGExplainer` for a graph of several types. Nodes, features, embeddings and masks are dictionaries by type."""


def _flattened(graph: DGLGraph, feat: NodeData) -> DGLGraph:
    """A graph with one type of node and of edge."""
    return graph if isinstance(feat, Tensor) else to_homogeneous(graph)


def _centre_of_each_node(batched: DGLGraph) -> Tensor:
    """For the nodes of all types end to end, the one that is explained in their subgraph."""
    graphs = torch.cat([groups_of(batched.batch_num_nodes(each), batched.num_nodes(each)) for each in batched.ntypes])
    centres = torch.cat([batched.nodes[each].data["train"] for each in batched.ntypes]).nonzero()[:, 0]
    return centres[graphs[centres].argsort()][graphs]


def _is_two_layers(network: nn.Sequential) -> bool:
    """Whether it is still a linear layer, a ReLU and another linear layer, without hooks."""
    if not is_plain(network, nn.Sequential) or len(network) != 3:
        return False
    return all(map(is_plain, network, (nn.Linear, nn.ReLU, nn.Linear)))
