"""A graph's types, its sizes and the sizes of its batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self, TypeVar, overload

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.hints import ByEType, Canonical, EType, Ids
from tilesparse.dgl.ids import as_idtype, as_tensor, extent, groups_of
from tilesparse.dgl.relation import Relation

T = TypeVar("T")
Counts = Ids | Mapping[str, Ids] | Mapping[Canonical, Ids]


class Types(NamedTuple):
    """Types are numbered by their places here. A block has each name of a node type on both sides."""

    nodes: tuple[str, ...]
    edges: tuple[Canonical, ...]
    ends: tuple[tuple[int, int], ...]
    sources: dict[str, int]
    destinations: dict[str, int]
    is_block: bool

    @staticmethod
    def of(nodes: Sequence[str], edges: Sequence[Canonical]) -> "Types":
        """Where no type both sends and receives, the types fall into two sides. Otherwise each is on both."""
        numbers, receivers = {name: at for at, name in enumerate(nodes)}, {edge[2] for edge in edges}
        sources = destinations = numbers
        if receivers.isdisjoint(edge[0] for edge in edges):
            sources, destinations = (
                {name: numbers[name] for name in sorted(nodes) if (name in receivers) == side} for side in (False, True)
            )
        return Types(
            tuple(nodes),
            tuple(edges),
            tuple((numbers[u], numbers[v]) for u, _, v in edges),
            sources,
            destinations,
            False,
        )

    @staticmethod
    def of_block(sources: Sequence[str], destinations: Sequence[str], edges: Sequence[Canonical]) -> "Types":
        left, right = (
            {name: first + at for at, name in enumerate(names)}
            for first, names in ((0, sources), (len(sources), destinations))
        )
        return Types(
            (*sources, *destinations), tuple(edges), tuple((left[u], right[v]) for u, _, v in edges), left, right, True
        )


PLAIN = ("_N", "_E", "_N")
HOMOGENEOUS, HOMOGENEOUS_BLOCK = Types.of(["_N"], [PLAIN]), Types.of_block(["_N"], ["_N"], [PLAIN])


class Schema:
    """The part of `DGLGraph` that does not look at single edges."""

    _types: Types
    _relations: list[Relation]
    _node_frames: list[Frame]
    _edge_frames: list[Frame]
    # For each type, its nodes or edges in each graph of a batch.
    _batch_nodes: list[Tensor] | None = None
    _batch_edges: list[Tensor] | None = None

    @classmethod
    def _of(cls, types: Types, relations: list[Relation], nodes: list[Frame], edges: list[Frame] | None = None) -> Self:
        graph = object.__new__(cls)
        graph._types, graph._relations, graph._node_frames = types, relations, nodes
        graph._edge_frames = edges or [Frame(each.num_edges, each.src.device) for each in relations]
        return graph

    @property
    def idtype(self) -> torch.dtype:
        """int32 or int64."""
        return self._relations[0].src.dtype

    @property
    def device(self) -> torch.device:
        """Where the edges and all features are."""
        return self._relations[0].src.device

    @property
    def ntypes(self) -> list[str]:
        return list(self._types.nodes)

    @property
    def srctypes(self) -> list[str]:
        return list(self._types.sources)

    @property
    def dsttypes(self) -> list[str]:
        return list(self._types.destinations)

    @property
    def etypes(self) -> list[str]:
        return [edge[1] for edge in self._types.edges]

    @property
    def canonical_etypes(self) -> list[Canonical]:
        return list(self._types.edges)

    @property
    def _etype2canonical(self) -> dict[str, Canonical | tuple[()]]:
        """DGL's table of names, which programs read. A name that several types have gives an empty tuple."""
        table: dict[str, Canonical | tuple[()]] = {}
        for edge in self._types.edges:
            table[edge[1]] = () if edge[1] in table else edge
        return table

    @property
    def is_block(self) -> bool:
        return self._types.is_block

    @property
    def is_homogeneous(self) -> bool:
        return len(self._types.nodes) == len(self._types.edges) == 1

    @property
    def is_unibipartite(self) -> bool:
        """Whether no type of node both sends and receives."""
        return self._types.sources is not self._types.destinations

    def get_ntype_id(self, ntype: str | None) -> int:
        """In a block, the source's, unless the name begins with "DST/"."""
        if ntype is None and len(self._types.nodes) == 1:
            return 0
        if isinstance(ntype, str) and self.is_unibipartite and ntype.startswith(("SRC/", "DST/")):
            return (self.get_ntype_id_from_src if ntype[0] == "S" else self.get_ntype_id_from_dst)(ntype[4:])
        return _number(self._types.destinations | self._types.sources, ntype, "node", alone=False)

    def get_ntype_id_from_src(self, ntype: str | None) -> int:
        return _number(self._types.sources, ntype, "source")

    def get_ntype_id_from_dst(self, ntype: str | None) -> int:
        return _number(self._types.destinations, ntype, "destination")

    def get_etype_id(self, etype: EType) -> int:
        """For a triple, for a name that only one type has, or for None if there is only one type."""
        edges = self._types.edges
        if etype is None and len(edges) == 1:
            return 0
        found = [at for at, edge in enumerate(edges) if etype in (edge, edge[1])]
        if len(found) != 1:
            raise DGLError(f"etype must name exactly one of {list(edges)}, got {etype!r}")
        return found[0]

    def to_canonical_etype(self, etype: EType) -> Canonical:
        return self._types.edges[self.get_etype_id(etype)]

    def num_nodes(self, ntype: str | None = None) -> int:
        """Of one type, or of all."""
        return sum(frame.size for frame in self._node_frames) if ntype is None else self._nodes(ntype).size

    def num_src_nodes(self, ntype: str | None = None) -> int:
        numbers = self._types.sources.values() if ntype is None else [self.get_ntype_id_from_src(ntype)]
        return sum(self._node_frames[at].size for at in numbers)

    def num_dst_nodes(self, ntype: str | None = None) -> int:
        numbers = self._types.destinations.values() if ntype is None else [self.get_ntype_id_from_dst(ntype)]
        return sum(self._node_frames[at].size for at in numbers)

    def num_edges(self, etype: EType = None) -> int:
        """Of one type, or of all."""
        return sum(each.num_edges for each in self._relations) if etype is None else self._relation(etype).num_edges

    number_of_nodes, number_of_edges = num_nodes, num_edges
    number_of_src_nodes, number_of_dst_nodes = num_src_nodes, num_dst_nodes

    @property
    def batch_size(self) -> int:
        return 1 if self._batch_nodes is None else len(self._batch_nodes[0])

    def batch_num_nodes(self, ntype: str | None = None) -> Tensor:
        """The nodes of each graph of a batch."""
        at = self.get_ntype_id(ntype)
        return self._ids([self._node_frames[at].size], "") if self._batch_nodes is None else self._batch_nodes[at]

    def batch_num_edges(self, etype: EType = None) -> Tensor:
        """The edges of each graph of a batch."""
        at = self.get_etype_id(etype)
        return self._ids([self._edge_frames[at].size], "") if self._batch_edges is None else self._batch_edges[at]

    def set_batch_num_nodes(self, val: Counts) -> None:
        self._batch_nodes = self._batch_counts(val, self._node_frames, self.get_ntype_id)

    def set_batch_num_edges(self, val: Counts) -> None:
        self._batch_edges = self._batch_counts(val, self._edge_frames, self.get_etype_id)

    def _batch_counts(self, given: Counts, frames: list[Frame], number_of: Callable[..., int]) -> list[Tensor]:
        by_number: dict[int, Ids] = by_type(given, number_of)
        counts = {at: as_tensor(each, "val").to(self.device) for at, each in by_number.items()}
        if len(counts) != len(frames):
            raise DGLError(f"counts must be given for each of {len(frames)} types, got {len(counts)}")
        return [counts[at] for at in range(len(frames))]

    def _of_types(self, types: Types, nodes: Sequence[int], edges: Sequence[int]) -> Self:
        """The graph of some types, given by their numbers. It shares their features, and is the same batch."""
        frames = [self._node_frames[at] for at in nodes], [self._edge_frames[at] for at in edges]
        made = self._of(types, [self._relations[at] for at in edges], *frames)
        made._batch_nodes = self._batch_nodes and [self._batch_nodes[at] for at in nodes]
        made._batch_edges = self._batch_edges and [self._batch_edges[at] for at in edges]
        return made

    def _batched_like(self, source: "Schema") -> Self:
        """Make this new graph, which has the nodes of `source`, the same batch if its edges come graph by graph."""
        if (counts := source._batch_nodes) is None:
            return self
        graph_of = [groups_of(each, frame.size) for each, frame in zip(counts, self._node_frames, strict=True)]
        edge_counts = []
        for relation, (u, v) in zip(self._relations, self._types.ends, strict=True):
            graphs = graph_of[u][relation.src]
            if (graphs.diff() < 0).any() or not graphs.equal(graph_of[v][relation.dst]):
                return self
            edge_counts.append(graphs.bincount(minlength=source.batch_size).to(self.idtype))
        self._batch_nodes, self._batch_edges = counts, edge_counts
        return self

    def _nodes(self, ntype: str | None) -> Frame:
        return self._node_frames[self.get_ntype_id(ntype)]

    def _sources(self, ntype: str | None) -> Frame:
        return self._node_frames[self.get_ntype_id_from_src(ntype)]

    def _destinations(self, ntype: str | None) -> Frame:
        return self._node_frames[self.get_ntype_id_from_dst(ntype)]

    def _edges(self, etype: EType) -> Frame:
        return self._edge_frames[self.get_etype_id(etype)]

    def _relation(self, etype: EType = None) -> Relation:
        return self._relations[self.get_etype_id(etype)]

    def _count_to(self, end: int) -> Tensor:
        return torch.arange(end, dtype=self.idtype, device=self.device)

    def _ids(self, given: object, name: str, bound: int | None = None) -> Tensor:
        """Ids like the graph's own. A tensor must be so already."""
        ids = as_tensor(given, name)
        if isinstance(given, Tensor) and (ids.dtype, ids.device) != (self.idtype, self.device):
            raise DGLError(
                f"{name} must be {self.idtype} on {self.device}, like the graph's, got {ids.dtype} on {ids.device}"
            )
        ids = as_idtype(ids, self.idtype, name)
        if bound is not None and (end := extent(ids, name)) > bound:
            raise DGLError(f"{name} must be below {bound}, got {end - 1}")
        return ids.to(self.device)


@overload
def by_type(given: ByEType[T], number_of: Callable[..., int]) -> dict[int, T]: ...
@overload
def by_type(given: ByEType[T] | T, number_of: Callable[..., int]) -> dict[int, T]: ...
def by_type(given: ByEType[T] | T, number_of: Callable[..., int]) -> dict[int, T]:
    """An argument by the numbers of its types. Unless it is a dictionary, the graph must have only one."""
    if isinstance(given, Mapping):
        return {number_of(kind): each for kind, each in given.items()}
    return {number_of(None): given}


def _number(numbers: dict[str, int], name: str | None, kind: str, *, alone: bool = True) -> int:
    if name is None and alone and len(numbers) == 1:
        return next(iter(numbers.values()))
    if not isinstance(name, str) or name not in numbers:
        raise DGLError(f"the {kind} type must be one of {list(numbers)}, got {name!r}")
    return numbers[name]
