"""DGL's METIS functions. There is no METIS here: the parts are cut from tilesparse's order by communities."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, NID, check_choice
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Ids
from tilesparse.dgl.ids import as_tensor, by_first_appearance, extent
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import HOMOGENEOUS
from tilesparse.dgl.transforms.common import check_count, homogeneous_relation, node_labels

__all__ = ["metis_partition", "metis_partition_assignment", "partition_graph_with_halo"]


def metis_partition_assignment(
    g: DGLGraph,
    k: int,
    balance_ntypes: Ids | None = None,
    balance_edges: bool = False,
    mode: str = "k-way",
    objtype: str = "cut",
) -> Tensor:
    """Each node's part among `k`, such that few edges join different parts.

    The parts have equally many nodes, or with `balance_edges` about equally many nodes and incoming edges together.
    `balance_ntypes` labels the nodes, and each label's nodes are then spread evenly. `mode` and `objtype` are METIS's,
    and change nothing.
    """
    check_choice(mode, "mode", ("k-way", "recursive"))
    check_choice(objtype, "objtype", ("cut", "vol"))
    relation, parts = homogeneous_relation(g, "metis_partition_assignment").to("cpu"), check_count(k, "k", 1)
    both_ways = torch.cat([relation.src, relation.dst]), torch.cat([relation.dst, relation.src])
    order = ts.reorder(ts.from_coo(*both_ways, shape=(relation.num_src,) * 2)).row_order.long()
    loads = torch.ones_like(order)
    if balance_edges:
        loads += relation.dst.bincount(minlength=len(order))
    if balance_ntypes is not None:
        labels = node_labels(g, balance_ntypes, "balance_ntypes").cpu()
        order = order[_interleaved(labels[order], loads[order])]
    loads = loads[order]
    assignment = torch.empty_like(order)
    assignment[order] = (loads.cumsum(0) - loads) * parts // loads.sum().clamp(min=1)
    return assignment.to(g.device)


def metis_partition(
    g: DGLGraph,
    k: int,
    extra_cached_hops: int = 0,
    reshuffle: bool = False,
    balance_ntypes: Ids | None = None,
    balance_edges: bool = False,
    mode: str = "k-way",
) -> dict[int, DGLGraph]:
    """The graphs of the parts that `metis_partition_assignment` finds, as `partition_graph_with_halo` makes them."""
    assignment = metis_partition_assignment(g, k, balance_ntypes, balance_edges, mode)
    return partition_graph_with_halo(g, assignment, extra_cached_hops, reshuffle)[0]


def partition_graph_with_halo(
    g: DGLGraph, node_part: Ids, extra_cached_hops: int, reshuffle: bool = False
) -> tuple[dict[int, DGLGraph], Tensor | None, Tensor | None]:
    """A graph for each part: its own nodes, and then a halo of those that reach them in `extra_cached_hops` edges.

    With a halo it also has its nodes' outgoing edges. The features are `NID`, "part_id" and "inner_node", and `EID`
    and "inner_edge", which marks the edges into its own nodes. `reshuffle` first renumbers the nodes and the edges
    part by part. The old ids are then in "orig_id", and those of the whole graph are the other two results.
    """
    relation, hops = homogeneous_relation(g, "partition_graph_with_halo"), check_count(extra_cached_hops, "hops")
    parts = node_labels(g, as_tensor(node_part, "node_part"), "node_part").long()
    sizes = parts.bincount().tolist() if extent(parts, "node_part") else []
    members, old_nodes, old_edges = parts.argsort(stable=True).to(g.idtype), None, None
    if reshuffle:
        old_nodes, numbers, members = members, members.argsort().to(g.idtype), g.nodes()
        old_edges = numbers[relation.dst].argsort(stable=True).to(g.idtype)
        relation = Relation(numbers[relation.src], numbers[relation.dst], len(parts), len(parts)).taking(old_edges)
        parts = parts[old_nodes]
    graphs = {}
    for part, own in enumerate(members.split(sizes) if sizes else ()):
        made = graphs[part] = _part_graph(relation, parts, part, own, hops)
        if old_nodes is not None and old_edges is not None:
            made.ndata["orig_id"], made.edata["orig_id"] = old_nodes[made.ndata[NID]], old_edges[made.edata[EID]]
    return graphs, old_nodes, old_edges


def _interleaved(labels: Tensor, loads: Tensor) -> Tensor:
    """An order that keeps each label's own, and goes through every label's load at the same pace."""
    _, groups = labels.unique(return_inverse=True)
    totals = torch.zeros(extent(groups, "labels"), dtype=torch.int64).index_add_(0, groups, loads)
    by_label = groups.argsort(stable=True)
    groups, loads = groups[by_label], loads[by_label]
    before = loads.cumsum(0) - loads - (totals.cumsum(0) - totals)[groups]
    return by_label[((before.double() + loads / 2) / totals[groups]).argsort(stable=True)]


def _part_graph(relation: Relation, parts: Tensor, part: int, own: Tensor, hops: int) -> DGLGraph:
    """It takes time in proportion to the part, since there may be thousands."""
    inner = ts.slice_rows(relation.side("in"), own).entry_ids
    nodes, edges = own, [inner if hops else inner[parts[relation.src[inner]] == part]]
    for _ in range(hops - 1):
        known = len(nodes)
        nodes = by_first_appearance(torch.cat([nodes, relation.src[edges[-1]]]))[0]
        edges.append(ts.slice_rows(relation.side("in"), nodes[known:]).entry_ids)
    if hops:
        leaving = ts.slice_rows(relation.side("out"), own).entry_ids
        edges[1:] = [ids[parts[relation.src[ids]] != part] for ids in edges[1:]]  # Those are among the leaving ones.
        edges.append(leaving[parts[relation.dst[leaving]] != part])
    ids = torch.cat(edges)
    nodes, places = by_first_appearance(torch.cat([own, relation.src[ids], relation.dst[ids]]))
    _, src, dst = places.split([len(own), len(ids), len(ids)])
    node_parts = parts[nodes]
    node_data = {NID: nodes, "part_id": node_parts, "inner_node": (node_parts == part).int()}
    edge_data = {EID: ids, "inner_edge": (dst < len(own)).to(torch.int8)}
    return DGLGraph._of(
        HOMOGENEOUS,
        [Relation(src, dst, len(nodes), len(nodes))],
        [Frame(len(nodes), own.device, dict(node_data))],
        [Frame(len(ids), own.device, dict(edge_data))],
    )
