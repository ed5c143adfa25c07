import numba
import numpy as np
import pytest

from tilesparse.runtime.jit import helper
from tilesparse.runtime.launch import launch
from tilesparse.runtime.parallel import parallel


@helper
def _visit(task, worker, visits, workers, size):
    visits[task] += len(np.empty(size, np.uint8))
    workers[task] = worker


_visit_each = parallel(_visit)


@numba.njit(nogil=True)
def visit_all(team, visits, workers, size):
    _visit_each(team, len(visits), (visits, workers, size))


@pytest.mark.parametrize("team", [1, 2, 7])
@pytest.mark.parametrize("tasks", [0, 1, 5, 10_000])
def test_every_task_runs_once_on_a_member_of_the_team(threads, team, tasks):
    threads(team)
    visits, workers = np.zeros((2, tasks), np.int64)
    launch(visit_all, 100, visits, workers, 1)
    assert (visits == 1).all()
    assert (workers < team).all()


def test_a_task_without_memory_fails_the_call_and_not_the_process(threads):
    threads(2)
    with pytest.raises(MemoryError):
        launch(visit_all, 2, *np.zeros((2, 10), np.int64), 1 << 60)
