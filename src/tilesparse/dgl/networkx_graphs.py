"""To and from NetworkX."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.construct import EdgeData, graph, heterograph
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device

if TYPE_CHECKING:
    import networkx

__all__ = ["bipartite_from_networkx", "from_networkx", "to_networkx"]

Attributes = Mapping[str, object]
Names = Sequence[str] | None


def from_networkx(
    nx_graph: "networkx.Graph",
    node_attrs: Names = None,
    edge_attrs: Names = None,
    edge_id_attr_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """Nodes are numbered in sorted order, and an undirected edge becomes two. The named attributes become features."""
    import networkx

    if not _is_directed(nx_graph) and (edge_attrs is not None or edge_id_attr_name is not None):
        raise DGLError("edge_attrs and edge_id_attr_name need a directed graph")
    numbered = networkx.convert_node_labels_to_integers(nx_graph, ordering="sorted").to_directed()
    ends, attributes = _ordered(list(numbered.edges(data=True)), edge_id_attr_name)
    made = graph(ends, num_nodes=len(numbered), idtype=idtype, device=device)
    _set_features(made._nodes(None), node_attrs, [numbered.nodes[node] for node in range(len(numbered))])
    _set_features(made._edges(None), edge_attrs, attributes)
    return made


def bipartite_from_networkx(
    nx_graph: "networkx.DiGraph",
    utype: str,
    etype: str,
    vtype: str,
    u_attrs: Names = None,
    e_attrs: Names = None,
    v_attrs: Names = None,
    edge_id_attr_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """From a directed graph whose edges lead from nodes with the attribute `bipartite=0` to those with `bipartite=1`.

    Each side is numbered in sorted order. The named attributes become features.
    """
    if not _is_directed(nx_graph):
        raise DGLError("nx_graph must be directed")
    if utype == vtype:
        raise DGLError(f"utype and vtype must differ, got {utype!r} for both; see from_networkx")
    side_of = dict(nx_graph.nodes(data="bipartite"))
    if strays := [node for node, side in side_of.items() if side not in (0, 1)]:
        raise DGLError(f"every node needs the attribute 'bipartite' with the value 0 or 1, unlike {strays[0]!r}")
    sources, destinations = (sorted(node for node in side_of if side_of[node] == side) for side in (0, 1))
    number_of = {node: at for side in (sources, destinations) for at, node in enumerate(side)}
    if wrong := [(u, v) for u, v in nx_graph.edges() if (side_of[u], side_of[v]) != (0, 1)]:
        raise DGLError(f"every edge must lead from a node with bipartite=0 to one with bipartite=1, unlike {wrong[0]}")
    edges = [(number_of[u], number_of[v], own) for u, v, own in nx_graph.edges(data=True)]
    ends, attributes = _ordered(edges, edge_id_attr_name)
    made = heterograph({(utype, etype, vtype): ends}, {utype: len(sources), vtype: len(destinations)}, idtype, device)
    _set_features(made._nodes(utype), u_attrs, [nx_graph.nodes[node] for node in sources])
    _set_features(made._nodes(vtype), v_attrs, [nx_graph.nodes[node] for node in destinations])
    _set_features(made._edges(None), e_attrs, attributes)
    return made


def to_networkx(
    g: DGLGraph,
    node_attrs: Names = None,
    edge_attrs: Names = None,
    ntype_attr: str = "ntype",
    etype_attr: str = "etype",
    eid_attr: str = "id",
) -> "networkx.MultiDiGraph":
    """A `MultiDiGraph` with the named features. With several types, ids go on from one to the next."""
    import networkx

    if g.device.type != "cpu":
        raise DGLError(f"the graph must be on the cpu, got {g.device}")
    for names, frames in ((node_attrs, g._node_frames), (edge_attrs, g._edge_frames)):
        if absent := [name for name in names or () if not any(name in frame for frame in frames)]:
            raise DGLError(f"the graph has no feature {absent[0]!r}")
    made, firsts = networkx.MultiDiGraph(), np.cumsum([0, *(frame.size for frame in g._node_frames)]).tolist()
    for first, ntype, frame in zip(firsts, g._types.nodes, g._node_frames, strict=False):
        label: dict[str, object] = {} if g.is_homogeneous else {ntype_attr: ntype}
        made.add_nodes_from((first + at, label | _attributes(frame, node_attrs, at)) for at in range(frame.size))
    first_edge = 0
    for etype, (u, v), relation, frame in zip(g._types.edges, g._types.ends, g._relations, g._edge_frames, strict=True):
        label = {} if g.is_homogeneous else {etype_attr: etype}
        ends = zip((relation.src + firsts[u]).tolist(), (relation.dst + firsts[v]).tolist(), strict=True)
        made.add_edges_from(
            (*pair, {eid_attr: first_edge + at, **label, **_attributes(frame, edge_attrs, at)})
            for at, pair in enumerate(ends)
        )
        first_edge += frame.size
    return made


def _is_directed(nx_graph: "networkx.Graph") -> bool:
    if not hasattr(nx_graph, "is_directed"):
        raise DGLError(f"nx_graph must be a NetworkX graph, got {type(nx_graph).__name__}")
    return nx_graph.is_directed()


def _ordered(edges: list[tuple[int, int, Attributes]], id_name: str | None) -> tuple[EdgeData, list[Attributes]]:
    """The edges' ends and attributes, in the given order or by the attribute that numbers them."""
    if id_name is not None:
        ids = _feature([edge[2] for edge in edges], id_name).reshape(-1).tolist()
        if sorted(ids) != list(range(len(edges))):
            raise DGLError(f"the attribute {id_name!r} must number the edges from 0")
        edges = [edges[at] for at in np.argsort(ids)]
    return ([edge[0] for edge in edges], [edge[1] for edge in edges]), [edge[2] for edge in edges]


def _set_features(frame: Frame, names: Names, attributes: Sequence[Attributes]) -> None:
    for name in names or ():
        frame[name] = _feature(attributes, name).to(frame.device)


def _feature(attributes: Sequence[Attributes], name: str) -> Tensor:
    if not all(name in each for each in attributes):
        raise DGLError(f"every node or edge must have the attribute {name!r}")
    values = [each[name] for each in attributes]
    try:
        if values and isinstance(values[0], Tensor):
            return torch.stack([torch.as_tensor(each) for each in values])
        return torch.as_tensor(np.array(values) if values and isinstance(values[0], np.ndarray) else values)
    except (RuntimeError, TypeError, ValueError) as error:
        raise DGLError(f"the attribute {name!r} must hold numbers, or arrays of one shape: {error}") from error


def _attributes(frame: Frame, names: Names, at: int) -> dict[str, Tensor]:
    return {name: frame[name][at] for name in names or () if name in frame}
