"""Layers with gates: the gated graph network, of Li and others, and the gated GCN, of Bresson and Laurent."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation
from tilesparse.dgl.nn.pytorch.conv.parts.bundles import Bundles, bundles_of
from tilesparse.dgl.nn.pytorch.conv.parts.common import RELU_GAIN, both_ends, check_rows, ends_plus_edge
from tilesparse.dgl.nn.pytorch.wide import gru_step, output_type, run, wide_products
from tilesparse.dgl.ops.kernels import reduce_messages
from tilesparse.dgl.precision import widened
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["GatedGCNConv", "GatedGraphConv"]

_LEAST_GATES = 1e-6  # is added to a node's sum of gates, which may be 0


class GatedGraphConv(nn.Module):
    """`n_steps` updates by a GRU, whose input is the sum of the neighbours, each mapped as its edge's type says."""

    def __init__(self, in_feats: int, out_feats: int, n_steps: int, n_etypes: int, bias: bool = True) -> None:
        super().__init__()
        if in_feats > out_feats:
            raise DGLError(f"out_feats must be at least in_feats, got {out_feats} and {in_feats}")
        self._in_feats, self._out_feats, self._n_steps, self._n_etypes = in_feats, out_feats, n_steps, n_etypes
        self.linears = nn.ModuleList(nn.Linear(out_feats, out_feats) for _ in range(n_etypes))
        self.gru = nn.GRUCell(out_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.gru.reset_parameters()
        for linear in self.linears:
            if isinstance(linear, nn.Linear):
                nn.init.xavier_normal_(linear.weight, RELU_GAIN)
                nn.init.zeros_(linear.bias)

    def set_allow_zero_in_degree(self, set_value: bool) -> None:
        """It has no effect, since a node without incoming edges still has its own state."""
        self._allow_zero_in_degree = set_value

    def forward(self, graph: DGLGraph, feat: Tensor, etypes: Tensor | None = None) -> Tensor:
        """`feat` is padded with zeros to `out_feats`. `etypes` has each edge's type, unless there is only one."""
        if not graph.is_homogeneous:
            raise DGLError("the graph must be homogeneous: convert it with dgl.to_homogeneous, and pass the edge types")
        relation = graph._relation()
        if feat.ndim != 2 or len(feat) != relation.num_src or feat.shape[1] > self._out_feats:
            raise DGLError(f"feat must have shape ({relation.num_src}, {self._in_feats}), got {tuple(feat.shape)}")
        if etypes is None and self._n_etypes != 1:
            raise DGLError(f"a layer of {self._n_etypes} edge types needs etypes")
        bundles = None if etypes is None else bundles_of(relation, etypes, self._n_etypes, "out")
        dtype, h = output_type(self, feat, feat), widened(feat)
        h = nn.functional.pad(h, (0, self._out_feats - h.shape[1]))
        with wide_products(h):
            for _ in range(self._n_steps):
                if bundles is None or self._n_etypes == 1:
                    sums = relation.product(run(self.linears[0], h), "none")
                else:
                    sums = self._typed_sums(bundles, h)
                h = gru_step(self.gru, sums, h)
        return h.to(dtype)

    def _typed_sums(self, bundles: Bundles, h: Tensor) -> Tensor:
        """A type without edges is left out, so that an optimiser leaves its map alone."""
        by_type = ts.gather(h, bundles.nodes).split(bundles.indptr.diff().tolist())
        sent = [run(linear, rows) for linear, rows in zip(self.linears, by_type, strict=True) if len(rows)]
        return bundles.edges.product(torch.cat(sent), "none") if sent else torch.zeros_like(h)


class GatedGCNConv(nn.Module):
    """New features for each edge, whose sigmoids weigh each number of the neighbours' mean.

    The residual is left out unless all three widths are equal.
    """

    def __init__(
        self,
        input_feats: int,
        edge_feats: int,
        output_feats: int,
        dropout: float = 0,
        batch_norm: bool = True,
        residual: bool = True,
        activation: Activation = nn.functional.relu,
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.batch_norm, self.residual = batch_norm, residual and input_feats == edge_feats == output_feats
        self.A, self.B, self.D, self.E = (nn.Linear(input_feats, output_feats) for _ in range(4))
        self.C = nn.Linear(edge_feats, output_feats)
        self.bn_node, self.bn_edge = nn.BatchNorm1d(output_feats), nn.BatchNorm1d(output_feats)
        self.activation = activation

    def forward(self, graph: DGLGraph, feat: Tensor, edge_feat: Tensor) -> tuple[Tensor, Tensor]:
        """The nodes' and the edges' new features."""
        relation, (src, dst) = graph._relation(), both_ends(graph, feat)
        check_rows(edge_feat, "edge_feat", relation.num_edges, "edges")
        with wide_products(src):
            own, value = run(self.A, dst), run(self.B, src)
            edges = ends_plus_edge(relation, run(self.D, src), run(self.E, dst), self.C, edge_feat)
        gates = edges.sigmoid()
        totals = reduce_messages(relation, "copy", "sum", None, gates) + _LEAST_GATES
        h = own + reduce_messages(relation, "mul", "sum", value, gates) / totals
        h, edges = (
            self._finish(h, expand_as_pair(feat, graph)[1], self.bn_node),
            self._finish(edges, edge_feat, self.bn_edge),
        )
        return self.dropout(h), self.dropout(edges)

    def _finish(self, h: Tensor, given: Tensor, norm: nn.Module) -> Tensor:
        h = (run(norm, h) if self.batch_norm else h).to(output_type(self, given))
        h = self.activation(h) if self.activation else h
        return given + h if self.residual else h
