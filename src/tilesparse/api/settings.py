"""Threads, memory and the choice of back end."""

from collections.abc import Iterator
from contextlib import contextmanager

from tilesparse.api.checks.arguments import check_choice, check_count
from tilesparse.ops.executor import BACKENDS, FORCED, BackendName
from tilesparse.runtime import launch, memory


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
def use_backend(name: BackendName) -> Iterator[None]:
    """Force "cpu", "triton" or "portable" inside the block, whatever `TILESPARSE_BACKEND` says."""
    check_choice(name, "the back end", BACKENDS)
    token = FORCED.set(name)
    try:
        yield
    finally:
        FORCED.reset(token)
