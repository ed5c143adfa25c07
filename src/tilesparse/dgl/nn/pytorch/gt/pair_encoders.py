"""Encodings of a pair of nodes. Each gives a bias for attention, of `(graphs, nodes, nodes, heads)`."""

import math

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError

__all__ = ["PathEncoder", "SpatialEncoder", "SpatialEncoder3d"]

_LEAST_STD = 0.01


class SpatialEncoder(nn.Module):
    """Graphormer's embedding of the length of a shortest path."""

    def __init__(self, max_dist: int, num_heads: int = 1) -> None:
        super().__init__()
        self.max_dist, self.num_heads = max_dist, num_heads
        self.embedding_table = nn.Embedding(max_dist + 2, num_heads, padding_idx=0)

    def forward(self, dist: Tensor) -> Tensor:
        """A length of -1, for no path or for padding, gives zeros. Those above `max_dist` count as that."""
        return self.embedding_table(dist.clamp(-1, self.max_dist).add_(1))


class PathEncoder(nn.Module):
    """Graphormer's mean over a shortest path of its edges' features, each times a weight for its place on the path."""

    def __init__(self, max_len: int, feat_dim: int, num_heads: int = 1) -> None:
        super().__init__()
        self.max_len, self.feat_dim, self.num_heads = max_len, feat_dim, num_heads
        self.embedding_table = nn.Embedding(max_len * num_heads, feat_dim)

    def forward(self, dist: Tensor, path_data: Tensor) -> Tensor:
        """`dist` has each path's length. `path_data` has up to `max_len` edges for each, padded with zeros."""
        if path_data.ndim != 5 or path_data.shape[3] > self.max_len or path_data.shape[4] != self.feat_dim:
            expected = f"(graphs, nodes, nodes, at most {self.max_len}, {self.feat_dim})"
            raise DGLError(f"path_data must be {expected}, got {tuple(path_data.shape)}")
        weights = self.embedding_table.weight.unflatten(0, (self.max_len, self.num_heads))[: path_data.shape[3]]
        sums = nn.functional.linear(path_data.flatten(3), weights.transpose(0, 1).flatten(1))
        return sums / dist.clamp(1, self.max_len).unsqueeze(-1)


class SpatialEncoder3d(nn.Module):
    """The encoding of Luo and others' Transformer-M: a perceptron of `num_kernels` Gaussians of a distance in space.

    The distance is first scaled by `gamma` and shifted by `beta`, each the sum of a number for either node's type.
    """

    def __init__(self, num_kernels: int, num_heads: int = 1, max_node_type: int = 100) -> None:
        super().__init__()
        self.num_kernels, self.num_heads, self.max_node_type = num_kernels, num_heads, max_node_type
        self.means, self.stds = nn.Parameter(torch.empty(num_kernels)), nn.Parameter(torch.empty(num_kernels))
        self.linear_layer_1 = nn.Linear(num_kernels, num_kernels)
        self.linear_layer_2 = nn.Linear(num_kernels, num_heads)
        # Row 0 is for nodes without types. Then come the types from -1 up for a pair's first node, and for its second.
        self.gamma, self.beta = (nn.Embedding(2 * max_node_type + 3, 1, padding_idx=0) for _ in range(2))
        for each in (self.means, self.stds):
            nn.init.uniform_(each, 0, 3)
        nn.init.ones_(self.gamma.weight)
        nn.init.zeros_(self.beta.weight)

    def forward(self, coord: Tensor, node_type: Tensor | None = None) -> Tensor:
        """`coord` is `(graphs, nodes, 3)`. A node's type is below `max_node_type`, and is -1 for padding."""
        if node_type is None:
            first = second = torch.zeros(coord.shape[:2], dtype=torch.int64, device=coord.device)
        elif ((node_type < -1) | (node_type >= self.max_node_type)).any():
            found = f"{int(node_type.min())} to {int(node_type.max())}"
            raise DGLError(f"node_type must be from -1 to {self.max_node_type - 1}, got {found}")
        else:
            first, second = node_type + 2, node_type + (self.max_node_type + 3)
        scale, shift = (table(first).unsqueeze(2) + table(second).unsqueeze(1) for table in (self.gamma, self.beta))
        distances = shift + scale * torch.cdist(coord, coord).unsqueeze(3)
        sharpness = (self.stds.abs() + _LEAST_STD).reciprocal()
        scores = (distances - self.means) * sharpness
        densities = (scores * scores).mul_(-0.5).exp_() * (sharpness / math.sqrt(math.tau))
        return self.linear_layer_2(nn.functional.gelu(self.linear_layer_1(densities)))
