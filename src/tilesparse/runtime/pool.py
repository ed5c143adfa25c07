"""Our own worker threads. They take jobs from a mailbox in native code, without the GIL."""

import threading

import numpy as np

from tilesparse.runtime.generator import inline, kernel
from tilesparse.runtime.generator.native import Words, array_at, atomic_read, c_call, exchange, fetch_add, replace_if
from tilesparse.runtime.generator.specialisation import CFunction
from tilesparse.runtime.headroom import THREAD_BYTES, has_room

# The mailbox's words: the function to run, its argument, how many more workers may join the job
# (each takes a seat by decrementing that word), and how many of those that joined have finished.
_FUNCTION, _JOB, _SEATS, _FINISHED = range(4)

# A worker polls this many times, for about half a millisecond, before it sleeps. Waking it costs tens of
# microseconds, which would be much of a small product in a loop.
_POLLS = 2000


@inline
def _share(function: int, job: int, threads: int, address: int) -> None:
    """Run `function(job)` here and on up to `threads - 1` workers. Only those that joined in time are waited for."""
    mailbox = array_at(address, 4)
    exchange(mailbox, _FUNCTION, function)
    exchange(mailbox, _JOB, job)
    exchange(mailbox, _FINISHED, 0)
    exchange(mailbox, _SEATS, threads - 1)
    c_call(function, job)
    seated = threads - 1 - exchange(mailbox, _SEATS, 0)
    while atomic_read(mailbox, _FINISHED) < seated:
        c_call("sched_yield")


@kernel
def _serve(mailbox: Words, polls: int) -> None:
    """Run jobs from the mailbox, and return once `polls` polls in a row have found none."""
    idle = 0
    while idle < polls:
        seats = atomic_read(mailbox, _SEATS)
        if seats > 0 and replace_if(mailbox, _SEATS, seats, seats - 1):
            c_call(atomic_read(mailbox, _FUNCTION), atomic_read(mailbox, _JOB))
            fetch_add(mailbox, _FINISHED, 1)
            idle = 0
        else:
            c_call("sched_yield")
            idle += 1


class Pool:
    """Workers for one caller at a time. `entry` is a C function with the signature of `GOMP_parallel`."""

    def __init__(self) -> None:
        self._words = np.zeros(4, np.int64)
        self._share = CFunction(_share, 4)
        self._alarms: list[threading.Lock] = []  # A worker sleeps on its lock, and releasing that wakes it.
        self.mailbox: int = self._words.ctypes.data
        self.entry: int = self._share.address
        _serve(self._words, 0)  # Compile now: a fork must not find a worker holding the compiler's lock.

    def wake(self, workers: int) -> None:
        """Have that many workers poll the mailbox, or as many as the system lets us start."""
        while len(self._alarms) < workers and has_room(THREAD_BYTES):
            alarm = threading.Lock()
            try:
                threading.Thread(target=self._work, args=(alarm,), name="tilesparse", daemon=True).start()
            except RuntimeError:
                break
            self._alarms.append(alarm)
        for alarm in self._alarms[:workers]:
            if alarm.locked():
                alarm.release()

    def _work(self, alarm: threading.Lock) -> None:
        while alarm.acquire():
            _serve(self._words, _POLLS)
