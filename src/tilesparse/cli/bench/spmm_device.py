"""SpMM on the triton or the portable back end, with PyTorch operands, against the peers of that device."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from tilesparse import Plan, from_csr
from tilesparse.cli.bench.peers.device import device_forms
from tilesparse.cli.bench.problem import Problem, canonical_structure, rows_to_check
from tilesparse.cli.bench.races import finished, flattened
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import random_array, to_framework, to_numpy
from tilesparse.cli.harness.reference import WrongResultError, check, reference_blocks
from tilesparse.cli.harness.timing import race
from tilesparse.planning.accelerators.cost_models import PASS_WIDTH
from tilesparse.runtime.progress import step

if TYPE_CHECKING:
    from torch import Tensor

_Products = dict[str, Callable[[], "Tensor"]]

_CHECKED_ROWS = 2000  # SciPy would take minutes over a product that a GPU makes in milliseconds.
# A peer may sum in a half type. It is timed all the same, unless it is off by more than this share of the norm.
_PEER_ERROR = 0.05


@dataclass(frozen=True)
class DeviceCase:
    """Times are in seconds, and a ratio is the fastest peer's time over ours."""

    matrix: str
    nnz: int
    width: int
    peers: dict[str, float]
    peers_dropped: dict[str, str]
    planned: float
    unplanned: float
    planned_ratio: float
    unplanned_ratio: float
    peak_bytes: int  # that a planned product adds at once, with its result
    tile_share: float
    planning_seconds: float


def measure(source: Source, settings: Settings) -> Iterator[DeviceCase]:
    """Give the matrix random values, and time it at each width."""
    indptr, indices, shape = canonical_structure(source)
    values = random_array((len(indices),), settings.dtype, seed=0)
    matrix = from_csr(indptr, indices, values, shape=shape).to(settings.device, framework="torch")
    plans: dict[int, Plan] = {}
    for width in settings.widths:
        with step(f"{source.name}, width {width}"):
            span = width if settings.tune else min(width, PASS_WIDTH)  # Untuned, wider operands get the same plan.
            plans = {span: plans[span] if span in plans else settings.plan(matrix, span)}
            operand = random_array((shape[1], width), settings.dtype, seed=1)
            problem = Problem(indptr, indices, values, operand, settings.dtype)
            yield _measure_case(source.name, problem, plans[span], settings)


def summarise(cases: list[DeviceCase]) -> dict[str, float]:
    """The geometric means of the ratios."""
    return {
        "planned": statistics.geometric_mean(case.planned_ratio for case in cases),
        "unplanned": statistics.geometric_mean(case.unplanned_ratio for case in cases),
    }


def _measure_case(name: str, problem: Problem, planned: Plan, settings: Settings) -> DeviceCase:
    from tilesparse.cli.harness.torch_memory import peak_bytes

    x = to_framework(problem.operand, "torch", problem.dtype, settings.device)
    ours: _Products = {"planned": lambda: planned @ x, "unplanned": lambda: planned.matrix @ x}
    peers = flattened(device_forms(problem, x))
    dropped = _warm_up_and_check(name, problem, ours, peers)
    if len(dropped) == len(peers):
        raise ValueError(f"no peer can take the product of {name} in {problem.dtype}: {dropped}")

    calls = finished({key: call for key, call in (ours | peers).items() if key not in dropped}, settings.device)
    times = race(calls, seconds=settings.seconds)
    with_plan, without = times.pop("planned"), times.pop("unplanned")
    best, stats = min(times.values()), planned.stats
    return DeviceCase(
        matrix=name,
        nnz=planned.nnz,
        width=x.shape[1],
        peers=times,
        peers_dropped=dropped,
        planned=with_plan,
        unplanned=without,
        planned_ratio=best / with_plan,
        unplanned_ratio=best / without,
        peak_bytes=peak_bytes(calls["planned"], settings.device),
        tile_share=stats.tile_nnz / planned.nnz,
        planning_seconds=stats.seconds,
    )


def _warm_up_and_check(name: str, problem: Problem, ours: _Products, peers: _Products) -> dict[str, str]:
    """Check a sample of rows, with the longest. A wrong result of ours is an error. Returns why peers are left out."""
    rows = rows_to_check(problem.indptr, _CHECKED_ROWS)
    arrays = problem.values.astype(np.promote_types(problem.values.dtype, np.float32)), problem.indices, problem.indptr
    sample = sp.csr_array(arrays, shape=problem.shape)[rows]
    used, indices = np.unique(sample.indices, return_inverse=True)
    blocks = list(reference_blocks(sample.indptr, indices, sample.data, problem.operand[used]))
    for key, call in ours.items():
        try:
            check(blocks, found := to_numpy(call()[rows]), problem.dtype, random_operand=True)
        except WrongResultError as error:
            raise WrongResultError(f"{name} ({key}), among a sample of its rows: {error}") from None
    dropped, right = {}, found.astype(np.float64)
    for key, call in peers.items():
        try:
            if not np.linalg.norm(to_numpy(call()[rows]) - right) <= _PEER_ERROR * np.linalg.norm(right):
                dropped[key] = "its result is wrong"
        except (RuntimeError, MemoryError) as error:
            dropped[key] = str(error)
    return dropped
