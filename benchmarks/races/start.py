"""Fixed costs: from a cold start to a result, and the overhead of one call."""

import importlib.util
import statistics
from dataclasses import dataclass
from functools import partial
from operator import matmul
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.process import run_module
from benchmarks.settings import Settings
from tilesparse import from_csr, save
from tilesparse.cli.common.sources import Source, flag_for
from tilesparse.cli.harness.operands import random_array, to_framework
from tilesparse.cli.harness.timing import MIN_ROUNDS, median_times, seconds_of
from tilesparse.datasets import generate, uniform
from tilesparse.runtime.progress import step

TINY_ROWS = 32
TINY_PER_ROW = 4


@dataclass(frozen=True)
class Start:
    """Seconds for `tilesparse run` from launch to exit, with an empty kernel cache and a filled one."""

    matrix: str
    nnz: int
    width: int
    cold_seconds: float
    warm_seconds: float


@dataclass(frozen=True)
class Tiny:
    rows: int
    nnz: int
    width: int
    framework: str
    planned_seconds: float
    unplanned_seconds: float


def measure(source: Source | None, width: int, settings: Settings) -> Start:
    """Time `tilesparse run` on a matrix, or else on a small Matrix Market file, with a kernel cache of its own."""
    with TemporaryDirectory(prefix="tilesparse-") as folder:
        if source is None:
            source = Source(str(Path(folder, "small.mtx")))
            graph = generate("arxiv", scale=0.02)
            save(source.text, graph.with_values(random_array((graph.nnz,), "float32", seed=0)))
        run = partial(run_module, "tilesparse", _arguments(source, width, settings), {"TILESPARSE_CACHE_DIR": folder})
        reports = []
        with step(f"Starting cold, then warm, on {source.name}", 1 + MIN_ROUNDS) as advance:
            times = []
            for _ in range(1 + MIN_ROUNDS):
                times.append(seconds_of(lambda: reports.append(run())))
                advance(1)
    return Start(source.name, reports[0]["matrix"]["nnz"], width, times[0], statistics.median(times[1:]))


def measure_tiny(width: int, settings: Settings) -> list[Tiny]:
    """A product so small that its time is that of the call, in each framework that is installed."""
    indptr, indices, shape = uniform(TINY_ROWS, per_row=TINY_PER_ROW)
    matrix = from_csr(indptr, indices, random_array((len(indices),), settings.dtype, seed=0), shape=shape)
    planned = settings.plan(matrix, width)
    usable = {"numpy": settings.dtype != "bfloat16", "torch": importlib.util.find_spec("torch") is not None}
    found = []
    for framework in filter(usable.__getitem__, usable):
        operand = to_framework(random_array((TINY_ROWS, width), settings.dtype, seed=1), framework, settings.dtype)
        calls = {"planned": partial(matmul, planned, operand), "unplanned": partial(matmul, matrix, operand)}
        for call in calls.values():
            call()
        times = median_times(calls, seconds=settings.seconds)
        found.append(Tiny(TINY_ROWS, matrix.nnz, width, framework, times["planned"], times["unplanned"]))
    return found


def _arguments(source: Source, width: int, settings: Settings) -> list[str]:
    reading = [flag_for(name, value) for name, value in source.reading.items()]
    arguments = ["run", "--json", "--width", str(width), "--dtype", settings.dtype, *reading]
    if settings.dtype == "bfloat16":
        arguments += ["--framework", "torch"]
    if settings.strategy != "auto":
        arguments += ["--strategy", settings.strategy]
    if settings.tune:
        arguments.append("--tune")
    return [*arguments, "--", source.text]
