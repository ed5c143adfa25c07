import threading

import numpy as np
import pytest

from tilesparse.runtime.generator import kernel, parallel
from tilesparse.runtime.generator.native import atomic_read, exchange
from tilesparse.runtime.launch import launch


@kernel
def visit_all(team, visits, workers, size):
    for task, worker in parallel(team, len(visits)):
        visits[task] += 1 + np.zeros(size, np.uint8)[task % size]
        workers[task] = worker


@pytest.mark.parametrize("team", [1, 2, 7])
@pytest.mark.parametrize("tasks", [0, 1, 5, 10_000])
def test_every_task_runs_once_on_a_member_of_the_team(threads, team, tasks):
    threads(team)
    visits, workers = np.zeros((2, tasks), np.int64)
    launch(visit_all, 100, visits, workers, 1)
    assert (visits == 1).all()
    assert (workers < team).all()


@pytest.mark.parametrize("team", [1, 2])
def test_a_task_without_memory_fails_the_call_and_not_the_process(threads, team):
    threads(team)
    with pytest.raises(MemoryError):
        launch(visit_all, 2, *np.zeros((2, 10), np.int64), 1 << 58)


@kernel
def wait_for_an_answer(words):
    exchange(words, 0, 1)
    polls = 0
    while polls < 10**10 and not atomic_read(words, 1):
        polls += 1
    return polls < 10**10


def test_python_runs_while_a_kernel_does():
    words = np.zeros(2, np.int64)

    def answer():
        while not words[0]:
            pass
        words[1] = 1

    threading.Thread(target=answer, daemon=True).start()
    assert wait_for_an_answer(words)
