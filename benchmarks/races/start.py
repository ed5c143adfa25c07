"""Fixed costs: whole programs from launch to exit, and the overhead of one call."""

import importlib.util
import math
import statistics
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import matmul
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import scipy.sparse

from benchmarks.process import run_module
from benchmarks.settings import Settings
from tilesparse import from_csr
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import random_array
from tilesparse.cli.harness.timing import MIN_ROUNDS, median_times, seconds_of
from tilesparse.datasets import uniform
from tilesparse.runtime.progress import step

DEFAULT_MATRIX = Source("gen:arxiv@0.1")
TINY_ROWS, TINY_PER_ROW, TINY_WIDTH = 100, 5, 16
_TINY_CALLS = 100  # timed together, since the clock and a turn to the next contender take as long as one

# Each of our programs in `benchmarks.programs`, and its peer's.
PEERS = {
    "product": "scipy_product",
    "ten_products": "scipy_product",
    "planned_product": "scipy_product",
    "training": "dgl_training",
}


@dataclass(frozen=True)
class Start:
    """Seconds from a program's launch to its exit, with an empty kernel cache and with a filled one."""

    matrix: str
    nnz: int
    width: int
    program: str
    cold_seconds: float
    warm_seconds: float
    peer: str
    peer_seconds: float


@dataclass(frozen=True)
class Tiny:
    rows: int
    nnz: int
    width: int
    framework: str
    planned_seconds: float
    unplanned_seconds: float
    peer_seconds: dict[str, float]


def measure(source: Source, width: int) -> Iterator[Start]:
    """Time each program and its peer in turn, on the matrix as an `.npz` file with random float32 values."""
    matrix = source.matrix()
    with TemporaryDirectory(prefix="tilesparse-") as folder:
        file = Path(folder, "matrix.npz")
        scipy.sparse.save_npz(file, matrix.with_values(random_array((matrix.nnz,), "float32", seed=0)).to_scipy())
        can_train = matrix.shape[0] == matrix.shape[1] and importlib.util.find_spec("dgl") is not None
        for program, peer in PEERS.items():
            if program != "training" or can_train:
                cold, warm, peers = _medians(program, peer, [str(file), str(width)], folder)
                yield Start(source.name, matrix.nnz, width, program, cold, warm, peer, peers)


def _medians(program: str, peer: str, arguments: list[str], folder: str) -> list[float]:
    results: list[float] = []

    def seconds(name: str, cache: str) -> float:
        run = partial(run_module, "benchmarks.programs", [name, *arguments], {"TILESPARSE_CACHE_DIR": cache})
        return seconds_of(lambda: results.append(run()))

    with step(f"Starting {program}", MIN_ROUNDS) as advance:
        rounds = []
        for _ in range(MIN_ROUNDS):
            cache = mkdtemp(dir=folder)
            rounds.append([seconds(name, cache) for name in (program, program, peer)])
            advance(1)
    if not all(math.isclose(result, results[0], rel_tol=1e-3) for result in results):
        raise RuntimeError(f"{program} and {peer} disagree: {results[:3]}")
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def measure_tiny(settings: Settings) -> Iterator[Tiny]:
    """A product so small that its time is that of the call, in each framework that is installed."""
    indptr, indices, shape = uniform(TINY_ROWS, per_row=TINY_PER_ROW)
    matrix = from_csr(indptr, indices, random_array((len(indices),), "float32", seed=0), shape=shape)
    planned, x = settings.plan(matrix, TINY_WIDTH), random_array((TINY_ROWS, TINY_WIDTH), "float32", seed=1)
    cases: dict[str, tuple[object, dict[str, object]]] = {"numpy": (x, {"scipy": matrix.to_scipy()})}
    if importlib.util.find_spec("torch"):
        import torch

        with warnings.catch_warnings(action="ignore"):  # that CSR tensors are new
            wide = torch.tensor(matrix.to_scipy().toarray()).to_sparse_csr()
            narrow = torch.sparse_csr_tensor(wide.crow_indices().int(), wide.col_indices().int(), wide.values(), shape)
        cases["torch"] = torch.tensor(x), {"torch.sparse, int64": wide, "torch.sparse, int32": narrow}
    for framework, (operand, peers) in cases.items():
        contenders = {"planned": planned, "unplanned": matrix} | peers
        calls = {name: partial(_repeat, partial(matmul, each, operand)) for name, each in contenders.items()}
        for call in calls.values():
            call()
        times = {name: each / _TINY_CALLS for name, each in median_times(calls, seconds=settings.seconds).items()}
        yield Tiny(TINY_ROWS, matrix.nnz, TINY_WIDTH, framework, times.pop("planned"), times.pop("unplanned"), times)


def _repeat(call: Callable[[], object]) -> None:
    for _ in range(_TINY_CALLS):
        call()
