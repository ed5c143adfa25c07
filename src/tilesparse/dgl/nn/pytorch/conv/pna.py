"""Principal neighbourhood aggregation, of Corso and others, and the directional networks of Beaini and others."""

from collections.abc import Collection, Sequence
from typing import cast

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.nn.pytorch.conv.parts.aggregators import DIRECTIONAL, STATISTICS, Messages
from tilesparse.dgl.nn.pytorch.conv.parts.joined import add_product, blocks_of, edge_features, run_joined, unshared
from tilesparse.dgl.nn.pytorch.conv.propagation import square_relation
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, wide_products
from tilesparse.dgl.ops.kernels import on_edges
from tilesparse.dgl.precision import widened, without_autocast
from tilesparse.dgl.readout import broadcast_nodes
from tilesparse.dgl.relation import Relation

__all__ = ["DGNConv", "PNAConv"]

_SCALERS = {"identity": 0, "amplification": 1, "attenuation": -1}  # the power of `log(degree + 1) / delta`
_NODES_TO_SHARE = 16  # for each degree. With fewer, making a matrix for each degree costs more than it saves.


class PNAConvTower(nn.Module):
    """One slice of the features. `M` makes the messages, and `U` maps a node and their scaled statistics."""

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        edge_feat_size: int = 0,
    ) -> None:
        super().__init__()
        self.in_size, self.out_size, self.edge_feat_size = in_size, out_size, edge_feat_size
        self.aggregators, self.scalers, self.delta = aggregators, scalers, delta
        self.M = nn.Linear(2 * in_size + edge_feat_size, in_size)
        self.U = nn.Linear((1 + len(aggregators) * len(scalers)) * in_size, out_size)
        self.dropout = nn.Dropout(dropout)
        self.batchnorm = nn.BatchNorm1d(out_size)

    def forward(
        self, graph: DGLGraph, node_feat: Tensor, edge_feat: Tensor | None = None, eig_vec: Tensor | None = None
    ) -> Tensor:
        """It takes and gives wide features. The batch norm gets them over the root of their graph's size."""
        relation = graph._relation()
        messages = self._messages(relation, node_feat, edge_feat)
        statistics = [
            messages.statistic(name)
            if eig_vec is None or name in STATISTICS
            else messages.directional(name, eig_vec, node_feat)
            for name in self.aggregators
        ]
        h = self._update(relation, node_feat, torch.cat(statistics, 1))
        h = h * broadcast_nodes(graph, graph.batch_num_nodes().to(h.dtype).rsqrt().unsqueeze(1))
        return self.dropout(run(self.batchnorm, h))

    def _messages(self, relation: Relation, h: Tensor, edge_feat: Tensor | None) -> Messages:
        own = [edge_features(relation, edge_feat, self.edge_feat_size)] if self.edge_feat_size else []
        if not is_plain(self.M, nn.Linear):
            whole = run_joined(self.M, on_edges(relation, "u", h), on_edges(relation, "v", h), *own)
            return Messages(relation, whole, None, is_on_edges=True)
        (of_src, of_dst, of_own), bias = blocks_of(self.M, [self.in_size, self.in_size, self.edge_feat_size])
        varying = add_product(None, h, of_src)
        if own:
            varying = add_product(ts.gather(varying, relation.src), own[0], of_own)
        return Messages(relation, varying, add_product(bias, h, of_dst), is_on_edges=bool(own))

    def _update(self, relation: Relation, h: Tensor, statistics: Tensor) -> Tensor:
        """The scales depend on the degree alone, so nodes of one degree can share one matrix for all the scalers."""
        if len(self.scalers) > 1 and is_plain(self.U, nn.Linear):
            degrees, places = relation.kept("by degree", lambda: relation.degrees("in").unique(return_inverse=True))
            if _NODES_TO_SHARE * len(degrees) <= len(h):
                (of_own, weights), bias = blocks_of(self.U, [self.in_size, self.U.in_features - self.in_size])
                with without_autocast(h):
                    mixed = self._scales(degrees, h.dtype) @ weights.reshape(len(self.scalers), -1)
                mapped = ts.gather_mm(statistics, mixed.unflatten(1, (-1, self.out_size)), places)
                return add_product(bias, h, of_own).add_(mapped)
        scales = self._scales(relation.degrees("in"), h.dtype).split(1, 1)
        return run_joined(self.U, h, *(statistics * each for each in scales))

    def _scales(self, degrees: Tensor, dtype: torch.dtype) -> Tensor:
        """A column for each scaler."""
        amplification = degrees.clamp(min=1).to(dtype).log1p() / self.delta
        return torch.stack([amplification ** _SCALERS[name] for name in self.scalers], 1)


class PNAConv(nn.Module):
    """Several statistics of each node's messages, each under several functions of its degree.

    `aggregators` are among "mean", "sum", "max", "min", "std", "var", "moment3", "moment4" and "moment5". `scalers` are
    among "identity", "amplification" and "attenuation", and `delta` is the training set's mean of `log(degree + 1)`.
    The features are cut into `num_towers` slices with weights of their own. `residual` needs equal sizes.
    """

    _AGGREGATORS: Collection[str] = STATISTICS

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        num_towers: int = 1,
        edge_feat_size: int = 0,
        residual: bool = True,
    ) -> None:
        super().__init__()
        if num_towers < 1 or in_size % num_towers or out_size % num_towers:
            raise DGLError(f"num_towers must divide both sizes, got {num_towers} for {in_size} and {out_size}")
        for name in aggregators:
            check_choice(name, "an aggregator", self._AGGREGATORS)
        for name in scalers:
            check_choice(name, "a scaler", _SCALERS)
        self.in_size, self.out_size, self.edge_feat_size = in_size, out_size, edge_feat_size
        self.tower_in_size, self.tower_out_size = in_size // num_towers, out_size // num_towers
        self.residual = residual and in_size == out_size
        self.use_eig_vec = any(name in DIRECTIONAL for name in aggregators)
        options = self.tower_in_size, self.tower_out_size, aggregators, scalers, delta, dropout, edge_feat_size
        self.towers = nn.ModuleList(PNAConvTower(*options) for _ in range(num_towers))
        self.mixing_layer = nn.Sequential(nn.Linear(out_size, out_size), nn.LeakyReLU())

    def forward(self, graph: DGLGraph, node_feat: Tensor, edge_feat: Tensor | None = None) -> Tensor:
        """`edge_feat` is used if the layer has an `edge_feat_size`."""
        return self._mix_towers(graph, node_feat, edge_feat, None)

    def _mix_towers(self, graph: DGLGraph, feat: Tensor, edge_feat: Tensor | None, eig_vec: Tensor | None) -> Tensor:
        square_relation(graph, feat)
        if feat.shape[1:] != (self.in_size,):
            raise DGLError(f"node_feat must have shape (nodes, {self.in_size}), got {tuple(feat.shape)}")
        dtype, h = output_type(self, feat, feat if self.residual else None), widened(feat)
        with wide_products(h):
            slices = zip(self.towers, unshared(h).chunk(len(self.towers), 1), strict=True)
            mixed = run_joined(self.mixing_layer, *(tower(graph, each, edge_feat, eig_vec) for tower, each in slices))
        return (mixed + h if self.residual else mixed).to(dtype)


class DGNConv(PNAConv):
    """`PNAConv` with further aggregators, which follow the gradient of an eigenvector of the Laplacian.

    For K from 1 to 3, "dirK-av" is the average along the K-th, and "dirK-dx" is the size of the derivative along it.
    """

    _AGGREGATORS = (*STATISTICS, *DIRECTIONAL)

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        num_towers: int = 1,
        edge_feat_size: int = 0,
        residual: bool = True,
    ) -> None:
        super().__init__(in_size, out_size, aggregators, scalers, delta, dropout, num_towers, edge_feat_size, residual)
        for part in self.towers.modules():  # DGL draws these twice, and a seed must give the same ones here.
            if isinstance(part, nn.Linear):
                part.reset_parameters()

    def forward(
        self, graph: DGLGraph, node_feat: Tensor, edge_feat: Tensor | None = None, eig_vec: Tensor | None = None
    ) -> Tensor:
        """`eig_vec` has a column for each eigenvector, and is needed by the directional aggregators alone."""
        if not self.use_eig_vec:
            return self._mix_towers(graph, node_feat, edge_feat, None)
        aggregators = cast(PNAConvTower, self.towers[0]).aggregators
        count = 1 + max(DIRECTIONAL[name][0] for name in aggregators if name in DIRECTIONAL)
        if eig_vec is None or eig_vec.ndim != 2 or len(eig_vec) != len(node_feat) or eig_vec.shape[1] < count:
            got = None if eig_vec is None else tuple(eig_vec.shape)
            raise DGLError(f"eig_vec must have {len(node_feat)} rows and at least {count} columns, got {got}")
        return self._mix_towers(graph, node_feat, edge_feat, eig_vec.to(widened(node_feat[:0]).dtype))
