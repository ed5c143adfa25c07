"""The message-passing operators on the CPU, against their peers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from tilesparse.api.matrix.construct import from_csr
from tilesparse.api.settings import get_num_threads, release_memory
from tilesparse.bench.message_cases import Computation, computations
from tilesparse.bench.message_peers import Functions, forms_of
from tilesparse.bench.peers import Call, Peers, Problem, load_peers
from tilesparse.bench.races import Race, run_race
from tilesparse.bench.settings import Settings
from tilesparse.bench.spmm import canonical_structure
from tilesparse.formats.csr import Array
from tilesparse.harness.memory import peak_bytes
from tilesparse.harness.operands import random_array, to_framework
from tilesparse.harness.reference import WrongResultError
from tilesparse.harness.sources import Source
from tilesparse.runtime.progress import step

_AGREEMENT = 1e-4  # of the largest number in a result


def measure(op: str, source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """Time each of the operator's computations at each width."""
    indptr, indices, shape = canonical_structure(source)
    matrix = from_csr(indptr, indices, shape=shape)
    for width in settings.widths:
        wanted = computations(op, shape, matrix.nnz, width)
        sides = {"planned": settings.plan(matrix, width), "unplanned": matrix}
        for computation in wanted:
            with step(f"{source.name}, {computation.name}, width {width}"):
                theirs = {peer: forms_of(peer, computation.name, indptr, indices, shape) for peer in peers.versions}
                if computation.name == "sum":
                    theirs |= _product_peers(indptr, indices, computation, settings)
                if not any(theirs.values()):
                    raise ValueError(f"--op {op} has no peer here: {peers.absent}")
                yield _measure_case(source.name, computation, width, sides, theirs, settings)
            release_memory()


def _product_peers(indptr: Array, indices: Array, computation: Computation, settings: Settings) -> dict[str, Functions]:
    """A sum is also a product with ones, so it has those peers too. They hold the operand themselves."""
    ones, operand = np.ones(len(indices), settings.dtype), random_array(computation.shapes[0], settings.dtype, seed=0)
    found = load_peers(settings.dtype, get_num_threads()).prepare(
        Problem(indptr, indices, ones, operand, settings.dtype)
    )
    return {
        f"{peer} product": {form: partial(lambda call, x: call(), call) for form, call in forms.items()}
        for peer, forms in found.items()
    }


def _measure_case(
    name: str,
    computation: Computation,
    width: int,
    sides: dict[str, Any],
    theirs: dict[str, Functions],
    settings: Settings,
) -> Race:
    arrays = [random_array(shape, settings.dtype, seed) for seed, shape in enumerate(computation.shapes)]
    tensors = [to_framework(array, "torch", settings.dtype) for array in arrays]
    result = computation.ours(sides["planned"], *tensors)
    upstream = to_framework(random_array(tuple(result.shape), settings.dtype, seed=9), "torch", settings.dtype)
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]

    def both_passes(function: Callable[..., Any]) -> Any:
        output = function(*leaves)
        return output.detach(), *torch.autograd.grad(output, leaves, upstream)

    def timed(function: Callable[..., Any], operands: list[Any]) -> Call:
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
    _check_agreement(name, ours | {f"{peer} ({form})": call for peer in forms for form, call in forms[peer].items()})
    found = run_race(name, f"{computation.name}, width {width}", ours, forms, settings)
    peak = peak_bytes(partial(both_passes, partial(computation.ours, sides["planned"])), "torch", "cpu")
    return replace(
        found, sizes={"memory, both passes": peak, "entries x width": sides["planned"].nnz * width * result.itemsize}
    )


def _check_agreement(name: str, calls: dict[str, Call]) -> None:
    """This warms everything up too. DGL's maximum of an empty row is not finite, and counts as 0."""
    first = next(iter(calls))
    expected = [torch.as_tensor(each) for each in calls[first]()]
    for key, call in calls.items():
        for found, right in zip(map(torch.as_tensor, call()), expected, strict=True):
            found = torch.where(found == -torch.inf, 0, found) if key.startswith("dgl") else found
            if not (found - right).abs().max() <= _AGREEMENT * right.abs().max():
                raise WrongResultError(f"{name}: the results of {key} and of ours ({first}) differ")
