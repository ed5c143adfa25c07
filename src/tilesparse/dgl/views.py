"""What `g.ndata`, `g.nodes`, `g.edges` and their like give."""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, NamedTuple

from tilesparse.dgl.base import DGLError, lacking
from tilesparse.dgl.frames import Frame


class DataByType(MutableMapping[Any, Any]):
    """The features of several types. Each is a dictionary of the types that have it."""

    def __init__(self, frames: dict[Any, Frame], frame_of: Callable[[Any], Frame]) -> None:
        self._frames, self._frame_of = frames, frame_of

    def __getitem__(self, name: Any) -> dict[Any, Any]:
        return {kind: frame[name] for kind, frame in self._frames.items() if name in frame}

    def __setitem__(self, name: Any, features: Any) -> None:
        if not isinstance(features, dict):
            raise DGLError(f"the graph has several types, so the feature {name!r} must be a dictionary by type")
        for kind, feature in features.items():
            self._frame_of(kind)[name] = feature

    def __delitem__(self, name: Any) -> None:
        for frame in self._frames.values():
            frame.columns.pop(name, None)

    def __contains__(self, name: Any) -> bool:
        return any(name in frame for frame in self._frames.values())

    def __iter__(self) -> Iterator[Any]:
        return iter(dict.fromkeys(name for frame in self._frames.values() for name in frame))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


class Space(NamedTuple):
    """The nodes or the edges of one type."""

    data: Frame


class Members:
    """Called, it lists the nodes or the edges. Indexed by a type, it leads to their features."""

    def __init__(self, listing: Callable[..., Any], frame_of: Callable[[Any], Frame]) -> None:
        self._listing, self._frame_of = listing, frame_of

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._listing(*args, **kwargs)

    def __getitem__(self, kind: Any) -> Space:
        if not (kind is None or isinstance(kind, (str, slice)) or (isinstance(kind, tuple) and len(kind) == 3)):
            raise DGLError(lacking("views of some nodes or edges") + ". Index the feature itself")
        return Space(self._frame_of(None if kind == slice(None) else kind))
