"""The parallel loop. Its body becomes a C function, which a team of threads calls once for each task."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, cast

from tilesparse.runtime.generator.arrays import ArrayValue, array_value, stack_array
from tilesparse.runtime.generator.builder import emit, fail_unless, perform
from tilesparse.runtime.generator.control import leaves, mapped
from tilesparse.runtime.generator.loops import Outlined
from tilesparse.runtime.generator.native import address_of, array_at, c_call, function_address
from tilesparse.runtime.generator.statements import inline
from tilesparse.runtime.generator.values import INT64, Value, integer
from tilesparse.runtime.generator.vectors import Vector


class Team(NamedTuple):
    """The threads of one launch."""

    threads: int
    # With more than one, the address of a C function `(crew, threads, tasks, function, job)` that has them call
    # `function(job, task, worker)` for each task. It returns the last result that was not 0, or else 0.
    distribute: int = 0
    crew: int = 0


def parallel(team: Team, tasks: int) -> Iterable[tuple[int, int]]:
    """In `for task, worker in parallel(team, tasks)`, the team's threads share the iterations.

    `worker` is below the team's size, and no two threads have the same one. Which thread runs a task must never change
    what the task computes.
    """
    return cast(Iterable[tuple[int, int]], _ParallelLoop(team, tasks))


@inline
def _run_tasks(team: Team, tasks: int, function: int, job: int) -> int:
    if team.threads > 1:
        return c_call(team.distribute, team.crew, team.threads, tasks, function, job)
    for task in range(tasks):
        failure = c_call(function, job, task, 0)
        if failure:
            return failure
    return 0


class _ParallelLoop(Outlined):
    def __init__(self, team: Team, tasks: int) -> None:
        self._team, self._tasks = team, tasks

    def emit(self, used: tuple[object, ...], body: Callable[[tuple[object, ...], object], None]) -> None:
        """The *job* is an array on the launching thread's stack, with a word for each value that the tasks read."""
        shared = [leaf for leaf in leaves(used) if isinstance(leaf, Value)]
        if any(isinstance(leaf, Vector) for leaf in shared):
            raise TypeError("tasks cannot share a vector")
        job = stack_array(len(shared), INT64)
        for place, leaf in enumerate(shared):
            perform(f"store {' '.join(leaf.typed)}, ptr {array_value(job).address(place, 1)}")

        def run_task(address: int, task: int, worker: int) -> None:
            words: ArrayValue = array_value(array_at(address, len(shared)))
            places = iter(range(len(shared)))

            def reloaded(leaf: object) -> object:
                if not isinstance(leaf, Value):
                    return leaf
                return leaf.held_in([emit(f"load {leaf.llvm_type}, ptr {words.address(next(places), 1)}")])

            body(cast(tuple[object, ...], mapped(used, reloaded)), (task, worker))

        failure = integer(_run_tasks(self._team, self._tasks, function_address(run_task, 3), address_of(job)))
        fail_unless((failure == 0).register, failure.register)
