"""The features of the nodes or the edges of one type."""

from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.precision import gather_rows


class Scheme(NamedTuple):
    """A feature's shape for one node or edge, and its type."""

    shape: tuple[int, ...]
    dtype: torch.dtype


class Rows(NamedTuple):
    """Some rows of a feature, which are gathered only if they are read. A mini-batch reads few of its features."""

    source: Any
    ids: Tensor
    device: torch.device
    has_gradient: bool = False  # whether gradients were being recorded when the rows were chosen

    def gather(self) -> Tensor:
        """The result is kept, so a first reader under `no_grad` or `inference_mode` must not spoil it for others."""
        records = self.has_gradient or torch.is_grad_enabled()
        with torch.inference_mode(False), torch.set_grad_enabled(records):
            return gather_rows(self.source, self.ids.to(self.source.device)).to(self.device)


class Frame(MutableMapping[Any, Tensor]):
    """Tensors by name, each with `size` rows and on `device`."""

    def __init__(self, size: int, device: torch.device, columns: dict[Any, Tensor | Rows] | None = None) -> None:
        self.size, self.device, self.columns = size, device, columns or {}

    def __getitem__(self, name: Any) -> Tensor:
        column = self.columns[name]
        if isinstance(column, Rows):
            column = self.columns[name] = column.gather()
        return column

    def __setitem__(self, name: Any, feature: Tensor) -> None:
        if not isinstance(feature, Tensor):
            raise DGLError(f"the feature {name!r} must be a tensor, got {type(feature).__name__}")
        if feature.shape[:1] != (self.size,):
            raise DGLError(f"the feature {name!r} must have {self.size} rows, got shape {tuple(feature.shape)}")
        if feature.device != self.device:
            raise DGLError(f"the feature {name!r} must be on {self.device}, as the graph is, got {feature.device}")
        self.columns[name] = feature

    def __delitem__(self, name: Any) -> None:
        del self.columns[name]

    def __contains__(self, name: Any) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[Any]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """Rows whose source is a tensor are gathered, so that the whole of it does not go along."""
        is_near = {name: isinstance(getattr(each, "source", None), Tensor) for name, each in self.columns.items()}
        return Frame, (
            self.size,
            self.device,
            {name: self[name] if is_near[name] else self.columns[name] for name in is_near},
        )

    def schemes(self) -> dict[Any, Scheme]:
        """They are known without gathering anything."""
        tensors = {name: each.source if isinstance(each, Rows) else each for name, each in self.columns.items()}
        return {name: Scheme(tuple(each.shape[1:]), each.dtype) for name, each in tensors.items()}

    def copy(self) -> "Frame":
        """Another frame of the same tensors."""
        return Frame(self.size, self.device, dict(self.columns))

    def is_like(self, other: "Frame") -> bool:
        """Whether both hold the very same features."""
        is_alike = self.size == other.size and self.columns.keys() == other.columns.keys()
        return is_alike and all(each is other.columns[name] for name, each in self.columns.items())

    def cleared(self) -> "Frame":
        """Another frame of the same size, without features."""
        return Frame(self.size, self.device)

    def taking(self, ids: Tensor, store_as: str | None = None) -> "Frame":
        """Some rows, and under a name their ids."""
        own = ids.clone() if self.columns else ids  # The caller may write to its ids before the rows are gathered.
        records = torch.is_grad_enabled()
        columns: dict[Any, Tensor | Rows] = {
            name: each._replace(ids=each.ids[own.to(each.ids.device)], has_gradient=each.has_gradient and records)
            if isinstance(each, Rows)
            else Rows(each, own, self.device, records)
            for name, each in self.columns.items()
        }
        return Frame(ids.shape[0], self.device, columns | ({} if store_as is None else {store_as: ids}))

    def to(self, device: torch.device, **options: Any) -> "Frame":
        """On another device."""
        columns: dict[Any, Tensor | Rows] = {
            name: each._replace(device=device) if isinstance(each, Rows) else each.to(device, **options)
            for name, each in self.columns.items()
        }
        return Frame(self.size, device, columns)

    def write(self, ids: Tensor | None, features: Any) -> None:
        """Set whole features, or some of their rows, out of place. The other rows of a new one are zeros."""
        if not hasattr(features, "items"):
            raise DGLError(f"features must come as a dictionary of tensors, got {type(features).__name__}")
        if ids is None:
            self.update(features)
            return
        checked = Frame(len(ids), self.device)
        checked.update(features)
        for name, rows in checked.items():
            before = self[name] if name in self else rows.new_zeros(self.size, *rows.shape[1:])
            if (before.shape[1:], before.dtype) != (rows.shape[1:], rows.dtype):
                raise DGLError(f"new rows of {name!r} must be {self.schemes()[name]}, got {checked.schemes()[name]}")
            self[name] = before.index_copy(0, ids.long(), rows)


def joined(frames: Sequence[Frame], names: Iterable[Any] | None = None, *, fill: bool = False) -> Frame:
    """Frames end to end, with all their features or some. One that a frame with rows lacks is an error, or zeros."""
    filled = [each for each in frames if each.size] or frames[:1]
    result = Frame(sum(each.size for each in frames), frames[0].device)
    if names is None:
        names = dict.fromkeys(name for each in (frames if fill else filled) for name in each.columns)
    for name in names:
        model = next((each[name] for each in (*filled, *frames) if name in each.columns), None)
        if model is None or not (fill or all(name in each.columns for each in filled)):
            raise DGLError(f"every part must have the feature {name!r}")
        parts = [
            each[name] if name in each.columns else model.new_zeros(each.size, *model.shape[1:]) for each in filled
        ]
        if len(kinds := {(part.shape[1:], part.dtype) for part in parts}) > 1:
            raise DGLError(f"the feature {name!r} must have one shape and type in every part, got {kinds}")
        result.columns[name] = torch.cat(parts)
    return result
