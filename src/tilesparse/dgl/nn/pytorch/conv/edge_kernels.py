"""Layers whose matrix depends on the edge: Gilmer and others' edge network, and Monti and others' Gaussian mixture.

Where an edge's matrix is a mixture of shared ones, each node sums its neighbours once for each of those, and a single
dense product follows.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Features, Widths
from tilesparse.dgl.nn.pytorch.conv.parts.common import RELU_GAIN, NeedsEdges, both_ends, check_rows, weighted_sum
from tilesparse.dgl.nn.pytorch.wide import is_bare_linear, is_plain, output_type, run, times, wide_products
from tilesparse.dgl.ops.kernels import on_edges, reduce_messages
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["GMMConv", "NNConv"]

# How many times larger than the edges' matrices the nodes' sums may be. They still save most of the multiply-adds.
_ROOM_FOR_SUMS = 2


class _EdgeKernels(nn.Module):
    """What both layers have: an aggregator, and then a residual and a bias."""

    res_fc: nn.Module | None

    def __init__(self, in_feats: Widths, out_feats: int, aggregator_type: str) -> None:
        super().__init__()
        check_choice(aggregator_type, "aggregator_type", ("sum", "mean", "max"))
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats, self._aggre_type = out_feats, aggregator_type

    def _add_residual_and_bias(self, residual: bool, bias: bool) -> None:
        sizes = self._in_dst_feats, self._out_feats
        self.res_fc = None
        if residual:
            self.res_fc = nn.Identity() if sizes[0] == sizes[1] else nn.Linear(*sizes, bias=False)
        self.bias = nn.Parameter(torch.empty(self._out_feats)) if bias else None

    def reset_parameters(self) -> None:
        if isinstance(self.res_fc, nn.Linear):
            nn.init.xavier_normal_(self.res_fc.weight, RELU_GAIN)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def _sources(self, relation: Relation, feat: Features) -> Tensor:
        src: Tensor = expand_as_pair(feat)[0]
        shape = relation.num_src, self._in_src_feats
        if src.shape != shape:
            raise DGLError(f"the sources' features must have shape {shape}, got {tuple(src.shape)}")
        return widened(src)

    def _finish(self, graph: DGLGraph, feat: Features, h: Tensor) -> Tensor:
        """`h` is the messages' sum, or their maximum."""
        h = graph._relation().scale(h, "in", -1) if self._aggre_type == "mean" else h
        with wide_products(h):
            h = h if self.res_fc is None else h + run(self.res_fc, both_ends(graph, feat)[1])
        h = h if self.bias is None else h + widened(self.bias)
        src, dst = expand_as_pair(feat)
        return h.to(output_type(self, src, self.bias, dst if isinstance(self.res_fc, nn.Identity) else None))


class NNConv(_EdgeKernels):
    """The neighbours, each times the matrix of `(in_feats, out_feats)` that `edge_func` makes of its edge's features.

    As in DGL, "max" takes the maximum of each term of those products, and then adds the terms.
    """

    def __init__(
        self,
        in_feats: Widths,
        out_feats: int,
        edge_func: Callable[[Tensor], Tensor],
        aggregator_type: str = "mean",
        residual: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(in_feats, out_feats, aggregator_type)
        self.edge_func = edge_func
        self._add_residual_and_bias(residual, bias)
        self.reset_parameters()

    def forward(self, graph: DGLGraph, feat: Features, efeat: Tensor) -> Tensor:
        """No edge gets a matrix of its own if `edge_func` ends in a `Linear`, in a sum or a mean."""
        relation = graph._relation()
        check_rows(efeat, "efeat", relation.num_edges, "edges")
        src, steps = self._sources(relation, feat), _steps_of(self.edge_func)
        with wide_products(src):
            last = steps[-1]
            if isinstance(last, nn.Linear) and self._is_mixture(relation, last):
                h = self._sum_of_mixtures(relation, src, _run_all(steps[:-1], efeat), last)
            else:
                h = self._reduce_products(relation, src, _run_all(steps, efeat))
        return self._finish(graph, feat, h)

    def _is_mixture(self, relation: Relation, last: nn.Linear) -> bool:
        """Whether to treat the last step's input as the shares of a mixture."""
        is_linear = is_plain(last, nn.Linear) and last.out_features == self._in_src_feats * self._out_feats
        fits = relation.num_dst * last.in_features <= _ROOM_FOR_SUMS * relation.num_edges * self._out_feats
        return is_linear and fits and self._aggre_type != "max"

    def _sum_of_mixtures(self, relation: Relation, src: Tensor, shares: Tensor, last: nn.Linear) -> Tensor:
        shares, matrices = shares.reshape(relation.num_edges, last.in_features), widened(last.weight).T
        if last.bias is not None:  # It is one more matrix, whose share is always 1.
            shares, matrices = (
                nn.functional.pad(shares, (0, 1), value=1),
                torch.cat([matrices, widened(last.bias)[None]]),
            )
        return times(weighted_sum(relation, src.unsqueeze(1), shares).flatten(1), matrices.reshape(-1, self._out_feats))

    def _reduce_products(self, relation: Relation, src: Tensor, matrices: Tensor) -> Tensor:
        shape = torch.Size((relation.num_edges, self._in_src_feats, self._out_feats))
        if matrices.numel() != shape.numel():
            raise DGLError(f"edge_func must give the numbers for shape {tuple(shape)}, got {tuple(matrices.shape)}")
        if self._aggre_type == "max":
            return reduce_messages(relation, "mul", "max", src.unsqueeze(-1), matrices.reshape(shape)).sum(1)
        messages = widened(on_edges(relation, "u", src).unsqueeze(1) @ matrices.reshape(shape))
        return reduce_messages(relation, "copy", "sum", None, messages.squeeze(1))


class GMMConv(_EdgeKernels, NeedsEdges):
    """The neighbours, each times `n_kernels` matrices that are weighted by Gaussians of its edge's coordinates.

    As in DGL, "max" takes the maximum for each kernel, and then adds the kernels.
    """

    def __init__(
        self,
        in_feats: Widths,
        out_feats: int,
        dim: int,
        n_kernels: int,
        aggregator_type: str = "sum",
        residual: bool = False,
        bias: bool = True,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(in_feats, out_feats, aggregator_type)
        self._dim, self._n_kernels, self._allow_zero_in_degree = dim, n_kernels, allow_zero_in_degree
        self.mu, self.inv_sigma = (nn.Parameter(torch.empty(n_kernels, dim)) for _ in range(2))
        self.fc = nn.Linear(self._in_src_feats, n_kernels * out_feats, bias=False)
        self._add_residual_and_bias(residual, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_normal_(self.fc.weight, RELU_GAIN)
        super().reset_parameters()
        nn.init.normal_(self.mu, 0, 0.1)
        nn.init.ones_(self.inv_sigma)

    def forward(self, graph: DGLGraph, feat: Features, pseudo: Tensor) -> Tensor:
        """`pseudo` has each edge's coordinates, as `(edges, dim)`."""
        relation = self._relation_of(graph)
        shape = relation.num_edges, self._dim
        if pseudo.shape[:1] != shape[:1] or pseudo.shape[1:].numel() != self._dim:
            raise DGLError(f"pseudo must have shape {shape}, got {tuple(pseudo.shape)}")
        src = self._sources(relation, feat)
        shares, kernels = self._gaussians(pseudo.reshape(shape).to(src.dtype)), (self._n_kernels, self._out_feats)
        is_linear = is_bare_linear(self.fc) and self._aggre_type != "max"
        with wide_products(src):
            if is_linear and self._in_src_feats <= self._out_feats:  # The sum is taken at the narrower width.
                matrices = self.fc.weight.unflatten(0, kernels).transpose(1, 2).flatten(0, 1)
                h = times(weighted_sum(relation, src.unsqueeze(1), shares).flatten(1), matrices)
            else:
                sent, reducer = run(self.fc, src).unflatten(1, kernels), "max" if self._aggre_type == "max" else "sum"
                h = reduce_messages(relation, "mul", reducer, sent, shares.unsqueeze(-1)).sum(1)
        return self._finish(graph, feat, h)

    def _gaussians(self, pseudo: Tensor) -> Tensor:
        """Each edge's weight in each kernel. The edges are the last axis meanwhile, since the others are short."""
        offsets = pseudo.T.contiguous() - widened(self.mu).unsqueeze(-1)
        rates = -0.5 * widened(self.inv_sigma).square().unsqueeze(-1)
        return (offsets.square() * rates).sum(1).exp().T.contiguous()


def _steps_of(function: Callable[[Tensor], Tensor]) -> list[Callable[[Tensor], Tensor]]:
    """The parts of a plain `Sequential`, or else the function itself."""
    if isinstance(function, nn.Sequential) and is_plain(function, nn.Sequential) and len(function):
        return [step for part in function for step in _steps_of(part)]
    return [function]


def _run_all(steps: list[Callable[[Tensor], Tensor]], features: Tensor) -> Tensor:
    """The user's steps in turn, in the user's types, with a wide result."""
    for step in steps:
        features = step(features)
    return widened(features)
