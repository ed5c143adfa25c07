"""SpMM and SpMV, on the host or on a device: one race for each matrix and width."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import matmul
from typing import NamedTuple

import numpy as np

from tilesparse import Plan, SparseMatrix, from_csr, get_num_threads, release_memory
from tilesparse.cli.bench.peers import Forms, Peers
from tilesparse.cli.bench.peers.catalog import dense_forms, shared_operand
from tilesparse.cli.bench.planning import Planning, break_even, time_planning
from tilesparse.cli.bench.problem import Problem, rows_to_check
from tilesparse.cli.bench.races import Contenders, Race, Verify, run_race
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.harness.operands import random_array, to_framework, to_numpy
from tilesparse.cli.harness.reference import check, check_roughly, reference_blocks
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.ops.reuse import keep_order
from tilesparse.planning.accelerators.cost_models import PASS_WIDTH
from tilesparse.runtime.progress import step

_CHECKED_ROWS = 2000  # SciPy would take minutes over a product that a GPU makes in milliseconds.
_PEER_ERROR = 0.05  # of the norm. A device's peer may sum in a half type, and is timed all the same.


class Product(NamedTuple):
    """A matrix, its plan, and the dense operand, which for SpMV is a vector."""

    problem: Problem
    operand: Array
    planned: Plan
    planning_seconds: float


def measure(op: str, problem: Problem, settings: Settings, peers: Peers) -> Iterator[Race]:
    """Race the matrix at each width."""

    def race(product: Product) -> Race:
        contenders = Contenders(our_forms(product, settings, peers), peer_forms(product, settings, peers))
        check_contenders(product, contenders, settings)
        return race_product(product, contenders, settings)

    return map(race, planned_products(op, problem, settings))


def planned_products(op: str, problem: Problem, settings: Settings) -> Iterator[Product]:
    """The product at each width. Only one plan is held at a time."""

    def build() -> SparseMatrix:
        matrix = from_csr(
            problem.indptr, problem.indices, None if problem.is_pattern else problem.values, shape=problem.shape
        )
        return matrix.to(settings.device, framework=settings.framework)

    plans: dict[int, tuple[Plan, float]] = {}
    for width in settings.widths:
        with step(f"{problem.name}, width {width}"):
            # On a device, all widths beyond one pass get the same plan, unless it is tuned.
            span = width if settings.on_host or settings.tune else min(width, PASS_WIDTH)
            if span not in plans:
                plans.clear()
                plans[span] = time_planning(build, span, settings)
            shape = (problem.shape[1],) if op == "spmv" else (problem.shape[1], width)
            yield Product(problem, random_array(shape, problem.dtype, seed=1), *plans[span])
        release_memory()


def our_forms(product: Product, settings: Settings, peers: Peers) -> Forms:
    """The product with and without its plan, in each framework that can hold the operand. The first is planned."""
    usable = {"numpy": settings.on_host and settings.dtype != "bfloat16", "torch": peers.has_torch}
    operands = {
        name: to_framework(product.operand, name, settings.dtype, settings.device) for name in usable if usable[name]
    }
    return {
        f"{kind}, {framework}": partial(matmul, left, operand)
        for kind, left in sides_of(product.planned).items()
        for framework, operand in operands.items()
    }


def sides_of(planned: Plan) -> dict[str, Plan | SparseMatrix]:
    """A plan, and its matrix as it is before repeated products have ordered its rows."""
    matrix = planned.matrix
    keep_order(matrix._operand)
    return {"planned": planned, "unplanned": matrix}


def peer_forms(product: Product, settings: Settings, peers: Peers) -> dict[str, Forms]:
    return dense_forms(peers, product.problem, shared_operand(peers, product.operand, settings))


def check_contenders(product: Product, contenders: Contenders, settings: Settings) -> None:
    """Hold all results to the reference product: every row, or for SpMM on a device a sample."""
    problem, operand = product.problem, product.operand
    if settings.on_host or operand.ndim == 1:
        verify = verifier(problem, operand)
        contenders.check(problem.name, verify, verify)
        return
    rows = rows_to_check(problem.indptr, _CHECKED_ROWS)
    sample = problem.to_scipy()[rows]
    used, indices = np.unique(sample.indices, return_inverse=True)
    blocks = list(reference_blocks(sample.indptr, indices, sample.data, operand[used]))
    contenders.check(
        f"{problem.name}, among a sample of its rows",
        lambda result: check(blocks, to_numpy(result[rows]), problem.dtype, random_operand=True),
        lambda result: check_roughly(blocks, to_numpy(result[rows]), _PEER_ERROR),
    )


def verifier(problem: Problem, operand: Array) -> Verify:
    """The check of every element of a result."""
    columns = operand.reshape(len(operand), -1)
    blocks = list(reference_blocks(problem.indptr, problem.indices, problem.values, columns, threads=get_num_threads()))

    def verify(result: Tensor) -> None:
        check(blocks, to_numpy(result).reshape(problem.shape[0], -1), problem.dtype, random_operand=True)

    return verify


def race_product(product: Product, contenders: Contenders, settings: Settings) -> Race:
    """Time checked contenders, and weigh the plan's cost against what it saves with the first framework's operand."""
    problem, operand, planned, seconds = product
    race = run_race(problem.name, "spmv" if operand.ndim == 1 else "spmm", contenders, settings)
    first, stats = next(iter(race.ours)), planned.stats
    planning = Planning(
        strategy=stats.strategy,
        reordered=stats.reordered,
        tile_share=stats.tile_nnz / planned.nnz,
        seconds=seconds,
        break_even_peer=break_even(seconds, race.ours[first], min(race.peers.values())),
        break_even_unplanned=break_even(seconds, race.ours[first], race.ours[f"un{first}"]),
    )
    if not settings.on_host:
        from tilesparse.cli.harness.torch_memory import peak_bytes

        race.sizes["peak memory"] = peak_bytes(contenders.ours[first], settings.device)
    return replace(race, shape=problem.shape, nnz=planned.nnz, width=operand[0].size, planning=planning)
