"""The features of the nodes or the edges of one type."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import NamedTuple, Unpack

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.ids import MoveOptions
from tilesparse.dgl.init import Initializer, zero_initializer
from tilesparse.dgl.precision import gather_rows


class Scheme(NamedTuple):
    """A feature's shape for one node or edge, and its type."""

    shape: tuple[int, ...]
    dtype: torch.dtype


class Rows(NamedTuple):
    """Some rows of a feature, which are gathered only if they are read. A mini-batch reads few of its features."""

    source: Tensor
    ids: Tensor
    device: torch.device
    has_gradient: bool = False  # whether gradients were being recorded when the rows were chosen
    is_prefetched: bool = False  # whether a loader is to gather them as soon as they come from its worker

    def gather(self) -> Tensor:
        """The result is kept, so a first reader under `no_grad` or `inference_mode` must not spoil it for others."""
        records = self.has_gradient or torch.is_grad_enabled()
        with torch.inference_mode(False), torch.set_grad_enabled(records):
            return gather_rows(self.source, self.ids.to(self.source.device)).to(self.device)


Columns = dict[str, Tensor | Rows]


class Frame(MutableMapping[str, Tensor]):
    """Tensors by name, each with `size` rows and on `device`."""

    # By the feature's name, and under None for all others. Frames share this, so it is replaced and never changed.
    initializers: Mapping[str | None, Initializer] = {}

    def __init__(self, size: int, device: torch.device, columns: Columns | None = None) -> None:
        self.size, self.device, self.columns = size, device, columns or {}

    def __getitem__(self, name: str) -> Tensor:
        column = self.columns[name]
        if isinstance(column, Rows):
            column = self.columns[name] = column.gather()
        return column

    def __setitem__(self, name: str, feature: Tensor) -> None:
        if not isinstance(feature, Tensor):
            raise DGLError(f"the feature {name!r} must be a tensor, got {type(feature).__name__}")
        if feature.shape[:1] != (self.size,):
            raise DGLError(f"the feature {name!r} must have {self.size} rows, got shape {tuple(feature.shape)}")
        if feature.device != self.device:
            raise DGLError(f"the feature {name!r} must be on {self.device}, as the graph is, got {feature.device}")
        self.columns[name] = feature

    def __delitem__(self, name: str) -> None:
        del self.columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[object, ...]:
        """Rows whose source is a tensor are gathered, so that the whole of it does not go along."""
        is_near = {name: isinstance(getattr(each, "source", None), Tensor) for name, each in self.columns.items()}
        columns = {name: self[name] if is_near[name] else self.columns[name] for name in is_near}
        state = {"initializers": self.initializers} if self.initializers else None
        return Frame, (self.size, self.device, columns), state

    def schemes(self) -> dict[str, Scheme]:
        """They are known without gathering anything."""
        tensors = {name: each.source if isinstance(each, Rows) else each for name, each in self.columns.items()}
        return {name: Scheme(tuple(each.shape[1:]), each.dtype) for name, each in tensors.items()}

    def copy(self) -> "Frame":
        """Another frame of the same tensors."""
        return self._derived(self.size, self.device, dict(self.columns))

    def is_like(self, other: "Frame") -> bool:
        """Whether both hold the very same features."""
        is_alike = self.size == other.size and self.columns.keys() == other.columns.keys()
        return is_alike and all(each is other.columns[name] for name, each in self.columns.items())

    def cleared(self) -> "Frame":
        """Another frame of the same size, without features."""
        return self._derived(self.size, self.device, {})

    def taking(self, ids: Tensor, store_as: str | None = None) -> "Frame":
        """Some rows, and under a name their ids."""
        own = ids.clone() if self.columns else ids  # The caller may write to its ids before the rows are gathered.
        records = torch.is_grad_enabled()
        columns: Columns = {
            name: each._replace(ids=each.ids[own.to(each.ids.device)], has_gradient=each.has_gradient and records)
            if isinstance(each, Rows)
            else Rows(each, own, self.device, records)
            for name, each in self.columns.items()
        }
        return self._derived(ids.shape[0], self.device, columns | ({} if store_as is None else {store_as: ids}))

    def to(self, device: torch.device, **options: Unpack[MoveOptions]) -> "Frame":
        """On another device."""
        columns: Columns = {
            name: each._replace(device=device) if isinstance(each, Rows) else each.to(device, **options)
            for name, each in self.columns.items()
        }
        return self._derived(self.size, device, columns)

    def write(self, ids: Tensor | None, features: Mapping[str, Tensor]) -> None:
        """Set whole features, or some of their rows, out of place. The other rows of a new one are initialised."""
        if not hasattr(features, "items"):
            raise DGLError(f"features must come as a dictionary of tensors, got {type(features).__name__}")
        if ids is None:
            self.update(features)
            return
        checked = Frame(len(ids), self.device)
        checked.update(features)
        for name, rows in checked.items():
            before = self[name] if name in self else self.initial_rows(name, rows, 0, self.size)
            if (before.shape[1:], before.dtype) != (rows.shape[1:], rows.dtype):
                raise DGLError(f"new rows of {name!r} must be {self.schemes()[name]}, got {checked.schemes()[name]}")
            self[name] = before.index_copy(0, ids.long(), rows)

    def initial_rows(self, name: str, model: Tensor, start: int, stop: int) -> Tensor:
        """What the feature's initialiser gives for a range of ids, in the shape and type of `model`'s rows."""
        initializer = self.initializers.get(name) or self.initializers.get(None) or zero_initializer
        shape = (stop - start, *model.shape[1:])
        rows = initializer(shape, model.dtype, self.device, slice(start, stop))
        if not isinstance(rows, Tensor) or rows.shape != shape:
            got = f"shape {tuple(rows.shape)}" if isinstance(rows, Tensor) else type(rows).__name__
            raise DGLError(f"the initializer of {name!r} must return a tensor of shape {shape}, got {got}")
        return rows.to(self.device, model.dtype)

    def _derived(self, size: int, device: torch.device, columns: Columns) -> "Frame":
        frame = Frame(size, device, columns)
        frame.initializers = self.initializers
        return frame


def joined(frames: Sequence[Frame], names: Iterable[str] | None = None, *, fill: bool = False) -> Frame:
    """Frames end to end, with all their features or some.

    A feature that a frame with rows lacks is an error, or with `fill` comes from the first frame's initialiser.
    """
    filled = [each for each in frames if each.size] or frames[:1]
    result = frames[0]._derived(sum(each.size for each in frames), frames[0].device, {})
    if names is None:
        names = dict.fromkeys(name for each in (frames if fill else filled) for name in each.columns)
    for name in names:
        model = next((each[name] for each in (*filled, *frames) if name in each.columns), None)
        if model is None or not (fill or all(name in each.columns for each in filled)):
            raise DGLError(f"every part must have the feature {name!r}")
        parts, start = [], 0
        for each in filled:
            stop = start + each.size
            parts.append(each[name] if name in each.columns else result.initial_rows(name, model, start, stop))
            start = stop
        if len(kinds := {(part.shape[1:], part.dtype) for part in parts}) > 1:
            got = " and ".join(sorted(f"{tuple(shape)} of {dtype}" for shape, dtype in kinds))
            raise DGLError(f"the feature {name!r} must have one shape and type in every part, got {got}")
        result.columns[name] = torch.cat(parts)
    return result
