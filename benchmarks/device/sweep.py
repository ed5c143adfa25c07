"""Time each kernel's launch shapes, and keep the quickest that gives the right result."""

import itertools
import statistics
from collections.abc import Callable, Iterator
from functools import cache, partial
from unittest import mock

import torch
from torch import Tensor

import tilesparse as ts
from benchmarks.device.bench import GAIN, Bench, Call
from tilesparse.planning.accelerators.cost_models import ACCELERATORS
from tilesparse.runtime.tuning import LaunchShape, Tuning, trying

# For each family: blocks, warps, stages and registers. Ascend has only the first.
_GRIDS = {
    "rows": ((64, 128), (2, 4, 8), (2, 4, 8), (64, 128, 255)),
    "tiles": ((64, 128), (2, 4, 8), (3, 4, 5, 7), (128, 255)),
    "vectors": ((128, 256, 512), (2, 4, 8), (1,), (64, 255)),
    "messages": ((512, 1024, 2048), (2, 4, 8), (1,), (168,)),
    "pairs": ((1024, 2048, 4096), (2, 4, 8), (1,), (168,)),
    "attention": ((512, 1024, 2048), (2, 4), (1,), (128, 168)),
}
_AGREEMENT = 1e-2  # of the norm. Another shape may sum in another order.


def candidates(bench: Bench) -> Iterator[tuple[str, list[LaunchShape]]]:
    """Each name in the tuning, with the shapes to try."""
    for name, shape in bench.tuning.launches.items():
        family, _, kind = name.partition(", ")
        if kind in ("", *bench.kinds):
            blocks, *others = _GRIDS[family]
            grid = itertools.product(blocks, *(others if bench.model == "hopper" else ([each] for each in shape[1:])))
            shapes = [LaunchShape(*each) for each in grid if each != shape]
            yield name, shapes[: 1 if bench.is_rehearsal else None]


def compile_candidates(bench: Bench, share: int, shares: int) -> None:
    """Fill Triton's cache with one share of them. The sweep reports any that fails."""
    graphs = bench.graphs()
    workloads = cache(lambda name: _workloads(bench, name, graphs))
    every = [(name, shape) for name, shapes in candidates(bench) for shape in (bench.tuning.launches[name], *shapes)]
    for name, shape in every[share::shares]:
        _attempt(_with(bench.tuning, name, shape), lambda: [call() for call in workloads(name)])  # noqa: B023


def sweep(bench: Bench) -> None:
    graphs, tuning = bench.graphs(), bench.tuning
    for name, shapes in candidates(bench):
        calls = _workloads(bench, name, graphs)
        timed = partial(_checked_seconds, bench, calls, [call() for call in calls])
        best, first = tuning.launches[name], timed()
        least = first
        for shape in shapes:
            seconds = _attempt(_with(tuning, name, shape), timed)
            if isinstance(seconds, str):
                print(f"{name} {tuple(shape)} is refused: {seconds}")
            elif isinstance(seconds, float) and seconds < GAIN * least:
                best, least = shape, seconds
        print(f"{name}: {best} of {len(shapes) + 1} takes {1e3 * least:.3f} ms, where it took {1e3 * first:.3f}")
        bench.save(tuning := _with(tuning, name, best))


def _with(tuning: Tuning, name: str, shape: LaunchShape) -> Tuning:
    return tuning._replace(launches=tuning.launches | {name: shape})


def _attempt(tuning: Tuning, call: Callable[[], object]) -> object:
    """The call's result under a tuning, or the first line of its error."""
    try:
        with trying(tuning):
            return call()
    except Exception as error:  # Compilers raise their own classes.
        return f"{type(error).__name__}: {error}".splitlines()[0]


def _checked_seconds(bench: Bench, calls: list[Call], expected: list[Tensor]) -> float:
    for call, right in zip(calls, expected, strict=True):
        if not torch.dist(call().float(), right.float()) <= _AGREEMENT * torch.linalg.vector_norm(right.float()):
            raise ValueError("the result is wrong")
    return statistics.geometric_mean(map(bench.seconds, calls))


def _workloads(bench: Bench, name: str, graphs: list[ts.SparseMatrix]) -> list[Call]:
    """Calls that spend their time in the named kernel."""
    family, _, kind = name.partition(", ")
    if family == "rows":
        return [bench.product(A, kind, "rows")[1] for A in graphs]
    if family == "tiles":  # of the tallest windows, so that the small graph compiles what the large one runs
        hardware = ACCELERATORS[bench.model]
        with mock.patch.dict(ACCELERATORS, {bench.model: hardware._replace(heights=hardware.heights[:1])}):
            return [bench.product(graphs[0], kind, "tiles")[1]]
    if family == "vectors":
        return [bench.product(A, "float32", "amb", 1)[1] for A in graphs]
    return [partial(_message_call(family), A, bench.random(A.shape[0], 8, 16)) for A in graphs]


def _message_call(family: str) -> Callable[[ts.SparseMatrix, Tensor], Tensor]:
    def attend(A: ts.SparseMatrix, x: Tensor) -> Tensor:
        x = x.detach().requires_grad_()
        return torch.autograd.grad(ts.attention(A, x[:, :, 0], x[:, :, 1], x, score="additive"), x, x)[0]

    calls: dict[str, Callable[[ts.SparseMatrix, Tensor], Tensor]] = {
        "messages": lambda A, x: ts.aggregate(A, x, reduce="max"),
        "pairs": lambda A, x: ts.sddmm(A, x, x),
        "attention": attend,
    }
    return calls[family]
