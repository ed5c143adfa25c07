"""The graph that users hold."""

import copy
import warnings
from typing import TYPE_CHECKING, NoReturn, Self, Unpack, cast

import torch

from tilesparse.dgl.base import DGLError, LackingError, lacking
from tilesparse.dgl.graph_parts.memory import FORMATS as FORMATS
from tilesparse.dgl.graph_parts.memory import Memory
from tilesparse.dgl.graph_parts.slices import Key, sliced
from tilesparse.dgl.hints import Device
from tilesparse.dgl.ids import MoveOptions, check_idtype, converted

if TYPE_CHECKING:
    import networkx

    from tilesparse.dgl.construct import EdgeData, ScipyMatrix


class DGLGraph(Memory):
    """Nodes and edges of one type or several, with their features. Make one with `graph` or `heterograph`.

    Transforms, subgraphs and samplers are methods too, as in DGL.
    """

    def __init__(
        self, data: "EdgeData | networkx.Graph | ScipyMatrix | None" = None, **deprecate_kwargs: object
    ) -> None:
        from tilesparse import dgl  # Its constructors need this class.

        if isinstance(data, DGLGraph):
            raise DGLError("data is a DGLGraph already; clone() copies one")
        if unknown := sorted(deprecate_kwargs.keys() - {"multigraph", "readonly", "sort_csr"}):
            raise DGLError(f"DGLGraph takes no argument {unknown[0]!r}; see dgl.graph and dgl.heterograph")
        if deprecate_kwargs:
            warnings.warn(f"{' and '.join(deprecate_kwargs)} can be left out: DGL ignores them too", stacklevel=2)
        if hasattr(data, "is_directed"):
            made = dgl.from_networkx(data)
        elif hasattr(data, "tocoo"):
            made = dgl.from_scipy(cast("ScipyMatrix", data))
        else:
            made = dgl.graph(([], []) if data is None else cast("EdgeData", data))
        vars(self).update(vars(made))

    def __getattr__(self, name: str) -> NoReturn:
        raise LackingError(lacking(f"DGLGraph.{name}"))

    def __getitem__(self, key: Key) -> Self:
        """The graph of one type of edge, which shares this one's features. In a triple, ":" matches any name.

        If several types match, they become one, with copies of the features that they all have. `NTYPE`, `NID`,
        `ETYPE` and `EID` then say where each node and edge came from.
        """
        return sliced(self, key)

    def __repr__(self) -> str:
        edges = dict(zip(self._types.edges, (each.num_edges for each in self._relations), strict=True))
        if self.is_homogeneous:
            return (
                f"Graph(num_nodes={self.num_nodes()}, num_edges={self.num_edges()},\n"
                f"      ndata_schemes={self.node_attr_schemes()}\n      edata_schemes={self.edge_attr_schemes()})"
            )
        if self.is_block and len(self._types.nodes) == 2 and len(edges) == 1:
            sides = f"num_src_nodes={self.num_src_nodes()}, num_dst_nodes={self.num_dst_nodes()}"
            return f"Block({sides}, num_edges={self.num_edges()})"
        groups = {"num_nodes": {name: at for at, name in enumerate(self._types.nodes)}}
        if self.is_block:
            groups = {"num_src_nodes": self._types.sources, "num_dst_nodes": self._types.destinations}
        lines = [
            f"{title}={ {name: self._node_frames[at].size for name, at in group.items()} }"
            for title, group in groups.items()
        ]
        lines += [f"num_edges={edges}", f"metagraph={[(u, v, name) for u, name, v in edges]}"]
        return ("Block(" if self.is_block else "Graph(") + ",\n      ".join(lines) + ")"

    def metagraph(self) -> "networkx.MultiDiGraph":
        """The types, as NetworkX's `MultiDiGraph`."""
        import networkx

        found = networkx.MultiDiGraph()
        found.add_edges_from((u, v, name) for u, name, v in self._types.edges)
        return found

    def to(self, device: Device, **kwargs: Unpack[MoveOptions]) -> "DGLGraph":
        """The graph and its features on a device. `kwargs` go to `Tensor.to`.

        As in DGL, a `torch.device` that equals the graph's gives the graph itself, and another name for it a clone.
        """
        if device is None or device == self.device:
            return self
        if (target := torch.empty(0, device=device).device) == self.device:
            return self.clone()
        moved = self._with_ids(target, **kwargs)
        moved._node_frames = [each.to(target, **kwargs) for each in self._node_frames]
        moved._edge_frames = [each.to(target, **kwargs) for each in self._edge_frames]
        moved._is_pinned = False
        return moved

    def cpu(self) -> "DGLGraph":
        return self.to(torch.device("cpu"))

    def astype(self, idtype: torch.dtype | None) -> "DGLGraph":
        """The graph with ids of int32 or int64, which shares this one's features."""
        check_idtype(idtype)
        return self if idtype is None or idtype == self.idtype else self._with_ids(idtype)

    def _with_ids(self, target: torch.device | torch.dtype, **kwargs: Unpack[MoveOptions]) -> "DGLGraph":
        other = copy.copy(self)
        other._relations = [each.to(target, **kwargs) for each in self._relations]
        other._batch_nodes, other._batch_edges = (
            counts and [converted(each, target, **kwargs) for each in counts]
            for counts in (self._batch_nodes, self._batch_edges)
        )
        return other

    def long(self) -> "DGLGraph":
        return self.astype(torch.int64)

    def int(self) -> "DGLGraph":
        return self.astype(torch.int32)
