"""The least time that any product could take here: each byte moved once, or each multiply-add at the dense rate."""

import functools
import math
import time
from typing import NamedTuple

import numpy as np

from benchmarks.bandwidth import read_rate
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.harness.timing import seconds_of
from tilesparse.planning.planner import ITEMSIZES

_SIDE = 1024
_SECONDS = 1  # Other libraries' threads spin for a while after their last work, and take a share of the cores.


class Floor(NamedTuple):
    """The two bounds in seconds. The floor is the larger."""

    memory: float
    arithmetic: float


@functools.cache
def dense_rate(dtype: str) -> float:
    """Operations a second in NumPy's product of dense matrices, at its best. Half types are summed in float32."""
    square = np.ones((_SIDE, _SIDE), "float64" if dtype == "float64" else "float32")
    deadline, best = time.perf_counter() + _SECONDS, math.inf
    while time.perf_counter() < deadline:
        best = min(best, seconds_of(lambda: square @ square))
    return 2 * _SIDE**3 / best


def compulsory_bytes(problem: Problem, width: int) -> int:
    """The columns and any values, the operand's rows that are used, and the result."""
    itemsize, used = ITEMSIZES[problem.dtype], np.zeros(problem.shape[1], bool)
    used[problem.indices] = True
    per_entry = 4 if problem.is_pattern else 4 + itemsize
    dense_rows = int(used.sum()) + problem.shape[0]
    return int(len(problem.indices) * per_entry + dense_rows * width * itemsize)


def floor_of(problem: Problem, width: int) -> Floor:
    """The bounds, with the speed of memory measured on as many bytes, so that a small product gets the caches'."""
    nbytes = compulsory_bytes(problem, width)
    memory = nbytes / read_rate(nbytes)
    # A pattern's rows can share their sums, so its arithmetic has no such bound.
    operations = 0 if problem.is_pattern else 2 * len(problem.indices) * width
    return Floor(memory, operations / dense_rate(problem.dtype))
