"""Long steps say how far they are. Nobody listens unless a caller, such as the command line, asks to."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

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
