"""Ying et al.'s GNNExplainer: masks on the edges and on the feature columns are fitted to one prediction."""

from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import EID, NID, DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical, Ids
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

__all__ = ["GNNExplainer", "HeteroGNNExplainer"]


class _MaskFitter(nn.Module):
    def __init__(
        self,
        model: nn.Module,
        num_hops: int,
        lr: float = 0.01,
        num_epochs: int = 100,
        *,
        alpha1: float = 0.005,
        alpha2: float = 1.0,
        beta1: float = 1.0,
        beta2: float = 0.1,
        log: bool = True,
    ) -> None:
        super().__init__()
        self.model, self.num_hops, self.lr, self.num_epochs, self.log = model, num_hops, lr, num_epochs, log
        self.alpha1, self.alpha2, self.beta1, self.beta2 = alpha1, alpha2, beta1, beta2

    def explain_graph(self, graph: DGLGraph, feat: NodeData, **kwargs: object) -> tuple[NodeData, EdgeData]:
        """The importance, from 0 to 1, of each feature column and each edge for the graph's predicted class."""
        features = like(feat, node_features(graph, feat))
        return self._fit(graph, features, lambda logits: logits[:1], "Explaining the graph", kwargs)

    def _fit_node(
        self, graph: DGLGraph, feat: NodeData, ntype: str, centre: Tensor, kwargs: Mapping[str, object]
    ) -> tuple[NodeData, EdgeData]:
        def select(logits: Tensor) -> Tensor:
            return by_node_type(graph, logits)[ntype][centre.long()]

        return self._fit(graph, feat, select, "Explaining the node", kwargs)

    def _fit(
        self,
        graph: DGLGraph,
        feat: NodeData,
        select: Callable[[Tensor], Tensor],
        title: str,
        kwargs: Mapping[str, object],
    ) -> tuple[NodeData, EdgeData]:
        """`select` takes the rows to explain from the model's output."""
        self.model.to(graph.device).eval()
        features = by_node_type(graph, feat)
        dtype = next(iter(features.values())).dtype
        with torch.no_grad():
            predicted = select(self.model(graph=graph, feat=feat, **kwargs)).argmax(-1, keepdim=True)
        column_logits, edge_logits = _initial_logits(graph, features)
        learnt = [*column_logits.values(), *edge_logits.values()]
        optimizer = torch.optim.Adam(learnt, lr=self.lr, fused=graph.device.type == "cpu")
        with frozen(self.model), torch.enable_grad():
            for _ in self._epochs(title):
                columns = {ntype: each.sigmoid() for ntype, each in column_logits.items()}
                edges = {etype: each.sigmoid() for etype, each in edge_logits.items()}
                masked = {ntype: each * _in_type(columns[ntype], each.dtype) for ntype, each in features.items()}
                weights = {etype: _in_type(each, dtype) for etype, each in edges.items()}
                logits = self.model(graph=graph, feat=like(feat, masked), eweight=like(feat, weights), **kwargs)
                loss = -select(logits).log_softmax(-1).gather(-1, predicted).sum()
                for mask in edges.values():
                    loss = loss + self.alpha1 * mask.sum() + self.alpha2 * mean_entropy(mask)
                for mask in columns.values():
                    loss = loss + self.beta1 * mask.mean() + self.beta2 * mean_entropy(mask)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        return (
            like(feat, {ntype: each.detach().sigmoid().squeeze() for ntype, each in column_logits.items()}),
            like(feat, {etype: each.detach().sigmoid() for etype, each in edge_logits.items()}),
        )

    def _epochs(self, title: str) -> Iterable[int]:
        if not self.log:
            return range(self.num_epochs)
        from rich.console import Console
        from rich.progress import track

        return track(range(self.num_epochs), title, console=Console(stderr=True))


class GNNExplainer(_MaskFitter):
    """Explains a classifier that is called as `model(graph=, feat=, eweight=, **kwargs)` and has `num_hops` layers.

    Adam fits the masks for `num_epochs`. `alpha1` and `alpha2` weigh the edge mask's sum and entropy in the loss, and
    `beta1` and `beta2` the feature mask's mean and entropy. `log` shows a progress bar.
    """

    def explain_node(
        self, node_id: Ids, graph: DGLGraph, feat: Tensor, **kwargs: object
    ) -> tuple[Tensor, DGLGraph, NodeData, EdgeData]:
        """The node's id in the subgraph that reaches it, that subgraph, and the masks of the columns and its edges.

        Of `kwargs`, tensors with a row for each node, or else for each edge, are cut down to the subgraph.
        """
        ntype = graph.ntypes[0]
        subgraph, features, centre = neighbourhood(graph, node_features(graph, feat), ntype, node_id, self.num_hops)
        kept_rows = {graph.num_edges(): subgraph.edata[EID], graph.num_nodes(): subgraph.ndata[NID]}
        for name, each in kwargs.items():
            if isinstance(each, Tensor) and each.ndim and len(each) in kept_rows:
                kwargs[name] = each.detach()[kept_rows[len(each)].long()]
        return centre, subgraph, *self._fit_node(subgraph, like(feat, features), ntype, centre, kwargs)


class HeteroGNNExplainer(_MaskFitter):
    """`GNNExplainer` for a graph of several types. Features, edge weights and masks are dictionaries by type."""

    def explain_node(
        self, ntype: str, node_id: Ids, graph: DGLGraph, feat: Mapping[str, Tensor], **kwargs: object
    ) -> tuple[Tensor, DGLGraph, NodeData, EdgeData]:
        """The node's id in the subgraph that reaches it, that subgraph, and the masks of the columns and its edges."""
        subgraph, features, centre = neighbourhood(graph, node_features(graph, feat), ntype, node_id, self.num_hops)
        return centre, subgraph, *self._fit_node(subgraph, features, ntype, centre, kwargs)


def _initial_logits(graph: DGLGraph, features: dict[str, Tensor]) -> tuple[dict[str, Tensor], dict[Canonical, Tensor]]:
    """Normal noise: small for the columns, and for edges at Xavier's scale for the adjacency matrix of their type."""

    def noise(deviation: float, *shape: int) -> Tensor:
        return (torch.randn(shape, device=graph.device) * deviation).requires_grad_()

    if shapes := [tuple(each.shape) for each in features.values() if each.ndim != 2]:
        raise DGLError(f"feat must have two axes, got shape {shapes[0]}")
    columns = {ntype: noise(0.1, 1, each.shape[1]) for ntype, each in features.items()}
    edges = {}
    for etype in graph.canonical_etypes:
        ends = graph.num_nodes(etype[0]) + graph.num_nodes(etype[2])
        edges[etype] = noise(2 / max(ends, 1) ** 0.5, graph.num_edges(etype))
    return columns, edges


def _in_type(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """A mask in the type of the features, so that the model gets operands of one type."""
    return mask.to(dtype) if dtype.is_floating_point else mask
