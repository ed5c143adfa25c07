"""SpMV against its peers, and against the speed of memory."""

from dataclasses import replace
from functools import partial

import numpy as np

from tilesparse import Plan, from_csr
from tilesparse.cli.bench.bandwidth import read_seconds
from tilesparse.cli.bench.peers import Forms, Peers
from tilesparse.cli.bench.peers.dense import dense_forms
from tilesparse.cli.bench.peers.device import device_forms
from tilesparse.cli.bench.problem import Problem, canonical_structure
from tilesparse.cli.bench.races import Race, finished, flattened, run_race
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import random_array, to_framework, to_numpy
from tilesparse.cli.harness.reference import WrongResultError, check, reference_blocks
from tilesparse.frameworks import FrameworkName
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.progress import step

_CACHES = 4  # A product that reads this many times the last-level cache is compared with the speed of memory.


def measure(source: Source, settings: Settings, peers: Peers) -> Race:
    """Give the matrix random values, and time it with and without a plan."""
    indptr, indices, shape = canonical_structure(source)
    values, x = (random_array((count,), settings.dtype, seed) for seed, count in enumerate((len(indices), shape[1])))
    problem, on_host = Problem(indptr, indices, values, x, settings.dtype), settings.backend == "cpu"
    frameworks: list[FrameworkName] = ["numpy"] if on_host else []
    frameworks += ["torch"] if peers.has_torch else []
    with step(source.name):
        matrix = from_csr(indptr, indices, values, shape=shape).to(settings.device, framework=frameworks[0])
        planned = settings.plan(matrix, 1)
        operands = {name: to_framework(x, name, settings.dtype, settings.device) for name in frameworks}
        ours: Forms = {
            f"{kind}, {name}": partial(side.__matmul__, operands[name])
            for kind, side in (("planned", planned), ("unplanned", matrix))
            for name in frameworks
        }
        offered = dense_forms(peers, problem) if on_host else device_forms(problem, operands["torch"])
        theirs = {peer: finished(forms, settings.device) for peer, forms in offered.items() if forms}
        _check(source.name, problem, ours | flattened(theirs))
        found = run_race(source.name, "spmv", finished(ours, settings.device), theirs, settings)
        nbytes, figures = _bytes_read(planned, x.itemsize), {}
        if on_host and nbytes > _CACHES * describe_host().l3_bytes:
            reading, multiplying = read_seconds(nbytes, ours["planned, numpy"], settings.seconds)
            figures = {"memory, GB/s": nbytes / reading / 1e9, "share of that": reading / multiplying}
    return replace(found, sizes={"plan read": nbytes}, figures=figures)


def _bytes_read(planned: Plan, itemsize: int) -> int:
    """The plan's layout and values, without the two vectors. Its positions are read only when the values change."""
    program = planned._planned.analysis(False).program
    return program.layout.nbytes + len(program.positions) * itemsize


def _check(name: str, problem: Problem, calls: Forms) -> None:
    """Raise unless every call gives the product. This is also their warm-up."""
    blocks = list(reference_blocks(*problem[:3], problem.operand[:, None]))
    for key, call in calls.items():
        try:
            check(blocks, np.reshape(to_numpy(call()), (-1, 1)), problem.dtype, random_operand=True)
        except WrongResultError as error:
            raise WrongResultError(f"{name} ({key}): {error}") from None
