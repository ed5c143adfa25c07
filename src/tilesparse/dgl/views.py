"""What `g.ndata`, `g.nodes`, `g.edges` and their like give.

A view asks its graph for the features each time, since `local_scope` and changes of structure replace the frames.
"""

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from tilesparse.dgl.base import DGLError, lacking
from tilesparse.dgl.frames import Frame, Rows

FrameOf = Callable[[Any], Frame]


class Data(MutableMapping[Any, Tensor]):
    """The features of one type."""

    def __init__(self, kind: Any, frame_of: FrameOf) -> None:
        self._kind, self._frame_of = kind, frame_of

    @property
    def _frame(self) -> Frame:
        return self._frame_of(self._kind)

    @property
    def columns(self) -> dict[Any, Tensor | Rows]:
        """The features as they are held, perhaps not yet gathered."""
        return self._frame.columns

    def __getitem__(self, name: Any) -> Tensor:
        return self._frame[name]

    def __setitem__(self, name: Any, feature: Tensor) -> None:
        self._frame[name] = feature

    def __delitem__(self, name: Any) -> None:
        del self._frame[name]

    def __contains__(self, name: Any) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[Any]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        return repr(self._frame)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle has the features without their graph."""
        return self._frame.__reduce__()


class DataByType(MutableMapping[Any, Any]):
    """The features of several types. Each is a dictionary of the types that have it."""

    def __init__(self, kinds: Sequence[Any], frame_of: FrameOf) -> None:
        self._kinds, self._frame_of = kinds, frame_of

    @property
    def _frames(self) -> dict[Any, Frame]:
        return {kind: self._frame_of(kind) for kind in self._kinds}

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


def data_of(kinds: Sequence[Any], frame_of: FrameOf) -> Data | DataByType:
    """The features of these types: tensors if there is one, and otherwise dictionaries."""
    return Data(None, frame_of) if len(kinds) == 1 else DataByType(kinds, frame_of)


class Space(NamedTuple):
    """The nodes or the edges of one type."""

    data: Data


class Members:
    """Called, it lists the nodes or the edges. Indexed by a type, it leads to their features."""

    def __init__(self, listing: Callable[..., Any], frame_of: FrameOf) -> None:
        self._listing, self._frame_of = listing, frame_of

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._listing(*args, **kwargs)

    def __getitem__(self, kind: Any) -> Space:
        if not (kind is None or isinstance(kind, (str, slice)) or (isinstance(kind, tuple) and len(kind) == 3)):
            raise DGLError(lacking("views of some nodes or edges") + ". Index the feature itself")
        kind = None if kind == slice(None) else kind
        self._frame_of(kind)  # An unknown type is refused here, and not at the first use.
        return Space(Data(kind, self._frame_of))
