"""The three forms of a graph that PyG's layers take, and what is remembered of each.

They are an `edge_index`, a `SparseTensor` and a sparse tensor of PyTorch. The last two have a row for each destination.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import torch
import torch_geometric
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.adjacency import Adjacency, adjacency_of_csr, memo_of_csr
from tilesparse.pyg.memo import Memo, mark_private, memo_of

if TYPE_CHECKING:
    from tilesparse.pyg.torch_sparse import SparseTensor

Graph: TypeAlias = "Tensor | SparseTensor"
F = TypeVar("F", bound=Callable[..., object])


def is_edge_list(graph: object) -> bool:
    return isinstance(graph, Tensor) and graph.layout == torch.strided


def is_supported(graph: object) -> bool:
    """Whether this is a graph in one of the three forms, without batches or blocks."""
    if not isinstance(graph, Tensor):
        return isinstance(graph, torch_geometric.typing.SparseTensor)
    if graph.layout == torch.strided:
        is_list = graph.dim() == 2 and len(graph) == 2 and graph.dtype in (torch.int32, torch.int64)
        return is_list and type(graph) in (Tensor, torch_geometric.EdgeIndex) and not graph.is_meta
    is_coordinates = graph.layout == torch.sparse_coo and graph.is_coalesced()
    return graph.dim() == 2 and not graph.dense_dim() and (is_coordinates or graph.layout == torch.sparse_csr)


def edge_count(graph: Graph) -> int:
    if not isinstance(graph, Tensor):
        return graph.nnz()
    return graph.shape[1] if graph.layout == torch.strided else len(graph.values())


def values_of(graph: Graph) -> Tensor | None:
    """A sparse matrix's values."""
    if not isinstance(graph, Tensor):
        return graph.storage.value()
    return None if graph.layout == torch.strided else graph.values()


def owner_of_values(graph: Graph) -> Tensor | None:
    """A sparse tensor of PyTorch, which gives a new view of its values each time."""
    return graph if isinstance(graph, Tensor) and graph.layout != torch.strided else None


def memo_of_structure(graph: Graph) -> Memo:
    """The memo that lasts while the graph does, and has the same edges."""
    if not isinstance(graph, Tensor):
        return memo_of_csr(*graph.csr()[:2])
    if graph.layout == torch.strided:
        is_plain = type(graph) is Tensor
        return memo_of(graph) if is_plain else memo_of(cast("torch_geometric.EdgeIndex", graph).as_tensor())
    parts = (graph.indices(),) if graph.layout == torch.sparse_coo else (graph.crow_indices(), graph.col_indices())
    return memo_of(graph, *parts)


def adjacency_of(graph: Graph, memo: Memo, sources: int, destinations: int, is_reversed: bool) -> Adjacency:
    """The matrix of a graph with that memo. It raises ValueError if a node is out of range."""
    if not isinstance(graph, Tensor):
        return adjacency_of_csr(*graph.csr()[:2], sources, memo)

    def make() -> Adjacency:
        if graph.layout == torch.sparse_csr:
            return Adjacency(ts.from_csr(graph.crow_indices(), graph.col_indices(), shape=graph.shape))
        first, second = edges_of(graph)
        ends = (second, first) if is_reversed else (first, second)
        return Adjacency(ts.from_edge_index(ends, num_nodes=(sources, destinations)))

    return memo.get((sources, destinations, is_reversed), make)


def edges_of(graph: Graph) -> tuple[Tensor, Tensor]:
    """Each edge's source and destination."""
    if not isinstance(graph, Tensor):
        row, col, _ = graph.coo()
    elif graph.layout == torch.strided:
        col, row = graph if type(graph) is Tensor else cast("torch_geometric.EdgeIndex", graph).as_tensor()
    elif graph.layout == torch.sparse_coo:
        row, col = graph.indices()
    else:
        row, col = torch.repeat_interleave(graph.crow_indices().diff()), graph.col_indices()
    return col, row


def remembered(prepare: F) -> F:
    """One of PyG's functions that prepare a graph, such as `gcn_norm`, run once for each graph and arguments.

    Its result is a graph, or a graph and its weights. Those are shared between calls, so no user may get hold of them.
    """

    @functools.wraps(prepare)
    def call(graph: Graph, *args: object, **kwargs: object) -> object:
        if not is_supported(graph):
            return prepare(graph, *args, **kwargs)
        arguments, memo = (values_of(graph), _metadata(graph), *args, *kwargs.values()), memo_of_structure(graph)
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        key = prepare.__name__, *kwargs, *(Tensor if isinstance(each, Tensor) else each for each in arguments)
        if any(type(each).__hash__ is None for each in key):  # such as a list or NumPy's array
            return prepare(graph, *args, **kwargs)
        if any(tensor.requires_grad or tensor.dim() > 1 for tensor in tensors):
            # Weights that are learnt, and features of edges, are prepared afresh. The edges come out the same.
            prepared = prepare(graph, *args, **kwargs)
            if not is_edge_list(graph):
                return prepared
            edges, weights = cast("tuple[Tensor, Tensor]", prepared)
            return memo.get(("edges", key), lambda: _private(edges)), weights
        if is_edge_list(graph):
            for tensor in tensors:
                memo = memo.of(tensor)
        else:  # Each call may give a new view of the values, so they cannot be the key.
            memo = memo.of(graph if isinstance(graph, Tensor) else graph.csr()[1], *tensors)
        return memo.get(key, lambda: _private(prepare(graph, *args, **kwargs)))

    return cast(F, call)


def _private(prepared: object) -> object:
    """A copy, which also cannot keep the original graph alive."""
    if isinstance(prepared, tuple):
        return tuple(_private(each) for each in prepared)
    if prepared is None:
        return None
    copy = cast("Graph", prepared).clone()
    if not isinstance(copy, Tensor):
        owners = [each for each in copy.csr() if each is not None]
    else:
        owners = [copy.as_tensor() if isinstance(copy, torch_geometric.EdgeIndex) else copy]
    for owner in owners:
        mark_private(owner)
    return copy


def _metadata(graph: Graph) -> object:
    """What a graph says of itself, beside its edges and values."""
    if isinstance(graph, torch_geometric.EdgeIndex):
        return graph.sparse_size(), graph.sort_order, graph.is_undirected
    return graph.shape if isinstance(graph, Tensor) else graph.sparse_sizes()
