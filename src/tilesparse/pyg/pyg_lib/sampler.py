"""`pyg_lib.sampler`: neighbour sampling, induced subgraphs and random walks. The graph's tensors are read in place.

Each public function calls a private operator, because TorchScript cannot compile an operator by itself.
"""

from collections.abc import Mapping
from typing import Literal, TypeVar, cast, overload

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.operators import operator

__all__ = ["hetero_neighbor_sample", "neighbor_sample", "random_walk", "subgraph"]

NodeType = str
RelType = str  # an edge type's three names, joined by "__"
EdgeType = tuple[str, str, str]
K = TypeVar("K")
N = TypeVar("N")
V = TypeVar("V")

_OPTIONS = (
    "bool csc=False, bool replace=False, bool directed=True, bool disjoint=False, "
    "str temporal_strategy='uniform', bool return_edge_id=True"
)


@operator(
    "pyg::neighbor_sample(Tensor rowptr, Tensor col, Tensor seed, int[] num_neighbors, Tensor? node_time=None, "
    f"Tensor? edge_time=None, Tensor? seed_time=None, Tensor? edge_weight=None, {_OPTIONS}) "
    "-> (Tensor, Tensor, Tensor, Tensor?, int[], int[])"
)
def _sample(
    rowptr: Tensor,
    col: Tensor,
    seed: Tensor,
    num_neighbors: list[int],
    node_time: Tensor | None = None,
    edge_time: Tensor | None = None,
    seed_time: Tensor | None = None,
    edge_weight: Tensor | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, list[int], list[int]]:
    has_times = node_time is not None or edge_time is not None
    nodes, row, col, edge_id, batch, nodes_per_hop, edges_per_hop = ts.sample_neighbors(
        ts.CsrView(rowptr, col),
        seed,
        [max(count, -1) for count in num_neighbors],
        replace=replace,
        weights=edge_weight,
        disjoint=disjoint,
        induced=not directed,
        node_times=node_time,
        entry_times=edge_time,
        start_times=seed_time if has_times else None,
        strategy=_strategy(temporal_strategy, has_times),
        sorted_times=True,
    )
    if csc:
        row, col = col, row
    nodes = torch.stack((batch, nodes), 1) if disjoint else nodes
    return row, col, nodes, edge_id if return_edge_id else None, nodes_per_hop, edges_per_hop or []


def neighbor_sample(
    rowptr: Tensor,
    col: Tensor,
    seed: Tensor,
    num_neighbors: list[int],
    node_time: Tensor | None = None,
    edge_time: Tensor | None = None,
    seed_time: Tensor | None = None,
    edge_weight: Tensor | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, list[int], list[int]]:
    """Sample `num_neighbors` for each hop around `seed`. Times must be sorted within each row, and need `disjoint`.

    Returns the edges' renumbered rows and columns, swapped with `csc`; the nodes, with `disjoint` as pairs of a seed's
    index and a node; the edges' ids; and the numbers of nodes and of edges for each hop.
    """
    return _sample(
        rowptr,
        col,
        seed,
        num_neighbors,
        node_time,
        edge_time,
        seed_time,
        edge_weight,
        csc,
        replace,
        directed,
        disjoint,
        temporal_strategy,
        return_edge_id,
    )


@operator(
    "pyg::hetero_neighbor_sample(str[] node_types, (str, str, str)[] edge_types, Dict(str, Tensor) rowptr_dict, "
    "Dict(str, Tensor) col_dict, Dict(str, Tensor) seed_dict, Dict(str, int[]) num_neighbors_dict, "
    "Dict(str, Tensor)? node_time_dict=None, Dict(str, Tensor)? edge_time_dict=None, "
    f"Dict(str, Tensor)? seed_time_dict=None, Dict(str, Tensor)? edge_weight_dict=None, {_OPTIONS}) "
    "-> (Dict(str, Tensor), Dict(str, Tensor), Dict(str, Tensor), Dict(str, Tensor)?, Dict(str, int[]), "
    "Dict(str, int[]))"
)
def _sample_by_relation(
    node_types: list[NodeType],
    edge_types: list[EdgeType],
    rowptr_dict: dict[RelType, Tensor],
    col_dict: dict[RelType, Tensor],
    seed_dict: dict[NodeType, Tensor],
    num_neighbors_dict: dict[RelType, list[int]],
    node_time_dict: dict[NodeType, Tensor] | None = None,
    edge_time_dict: dict[RelType, Tensor] | None = None,
    seed_time_dict: dict[NodeType, Tensor] | None = None,
    edge_weight_dict: dict[RelType, Tensor] | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[
    dict[RelType, Tensor],
    dict[RelType, Tensor],
    dict[NodeType, Tensor],
    dict[RelType, Tensor] | None,
    dict[NodeType, list[int]],
    dict[RelType, list[int]],
]:
    kinds = {"__".join(kind): kind if csc else kind[::-1] for kind in edge_types}  # Ours end in the rows' type.
    has_times = node_time_dict is not None or edge_time_dict is not None
    none = next(iter(seed_dict.values())).new_empty(0) if seed_dict else torch.empty(0, dtype=torch.int64)
    sample = ts.sample_neighbors(
        {kind: ts.CsrView(rowptr_dict[name], col_dict[name]) for name, kind in kinds.items()},
        seed_dict | {kind: none for kind in node_types if kind not in seed_dict},
        {kind: [max(count, -1) for count in num_neighbors_dict[name]] for name, kind in kinds.items()},
        replace=replace,
        weights=_renamed(edge_weight_dict, kinds),
        disjoint=disjoint,
        induced=not directed,
        node_times=_renamed(node_time_dict, {kind: kind for kind in (*node_types, *seed_dict)}),
        entry_times=_renamed(edge_time_dict, kinds),
        start_times=_renamed(seed_time_dict, {kind: kind for kind in seed_dict}) if has_times else None,
        strategy=_strategy(temporal_strategy, has_times),
        sorted_times=True,
    )
    nodes = sample.nodes
    if disjoint:
        nodes = {kind: torch.stack((sample.batch[kind], ids), 1) for kind, ids in nodes.items()}
    row, col = (sample.col, sample.row) if csc else (sample.row, sample.col)
    return (
        {name: row[kind] for name, kind in kinds.items()},
        {name: col[kind] for name, kind in kinds.items()},
        nodes,
        {name: sample.entry_ids[kind] for name, kind in kinds.items()} if return_edge_id else None,
        sample.nodes_per_hop,
        {name: sample.entries_per_hop[kind] if directed else [] for name, kind in kinds.items()},
    )


def hetero_neighbor_sample(
    rowptr_dict: dict[EdgeType, Tensor],
    col_dict: dict[EdgeType, Tensor],
    seed_dict: dict[NodeType, Tensor],
    num_neighbors_dict: dict[EdgeType, list[int]],
    node_time_dict: dict[NodeType, Tensor] | None = None,
    edge_time_dict: dict[EdgeType, Tensor] | None = None,
    seed_time_dict: dict[NodeType, Tensor] | None = None,
    edge_weight_dict: dict[EdgeType, Tensor] | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[
    dict[EdgeType, Tensor],
    dict[EdgeType, Tensor],
    dict[NodeType, Tensor],
    dict[EdgeType, Tensor] | None,
    dict[NodeType, list[int]],
    dict[EdgeType, list[int]],
]:
    """`neighbor_sample` for a graph with types, whose arguments and results are dictionaries by type."""
    names = {kind: "__".join(kind) for kind in rowptr_dict}
    row, col, nodes, edge_id, nodes_per_hop, edges_per_hop = _sample_by_relation(
        list(dict.fromkeys(end for kind in names for end in kind[::2])),
        list(names),
        _renamed(rowptr_dict, names),
        _renamed(col_dict, names),
        seed_dict,
        _renamed(num_neighbors_dict, names),
        node_time_dict,
        _renamed(edge_time_dict, names),
        seed_time_dict,
        _renamed(edge_weight_dict, names),
        csc,
        replace,
        directed,
        disjoint,
        temporal_strategy,
        return_edge_id,
    )
    kinds = {name: kind for kind, name in names.items()}
    ends = _renamed(row, kinds), _renamed(col, kinds)
    return *ends, nodes, _renamed(edge_id, kinds), nodes_per_hop, _renamed(edges_per_hop, kinds)


@operator("pyg::subgraph(Tensor rowptr, Tensor col, Tensor nodes, bool return_edge_id) -> (Tensor, Tensor, Tensor?)")
def _induce(rowptr: Tensor, col: Tensor, nodes: Tensor, return_edge_id: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    found = ts.sample_neighbors(ts.CsrView(rowptr, col), nodes, [], induced=True, seed=0)
    pointers = torch.bincount(found.row + 1, minlength=len(nodes) + 1).cumsum(0, dtype=rowptr.dtype)
    return pointers, found.col, found.entry_ids if return_edge_id else None


def subgraph(
    rowptr: Tensor, col: Tensor, nodes: Tensor, return_edge_id: bool = True
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The compressed rows of the subgraph that `nodes` induce, renumbered in their order, and its edges' ids."""
    return _induce(rowptr, col, nodes, return_edge_id)


@operator("pyg::random_walk(Tensor rowptr, Tensor col, Tensor seed, int walk_length, float p, float q) -> Tensor")
def _walk(rowptr: Tensor, col: Tensor, seed: Tensor, walk_length: int, p: float, q: float) -> Tensor:
    return cast(Tensor, ts.random_walk(ts.CsrView(rowptr, col), seed, walk_length, p=p, q=q).nodes)


def random_walk(rowptr: Tensor, col: Tensor, seed: Tensor, walk_length: int, p: float = 1.0, q: float = 1.0) -> Tensor:
    """The nodes of a node2vec walk from each seed, as (seeds, walk_length + 1). A walk stays at a dead end."""
    return _walk(rowptr, col, seed, walk_length, p, q)


def _strategy(name: str, has_times: bool) -> Literal["uniform", "last"]:
    """Without times, pyg-lib ignores "last"."""
    return "uniform" if name == "last" and not has_times else cast('Literal["uniform", "last"]', name)


@overload
def _renamed(values: Mapping[K, V], names: Mapping[K, N]) -> dict[N, V]: ...
@overload
def _renamed(values: None, names: Mapping[K, N]) -> None: ...
def _renamed(values: Mapping[K, V] | None, names: Mapping[K, N]) -> dict[N, V] | None:
    """The values whose keys have a new name, under that name."""
    return None if values is None else {name: values[key] for key, name in names.items() if key in values}
