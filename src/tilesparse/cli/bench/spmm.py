"""SpMM on the CPU against its peers: one matrix at one width is a case."""

import math
import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from operator import matmul

import numpy as np

from tilesparse import Plan, SparseMatrix, from_csr, get_num_threads, release_memory
from tilesparse.cli.bench.floor import Floor, floor_of
from tilesparse.cli.bench.peers import Call, Forms, Peers
from tilesparse.cli.bench.peers.dense import dense_forms, load_peers, scipy_forms
from tilesparse.cli.bench.problem import Problem, canonical_structure
from tilesparse.cli.bench.races import quickest
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import aligned_empty, numpy_type, random_array, to_framework, to_numpy
from tilesparse.cli.harness.reference import WrongResultError, check, reference_blocks
from tilesparse.cli.harness.timing import MIN_ROUNDS, race
from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import HALF_TYPES
from tilesparse.runtime.progress import listening, step

# Planning time is quoted in SciPy's float32 products of this width.
UNIT_WIDTH = 128
# What a plan may take beside its matrix, in bytes.
BUDGET_PER_ENTRY = 14
BUDGET_PER_LINE = 16


@dataclass(frozen=True)
class Ours:
    """Our times with one framework's operands, in seconds, and the fastest peer's time over each."""

    planned: float
    unplanned: float
    planned_ratio: float
    unplanned_ratio: float


@dataclass(frozen=True)
class Planning:
    """What a plan chose and cost. A break-even count is None where planning never pays."""

    strategy: str
    reordered: bool
    tile_share: float
    seconds: float
    scipy_products: float
    break_even_peer: int | None
    break_even_unplanned: int | None
    bytes_per_entry: float
    share_of_budget: float


@dataclass(frozen=True)
class Forced:
    """The time of another of our plans, such as a half type's in float32, and that time over the measured plan's."""

    seconds: float
    ratio: float


@dataclass(frozen=True)
class Case:
    matrix: str
    shape: tuple[int, int]
    nnz: int
    width: int
    peers: dict[str, float]
    peer_forms: dict[str, str]
    peers_dropped: dict[str, str]
    fastest_peer: str
    ours: dict[str, Ours]
    forced: dict[str, Forced]
    planning: Planning
    floor: Floor


@dataclass(frozen=True)
class Workload:
    """What is multiplied, and by whom. The development benchmarks override this to add values, peers and plans."""

    settings: Settings

    def values(self, indptr: Array, indices: Array, cols: int) -> Array | None:
        """The matrix's values, or None for a pattern."""
        return random_array((len(indices),), self.settings.dtype, seed=0)

    def load_peers(self) -> Peers:
        return load_peers(self.settings.dtype, get_num_threads())

    def peer_forms(self, peers: Peers, problem: Problem) -> dict[str, Forms]:
        return dense_forms(peers, problem)

    def other_plans(self, matrix: SparseMatrix, width: int) -> dict[str, Plan]:
        """Plans of the same matrix to time beside the measured one."""
        return {}

    def other_values(self, planned: Plan) -> dict[str, Plan]:
        """The measured plan with other values, to time beside it. Their results are not checked."""
        return {}


def measure(source: Source, workload: Workload, peers: Peers) -> list[Case]:
    """Give the matrix values, and time it at each width."""
    settings = workload.settings
    indptr, indices, shape = canonical_structure(source)
    given = workload.values(indptr, indices, shape[1])
    values = np.ones(len(indices), numpy_type(settings.dtype)) if given is None else given
    cases: dict[int, Case] = {}
    unit = None  # SciPy's time comes from the case at that width, if there is one, so that goes first.
    for width in sorted(settings.widths, key=lambda width: width != UNIT_WIDTH):
        operand = random_array((shape[1], width), settings.dtype, seed=1)
        problem = Problem(indptr, indices, values, operand, settings.dtype, is_pattern=given is None)
        if unit is None and (width, settings.dtype) != (UNIT_WIDTH, "float32"):
            unit = _scipy_product_seconds(problem)
        with step(f"{source.name}, width {width}"):
            cases[width] = _measure_case(source.name, problem, workload, peers, unit)
        release_memory()
        unit = unit or cases[width].peers["scipy"]
    return [cases[width] for width in settings.widths]


def time_planning(build: Callable[[], SparseMatrix], width: int, settings: Settings) -> tuple[Plan, float]:
    """A plan and its median time, after one that compiles the kernels. Each plans a newly built matrix."""
    planned = settings.plan(build(), width)
    times: list[float] = []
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


def _scipy_product_seconds(problem: Problem) -> float:
    operand = aligned_empty((len(problem.operand), UNIT_WIDTH), np.float32)
    operand[...] = 1
    forms = scipy_forms(problem._replace(values=problem.values.astype(np.float32, copy=False)), operand)
    for call in forms.values():
        call()
    return min(race(forms, seconds=0, label="Timing SciPy").values())


def _measure_case(name: str, problem: Problem, workload: Workload, peers: Peers, unit: float | None) -> Case:
    settings, shape, width = workload.settings, problem.shape, problem.operand.shape[1]
    values = None if problem.is_pattern else problem.values
    build = partial(from_csr, problem.indptr, problem.indices, values, shape=shape)
    planned, planning = time_planning(build, width, settings)
    matrix = planned.matrix

    usable = {"numpy": problem.dtype != "bfloat16", "torch": peers.has_torch}
    frameworks = [framework for framework in usable if usable[framework]]
    operands = {each: to_framework(problem.operand, each, problem.dtype) for each in frameworks}
    calls: dict[tuple[str, str], Call] = {}
    for framework, operand in operands.items():
        calls["planned", framework] = partial(matmul, planned, operand)
        calls["unplanned", framework] = partial(matmul, matrix, operand)
    for label, other in workload.other_plans(matrix, width).items():
        calls["forced", label] = partial(matmul, other, operands[frameworks[0]])
    if problem.dtype in HALF_TYPES:
        single = replace(settings, dtype="float32").plan(matrix, width)
        operand = to_framework(problem.operand.astype(np.float32), frameworks[0], "float32")
        calls["forced", "float32"] = partial(matmul, single, operand)

    forms = workload.peer_forms(peers, problem)
    dropped = _warm_up_and_check(name, problem, calls, forms)
    chosen = {peer: quickest(peer, forms[peer], settings) for peer in forms if peer not in dropped}
    if not chosen:
        raise ValueError(f"no peer can take the product of {name} in {problem.dtype}: {dropped}")
    calls |= {("peer", peer): forms[peer][form] for peer, form in chosen.items()}
    del forms
    for label, other in workload.other_values(planned).items():
        calls["forced", label] = partial(matmul, other, operands[frameworks[0]])
        calls["forced", label]()
    times = race(calls, seconds=settings.seconds)

    peer_times = {peer: times["peer", peer] for peer in chosen}
    fastest = min(peer_times, key=peer_times.__getitem__)
    best, ours = peer_times[fastest], {}
    for framework in frameworks:
        with_plan, without = times["planned", framework], times["unplanned", framework]
        ours[framework] = Ours(with_plan, without, best / with_plan, best / without)
    first, stats = ours[frameworks[0]], planned.stats
    return Case(
        matrix=name,
        shape=shape,
        nnz=matrix.nnz,
        width=width,
        peers=peer_times,
        peer_forms=chosen,
        peers_dropped=dropped,
        fastest_peer=fastest,
        ours=ours,
        forced={
            other: Forced(times[kind, other], times[kind, other] / first.planned)
            for kind, other in calls
            if kind == "forced"
        },
        floor=floor_of(problem, first.planned),
        planning=Planning(
            strategy=stats.strategy,
            reordered=stats.reordered,
            tile_share=stats.tile_nnz / matrix.nnz,
            seconds=planning,
            scipy_products=planning / (unit or peer_times["scipy"]),
            break_even_peer=break_even(planning, first.planned, best),
            break_even_unplanned=break_even(planning, first.planned, first.unplanned),
            bytes_per_entry=stats.nbytes / matrix.nnz,
            share_of_budget=stats.nbytes / (BUDGET_PER_ENTRY * matrix.nnz + BUDGET_PER_LINE * sum(shape)),
        ),
    )


def _warm_up_and_check(
    name: str, problem: Problem, ours: dict[tuple[str, str], Call], peers: dict[str, Forms]
) -> dict[str, str]:
    """Call everything once. A wrong result of ours is an error; a peer's form that fails is removed.

    Returns why, for each peer that is left without a form.
    """
    arrays = (problem.indptr, problem.indices, problem.values, problem.operand)
    blocks = list(reference_blocks(*arrays, threads=get_num_threads()))

    def verify(result: object) -> None:
        check(blocks, to_numpy(result), problem.dtype, random_operand=True)

    dropped = {}
    with step("Checking results", len(ours) + len(peers)) as advance:
        for key, call in ours.items():
            try:
                verify(call())
            except WrongResultError as error:
                raise WrongResultError(f"{name} ({', '.join(key)}): {error}") from None
            advance(1)
        for peer, forms in peers.items():
            reason = "it does not take this matrix"
            for form, call in list(forms.items()):
                try:
                    verify(call())
                except (WrongResultError, RuntimeError) as error:
                    reason = str(error)
                    del forms[form]
            if not forms:
                dropped[peer] = reason
            advance(1)
    return dropped
