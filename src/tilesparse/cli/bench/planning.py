"""What a plan costs, and when it has paid for itself."""

import math
import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

from tilesparse import Plan, SparseMatrix
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.harness.timing import MIN_ROUNDS
from tilesparse.runtime.progress import listening

_LONG_SECONDS = 3.0


@dataclass(frozen=True)
class Planning:
    """What a plan chose and cost. A break-even count is None where planning never pays."""

    strategy: str
    reordered: bool
    tile_share: float
    seconds: float
    break_even_peer: int | None
    break_even_unplanned: int | None


def time_planning(build: Callable[[], SparseMatrix], width: int, settings: Settings) -> tuple[Plan, float]:
    """A plan and its median time, after one that compiles the kernels. Each plans a newly built matrix.

    A device would stand idle meanwhile, so there a long first one serves.
    """
    matrix, start = build(), time.perf_counter()
    planned, first = settings.plan(matrix, width), time.perf_counter() - start
    times = [first] if first > _LONG_SECONDS and not settings.on_host else []
    while not times or (len(times) < MIN_ROUNDS and sum(times) < settings.seconds):
        del planned
        matrix = build()
        with listening(lambda label, total: nullcontext(lambda amount: None)):  # Drawing bars takes time.
            start = time.perf_counter()
            planned = settings.plan(matrix, width)
            times.append(time.perf_counter() - start)
    return planned, statistics.median(times)


def break_even(planning: float, planned: float, other: float) -> int | None:
    """After how many products a plan has saved its own cost."""
    return math.ceil(planning / (other - planned)) if planned < other else None
