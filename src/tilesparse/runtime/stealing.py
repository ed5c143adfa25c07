"""Shares the tasks of a parallel loop among the threads of a team.

Each thread starts on its own contiguous share of the tasks, because neighbouring tasks touch the same memory,
and then steals tasks from the others' shares. Under OpenMP threads have fixed numbers, so each gets the same share in
every product, and finds that data in its own caches.
"""

import numpy as np

from tilesparse.runtime.generator import address_of, inline
from tilesparse.runtime.generator.native import array_at, c_call, c_int, exchange, fetch_add, function_address

# A *crew* is four words: the address of a C function with the signature of `GOMP_parallel`; that function's last
# argument; the address of a C function that gives a thread its number, or 0 to number threads as they arrive; and the
# fewest threads to start, of which those beyond the team return at once.
_START, _START_ARGUMENT, _ASK_NUMBER, _FEWEST = range(4)

# A *launch* begins with these words. A counter of claimed tasks follows for each share, each in its own cache lines.
_CREW, _THREADS, _TASKS, _FUNCTION, _JOB, _ARRIVED, _FAILURE = range(7)
_SPACING = 16


@inline
def _work(address: int) -> None:
    """What each thread of the team runs."""
    launch = array_at(address, _SPACING)
    threads, tasks, function, job = launch[_THREADS], launch[_TASKS], launch[_FUNCTION], launch[_JOB]
    counters, ask_number = array_at(address + 8 * _SPACING, threads * _SPACING), array_at(launch[_CREW], 4)[_ASK_NUMBER]
    worker = c_int(c_call(ask_number)) if ask_number else fetch_add(launch, _ARRIVED, 1)
    for turn in range(threads if worker < threads else 0):
        share = (worker + turn) % threads
        first, end = tasks * share // threads, tasks * (share + 1) // threads
        task = first + fetch_add(counters, share * _SPACING, 1)
        while task < end:
            failure = c_call(function, job, task, worker)
            if failure:
                exchange(launch, _FAILURE, failure)
            task = first + fetch_add(counters, share * _SPACING, 1)


@inline
def distribute(crew: int, threads: int, tasks: int, function: int, job: int) -> int:
    """The C function of `Team.distribute`."""
    launch, words = np.zeros((threads + 1) * _SPACING, np.int64), array_at(crew, 4)
    launch[_CREW], launch[_THREADS], launch[_TASKS] = crew, threads, tasks
    launch[_FUNCTION], launch[_JOB] = function, job
    started = max(threads, words[_FEWEST])
    c_call(words[_START], function_address(_work, 1), address_of(launch), started, words[_START_ARGUMENT])
    return int(launch[_FAILURE])
