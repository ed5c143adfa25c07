"""The graph that users hold."""

import copy
from typing import Any, NoReturn

import torch

import tilesparse as ts
from tilesparse.dgl.base import DGLError, LackingError, check_choice, lacking
from tilesparse.dgl.ids import check_idtype
from tilesparse.dgl.passing import Passing
from tilesparse.dgl.schema import Types

FORMATS = ("coo", "csr", "csc")


class DGLGraph(Passing):
    """Nodes and edges of one type or several, with their features. Make one with `graph` or `heterograph`.

    Transforms, subgraphs and samplers are methods too, as in DGL.
    """

    # The formats that it may have, and those that it was given or asked to create. Operators derive what they need.
    _allowed: tuple[str, ...] = FORMATS
    _created: tuple[str, ...] = ("coo",)

    def __init__(self, data: Any = None) -> None:
        from tilesparse import dgl  # Its constructors need this class.

        if hasattr(data, "is_directed"):
            made = dgl.from_networkx(data)
        elif hasattr(data, "tocoo"):
            made = dgl.from_scipy(data)
        else:
            made = dgl.graph(([], []) if data is None else data)
        vars(self).update(vars(made))

    def __getattr__(self, name: str) -> NoReturn:
        raise LackingError(lacking(f"DGLGraph.{name}"))

    def __getitem__(self, key: Any) -> "DGLGraph":
        """The graph of one type of edge, which shares this one's features. A slice in a triple matches any name."""
        if isinstance(key, tuple) and slice(None) in key:
            found = [
                edge
                for edge in self._types.edges
                if all(part in (name, slice(None)) for part, name in zip(key, edge, strict=True))
            ]
            if len(found) > 1:
                raise DGLError(lacking(f"slices of several types of edge, as {key} is"))
            key = found[0] if found else key
        at = self.get_etype_id(key)
        edge, ends = self._types.edges[at], list(dict.fromkeys(self._types.ends[at]))
        names = [self._types.nodes[end] for end in ends]
        types = Types.of_block(names[:1], names[1:], [edge]) if self.is_block else Types.of(names, [edge])
        return self._of_types(types, ends, [at])

    def __repr__(self) -> str:
        edges: Any = dict(zip(self._types.edges, (each.num_edges for each in self._relations), strict=True))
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

    def metagraph(self) -> Any:
        """The types, as NetworkX's `MultiDiGraph`."""
        import networkx

        found = networkx.MultiDiGraph()
        found.add_edges_from((u, v, name) for u, name, v in self._types.edges)
        return found

    def to(self, device: Any, **kwargs: Any) -> "DGLGraph":
        """The graph and its features on a device. `kwargs` go to `Tensor.to`."""
        if device is None or (device := torch.empty(0, device=device).device) == self.device:
            return self
        moved = self._with_ids(device, **kwargs)
        moved._node_frames = [each.to(device, **kwargs) for each in self._node_frames]
        moved._edge_frames = [each.to(device, **kwargs) for each in self._edge_frames]
        return moved

    def cpu(self) -> "DGLGraph":
        return self.to("cpu")

    def astype(self, idtype: torch.dtype | None) -> "DGLGraph":
        """The graph with ids of int32 or int64, which shares this one's features."""
        check_idtype(idtype)
        return self if idtype in (None, self.idtype) else self._with_ids(idtype)

    def formats(self, formats: Any = None) -> Any:
        """Which formats are "created" and "not created", or a graph of the same features that may have only those."""
        if formats is None:
            return {
                "created": list(self._created),
                "not created": [name for name in self._allowed if name not in self._created],
            }
        names = [formats] if isinstance(formats, str) else list(formats)
        for name in names or [None]:
            check_choice(name, "a format", FORMATS)
        other = copy.copy(self)
        other._allowed = tuple(name for name in FORMATS if name in names)
        other._create(tuple(name for name in self._created if name in names) or other._allowed[:1])
        return other

    def create_formats_(self) -> None:
        """Derive the compressed rows and columns now, so that forked workers share them."""
        self._create(self._allowed)

    def _create(self, formats: tuple[str, ...]) -> None:
        for direction in [way for name, way in (("csr", "out"), ("csc", "in")) if name in formats]:
            for relation in self._relations:
                ts.row_nnz(relation.side(direction), [])
        self._created = formats

    def _with_ids(self, *args: Any, **kwargs: Any) -> "DGLGraph":
        other = copy.copy(self)
        other._relations = [each.to(*args, **kwargs) for each in self._relations]
        other._batch_nodes, other._batch_edges = (
            counts and [each.to(*args, **kwargs) for each in counts]
            for counts in (self._batch_nodes, self._batch_edges)
        )
        return other

    def long(self) -> "DGLGraph":
        return self.astype(torch.int64)

    def int(self) -> "DGLGraph":
        return self.astype(torch.int32)
