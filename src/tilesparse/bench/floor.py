"""The least time that any product could take here: each byte moved once, or each multiply-add at the dense rate."""

import functools
from dataclasses import dataclass

import numpy as np

from tilesparse.bench.bandwidth import read_rate
from tilesparse.bench.peers import Problem
from tilesparse.bench.timing import seconds_of
from tilesparse.planning.planner import ITEMSIZES

_SIDE = 1024


@dataclass(frozen=True)
class Floor:
    """The two bounds in seconds, and a time over the larger."""

    memory: float
    arithmetic: float
    distance: float


@functools.cache
def dense_rate(dtype: str) -> float:
    """Operations a second in NumPy's product of dense matrices, at its best. Half types are summed in float32."""
    square = np.ones((_SIDE, _SIDE), "float64" if dtype == "float64" else "float32")
    return 2 * _SIDE**3 / min(seconds_of(lambda: square @ square) for _ in range(10))


def compulsory_bytes(problem: Problem) -> int:
    """The columns and any values, the operand's rows that are used, and the result."""
    itemsize, used = ITEMSIZES[problem.dtype], np.zeros(len(problem.operand), bool)
    used[problem.indices] = True
    per_entry = 4 if problem.kind == "pattern" else 4 + itemsize
    dense_rows = int(used.sum()) + len(problem.indptr) - 1
    return int(len(problem.indices) * per_entry + dense_rows * problem.operand.shape[1] * itemsize)


def floor_of(problem: Problem, seconds: float) -> Floor:
    """The bounds, with the speed of memory measured on as many bytes, so that a small product gets the caches'."""
    nbytes = compulsory_bytes(problem)
    memory = nbytes / read_rate(nbytes)
    arithmetic = 2 * len(problem.indices) * problem.operand.shape[1] / dense_rate(problem.dtype)
    return Floor(memory, arithmetic, seconds / max(memory, arithmetic))
