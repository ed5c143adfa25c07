"""The same nodes and edges under other ids."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Literal, overload

import torch
from torch import Tensor

from tilesparse.dgl.base import EID, ETYPE, NID, NTYPE, DGLError, check_choice
from tilesparse.dgl.frames import Frame, joined
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Ids
from tilesparse.dgl.ids import as_idtype, as_tensor, groups_of, pointers
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import HOMOGENEOUS
from tilesparse.dgl.transforms.common import check_count
from tilesparse.dgl.transforms.partition import metis_partition_assignment

__all__ = ["reorder_graph", "to_homogeneous"]

Names = Sequence[str] | None
Counted = tuple[DGLGraph, list[int], list[int]]  # with the numbers of nodes and of edges of each type


@overload
def to_homogeneous(
    G: DGLGraph, ndata: Names = ..., edata: Names = ..., store_type: bool = ..., return_count: Literal[False] = ...
) -> DGLGraph: ...
@overload
def to_homogeneous(
    G: DGLGraph, ndata: Names = ..., edata: Names = ..., store_type: bool = ..., *, return_count: Literal[True]
) -> Counted: ...
def to_homogeneous(
    G: DGLGraph, ndata: Names = None, edata: Names = None, store_type: bool = True, return_count: bool = False
) -> DGLGraph | Counted:
    """One type after another, with the named features, and with the old ids and types in `NID`, `NTYPE` and so on."""
    sizes = [frame.size for frame in G._node_frames], [frame.size for frame in G._edge_frames]
    firsts = [0, *itertools.accumulate(sizes[0])]
    src, dst = (
        torch.cat(
            [
                (each.src, each.dst)[end] + firsts[ends[end]]
                for each, ends in zip(G._relations, G._types.ends, strict=True)
            ]
        )
        for end in (0, 1)
    )
    nodes, edges = joined(G._node_frames, ndata or ()), joined(G._edge_frames, edata or ())
    for frame, counts, id_name, type_name in ((nodes, sizes[0], NID, NTYPE), (edges, sizes[1], EID, ETYPE)):
        types = groups_of(lengths := G._ids(counts, ""), frame.size)
        frame[id_name] = (G._count_to(frame.size) - pointers(lengths)[types]).to(G.idtype)
        if store_type:
            frame[type_name] = types
    made = DGLGraph._of(HOMOGENEOUS, [Relation(src, dst, nodes.size, nodes.size)], [nodes], [edges])
    if len(G._node_frames) == 1:
        made._batched_like(G)
    return (made, *sizes) if return_count else made


def reorder_graph(
    g: DGLGraph,
    node_permute_algo: str | None = None,
    edge_permute_algo: str = "src",
    store_ids: bool = True,
    permute_config: Mapping[str, Ids] | None = None,
) -> DGLGraph:
    """Nodes by reverse Cuthill-McKee ("rcmk") or by part ("metis"), and edges by "src" or "dst", or either "custom".

    `permute_config` has the number of parts `k`, or the permutations `nodes_perm` and `edges_perm`, which list the old
    ids in their new order.
    """
    check_choice(node_permute_algo, "node_permute_algo", (None, "rcmk", "metis", "custom"))
    check_choice(edge_permute_algo, "edge_permute_algo", ("src", "dst", "custom"))
    if not g.is_homogeneous:
        raise DGLError("only a graph of one type can be reordered")
    relation, nodes = g._relation(), g._count_to(g.num_nodes())
    if node_permute_algo == "rcmk":
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        nodes = g._ids(reverse_cuthill_mckee(g.adj_external(scipy_fmt="csr")), "the order")
    elif node_permute_algo == "metis":
        parts = check_count((permute_config or {}).get("k"), "permute_config['k']", 1)
        nodes = metis_partition_assignment(g, parts).argsort(stable=True).to(g.idtype)
    elif node_permute_algo == "custom":
        nodes = _permutation(g, permute_config, "nodes_perm", g._nodes(None))
    numbers = nodes.argsort().to(g.idtype)
    relation = Relation(numbers[relation.src], numbers[relation.dst], len(nodes), len(nodes))
    if edge_permute_algo == "custom":
        edges = _permutation(g, permute_config, "edges_perm", g._edges(None))
    else:
        edges = getattr(relation, edge_permute_algo).argsort(stable=True).to(g.idtype)
    made = DGLGraph._of(
        g._types,
        [relation.taking(edges)],
        [g._nodes(None).taking(nodes, NID if store_ids else None)],
        [g._edges(None).taking(edges, EID if store_ids else None)],
    )
    graph_of = groups_of(g.batch_num_nodes(), len(nodes))
    return made._batched_like(g) if graph_of[nodes].equal(graph_of) else made


def _permutation(g: DGLGraph, config: Mapping[str, Ids] | None, name: str, frame: Frame) -> Tensor:
    if config is None or name not in config:
        raise DGLError(f"'custom' needs permute_config[{name!r}]")
    ids = as_idtype(as_tensor(config[name], name), g.idtype, name).to(g.device)
    if not ids.sort().values.equal(g._count_to(frame.size)):
        raise DGLError(f"{name} must be a permutation of {frame.size} ids")
    return ids
