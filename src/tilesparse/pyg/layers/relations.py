"""`RGCNConv`. It aggregates for each pair of a relation and a destination that has edges, and multiplies only those."""

from typing import NamedTuple

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.adjacency import Adjacency
from tilesparse.pyg.layers import graphs
from tilesparse.pyg.layers.graphs import Graph
from tilesparse.pyg.layers.products import neighbours
from tilesparse.pyg.layers.stand_in import StandIn, is_plain, repays_matrix

Nodes = Tensor | None  # features, ids, or None for all the ids in order


class _Pairs(NamedTuple):
    """The pairs, in the order of their relations."""

    edges: Adjacency  # a row for each pair, with its edges
    indptr: Tensor  # where each relation's pairs begin
    destinations: Tensor


class Relational(StandIn):
    def run(self, *args: object, **kwargs: object) -> object:
        found = self._forward(*args, **kwargs)  # type: ignore[arg-type]
        return self.layer.forward(*args, **kwargs) if found is None else found

    def _forward(
        self, x: Nodes | tuple[Nodes, Tensor], edge_index: Graph, edge_type: Tensor | None = None
    ) -> Tensor | None:
        layer, reduce = self.layer, self.reduction()
        source, own = x if isinstance(x, tuple) else (x, x)
        if source is None:
            source = torch.arange(layer.in_channels_l, device=layer.weight.device)
        own = source if own is None and not isinstance(x, tuple) else own
        if not graphs.is_supported(edge_index) or own is None or reduce is None or layer.flow != "source_to_target":
            return None
        if not isinstance(edge_index, Tensor):
            edge_type = graphs.values_of(edge_index)
        elif not graphs.is_edge_list(edge_index):
            return None
        has_ids = source.dtype == own.dtype == torch.int64 and source.dim() == own.dim() == 1 and not layer.num_blocks
        has_features = is_plain(source) and is_plain(own) and source.dim() == 2
        if edge_type is None or not (has_ids or has_features):
            return None
        sizes = self.sizes(edge_index, None, (_stub(source), _stub(own)), layer.out_channels)
        if not (sizes and repays_matrix(edge_index, sizes.numbers)):
            return None
        memo = graphs.memo_of_structure(edge_index).of(edge_type)
        key = len(source), len(own), layer.num_relations, layer.in_channels_l, has_ids
        if has_ids and x is not None:
            memo = memo.of(source)
        pairs = memo.get(key, lambda: self._pairs(edge_index, edge_type, source, len(own)))
        if pairs is None:
            return None
        found = ts.scatter(self._messages(pairs, source, reduce, edge_index), pairs.destinations, len(own))
        found = found.to(torch.promote_types(found.dtype, torch.get_default_dtype()))
        if layer.root is not None:
            found = found + (layer.root[own] if has_ids else own @ layer.root)
        return found if layer.bias is None else found + layer.bias

    def _pairs(self, graph: Graph, types: Tensor, source: Tensor, destinations: int) -> _Pairs | None:
        """For nodes that have only ids, the columns are the rows of all the relations' matrices, end to end."""
        (col, row), relations, ids = graphs.edges_of(graph), self.layer.num_relations, self.layer.in_channels_l
        if types.shape != col.shape or types.device != col.device or not _are_below(types, relations):
            return None
        if not (_are_below(col, len(source)) and _are_below(row, destinations)):
            return None
        types, cols = types.long(), len(source)
        if not source.is_floating_point():
            if not _are_below(source, ids):
                return None
            col, cols = types * ids + source[col], relations * ids
        keys, pair_of_edge = torch.unique(types * destinations + row, return_inverse=True)
        indptr = torch.searchsorted(keys, torch.arange(relations + 1, device=keys.device) * destinations)
        return _Pairs(
            Adjacency(ts.from_coo(pair_of_edge, col, shape=(len(keys), cols))), indptr, keys % max(destinations, 1)
        )

    def _messages(self, pairs: _Pairs, source: Tensor, reduce: str, graph: Graph) -> Tensor:
        layer, weight = self.layer, self.layer.weight
        if layer.num_bases is not None:
            weight = torch.tensordot(layer.comp, weight, 1)
        if not source.is_floating_point():
            return neighbours(pairs.edges, weight.flatten(0, 1), None, reduce, graph)
        gathered = neighbours(pairs.edges, source, None, reduce, graph)
        if layer.num_blocks is None:
            return ts.segment_mm(gathered, weight, pairs.indptr)
        blocks = zip(gathered.chunk(layer.num_blocks, 1), weight.unbind(1), strict=True)
        return torch.cat([ts.segment_mm(columns, matrices, pairs.indptr) for columns, matrices in blocks], 1)


def _stub(nodes: Tensor) -> Tensor:
    """Features without numbers, for as many nodes."""
    return torch.empty(len(nodes), 0, device=nodes.device)


def _are_below(ids: Tensor, bound: int) -> bool:
    return bool(((ids >= 0) & (ids < bound) & (ids == ids.long())).all())
