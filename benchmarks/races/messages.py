"""The message-passing operators on the CPU, against their peers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks.peers import flattened
from benchmarks.peers.messages import Functions, forms_of
from benchmarks.races.message_cases import Computation, computations
from benchmarks.settings import Settings
from tilesparse import Plan, SparseMatrix, from_csr, release_memory
from tilesparse.cli.bench.dense_products import sides_of
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.peers.catalog import dense_forms, load_peers, shared_operand
from tilesparse.cli.bench.problem import Problem, load_problem
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.memory import peak_bytes
from tilesparse.cli.harness.operands import random_array, to_framework
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.runtime.progress import step

_AGREEMENT = 1e-4  # of the largest number in a result

_Passes = Callable[[], tuple[Tensor, ...]]  # gives the result, and any gradients


def measure(op: str, source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """Time each of the operator's computations at each width."""
    problem = load_problem(source, settings.dtype)
    indptr, indices, shape = problem.indptr, problem.indices, problem.shape
    matrix = from_csr(indptr, indices, shape=shape)
    for width in settings.widths:
        wanted = computations(op, shape, matrix.nnz, width)
        sides = sides_of(settings.plan(matrix, width))
        for computation in wanted:
            with step(f"{source.name}, {computation.name}, width {width}"):
                theirs = {peer: forms_of(peer, computation.name, indptr, indices, shape) for peer in peers.versions}
                if computation.name == "sum":
                    theirs |= _product_peers(problem, computation, settings)
                if not any(theirs.values()):
                    raise ValueError(f"--op {op} has no peer here: {peers.absent}")
                yield _measure_case(source.name, computation, width, sides, theirs, settings)
            release_memory()


def _product_peers(problem: Problem, computation: Computation, settings: Settings) -> dict[str, Functions]:
    """A sum is also a product with ones, so it has those peers too. They hold the operand themselves."""
    peers = load_peers("spmm", settings)
    operand = shared_operand(peers, random_array(computation.shapes[0], settings.dtype, seed=0), settings)
    found = dense_forms(peers, problem._replace(values=np.ones_like(problem.values)), operand)
    return {
        f"{peer} product": {form: partial(lambda call, x: call(), call) for form, call in forms.items()}
        for peer, forms in found.items()
    }


def _measure_case(
    name: str,
    computation: Computation,
    width: int,
    sides: dict[str, Plan | SparseMatrix],
    theirs: dict[str, Functions],
    settings: Settings,
) -> Race:
    arrays = [random_array(shape, settings.dtype, seed) for seed, shape in enumerate(computation.shapes)]
    tensors = [to_framework(array, "torch", settings.dtype) for array in arrays]
    result = computation.ours(sides["planned"], *tensors)
    upstream = to_framework(random_array(tuple(result.shape), settings.dtype, seed=9), "torch", settings.dtype)
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]

    def both_passes(function: Callable[..., Tensor]) -> tuple[Tensor, ...]:
        output = function(*leaves)
        return output.detach(), *torch.autograd.grad(output, leaves, upstream)

    def timed(function: Callable[..., Tensor], operands: Sequence[object]) -> _Passes:
        return partial(both_passes, function) if computation.with_backward else lambda: (function(*operands),)

    frameworks = {"torch": tensors} if computation.with_backward else {"numpy": arrays, "torch": tensors}
    ours = {
        f"{side}, {framework}": timed(partial(computation.ours, sides[side]), operands)
        for side in sides
        for framework, operands in frameworks.items()
    }
    forms = {
        peer: {form: timed(each, tensors) for form, each in found.items()} for peer, found in theirs.items() if found
    }
    check_agreement(name, ours | flattened(forms))
    found = run_race(name, f"{computation.name}, width {width}", Contenders(ours, forms), settings)
    peak = peak_bytes(partial(both_passes, partial(computation.ours, sides["planned"])), "torch", "cpu")
    return replace(
        found, sizes={"memory, both passes": peak, "entries x width": sides["planned"].nnz * width * result.itemsize}
    )


def check_agreement(name: str, calls: dict[str, _Passes]) -> None:
    """Compare all results, which warms the calls up. DGL's maximum of an empty row is infinite, and counts as 0."""
    first = next(iter(calls))
    expected = [torch.as_tensor(each) for each in calls[first]()]
    for key, call in calls.items():
        for found, right in zip(map(torch.as_tensor, call()), expected, strict=True):
            found = torch.where(found == -torch.inf, 0, found) if key.startswith("dgl") else found
            if not (found - right).abs().max() <= _AGREEMENT * right.abs().max():
                raise WrongResultError(f"{name}: the results of {key} and of ours ({first}) differ")
