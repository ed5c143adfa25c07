"""Graphs of several types, from graphs of fewer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch import Tensor

from tilesparse.dgl.base import EID, ETYPE, NID, NTYPE, DGLError
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical
from tilesparse.dgl.ids import as_tensor, extent
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Types
from tilesparse.dgl.transforms.common import feature, homogeneous_relation, typed_graph

if TYPE_CHECKING:
    import networkx

__all__ = ["block_to_graph", "to_heterogeneous"]


def to_heterogeneous(
    G: DGLGraph,
    ntypes: Sequence[str],
    etypes: Sequence[str],
    ntype_field: str = NTYPE,
    etype_field: str = ETYPE,
    metagraph: "networkx.MultiDiGraph | None" = None,
) -> DGLGraph:
    """The inverse of `to_homogeneous`. Two features give each node's and edge's place in `ntypes` and `etypes`.

    The types of edge are the triples that occur, or those of `metagraph`. The old ids are in `NID` and `EID`.
    """
    relation = homogeneous_relation(G, "to_heterogeneous")
    if len(set(ntypes)) < len(ntypes):
        raise DGLError(f"ntypes must not repeat a name, got {ntypes}")
    node_types, node_data = _split_off_types(G._nodes(None), ntype_field, len(ntypes))
    edge_types, edge_data = _split_off_types(G._edges(None), etype_field, len(etypes))
    node_groups = node_types.argsort(stable=True).split(node_types.bincount(minlength=len(ntypes)).tolist())
    nodes = {ntype: node_data.taking(ids, NID) for ntype, ids in zip(ntypes, node_groups, strict=True)}
    numbers = G._count_to(len(node_types))
    for ids in node_groups:
        numbers[ids] = G._count_to(len(ids))

    edge_groups = _group_edges(node_types[relation.src], edge_types, node_types[relation.dst], ntypes, etypes)
    if metagraph is not None:
        allowed = {(u, name, v): edge_types[:0] for u, v, name in metagraph.edges(keys=True)}
        if unknown := {name for triple in allowed for name in triple[::2]} - set(ntypes):
            raise DGLError(f"metagraph has types of node that ntypes lacks: {sorted(unknown)}")
        if lacking := edge_groups.keys() - allowed.keys():
            raise DGLError(f"the graph has types of edge that metagraph lacks: {sorted(lacking)}")
        edge_groups = allowed | edge_groups
    src, dst = numbers[relation.src], numbers[relation.dst]
    edges = {
        (u, name, v): (Relation(src[ids], dst[ids], nodes[u].size, nodes[v].size), edge_data.taking(ids, EID))
        for (u, name, v), ids in edge_groups.items()
    }
    return typed_graph(nodes, edges)


def block_to_graph(block: DGLGraph) -> DGLGraph:
    """A block as an ordinary graph, whose types of node end in "_src" and "_dst"."""
    if not block.is_block:
        raise DGLError("block_to_graph needs a block")
    made = block.clone()
    ntypes = [f"{name}_src" for name in block.srctypes] + [f"{name}_dst" for name in block.dsttypes]
    made._types = Types.of(ntypes, [(f"{u}_src", name, f"{v}_dst") for u, name, v in block.canonical_etypes])
    return made


def _split_off_types(frame: Frame, field: str, count: int) -> tuple[Tensor, Frame]:
    """The numbers of the types, and the other features."""
    given = feature(frame, field)
    types = as_tensor(given if given.is_floating_point() else given.long(), f"the feature {field!r}")
    if (end := extent(types, f"the feature {field!r}")) > count:
        raise DGLError(f"the feature {field!r} must be below {count}, the number of names, got {end - 1}")
    others = frame.copy()
    del others[field]
    return types, others


def _group_edges(
    src_types: Tensor, edge_types: Tensor, dst_types: Tensor, ntypes: Sequence[str], etypes: Sequence[str]
) -> dict[Canonical, Tensor]:
    """The edge ids of each triple that occurs. `etypes` may repeat a name."""
    names = {name: at for at, name in enumerate(etypes)}
    edge_names = edge_types.new_tensor([names[name] for name in etypes])[edge_types]
    keys, order = ((edge_names * len(ntypes) + src_types) * len(ntypes) + dst_types).sort(stable=True)
    distinct, counts = keys.unique_consecutive(return_counts=True)
    groups = {}
    for key, ids in zip(distinct.tolist(), order.split(counts.tolist()) if len(order) else (), strict=True):
        rest, v = divmod(key, len(ntypes))
        name, u = divmod(rest, len(ntypes))
        groups[ntypes[u], etypes[name], ntypes[v]] = ids
    return groups
