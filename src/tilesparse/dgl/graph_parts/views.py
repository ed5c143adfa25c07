"""What `g.ndata`, `g.nodes`, `g.edges` and their like give.

A view asks its graph for the features each time, since `local_scope` and changes of structure replace the frames.
"""

from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar, cast, overload

from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Columns, Frame
from tilesparse.dgl.hints import EType, Ids

if TYPE_CHECKING:
    from tilesparse.dgl.graph_parts.queries import Queries
    from tilesparse.dgl.schema import Schema

Kind = TypeVar("Kind")  # the name of a type of node, or the triple of a type of edge
EdgeList = Tensor | tuple[Tensor, Tensor] | tuple[Tensor, Tensor, Tensor]  # in the forms "eid", "uv" and "all"
# A value is a tensor if the graph has one type, and otherwise a dictionary by type. No checker can know which.
FeatureView = MutableMapping[str, Any]


class Data(MutableMapping[str, Tensor]):
    """The features of one type, or with `ids` some of their rows."""

    def __init__(self, find_frame: Callable[[], Frame], ids: Tensor | None = None) -> None:
        self._find_frame, self._ids = find_frame, ids

    @property
    def _frame(self) -> Frame:
        return self._find_frame() if self._ids is None else self._find_frame().taking(self._ids)

    @property
    def columns(self) -> Columns:
        """The features as they are held, perhaps not yet gathered."""
        return self._frame.columns

    def __getitem__(self, name: str) -> Tensor:
        return self._frame[name]

    def __setitem__(self, name: str, feature: Tensor) -> None:
        if self._ids is None:
            self._find_frame()[name] = feature
        else:
            self._find_frame().write(self._ids, {name: feature})

    def __delitem__(self, name: str) -> None:
        del self._find_frame()[name]

    def __contains__(self, name: object) -> bool:
        return name in self._find_frame()

    def __iter__(self) -> Iterator[str]:
        return iter(self._find_frame())

    def __len__(self) -> int:
        return len(self._find_frame())

    def __repr__(self) -> str:
        return repr(self._frame)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy or a pickle has the features without their graph."""
        return self._frame.__reduce__()


class DataByType(MutableMapping[str, Mapping[Kind, Tensor]], Generic[Kind]):
    """The features of several types. Each is a dictionary of the types that have it."""

    def __init__(self, kinds: Sequence[Kind], frame_of: Callable[[Kind], Frame]) -> None:
        self._kinds, self._frame_of = kinds, frame_of

    @property
    def _frames(self) -> dict[Kind, Frame]:
        return {kind: self._frame_of(kind) for kind in self._kinds}

    def __getitem__(self, name: str) -> dict[Kind, Tensor]:
        return {kind: frame[name] for kind, frame in self._frames.items() if name in frame}

    def __setitem__(self, name: str, features: Mapping[Kind, Tensor]) -> None:
        if not isinstance(features, Mapping):
            raise DGLError(f"the graph has several types, so the feature {name!r} must be a dictionary by type")
        for kind, feature in features.items():
            self._frame_of(kind)[name] = feature

    def __delitem__(self, name: str) -> None:
        for frame in self._frames.values():
            frame.columns.pop(name, None)

    def __contains__(self, name: object) -> bool:
        return any(name in frame for frame in self._frames.values())

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for frame in self._frames.values() for name in frame))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def data_of(kinds: Sequence[Kind], frame_of: Callable[[Kind | None], Frame]) -> FeatureView:
    """The features of these types: tensors if there is one, and otherwise dictionaries."""
    return Data(partial(frame_of, None)) if len(kinds) == 1 else DataByType(kinds, frame_of)


class Space(NamedTuple):
    """The nodes or the edges of one type, or some of them."""

    data: Data


class NodeView:
    """Called, it lists the nodes. Indexed by a type, by ids or by `ids, type`, it leads to their features."""

    def __init__(self, graph: "Schema", frame_of: Callable[[str | None], Frame]) -> None:
        self._graph, self._frame_of = graph, frame_of

    def __call__(self, ntype: str | None = None) -> Tensor:
        return self._graph._count_to(self._frame_of(ntype).size)

    def __getitem__(self, key: str | Ids | slice | tuple[Ids | slice, str] | None) -> Space:
        nodes: object = key
        ntype = None
        if key is None or isinstance(key, str):
            nodes, ntype = slice(None), key
        elif isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str):
            nodes, ntype = key[0], key[1]
        size = self._frame_of(ntype).size
        ids = None if _is_full_slice(nodes) else self._graph._ids(nodes, "the node ids", size).clone()
        return Space(Data(partial(self._frame_of, ntype), ids))


class EdgeView:
    """Called, it is `all_edges`. Indexed by a type, by ids or by `sources, destinations`, it leads to the features."""

    def __init__(self, graph: "Queries") -> None:
        self._graph = graph

    @overload
    def __call__(
        self, form: Literal["uv"] = ..., order: str | None = ..., etype: EType = ...
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def __call__(self, form: Literal["eid"], order: str | None = ..., etype: EType = ...) -> Tensor: ...
    @overload
    def __call__(
        self, form: Literal["all"], order: str | None = ..., etype: EType = ...
    ) -> tuple[Tensor, Tensor, Tensor]: ...
    def __call__(self, form: str = "uv", order: str | None = "eid", etype: EType = None) -> EdgeList:
        return self._graph.all_edges(form, order, etype)

    def __getitem__(self, key: EType | Ids | slice | tuple[Ids, Ids]) -> Space:
        graph = self._graph
        if key is None or isinstance(key, str) or (isinstance(key, tuple) and len(key) == 3):
            return Space(Data(partial(graph._edges, graph.to_canonical_etype(cast(EType, key)))))
        graph.get_etype_id(None)  # Ids say nothing of a type, so the graph must have only one.
        ids = None if _is_full_slice(key) else graph._edge_selection(key, None).clone()
        return Space(Data(partial(graph._edges, None), ids))


def _is_full_slice(key: object) -> bool:
    if isinstance(key, slice) and key != slice(None):
        raise DGLError(f"the only slice of nodes or edges is ':', got {key}; give their ids")
    return isinstance(key, slice)
