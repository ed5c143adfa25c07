"""Starts every parallel kernel, on PyTorch's OpenMP threads or our own pool. Safe for concurrent callers and forks."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from tilesparse.runtime.generator import Team
from tilesparse.runtime.generator.specialisation import CFunction
from tilesparse.runtime.headroom import THREAD_BYTES, has_room
from tilesparse.runtime.openmp import borrowed_entry
from tilesparse.runtime.pool import Pool
from tilesparse.runtime.stealing import distribute

P = ParamSpec("P")
T = TypeVar("T")

ALONE = Team(1)
MAX_THREADS = 1024


def _default_threads() -> int:
    asked = os.environ.get("TILESPARSE_NUM_THREADS")
    if asked:
        if not (asked.isdecimal() and 1 <= int(asked) <= MAX_THREADS):
            raise ValueError(f"TILESPARSE_NUM_THREADS must be from 1 to {MAX_THREADS}, got {asked!r}")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Launchers such as torchrun divide a machine's cores between processes with this variable.
    shared = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(shared) if shared.isdecimal() and int(shared) else cores, cores, MAX_THREADS)


class _Launcher:
    def __init__(self) -> None:
        self.threads = 0  # The environment is read on first use, where a mistake in it can be reported.
        self.forget_workers()

    def forget_workers(self) -> None:
        self.pool: Pool | None = None
        self.busy = threading.Lock()


_launcher = _Launcher()
os.register_at_fork(after_in_child=_launcher.forget_workers)


def thread_count() -> int:
    """The most threads that one kernel uses."""
    _launcher.threads = _launcher.threads or _default_threads()
    return _launcher.threads


def set_thread_count(threads: int) -> None:
    """Set the most threads that one kernel uses, for the whole process."""
    _launcher.threads = threads


def launch(kernel: Callable[Concatenate[Team, P], T], threads: int, *args: P.args, **constants: P.kwargs) -> T:
    """Call `kernel(team, ...)` with a team of at most `threads`.

    If another caller has the workers, the kernel runs on this thread alone: the cores are busy, and results do not
    depend on the number of threads.
    """
    threads = min(threads, thread_count())
    busy = _launcher.busy
    if threads <= 1 or not busy.acquire(blocking=False):
        return kernel(ALONE, *args, **constants)
    try:
        return kernel(_team(threads), *args, **constants)
    finally:
        busy.release()


def _team(threads: int) -> Team:
    """A team of `threads`, or of fewer if a limit on memory leaves no room for their stacks or their code."""
    try:
        if openmp := borrowed_entry():
            # OpenMP exits if a thread cannot start.
            while threads > 1 and not has_room((threads - 1) * THREAD_BYTES):
                threads //= 2
            # A team smaller than the last would end the spare threads, for PyTorch's next operator to start again.
            whole = openmp.team_size()
            whole = whole if whole > threads and has_room((whole - 1) * THREAD_BYTES) else 0
            return Team(threads, _distributor().address, _crew(openmp.parallel, 0, openmp.thread_number, whole)[0])
        pool = _launcher.pool = _launcher.pool or Pool()
        team = Team(threads, _distributor().address, _crew(pool.entry, pool.mailbox, 0, 0)[0])
    except MemoryError:
        return ALONE
    pool.wake(threads - 1)
    return team


@functools.cache
def _distributor() -> CFunction:
    return CFunction(distribute, 5)


@functools.cache
def _crew(*words: int) -> tuple[int, object]:
    """The address of a crew, which `stealing` defines, and the array that holds it."""
    crew = np.array(words, np.int64)
    return crew.ctypes.data, crew
