"""The neighbour samplers and the random walk of `torch.ops.torch_sparse`. The graph's tensors are read in place."""

from typing import cast

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.api.structure.sample_neighbors import Sample
from tilesparse.pyg.operators import operator

EdgeType = tuple[str, str, str]
Tensors = dict[str, Tensor]  # by node type, or by an edge type's three names joined by "__"
TypedSample = tuple[Tensors, Tensors, Tensors, Tensors]  # the nodes, and the edges' sources, destinations and ids

_TENSORS = "Dict(str, Tensor)"
_TYPED_GRAPH = (
    f"str[] node_types, (str, str, str)[] edge_types, {_TENSORS} colptr_dict, {_TENSORS} row_dict, "
    f"{_TENSORS} input_node_dict, Dict(str, int[]) num_neighbors_dict"
)
_TYPED_SAMPLE = f"({_TENSORS}, {_TENSORS}, {_TENSORS}, {_TENSORS})"
_HGT_FANOUT = 50  # torch_sparse looks at no more of a node's edges than this.


@operator("torch_sparse::random_walk(Tensor rowptr, Tensor col, Tensor start, int walk_length) -> Tensor")
def random_walk(rowptr: Tensor, col: Tensor, start: Tensor, walk_length: int) -> Tensor:
    """The nodes of a uniform walk from each start, as (starts, walk_length + 1). A walk stays at a dead end."""
    return cast(Tensor, ts.random_walk(ts.CsrView(rowptr, col), start, walk_length).nodes)


@operator(
    "torch_sparse::neighbor_sample(Tensor colptr, Tensor row, Tensor input_node, int[] num_neighbors, bool replace, "
    "bool directed) -> (Tensor, Tensor, Tensor, Tensor)"
)
def neighbor_sample(
    colptr: Tensor, row: Tensor, input_node: Tensor, num_neighbors: list[int], replace: bool, directed: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The nodes, and the edges' renumbered sources, destinations and ids: those drawn, or all between the nodes."""
    fanouts = [max(count, -1) for count in num_neighbors]
    found = ts.sample_neighbors(ts.CsrView(colptr, row), input_node, fanouts, replace=replace, induced=not directed)
    return found.nodes, found.col, found.row, found.entry_ids


@operator(
    f"torch_sparse::hetero_neighbor_sample({_TYPED_GRAPH}, int num_hops, bool replace, bool directed) "
    f"-> {_TYPED_SAMPLE}"
)
def hetero_neighbor_sample(
    node_types: list[str],
    edge_types: list[EdgeType],
    colptr_dict: Tensors,
    row_dict: Tensors,
    input_node_dict: Tensors,
    num_neighbors_dict: dict[str, list[int]],
    num_hops: int,
    replace: bool,
    directed: bool,
) -> TypedSample:
    """`neighbor_sample` for a graph with types."""
    views, start = _views(edge_types, colptr_dict, row_dict), _with_every_type(input_node_dict, node_types)
    fanouts = _fanouts(views, num_neighbors_dict, num_hops)
    return _by_name(ts.sample_neighbors(views, start, fanouts, replace=replace, induced=not directed))


@operator(
    f"torch_sparse::hetero_temporal_neighbor_sample({_TYPED_GRAPH}, {_TENSORS} node_time_dict, int num_hops, "
    f"bool replace, bool directed) -> {_TYPED_SAMPLE}"
)
def hetero_temporal_neighbor_sample(
    node_types: list[str],
    edge_types: list[EdgeType],
    colptr_dict: Tensors,
    row_dict: Tensors,
    input_node_dict: Tensors,
    num_neighbors_dict: dict[str, list[int]],
    node_time_dict: Tensors,
    num_hops: int,
    replace: bool,
    directed: bool,
) -> TypedSample:
    """The same with a subgraph for each input node, of nodes that are no later than it. Times may be in any order."""
    views, start = _views(edge_types, colptr_dict, row_dict), _with_every_type(input_node_dict, node_types)
    found = ts.sample_neighbors(
        views,
        start,
        _fanouts(views, num_neighbors_dict, num_hops),
        replace=replace,
        disjoint=True,
        induced=not directed,
        node_times={kind: times for kind, times in node_time_dict.items() if kind in start},
    )
    return _by_name(found)


@operator(
    f"torch_sparse::hgt_sample({_TENSORS} colptr_dict, {_TENSORS} row_dict, {_TENSORS} input_node_dict, "
    f"Dict(str, int[]) num_samples_dict, int num_hops) -> {_TYPED_SAMPLE}"
)
def hgt_sample(
    colptr_dict: Tensors,
    row_dict: Tensors,
    input_node_dict: Tensors,
    num_samples_dict: dict[str, list[int]],
    num_hops: int,
) -> TypedSample:
    """The sampler of the Heterogeneous Graph Transformer (Hu et al., 2020), which adds so many nodes of a type a hop.

    Each sampled node shares a budget of 1 among its neighbours of each edge type. A hop draws new nodes in proportion
    to the squares of their budgets. The result has the edges between the nodes, and no node type that is empty.
    """
    views = _views([cast(EdgeType, tuple(name.split("__"))) for name in colptr_dict], colptr_dict, row_dict)
    nodes = _with_every_type(input_node_dict, [*num_samples_dict, *(end for kind in views for end in kind[::2])])
    for hop in range(num_hops):
        near = ts.sample_neighbors(views, nodes, [_HGT_FANOUT])
        budgets = {kind: ids.new_zeros(len(ids), dtype=torch.float32) for kind, ids in near.nodes.items()}
        for kind, row in near.row.items():
            if len(row):
                budgets[kind[0]].index_add_(0, near.col[kind], (1 / row.bincount().float()).index_select(0, row))
        for kind, counts in num_samples_dict.items():
            known = len(nodes[kind])
            fresh, budget = near.nodes[kind][known:], budgets[kind][known:]
            if 0 <= counts[hop] < len(fresh):  # The first to finish an exponential race are a draw without replacement.
                waits = -torch.rand_like(budget).log()
                fresh = fresh[(budget.square() / waits).topk(counts[hop], sorted=False).indices]
            nodes[kind] = torch.cat([nodes[kind], fresh])
    _, sources, destinations, edge_ids = _by_name(ts.sample_neighbors(views, nodes, [_HGT_FANOUT]))
    for name, kind in zip(sources, views, strict=True):
        kept = (sources[name] < len(nodes[kind[0]])).nonzero().view(-1)
        for part in (sources, destinations, edge_ids):
            part[name] = part[name].index_select(0, kept)
    return {kind: ids for kind, ids in nodes.items() if len(ids)}, sources, destinations, edge_ids


@operator(
    "torch_sparse::ego_k_hop_sample_adj(Tensor rowptr, Tensor col, Tensor idx, int depth, int num_neighbors, "
    "bool replace) -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)"
)
def ego_k_hop_sample_adj(
    rowptr: Tensor, col: Tensor, idx: Tensor, depth: int, num_neighbors: int, replace: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """For each of `idx`, the subgraph that a sampled tree induces. A node is expanded as often as it is reached.

    Returns the subgraphs' joint `rowptr` and `col`; their nodes, sorted within each; their edges' ids; pointers to each
    one's nodes; and the place of each root.
    """
    view, size = ts.CsrView(rowptr, col), len(rowptr)
    ts.sample_neighbors(view, idx, [], seed=0)  # A root out of range would pass for a node of the next tree.
    levels = [torch.arange(len(idx), device=idx.device) * size + idx]
    for _ in range(depth):
        levels.append(_children(view, levels[-1], size, max(num_neighbors, -1), replace))
    keys = torch.unique(torch.cat(levels))
    trees = keys // size
    found = ts.sample_neighbors(view, keys % size, [], disjoint=True, batch=trees, induced=True, seed=0)
    pointers, tree_pointers = _pointers(found.row, len(keys)), _pointers(trees, len(idx))
    return pointers, found.col, found.nodes, found.entry_ids, tree_pointers, torch.searchsorted(keys, levels[0])


def _children(view: ts.CsrView, keys: Tensor, size: int, fanout: int, replace: bool) -> Tensor:
    """The next level of some trees, as keys `tree * size + node`. A short row gives all it has, even with `replace`."""
    groups = [(keys, False)]
    if replace:
        rowptr, nodes = cast(Tensor, view.indptr), keys % size
        is_long = rowptr[nodes + 1] - rowptr[nodes] > fanout
        groups = [(keys[~is_long], False), (keys[is_long], True)]
    children = []
    for parents, replaces in groups:
        nodes = parents % size
        found = ts.sample_neighbors(view, nodes, [fanout], replace=replaces)
        children.append((parents - nodes).index_select(0, found.row) + found.nodes.index_select(0, found.col))
    return torch.cat(children)


def _pointers(ordered: Tensor, count: int) -> Tensor:
    return torch.searchsorted(ordered, torch.arange(count + 1, device=ordered.device))


def _views(edge_types: list[EdgeType], colptr_dict: Tensors, row_dict: Tensors) -> dict[EdgeType, ts.CsrView]:
    """In the order of their names, in which torch_sparse takes them and so numbers the nodes."""
    kinds = {"__".join(kind): kind for kind in edge_types}
    return {kinds[name]: ts.CsrView(colptr_dict[name], row_dict[name]) for name in sorted(colptr_dict)}


def _with_every_type(nodes: Tensors, node_types: list[str]) -> Tensors:
    none = next(iter(nodes.values())).new_empty(0) if nodes else torch.empty(0, dtype=torch.int64)
    return nodes | {kind: none for kind in node_types if kind not in nodes}


def _fanouts(views: dict[EdgeType, ts.CsrView], counts: dict[str, list[int]], hops: int) -> dict[EdgeType, list[int]]:
    names = {kind: "__".join(kind) for kind in views}
    return {kind: [max(counts[name][hop], -1) for hop in range(hops)] for kind, name in names.items() if name in counts}


def _by_name(found: Sample) -> TypedSample:
    col, row, ids = (
        {"__".join(kind): part for kind, part in parts.items()} for parts in (found.col, found.row, found.entry_ids)
    )
    return found.nodes, col, row, ids
