"""How a graph's tensors are kept: sparse formats, hints for accelerators, and memory that processes share."""

import copy
from collections.abc import Iterable
from typing import Self, overload

import torch

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graph_parts.passing import Passing
from tilesparse.dgl.graph_parts.shared import share

FORMATS = ("coo", "csr", "csc")


class Memory(Passing):
    """The part of `DGLGraph` that concerns its memory."""

    # The formats that it may have, and those that it was given or asked to create. Operators derive what they need.
    _allowed: tuple[str, ...] = FORMATS
    _created: tuple[str, ...] = ("coo",)
    _is_pinned = False

    @overload
    def formats(self, formats: None = None) -> dict[str, list[str]]: ...
    @overload
    def formats(self, formats: str | Iterable[str]) -> Self: ...
    def formats(self, formats: str | Iterable[str] | None = None) -> dict[str, list[str]] | Self:
        """Which formats are "created" and "not created", or a graph of the same features that may have only those."""
        if formats is None:
            return {
                "created": list(self._created),
                "not created": [name for name in self._allowed if name not in self._created],
            }
        other = copy.copy(self)
        other._allowed = chosen_formats(formats)
        other._create(created_among(other._allowed, self._created))
        return other

    def create_formats_(self) -> None:
        """Derive the compressed rows and columns now, so that forked workers share them."""
        self._create(self._allowed)

    def materialize_data(self) -> Self:
        """Gather now the features that a subgraph or a sample would gather when they are first read."""
        for frame in (*self._node_frames, *self._edge_frames):
            frame.update(dict(frame))
        return self

    def pin_memory_(self) -> Self:
        """A hint, which `is_pinned` reports. No kernel here reads host memory from a device, so none is locked."""
        if self.device.type != "cpu":
            raise DGLError(f"only a graph on the cpu can be pinned, got one on {self.device}")
        self._is_pinned = True
        return self

    def unpin_memory_(self) -> Self:
        """Withdraw `pin_memory_`."""
        self._is_pinned = False
        return self

    def is_pinned(self) -> bool:
        """Whether `pin_memory_` is in force."""
        return self._is_pinned and self.device.type == "cpu"

    def record_stream(self, stream: torch.Stream) -> Self:
        """`Tensor.record_stream` for the edges and the features. A graph on the CPU needs nothing."""
        if self.device.type != "cpu":
            ids = [ends for each in self._relations for ends in (each.src, each.dst)]
            features = [each for frame in (*self._node_frames, *self._edge_frames) for each in frame.values()]
            for tensor in (*ids, *features, *(self._batch_nodes or ()), *(self._batch_edges or ())):
                tensor.record_stream(stream)
        return self

    def shared_memory(self, name: str, formats: str | Iterable[str] = FORMATS) -> Self:
        """A copy without features, which this user's other processes open with `hetero_from_shared_memory(name)`.

        The name lasts as long as the copy does. The lists of edges are shared. Each process derives the other
        `formats` for itself.
        """
        created = chosen_formats(formats)
        shared = share(self, name)
        shared._created = created
        return shared

    def _create(self, formats: tuple[str, ...]) -> None:
        for direction in [way for name, way in (("csr", "out"), ("csc", "in")) if name in formats]:
            for relation in self._relations:
                ts.row_nnz(relation.side(direction), [])
        self._created = formats


def chosen_formats(formats: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, in DGL's order."""
    names: list[str | None] = [formats] if isinstance(formats, str) else list(formats)
    for name in names or [None]:
        check_choice(name, "a format", FORMATS)
    return tuple(name for name in FORMATS if name in names)


def created_among(allowed: tuple[str, ...], created: Iterable[str]) -> tuple[str, ...]:
    """The formats that a graph reports as created, once it may have only some."""
    return tuple(name for name in created if name in allowed) or allowed[:1]
