"""Fixed costs: from a cold start to a result, and the overhead of one call."""

import importlib.util
import statistics
from dataclasses import dataclass
from functools import partial
from operator import matmul
from pathlib import Path
from tempfile import TemporaryDirectory

from tilesparse.api.matrix.construct import from_csr
from tilesparse.bench.process import run_module
from tilesparse.bench.settings import Settings
from tilesparse.datasets import generate, uniform
from tilesparse.harness.operands import random_array, to_framework
from tilesparse.harness.sources import Source
from tilesparse.harness.timing import MIN_ROUNDS, race, seconds_of
from tilesparse.io import save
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
    """Run the main job on a matrix, or else on a small Matrix Market file, with a kernel cache of its own."""
    with TemporaryDirectory(prefix="tilesparse-") as folder:
        if source is None:
            source = Source(str(Path(folder, "small.mtx")))
            graph = generate("arxiv", scale=0.02)
            save(source.text, graph.with_values(random_array((graph.nnz,), "float32", seed=0)))
        run = partial(run_module, "tilesparse", _arguments(source, width, settings), {"NUMBA_CACHE_DIR": folder})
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
        times = race(calls, seconds=settings.seconds)
        found.append(Tiny(TINY_ROWS, matrix.nnz, width, framework, times["planned"], times["unplanned"]))
    return found


def _arguments(source: Source, width: int, settings: Settings) -> list[str]:
    arguments = ["run", "--json", "--width", str(width), "--dtype", settings.dtype, *source.flags]
    if settings.dtype == "bfloat16":
        arguments += ["--framework", "torch"]
    if settings.strategy != "auto":
        arguments += ["--strategy", settings.strategy]
    if settings.tune:
        arguments.append("--tune")
    return [*arguments, "--", source.text]
