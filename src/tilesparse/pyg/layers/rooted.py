"""`SAGEConv` and `GraphConv` in one pass: the neighbours' sum or mean through one map, and the node through another."""

from collections.abc import Sequence
from typing import Literal, cast

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.layers import graphs
from tilesparse.pyg.layers.graphs import Graph
from tilesparse.pyg.layers.products import Unweighted, Weighted
from tilesparse.pyg.layers.small_graphs import is_small
from tilesparse.pyg.layers.stand_in import Features, initialize_if_lazy, is_plain, is_plain_linear, repays_matrix
from tilesparse.pyg.saved import copy_of_input


class _Rooted(Weighted):
    def _in_one_pass(
        self, x: Features, graph: Graph, weights: Tensor | None, size: Sequence[int] | None, maps: list[torch.nn.Module]
    ) -> Tensor | None:
        """`maps` has that of the neighbours, and that of the node itself if there is one."""
        if not (isinstance(x, Tensor) and is_plain(x) and x.is_cpu and x.dim() == 2 and graphs.is_supported(graph)):
            return None
        weights = weights if graphs.is_edge_list(graph) else self._values(graph)
        if (isinstance(graph, Tensor) and is_small(x, graph, weights)) or torch.is_autocast_enabled("cpu"):
            return None
        reduce = self.reduction()
        if (
            reduce not in ("sum", "mean")
            or self.layer.node_dim not in (0, -2)
            or not self._takes(graph, x, weights, reduce)
        ):
            return None
        for each in maps:
            initialize_if_lazy(each, x)
        if not all(map(is_plain_linear, maps)) or any(each.bias is not None for each in maps[1:]):
            return None
        weight, *root = (cast(Tensor, each.weight).T for each in maps)
        has_plain_weights = weights is None or (weights.dtype, weights.dim()) == (x.dtype, 1)
        if not has_plain_weights or (weight.dtype, len(weight)) != (x.dtype, x.shape[1]):
            return None
        sizes = self.sizes(graph, size, x, x.shape[1])
        is_square = sizes is not None and sizes.sources == sizes.destinations
        if not (
            sizes and is_square and repays_matrix(graph, sizes.numbers) and (adjacency := self.adjacency(graph, sizes))
        ):
            return None
        matrix = adjacency.operand(x[:, : weight.shape[1]], weights, graphs.owner_of_values(graph))
        bias, reduction = cast("Tensor | None", maps[0].bias), cast(Literal["sum", "mean"], reduce)
        x = x if root else copy_of_input(x)  # PyG saves `x` too, but only for the root's map.
        return ts.graph_conv(matrix, x, weight, root_weight=root[0] if root else None, bias=bias, reduce=reduction)


class Sage(_Rooted, Unweighted):
    def run(self, x: Features, edge_index: Graph, size: Sequence[int] | None = None) -> object:  # type: ignore[override]
        layer = self.layer
        maps = [layer.lin_l, layer.lin_r] if layer.root_weight else [layer.lin_l]
        found = None if layer.project else self._in_one_pass(x, edge_index, None, size, maps)
        if found is None:
            return super().run(x, edge_index, size)
        return torch.nn.functional.normalize(found, dim=-1) if layer.normalize else found


class GraphConv(_Rooted):
    def run(  # type: ignore[override]
        self, x: Features, edge_index: Graph, edge_weight: Tensor | None = None, size: Sequence[int] | None = None
    ) -> object:
        found = self._in_one_pass(x, edge_index, edge_weight, size, [self.layer.lin_rel, self.layer.lin_root])
        return super().run(x, edge_index, edge_weight, size) if found is None else found
