"""TWIRLS, of Yang and others: layers that unfold gradient descent on an energy of the nodes' features.

The energy is `|Y - X|^2`, plus `lam` times a sum over edges of a function of `|Y[u] - Y[v]|`. Attention is a step of
iteratively reweighted least squares for that function.
"""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph as graph_of
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.nn.pytorch.conv.parts.common import plus
from tilesparse.dgl.nn.pytorch.conv.propagation import (
    Operator,
    at_both_ends,
    square_relation,
    weighted_adjacency,
    with_loops,
)
from tilesparse.dgl.nn.pytorch.wide import output_type, run, wide_products
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import Relation

__all__ = ["TWIRLSConv", "TWIRLSUnfoldingAndAttention"]

_NORMS = {"none": None, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
_LEAST_SQUARE, _LEAST_WEIGHT = 1e-7, 1e-9  # They keep a distance's gradient finite, and a degree positive.


class TWIRLSConv(nn.Module):
    """A perceptron, `prop_step` steps of `TWIRLSUnfoldingAndAttention`, and another perceptron.

    Every node gets exactly one loop. With `attention`, edges are reweighted halfway, and with `attn_bef` at the start.
    If nothing before the steps is learnt or random, every call reuses the first one's `cached_unfolding`.
    """

    def __init__(
        self,
        input_d: int,
        output_d: int,
        hidden_d: int,
        prop_step: int,
        num_mlp_before: int = 1,
        num_mlp_after: int = 1,
        norm: str = "none",
        precond: bool = True,
        alp: float = 0,
        lam: float = 1,
        attention: bool = False,
        tau: float = 0.2,
        T: float = -1,
        p: float = 1,
        use_eta: bool = False,
        attn_bef: bool = False,
        dropout: float = 0.0,
        attn_dropout: float = 0.0,
        inp_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_choice(norm, "norm", _NORMS)
        self.input_d, self.output_d, self.hidden_d, self.inp_dropout = input_d, output_d, hidden_d, inp_dropout
        self.cacheable = not attention and num_mlp_before == 0 and inp_dropout <= 0
        self.cached_unfolding: Tensor | None = None
        width = input_d if num_mlp_before == 0 else output_d if num_mlp_after == 0 else hidden_d  # during the steps
        halfway = prop_step // 2 if attention else -1
        self.mlp_bef = _Perceptron((input_d, hidden_d, width), num_mlp_before, dropout, norm, activates_input=False)
        self.unfolding = TWIRLSUnfoldingAndAttention(
            width, alp, lam, prop_step, halfway, tau, T, p, use_eta, attn_bef, attn_dropout, precond
        )
        is_between = num_mlp_before > 0 and num_mlp_after > 0
        self.mlp_aft = _Perceptron(
            (width, hidden_d, output_d), num_mlp_after, dropout, norm, activates_input=is_between
        )

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        dtype, h = output_type(self, feat, None if self.mlp_aft.layers else feat), self.cached_unfolding
        with wide_products(feat):
            if h is None:
                relation = square_relation(graph, feat)
                looped = relation.kept("one loop each", lambda: _with_one_loop_each(relation))
                h = nn.functional.dropout(widened(feat), max(self.inp_dropout, 0), self.training)
                h = self.unfolding(looped, self.mlp_bef(h))
                self.cached_unfolding = h if self.cacheable else None
            return self.mlp_aft(h).to(dtype)


def _with_one_loop_each(relation: Relation) -> DGLGraph:
    looped = with_loops(relation.taking(relation.src != relation.dst))
    return graph_of((looped.src, looped.dst), num_nodes=relation.num_dst)


class TWIRLSUnfoldingAndAttention(nn.Module):
    """`prop_step` steps of descent, of size `alp`, or if that is 0 of `1 / (lam + 1)`.

    With `precond` the energy's Laplacian is the plain one and the steps have Jacobi's preconditioner. Without, it is
    normalised. Edges are reweighted after `attn_aft` steps, and with `init_att` at the start. `use_eta` learns a
    scale for each of the `d` features in their distances.
    """

    def __init__(
        self,
        d: int,
        alp: float,
        lam: float,
        prop_step: int,
        attn_aft: int = -1,
        tau: float = 0.2,
        T: float = -1,
        p: float = 1,
        use_eta: bool = False,
        init_att: bool = False,
        attn_dropout: float = 0,
        precond: bool = True,
    ) -> None:
        super().__init__()
        self.d, self.prop_step, self.attn_aft, self.precond = d, prop_step, attn_aft, precond
        self.alp, self.lam = alp if alp > 0 else 1 / (lam + 1), lam
        self.prop_layers = nn.ModuleList(_Step() for _ in range(prop_step))
        self.init_attn = _Reweighting(tau, T, p, attn_dropout) if init_att else None
        self.attn_layer = _Reweighting(tau, T, p, attn_dropout) if attn_aft >= 0 else None
        self.etas = nn.Parameter(torch.ones(d)) if use_eta else None

    def forward(self, g: DGLGraph, X: Tensor) -> Tensor:
        """The descent starts from `X`."""
        relation, start = square_relation(g, X), widened(X)
        if self.init_attn is None:
            weighting = start.new_ones(relation.num_edges), relation.degrees("in").to(start.dtype)
        else:
            weighting = self.init_attn(relation, start, self.etas)
        h, terms = start, self._terms(relation, start, *weighting)
        for done, step in enumerate(self.prop_layers):
            if self.attn_layer is not None and 0 < done == self.attn_aft:
                terms = self._terms(relation, start, *self.attn_layer(relation, h, self.etas))
            h = step(h, *terms)
        return h.to(X.dtype)

    def _terms(
        self, relation: Relation, start: Tensor, weights: Tensor, degrees: Tensor
    ) -> tuple[float, Operator, Tensor]:
        """What a `_Step` takes, for edges of these weights."""
        diagonal = self.lam * degrees + (1 - self.lam) if self.precond else degrees
        diagonal = diagonal.masked_fill((degrees == 0) & (diagonal <= 0), 1)
        factors = diagonal.rsqrt()
        adjacency = weighted_adjacency(
            relation, self.alp * self.lam * weights * at_both_ends(relation, factors, factors)
        )
        if self.precond:
            return 1 - self.alp, adjacency, start * (self.alp / diagonal).unsqueeze(1)
        return 1 - self.alp * (self.lam + 1), adjacency, start * self.alp


class _Step(nn.Module):
    """One step of descent, which is an affine map of the features."""

    def forward(self, h: Tensor, own_share: float, adjacency: Operator, offset: Tensor) -> Tensor:
        moved = plus(adjacency(h), offset)
        return moved.add_(h, alpha=own_share) if own_share else moved


class _Reweighting(nn.Module):
    """An edge weighs one over its length to the power `2 - p`: at most `1 / tau`, and nothing if under `1 / T`."""

    def __init__(self, tau: float, T: float, p: float, attn_dropout: float) -> None:
        super().__init__()
        self.tau, self.T, self.p, self.attn_dropout = tau, T, p, attn_dropout

    def forward(self, relation: Relation, h: Tensor, etas: Tensor | None) -> tuple[Tensor, Tensor]:
        """The weights after dropout, and the nodes' degrees before it."""
        h = h if etas is None else h * widened(etas)
        norms = h.square().sum(1)
        squares = ts.sddmm(relation.matrix, norms, norms, op="add") - 2 * ts.sddmm(relation.operand(h), h, h)
        costs = (squares.relu() + _LEAST_SQUARE).pow(1 - self.p / 2).clamp(min=self.tau)
        weights = (costs.reciprocal().masked_fill(costs > self.T, 0) if self.T > 0 else 1 / costs) + _LEAST_WEIGHT
        degrees = ts.aggregate(relation.matrix, E=weights)
        return nn.functional.dropout(weights, self.attn_dropout, self.training), degrees


class _Perceptron(nn.Module):
    """Linear maps of wide features, with a norm, a ReLU and dropout before each but perhaps the first."""

    def __init__(
        self, widths: tuple[int, int, int], depth: int, dropout: float, norm: str, *, activates_input: bool
    ) -> None:
        super().__init__()
        first, hidden, last = widths
        sizes = [first, *[hidden] * (depth - 1), last]
        self.dropout, self._first_activated = dropout, 0 if activates_input else 1
        self.layers = nn.ModuleList(nn.Linear(sizes[at], sizes[at + 1]) for at in range(depth))
        kind = _NORMS[norm]
        self.norms = nn.ModuleList(kind(hidden) for _ in range(self._first_activated, depth)) if kind else None
        self.reset_params()

    def reset_params(self) -> None:
        for name, parameter in self.layers.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_normal_)(parameter)

    def forward(self, h: Tensor) -> Tensor:
        for at, layer in enumerate(self.layers):
            if at >= self._first_activated:
                h = h if self.norms is None else run(self.norms[at - self._first_activated], h)
                h = nn.functional.dropout(h.relu(), self.dropout, self.training)
            h = run(layer, h)
        return h
