"""One row for each graph of a batch."""

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, refuse_other_names
from tilesparse.dgl.graph_parts.batch_rows import BatchRows
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.nn.pytorch.set_transformer import InducedSetAttentionBlock as InducedSetAttentionBlock
from tilesparse.dgl.nn.pytorch.set_transformer import MultiHeadAttention as MultiHeadAttention
from tilesparse.dgl.nn.pytorch.set_transformer import PMALayer as PMALayer
from tilesparse.dgl.nn.pytorch.set_transformer import SetAttentionBlock as SetAttentionBlock
from tilesparse.dgl.nn.pytorch.set_transformer import SetTransformerDecoder, SetTransformerEncoder
from tilesparse.dgl.nn.pytorch.wide import wide_lstm
from tilesparse.dgl.precision import common_type, widened

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "AvgPooling",
    "GlobalAttentionPooling",
    "MaxPooling",
    "Set2Set",
    "SetTransformerDecoder",
    "SetTransformerEncoder",
    "SortPooling",
    "SumPooling",
    "WeightAndSum",
]


class _Pooling(nn.Module):
    _reducer: str

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        return _nodes(graph, feat).reduce(feat, self._reducer)


class SumPooling(_Pooling):
    """The sum of its nodes."""

    _reducer = "sum"


class AvgPooling(_Pooling):
    """The mean of its nodes."""

    _reducer = "mean"


class MaxPooling(_Pooling):
    """The maximum of its nodes."""

    _reducer = "max"


class SortPooling(nn.Module):
    """The `k` nodes with the largest features, end to end, each with its features in rising order. Zeros pad."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        if feat.ndim != 2:
            raise DGLError(f"feat must have two axes, got shape {tuple(feat.shape)}")
        chosen, _ = _nodes(graph, feat).top(feat, feat.amax(1, keepdim=True), self.k, descending=True)
        return chosen.sort(-1).values.flatten(1)


class GlobalAttentionPooling(nn.Module):
    """The sum of `feat_nn` of the nodes, weighted by the softmax of `gate_nn`, which gives one score for each node."""

    def __init__(self, gate_nn: nn.Module, feat_nn: nn.Module | None = None) -> None:
        super().__init__()
        self.gate_nn, self.feat_nn = gate_nn, feat_nn

    def forward(self, graph: DGLGraph, feat: Tensor, get_attention: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        """With `get_attention`, also each node's weight."""
        nodes, scores = _nodes(graph, feat), self.gate_nn(feat)
        if scores.shape[-1] != 1:
            raise DGLError(f"the last axis of gate_nn's output must have size 1, got shape {tuple(scores.shape)}")
        values = feat if self.feat_nn is None else self.feat_nn(feat)
        weights = nodes.softmax(widened(scores))
        pooled = nodes.weighted_sum(values, weights).to(common_type(values, scores))
        return (pooled, weights.to(scores.dtype)) if get_attention else pooled


class WeightAndSum(nn.Module):
    """The sum of the nodes, each weighted by the sigmoid of a linear function of it."""

    def __init__(self, in_feats: int) -> None:
        super().__init__()
        self.in_feats = in_feats
        self.atom_weighting = nn.Sequential(nn.Linear(in_feats, 1), nn.Sigmoid())

    def forward(self, g: DGLGraph, feats: Tensor) -> Tensor:
        return _nodes(g, feats).weighted_sum(feats, self.atom_weighting(feats))


class Set2Set(nn.Module):
    """Vinyals et al.'s readout: an LSTM attends to the nodes `n_iters` times. The result is twice as wide as they."""

    def __init__(self, input_dim: int, n_iters: int, n_layers: int) -> None:
        super().__init__()
        self.input_dim, self.output_dim, self.n_iters, self.n_layers = input_dim, 2 * input_dim, n_iters, n_layers
        self.lstm = nn.LSTM(self.output_dim, input_dim, n_layers)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lstm.reset_parameters()

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """The last query, and beside it what that query read."""
        if feat.shape != (graph.num_nodes(), self.input_dim):
            raise DGLError(f"feat must have shape {(graph.num_nodes(), self.input_dim)}, got {tuple(feat.shape)}")
        nodes, values = _nodes(graph, feat), widened(feat)
        lstm, summary, state = wide_lstm(self.lstm), values.new_zeros(graph.batch_size, self.output_dim), None
        for _ in range(self.n_iters):
            output, state = lstm(summary.unsqueeze(0), state)
            query = widened(output.squeeze(0))
            summary = torch.cat([query, nodes.attend(query, values)], 1)
        return summary.to(feat.dtype)

    def extra_repr(self) -> str:
        return f"n_iters={self.n_iters}"


def _nodes(graph: DGLGraph, feat: Tensor) -> BatchRows:
    if feat.shape[:1] != (graph.num_nodes(),):
        raise DGLError(f"the features must have a row for each of {graph.num_nodes()} nodes, got {tuple(feat.shape)}")
    return BatchRows(graph.batch_num_nodes(), len(feat))
