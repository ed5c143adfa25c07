"""Encodings of a node's place in its graph, which are added to its features."""

import itertools

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, check_choice

__all__ = ["DegreeEncoder", "LapPosEncoder"]


class DegreeEncoder(nn.Module):
    """Graphormer's embedding of a node's "in" or "out" degree, or the sum of "both". A degree of 0 gives zeros."""

    def __init__(self, max_degree: int, embedding_dim: int, direction: str = "both") -> None:
        super().__init__()
        check_choice(direction, "direction", ("in", "out", "both"))
        self.max_degree, self.direction = max_degree, direction
        tables = (nn.Embedding(max_degree + 1, embedding_dim, padding_idx=0) for _ in range(2))
        if direction == "both":
            self.encoder1, self.encoder2 = tables
        else:
            self.encoder = next(tables)

    def forward(self, degrees: Tensor) -> Tensor:
        """`degrees` is `(graphs, nodes)`, or for "both" a stack of two such. Those above `max_degree` count as that."""
        leading = (2,) if self.direction == "both" else ()
        if degrees.ndim < 2 or degrees.shape[:-2] != leading:
            expected = "(2, graphs, nodes)" if leading else "(graphs, nodes)"
            raise DGLError(f"degrees must be {expected} for {self.direction!r}, got {tuple(degrees.shape)}")
        degrees = degrees.clamp(0, self.max_degree)
        return self.encoder1(degrees[0]) + self.encoder2(degrees[1]) if leading else self.encoder(degrees)


class LapPosEncoder(nn.Module):
    """The encoding of GraphGPS, from `k` eigenvalues of the Laplacian and a node's entries in their eigenvectors.

    Each such pair is encoded by a "Transformer" over the node's pairs, or by a perceptron ("DeepSet"). Their sum then
    goes through `num_post_layer` more layers.
    """

    def __init__(
        self,
        model_type: str,
        num_layer: int,
        k: int,
        dim: int,
        n_head: int = 1,
        batch_norm: bool = False,
        num_post_layer: int = 0,
    ) -> None:
        super().__init__()
        check_choice(model_type, "model_type", ("Transformer", "DeepSet"))
        self.model_type = model_type
        self.linear = nn.Linear(2, dim)  # A deep set may replace it, but DGL's later draws follow this one.
        self.pe_encoder: nn.Module
        if model_type == "Transformer":
            layer = nn.TransformerEncoderLayer(dim, n_head, batch_first=True)
            self.pe_encoder = nn.TransformerEncoder(layer, num_layer)
        elif num_layer == 1:
            self.pe_encoder = nn.Sequential(nn.ReLU())
        else:
            self.linear = nn.Linear(2, 2 * dim)
            self.pe_encoder = nn.Sequential(nn.ReLU(), *_perceptron(2 * dim, dim, num_layer - 1))
        self.raw_norm = nn.BatchNorm1d(k) if batch_norm else None
        self.post_mlp = _perceptron(dim, dim, num_post_layer) if num_post_layer > 0 else None

    def forward(self, eigvals: Tensor, eigvecs: Tensor) -> Tensor:
        """From two of `(nodes, k)` to `(nodes, dim)`. An eigenvalue of NaN is padding, for a graph that has too few."""
        pairs, is_padding = torch.stack([eigvecs, eigvals], 2).to(self.linear.weight.dtype), eigvals.isnan()
        pairs = pairs.masked_fill(pairs.isnan(), 0)
        h = self.linear(pairs if self.raw_norm is None else self.raw_norm(pairs))
        if self.model_type == "Transformer":
            h = self.pe_encoder(h, src_key_padding_mask=is_padding)
        else:
            h = self.pe_encoder(h)
        h = h.masked_fill(is_padding.unsqueeze(2), 0).sum(1)
        return h if self.post_mlp is None else self.post_mlp(h)


def _perceptron(first: int, last: int, depth: int) -> nn.Sequential:
    """Each layer ends in a ReLU, and the hidden ones are twice as wide as the last."""
    widths = itertools.pairwise([first, *[2 * last] * (depth - 1), last])
    return nn.Sequential(*(part for sizes in widths for part in (nn.Linear(*sizes), nn.ReLU())))
