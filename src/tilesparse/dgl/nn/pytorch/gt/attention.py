"""Attention between all the nodes of a graph.

Nodes' features are `(graphs, nodes, width)`, and those of pairs are `(graphs, queries, keys, width)`. Inside a layer
the heads come before the pairs, as matrix products and the softmax prefer.
"""

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, check_choice

__all__ = ["BiasedMHA", "EGTLayer", "GraphormerLayer"]

_RELU, _ELU = nn.ReLU(), nn.ELU()
_LARGEST_PRODUCT = 5  # of a query and a key in EGT


class BiasedMHA(nn.Module):
    """Graphormer's multi-head attention, where a bias for each pair of nodes is added to its score ("add") or "mul"."""

    def __init__(
        self, feat_size: int, num_heads: int, bias: bool = True, attn_bias_type: str = "add", attn_drop: float = 0.1
    ) -> None:
        super().__init__()
        check_choice(attn_bias_type, "attn_bias_type", ("add", "mul"))
        self.feat_size, self.num_heads, self.attn_bias_type = feat_size, num_heads, attn_bias_type
        self.head_dim = _head_width(feat_size, num_heads)
        self.scaling = self.head_dim**-0.5
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(feat_size, feat_size, bias=bias) for _ in range(4)
        )
        self.dropout = nn.Dropout(attn_drop)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for projection in (self.q_proj, self.k_proj, self.v_proj):
            nn.init.xavier_uniform_(projection.weight, 2**-0.5)
        nn.init.xavier_uniform_(self.out_proj.weight)
        if self.out_proj.bias is not None:
            nn.init.zeros_(self.out_proj.bias)

    def forward(self, ndata: Tensor, attn_bias: Tensor | None = None, attn_mask: Tensor | None = None) -> Tensor:
        """`attn_bias` has a number for each pair and head.

        `attn_mask` is true for the pairs that are left out. A node must keep one, or its result is NaN.
        """
        query, key, value = (
            projection(ndata).unflatten(2, (self.num_heads, self.head_dim)).transpose(1, 2)
            for projection in (self.q_proj, self.k_proj, self.v_proj)
        )
        scores = (query * self.scaling) @ key.mT
        if attn_bias is not None:
            bias = attn_bias.expand(*scores.movedim(1, 3).shape).movedim(3, 1)
            scores = scores + bias if self.attn_bias_type == "add" else scores * bias
        if attn_mask is not None:
            is_left_out = attn_mask.bool().reshape(*attn_mask.shape, *[1] * (4 - attn_mask.ndim))
            scores.masked_fill_(is_left_out.movedim(3, 1), -torch.inf)
        return self.out_proj((self.dropout(scores.softmax(3)) @ value).transpose(1, 2).flatten(2))


class GraphormerLayer(nn.Module):
    """The layer of Ying and others: `BiasedMHA` and a perceptron, each with a residual.

    Each has a layer norm after its residual, or with `norm_first` on its input.
    """

    def __init__(
        self,
        feat_size: int,
        hidden_size: int,
        num_heads: int,
        attn_bias_type: str = "add",
        norm_first: bool = False,
        dropout: float = 0.1,
        attn_dropout: float = 0.1,
        activation: nn.Module = _RELU,
    ) -> None:
        super().__init__()
        self.norm_first = norm_first
        self.attn = BiasedMHA(feat_size, num_heads, attn_bias_type=attn_bias_type, attn_drop=attn_dropout)
        widen, narrow = nn.Linear(feat_size, hidden_size), nn.Linear(hidden_size, feat_size)
        self.ffn = nn.Sequential(widen, activation, nn.Dropout(dropout), narrow, nn.Dropout(dropout))
        self.dropout = nn.Dropout(dropout)
        self.attn_layer_norm, self.ffn_layer_norm = nn.LayerNorm(feat_size), nn.LayerNorm(feat_size)

    def forward(self, nfeat: Tensor, attn_bias: Tensor | None = None, attn_mask: Tensor | None = None) -> Tensor:
        """The bias and the mask are those of `BiasedMHA`."""
        if self.norm_first:
            h = nfeat + self.dropout(self.attn(self.attn_layer_norm(nfeat), attn_bias, attn_mask))
            return h + self.ffn(self.ffn_layer_norm(h))
        h = self.attn_layer_norm(nfeat + self.dropout(self.attn(nfeat, attn_bias, attn_mask)))
        return self.ffn_layer_norm(h + self.ffn(h))


class EGTLayer(nn.Module):
    """The edge-augmented transformer of Hussain, Zaki and Subramanian.

    Each pair's features bias its score and gate its weight, and with `edge_update` the scores update them. A node's sum
    is scaled by the logarithm of 1 plus its gates, unless it is among the first `num_virtual_nodes`.
    """

    def __init__(
        self,
        feat_size: int,
        edge_feat_size: int,
        num_heads: int,
        num_virtual_nodes: int,
        dropout: float = 0,
        attn_dropout: float = 0,
        activation: nn.Module = _ELU,
        edge_update: bool = True,
    ) -> None:
        super().__init__()
        self.num_heads, self.num_virtual_nodes, self.edge_update = num_heads, num_virtual_nodes, edge_update
        self.dot_dim = _head_width(feat_size, num_heads)

        def perceptron(width: int) -> nn.Sequential:
            first, second = nn.Linear(width, width), nn.Linear(width, width)
            return nn.Sequential(nn.LayerNorm(width), first, activation, second, nn.Dropout(dropout))

        self.mha_ln_h, self.mha_ln_e = nn.LayerNorm(feat_size), nn.LayerNorm(edge_feat_size)
        self.edge_input = nn.Linear(edge_feat_size, num_heads)
        self.qkv_proj = nn.Linear(feat_size, 3 * feat_size)
        self.gate = nn.Linear(edge_feat_size, num_heads)
        self.attn_dropout = nn.Dropout(attn_dropout)
        self.node_output, self.mha_dropout_h = nn.Linear(feat_size, feat_size), nn.Dropout(dropout)
        self.node_ffn = perceptron(feat_size)
        if edge_update:
            self.edge_output, self.mha_dropout_e = nn.Linear(num_heads, edge_feat_size), nn.Dropout(dropout)
            self.edge_ffn = perceptron(edge_feat_size)

    def forward(self, nfeat: Tensor, efeat: Tensor, mask: Tensor | None = None) -> Tensor | tuple[Tensor, Tensor]:
        """The nodes' features, and with `edge_update` the pairs' too. `mask` is very negative to leave a pair out."""
        pairs = self.mha_ln_e(efeat)
        projected = self.qkv_proj(self.mha_ln_h(nfeat)).unflatten(2, (3, self.dot_dim, self.num_heads))
        query, key, value = projected.permute(2, 0, 4, 1, 3).contiguous()
        scores = (query @ key.mT).clamp(-_LARGEST_PRODUCT, _LARGEST_PRODUCT) + self.edge_input(pairs).movedim(3, 1)
        logits, gates = scores, self.gate(pairs).movedim(3, 1).contiguous()
        if mask is not None:
            logits, gates = logits + mask.unsqueeze(-3), gates + mask.unsqueeze(-3)
        gates = gates.sigmoid()
        scales = gates.sum(3, keepdim=True).log1p()
        scales[:, :, : self.num_virtual_nodes] = 1
        attended = (self.attn_dropout(logits.softmax(3) * gates) @ value) * scales
        h = nfeat + self.mha_dropout_h(self.node_output(attended.permute(0, 2, 3, 1).flatten(2)))
        h = h + self.node_ffn(h)
        if not self.edge_update:
            return h
        pairs = efeat + self.mha_dropout_e(self.edge_output(scores.movedim(1, 3).contiguous()))
        return h, pairs + self.edge_ffn(pairs)


def _head_width(feat_size: int, num_heads: int) -> int:
    if num_heads < 1 or feat_size % num_heads:
        raise DGLError(f"num_heads must divide feat_size, got {num_heads} and {feat_size}")
    return feat_size // num_heads
