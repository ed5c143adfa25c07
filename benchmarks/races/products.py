"""What development adds to the races of `tilesparse bench`: other values, more plans and peers, and more figures."""

from dataclasses import replace
from functools import partial
from operator import matmul
from typing import cast

import numpy as np

from benchmarks.bandwidth import read_seconds
from benchmarks.floor import floor_of
from benchmarks.peers.unweighted import forms_with_sums, gcn_scales
from benchmarks.settings import Settings
from tilesparse import Plan, SparseMatrix, from_csr, plan
from tilesparse.cli.bench import spgemm
from tilesparse.cli.bench.dense_products import (
    Product,
    check_contenders,
    our_forms,
    peer_forms,
    planned_products,
    race_product,
    verifier,
)
from tilesparse.cli.bench.peers import Forms, Peers
from tilesparse.cli.bench.problem import Problem, load_problem
from tilesparse.cli.bench.races import Contenders, Race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import random_array, rounded, to_framework
from tilesparse.frameworks.adapter import HALF_TYPES
from tilesparse.ops.reuse import order_rows
from tilesparse.planning.planner import ITEMSIZES, Strategy
from tilesparse.runtime.host import describe_host

PEER_PRODUCTS, SHARE_OF_BUDGET = "planning, peer's products", "share of budget"
_BUDGET_PER_ENTRY, _BUDGET_PER_LINE = 14, 16  # the bytes that a plan may take beside its matrix
_CACHES = 4  # An SpMV that reads this many times the last-level cache is compared with the speed of memory.


def measure_spmm(source: Source, settings: Settings, peers: Peers) -> list[Race]:
    """On the CPU, with the plans and values that the settings ask for, the floor, and the plan's cost."""
    problem = _with_values(load_problem(source, settings.dtype), settings.values)
    return list(map(partial(_race_spmm, settings, peers), planned_products("spmm", problem, settings)))


def measure_spmv(source: Source, settings: Settings, peers: Peers) -> list[Race]:
    """With the bytes of the plan, and on the CPU the share of the memory's speed at which a large one is read."""
    [product] = planned_products("spmv", load_problem(source, settings.dtype), settings)
    contenders = Contenders(our_forms(product, settings, peers), peer_forms(product, settings, peers))
    check_contenders(product, contenders, settings)
    race = race_product(product, contenders, settings)
    nbytes = race.sizes["plan read"] = _bytes_read(product.planned, product.operand.itemsize)
    if settings.on_host and nbytes > _CACHES * describe_host().l3_bytes:
        reading, multiplying = read_seconds(nbytes, contenders.ours["planned, numpy"], settings.seconds)
        race.figures.update({"memory, GB/s": nbytes / reading / 1e9, "share of that": reading / multiplying})
    return [race]


def measure_spgemm(source: Source, settings: Settings, peers: Peers) -> list[Race]:
    """With what the numeric phase alone saves."""
    race = spgemm.measure(load_problem(source, settings.dtype), settings, peers)
    return [replace(race, figures={"full over numeric": race.ours["full"] / race.ours["numeric"]})]


def _with_values(problem: Problem, kind: str) -> Problem:
    if kind == "pattern":
        return problem._replace(values=np.ones_like(problem.values), is_pattern=True)
    if kind == "gcn":
        by_row, by_col = gcn_scales(problem)
        values = np.repeat(by_row, np.diff(problem.indptr)) * by_col[problem.indices]
        return problem._replace(values=rounded(values, problem.dtype))
    return problem


def _race_spmm(settings: Settings, peers: Peers, product: Product) -> Race:
    problem, operand, planned, _ = product
    theirs = forms_with_sums if settings.values != "random" and peers.has_torch else peer_forms
    others = _other_plans(product, settings)
    contenders = Contenders(our_forms(product, settings, peers) | others, theirs(product, settings, peers))
    check_contenders(product, contenders, settings)
    if settings.values != "random":
        others |= _with_random_values(product)
        contenders.ours = {**contenders.ours, **others}
    race = race_product(product, contenders, settings)

    seconds, nbytes = next(iter(race.ours.values())), planned.stats.nbytes
    floor = floor_of(problem, operand.shape[1])
    figures = {
        **{f"{name} over planned": race.ours[name] / seconds for name in others},
        "memory floor, ms": 1e3 * floor.memory,
        "arithmetic floor, ms": 1e3 * floor.arithmetic,
        "over floor": seconds / max(floor),
        PEER_PRODUCTS: product.planning_seconds / min(race.peers.values()),
        "plan bytes an entry": nbytes / planned.nnz,
        SHARE_OF_BUDGET: nbytes / (_BUDGET_PER_ENTRY * planned.nnz + _BUDGET_PER_LINE * sum(problem.shape)),
    }
    return replace(race, figures=figures)


def _other_plans(product: Product, settings: Settings) -> Forms:
    """The plans of `--against`, and beside a half type the same product in float32."""
    matrix, width, dtype = product.planned.matrix, product.operand.shape[1], settings.dtype
    framework, forms = _first_framework(dtype), Forms()
    if settings.against:
        operand = to_framework(product.operand, framework, dtype)
        forms |= {name: partial(matmul, _forced(name, matrix, width, dtype), operand) for name in settings.against}
    if dtype in HALF_TYPES:
        single = to_framework(product.operand.astype(np.float32), framework, "float32")
        forms["float32"] = partial(matmul, replace(settings, dtype="float32").plan(matrix, width), single)
    return forms


def _forced(name: str, matrix: SparseMatrix, width: int, dtype: str) -> Plan | SparseMatrix:
    if name == "repeated":
        repeated = from_csr(*matrix.csr()[:2], matrix.values, shape=matrix.shape)
        order_rows(repeated._operand, width, ITEMSIZES[dtype])
        return repeated
    if name == "unordered":
        return plan(matrix, width, dtype=dtype, reorder=False)
    if name == "tuned":
        return plan(matrix, width, dtype=dtype, tune=True)
    return plan(matrix, width, dtype=dtype, strategy=cast(Strategy, name))


def _with_random_values(product: Product) -> Forms:
    """The measured plan with random values. Its result is another product, so it is checked here."""
    problem, operand, planned, _ = product
    values = random_array((planned.nnz,), problem.dtype, seed=0)
    x = to_framework(operand, _first_framework(problem.dtype), problem.dtype)
    call = partial(matmul, planned.with_values(values), x)
    verifier(problem._replace(values=values), operand)(call())
    return {"weighted": call}


def _first_framework(dtype: str) -> str:
    return "torch" if dtype == "bfloat16" else "numpy"


def _bytes_read(planned: Plan, itemsize: int) -> int:
    """The plan's layout and values, without the two vectors. Its positions are read only when the values change."""
    program = planned._planned.analysis(False).program
    return program.layout.nbytes + len(program.positions) * itemsize
