"""SpMM against the peers: one matrix at one width is a case."""

import math
import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from operator import matmul
from typing import Any

import numpy as np
import scipy.sparse as sp

from tilesparse.api.matrix.construct import from_csr
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan
from tilesparse.api.settings import get_num_threads, release_memory
from tilesparse.bench.floor import Floor, floor_of
from tilesparse.bench.peers import Call, Forms, Peers, Problem, gcn_scales, scipy_forms
from tilesparse.bench.settings import Settings
from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import HALF_TYPES
from tilesparse.harness.operands import aligned_empty, random_array, rounded, to_framework, to_numpy
from tilesparse.harness.reference import WrongResultError, check, reference_blocks
from tilesparse.harness.sources import Source
from tilesparse.harness.timing import MIN_ROUNDS, race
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
    """The time with another plan, with "weighted" entries or in "float32", and that time over the measured plan's."""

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


def measure(source: Source, settings: Settings, peers: Peers) -> list[Case]:
    """Give the matrix values, and time it at each width."""
    indptr, indices, shape = canonical_structure(source)
    values = _values(indptr, indices, shape[1], settings)
    cases: dict[int, Case] = {}
    unit = None  # SciPy's time comes from the case at that width, if there is one, so that goes first.
    for width in sorted(settings.widths, key=lambda width: width != UNIT_WIDTH):
        operand = random_array((shape[1], width), settings.dtype, seed=1)
        problem = Problem(indptr, indices, values, operand, settings.dtype, settings.values)
        if unit is None and (width, settings.dtype) != (UNIT_WIDTH, "float32"):
            unit = _scipy_product_seconds(problem)
        with step(f"{source.name}, width {width}"):
            cases[width] = _measure_case(source.name, problem, settings, peers, unit)
        release_memory()
        unit = unit or cases[width].peers["scipy"]
    return [cases[width] for width in settings.widths]


def _values(indptr: Array, indices: Array, cols: int, settings: Settings) -> Array:
    if settings.values == "random":
        return random_array((len(indices),), settings.dtype, seed=0)
    if settings.values == "pattern":
        return rounded(np.ones(len(indices), np.float32), settings.dtype)
    by_row, by_col = gcn_scales(indptr, indices, cols)
    return rounded(np.repeat(by_row, np.diff(indptr)) * by_col[indices], settings.dtype)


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


def canonical_structure(source: Source) -> tuple[Array, Array, tuple[int, int]]:
    """Sorted rows without duplicates, which is what peers want, and 32-bit indices where those suffice."""
    matrix = source.matrix()
    if matrix.nnz == 0:
        raise ValueError(f"{source.text} has no entries, so there is nothing to time")
    indptr, indices = matrix.csr()[:2]
    index_type = np.int32 if matrix.nnz < 2**31 else np.int64
    arrays = (np.ones(matrix.nnz, bool), indices.astype(index_type), indptr.astype(index_type))
    merged = sp.csr_array(arrays, shape=matrix.shape)
    merged.sum_duplicates()
    return merged.indptr, merged.indices, matrix.shape


def _scipy_product_seconds(problem: Problem) -> float:
    operand = aligned_empty((len(problem.operand), UNIT_WIDTH), np.float32)
    operand[...] = 1
    forms = scipy_forms(problem._replace(values=problem.values.astype(np.float32, copy=False)), operand)
    for call in forms.values():
        call()
    return min(race(forms, seconds=0, label="Timing SciPy").values())


def _measure_case(name: str, problem: Problem, settings: Settings, peers: Peers, unit: float | None) -> Case:
    shape, width = (len(problem.indptr) - 1, len(problem.operand)), problem.operand.shape[1]
    values = None if problem.kind == "pattern" else problem.values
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
    for strategy in settings.against:
        forced = settings.other_plan(matrix, width, strategy)
        calls["forced", strategy] = partial(matmul, forced, operands[frameworks[0]])
    if problem.dtype in HALF_TYPES:
        single = replace(settings, dtype="float32").plan(matrix, width)
        operand = to_framework(problem.operand.astype(np.float32), frameworks[0], "float32")
        calls["forced", "float32"] = partial(matmul, single, operand)

    forms = peers.prepare(problem)
    dropped = _warm_up_and_check(name, problem, calls, forms)
    chosen = {peer: quickest(peer, forms[peer], settings) for peer in forms if peer not in dropped}
    if not chosen:
        raise ValueError(f"no peer can take the product of {name} in {problem.dtype}: {dropped}")
    calls |= {("peer", peer): forms[peer][form] for peer, form in chosen.items()}
    del forms
    if problem.kind != "random":
        weighted = planned.with_values(random_array((matrix.nnz,), problem.dtype, seed=0))
        calls["forced", "weighted"] = partial(matmul, weighted, operands[frameworks[0]])
        calls["forced", "weighted"]()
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

    def verify(result: Any) -> None:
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


def quickest(peer: str, forms: Forms, settings: Settings) -> str:
    """The name of a peer's quickest form."""
    if len(forms) == 1:
        return next(iter(forms))
    times = race(forms, seconds=settings.seconds / 8, rounds=3, label=f"Choosing the form of {peer}")
    return min(times, key=times.__getitem__)
