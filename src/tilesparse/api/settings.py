"""Threads, memory and the choice of back end."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tilesparse.api.checks import check_choice, check_count
from tilesparse.runtime import launch, memory

BACKENDS = ("cpu",)

_forced: ContextVar[str | None] = ContextVar("tilesparse_backend", default=None)


def set_num_threads(n: int) -> None:
    """Use at most `n` threads in each CPU kernel. Results do not depend on it."""
    launch.set_thread_count(check_count(n, "n", 1, launch.MAX_THREADS))


def get_num_threads() -> int:
    """The most threads that a CPU kernel uses."""
    return launch.thread_count()


def release_memory() -> None:
    """Give back the buffers that are kept, after their results have died, for the next results."""
    memory.release_idle()


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Force a back end inside the block, whatever `TILESPARSE_BACKEND` says."""
    check_choice(name, "the back end", BACKENDS)
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def current_backend() -> str:
    """The back end for operands in host memory."""
    name = _forced.get() or os.environ.get("TILESPARSE_BACKEND") or "cpu"
    if name not in BACKENDS:
        check_choice(name, "TILESPARSE_BACKEND", BACKENDS)
    return name
