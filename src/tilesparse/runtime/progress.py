"""Progress reports from long steps. They are dropped unless a caller, such as the command line, sets a listener."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import IO

Advance = Callable[[float], None]
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]


def _ignore(label: str, total: float | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda amount: None)


_listener: ContextVar[Listener] = ContextVar("tilesparse_progress", default=_ignore)


def step(label: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Open a step of `total` units (unknown if None). Call what it yields with the units just finished."""
    return _listener.get()(label, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hand every step opened inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _MeteredFile(io.FileIO):
    """A file that reports the bytes read from it, up to its size in all."""

    def __init__(self, path: Path, advance: Advance) -> None:
        super().__init__(path)
        self._advance, self._left = advance, path.stat().st_size

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        count = super().readinto(buffer) or 0
        self._advance(min(count, self._left))
        self._left = max(self._left - count, 0)
        return count


@contextmanager
def metered(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, as a step that advances while it is read."""
    with (
        step(f"Reading {path.name}", path.stat().st_size) as advance,
        io.BufferedReader(_MeteredFile(path, advance), 1 << 18) as stream,
    ):
        yield stream
