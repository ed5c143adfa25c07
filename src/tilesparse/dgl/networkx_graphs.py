"""To and from NetworkX."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.construct import graph
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["from_networkx", "to_networkx"]


def from_networkx(
    nx_graph: Any,
    node_attrs: Any = None,
    edge_attrs: Any = None,
    edge_id_attr_name: str | None = None,
    idtype: Any = None,
    device: Any = None,
) -> DGLGraph:
    """Nodes are numbered in sorted order, and an undirected edge becomes two. The named attributes become features."""
    import networkx

    if not nx_graph.is_directed() and (edge_attrs is not None or edge_id_attr_name is not None):
        raise DGLError("edge_attrs and edge_id_attr_name need a directed graph")
    numbered = networkx.convert_node_labels_to_integers(nx_graph, ordering="sorted").to_directed()
    edges, nodes = list(numbered.edges(data=True)), range(len(numbered))
    if edge_id_attr_name is not None:
        ids = _feature([edge[2] for edge in edges], edge_id_attr_name).tolist()
        if sorted(ids) != list(range(len(edges))):
            raise DGLError(f"the attribute {edge_id_attr_name!r} must number the edges from 0")
        edges.sort(key=lambda edge: edge[2][edge_id_attr_name])
    ends = tuple([edge[end] for edge in edges] for end in (0, 1))
    made = graph(ends, num_nodes=len(nodes), idtype=idtype, device=device)
    for name in node_attrs or ():
        made.ndata[name] = _feature([numbered.nodes[node] for node in nodes], name).to(made.device)
    for name in edge_attrs or ():
        made.edata[name] = _feature([edge[2] for edge in edges], name).to(made.device)
    return made


def to_networkx(
    g: DGLGraph,
    node_attrs: Any = None,
    edge_attrs: Any = None,
    ntype_attr: str = "ntype",
    etype_attr: str = "etype",
    eid_attr: str = "id",
) -> Any:
    """A `MultiDiGraph` with the named features. With several types, ids go on from one to the next."""
    import networkx

    if g.device.type != "cpu":
        raise DGLError(f"the graph must be on the cpu, got {g.device}")
    for names, frames in ((node_attrs, g._node_frames), (edge_attrs, g._edge_frames)):
        if absent := [name for name in names or () if not any(name in frame for frame in frames)]:
            raise DGLError(f"the graph has no feature {absent[0]!r}")
    made, firsts = networkx.MultiDiGraph(), np.cumsum([0, *(frame.size for frame in g._node_frames)]).tolist()
    for first, ntype, frame in zip(firsts, g._types.nodes, g._node_frames, strict=False):
        label = {} if g.is_homogeneous else {ntype_attr: ntype}
        made.add_nodes_from((first + at, label | _attributes(frame, node_attrs, at)) for at in range(frame.size))
    first_edge = 0
    for etype, (u, v), relation, frame in zip(g._types.edges, g._types.ends, g._relations, g._edge_frames, strict=True):
        label_of_edge: dict[str, Any] = {} if g.is_homogeneous else {etype_attr: etype}
        ends = zip((relation.src + firsts[u]).tolist(), (relation.dst + firsts[v]).tolist(), strict=True)
        made.add_edges_from(
            (*pair, {eid_attr: first_edge + at} | label_of_edge | _attributes(frame, edge_attrs, at))
            for at, pair in enumerate(ends)
        )
        first_edge += frame.size
    return made


def _feature(attributes: list[dict[str, Any]], name: str) -> Tensor:
    if not all(name in each for each in attributes):
        raise DGLError(f"every node or edge must have the attribute {name!r}")
    values = [each[name] for each in attributes]
    if values and isinstance(values[0], Tensor):
        return torch.stack(values)
    return torch.as_tensor(np.array(values) if values and isinstance(values[0], np.ndarray) else values)


def _attributes(frame: Any, names: Any, at: int) -> dict[str, Any]:
    return {name: frame[name][at] for name in names or () if name in frame}
