"""Convolutions over a dense adjacency matrix, whose rows are destinations and whose columns are sources."""

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.hints import Activation, Features
from tilesparse.dgl.nn.pytorch.conv.parts.common import RELU_GAIN, dropped
from tilesparse.dgl.nn.pytorch.conv.parts.joined import add_product
from tilesparse.dgl.nn.pytorch.conv.propagation import maps_first, polynomial_filter
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, times, wide_products
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import NORMS
from tilesparse.dgl.utils import check_eq_shape, expand_as_pair

__all__ = ["DenseChebConv", "DenseGraphConv", "DenseSAGEConv"]


class DenseGraphConv(nn.Module):
    """`GraphConv`, where a degree is a sum of the matrix's entries, and counts as at least 1."""

    def __init__(
        self, in_feats: int, out_feats: int, norm: str = "both", bias: bool = True, activation: Activation = None
    ) -> None:
        super().__init__()
        check_choice(norm, "norm", ("both", "right", "none"))
        self._in_feats, self._out_feats, self._norm, self._activation = in_feats, out_feats, norm, activation
        self.weight = nn.Parameter(torch.empty(in_feats, out_feats))
        self.bias = nn.Parameter(torch.empty(out_feats)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, adj: Tensor, feat: Tensor) -> Tensor:
        h, (before, after) = widened(feat), NORMS[self._norm]
        adj, dtype = _matrix_for(adj, h), output_type(self, feat, self.bias, feat if after else None)
        is_mapped, bias = maps_first(h, self._out_feats), None if self.bias is None else widened(self.bias)
        with wide_products(h):
            h = times(h, self.weight) if is_mapped else h
            h = times(adj, h * _degree_powers(adj, 0, before) if before else h)
            h = h.mul_(_degree_powers(adj, 1, after)) if after else h
            if not is_mapped:
                h = add_product(bias, h, widened(self.weight))
            elif bias is not None:
                h = h + bias
        h = h.to(dtype)
        return h if self._activation is None else self._activation(h)


class DenseSAGEConv(nn.Module):
    """`SAGEConv` with "gcn": a linear map of the mean of a node and its neighbours."""

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        feat_drop: float = 0.0,
        bias: bool = True,
        norm: Activation = None,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        self._in_feats, self._out_feats, self._norm = in_feats, out_feats, norm
        self.feat_drop = nn.Dropout(feat_drop)
        self.activation = activation
        self.fc = nn.Linear(in_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.fc.weight, RELU_GAIN)

    def forward(self, adj: Tensor, feat: Features) -> Tensor:
        """`feat` is one tensor, or one for the sources and one for the destinations."""
        check_eq_shape(feat)
        dtype, wide = output_type(self, expand_as_pair(feat)[1]), dropped(self.feat_drop, feat)
        src, dst = expand_as_pair(wide)
        adj, is_mapped = _matrix_for(adj, src), is_plain(self.fc, nn.Linear) and maps_first(src, self._out_feats)
        with wide_products(src):
            if is_mapped:
                src = times(src, self.fc.weight.T)
                dst = times(dst, self.fc.weight.T) if isinstance(wide, tuple) else src
            h = times(adj, src).add_(dst).mul_(adj.sum(1, keepdim=True).add_(1).reciprocal_())
            if not is_mapped:
                h = run(self.fc, h)
            elif self.fc.bias is not None:
                h = h + widened(self.fc.bias)
        h = h.to(dtype) if self.activation is None else self.activation(h.to(dtype))
        return h if self._norm is None else self._norm(h)


class DenseChebConv(nn.Module):
    """`ChebConv` without an activation. `W` has a weight for each of the `k` polynomials."""

    def __init__(self, in_feats: int, out_feats: int, k: int, bias: bool = True) -> None:
        super().__init__()
        self._in_feats, self._out_feats, self._k = in_feats, out_feats, k
        self.W = nn.Parameter(torch.empty(k, in_feats, out_feats))
        self.bias = nn.Parameter(torch.empty(out_feats)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weight in self.W.detach():
            nn.init.xavier_normal_(weight, RELU_GAIN)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, adj: Tensor, feat: Tensor, lambda_max: Tensor | float | None = None) -> Tensor:
        """`lambda_max` is the Laplacian's largest eigenvalue. Without it, that is computed."""
        dtype, h = output_type(self, feat, self.bias), widened(feat)
        adj = _matrix_for(adj, h)
        factors = _degree_powers(adj, 1, -0.5)
        if lambda_max is None:
            lambda_max = 1 - torch.linalg.eigvals(factors * adj * factors.T).real.min()
        scale = 2 / (lambda_max.to(h).reshape(()) if isinstance(lambda_max, Tensor) else lambda_max)
        laplacian = adj * (factors * -scale) * factors.T
        laplacian.diagonal().add_(scale - 1)
        bias = None if self.bias is None else widened(self.bias)
        with wide_products(h):
            h = polynomial_filter(lambda x: times(laplacian, x), h, widened(self.W).unbind(), bias, is_chebyshev=True)
        return h.to(dtype)


def _matrix_for(adj: Tensor, features: Tensor) -> Tensor:
    if adj.ndim != 2 or features.shape[:-1] != adj.shape[1:]:
        shapes = f"{tuple(adj.shape)} and {tuple(features.shape)}"
        raise DGLError(f"adj must be (destinations, sources) and the features (sources, width), got {shapes}")
    return adj.to(features)


def _degree_powers(adj: Tensor, axis: int, power: float) -> Tensor:
    """As a column."""
    return adj.sum(axis).clamp(min=1).pow(power).unsqueeze(1)
