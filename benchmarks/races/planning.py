"""The time and memory that planning takes, measured in a fresh process for each matrix."""

import json
import sys
import tracemalloc
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

from benchmarks.process import run_module
from benchmarks.settings import Settings
from tilesparse import from_csr, release_memory
from tilesparse.cli.bench.planning import time_planning
from tilesparse.cli.bench.problem import matrix_to_time
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.memory import peak_resident_bytes
from tilesparse.cli.harness.operands import random_array, to_framework
from tilesparse.runtime.progress import step


@dataclass(frozen=True)
class Cost:
    matrix: str
    nnz: int
    width: int
    strategy: str
    reordered: bool
    seconds: float
    plan_bytes: int
    planning_peak_bytes: int  # allocated at once while planning, the plan included
    process_peak_bytes: int  # resident while loading or generating, planning and multiplying once


@dataclass(frozen=True)
class Growth:
    """Costs per entry of the larger matrix over those of the smaller, so 1 is linear."""

    small: str
    large: str
    width: int
    entries: float
    time_per_entry: float
    memory_per_entry: float


def measure(source: Source, settings: Settings) -> Iterator[Cost]:
    """The cost of planning the matrix, with random values, at each width."""
    for width in settings.widths:
        with step(f"Planning {source.name} for width {width} in a fresh process"):
            request = json.dumps([asdict(source), width, asdict(settings)])
            yield Cost(**run_module(__name__, [request]))


def growth(small: Cost, large: Cost) -> Growth:
    entries = large.nnz / small.nnz
    time = large.seconds / small.seconds / entries
    memory = large.planning_peak_bytes / small.planning_peak_bytes / entries
    return Growth(small.matrix, large.matrix, small.width, entries, time, memory)


def _measure_here(source: Source, width: int, settings: Settings) -> Cost:
    matrix = matrix_to_time(source)
    matrix = matrix.with_values(random_array((matrix.nnz,), settings.dtype, seed=0))
    operand = random_array((matrix.shape[1], width), settings.dtype, seed=1)
    framework = "torch" if settings.dtype == "bfloat16" else "numpy"
    settings.plan(matrix, width) @ to_framework(operand, framework, settings.dtype)
    process_peak = peak_resident_bytes()

    build = partial(from_csr, *matrix.csr()[:2], matrix.values, shape=matrix.shape)
    del matrix, operand
    seconds = time_planning(build, width, settings)[1]

    matrix = build()
    release_memory()
    tracemalloc.start()  # NumPy and the kernels both allocate through it.
    stats = settings.plan(matrix, width).stats
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(
        source.name,
        matrix.nnz,
        width,
        stats.strategy,
        stats.reordered,
        seconds,
        stats.nbytes,
        peak,
        process_peak,
    )


def _answer(request: str) -> None:
    source, width, settings = json.loads(request)
    print(json.dumps(asdict(_measure_here(Source(**source), width, Settings(**settings)))))


if __name__ == "__main__":
    _answer(sys.argv[1])
