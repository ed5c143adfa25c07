"""Every kernel launch that the planner can lead to, recorded from real calls with nothing run.

It needs Triton as a compiler, so it is imported in a process of its own, without TRITON_INTERPRET.
"""

import importlib
import itertools
import json
import multiprocessing
import pkgutil
import sys
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from triton.runtime.jit import JITFunction, KernelInterface

import tilesparse as ts
import tilesparse.backends.triton as package
from tilesparse.backends.triton.messages.attention import HEAD_BLOCKS
from tilesparse.backends.triton.messages.lanes import DIVIDING_BLOCKS
from tilesparse.backends.triton.targets import BLOCKS
from tilesparse.formats.amb import MOST_RUN
from tilesparse.ops import executor
from tilesparse.planning.accelerators.cost_models import ACCELERATORS


def modules_of(package):
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    return [package, *(importlib.import_module(each.name) for each in found)]


def functions_in(names):
    """The Triton functions among some globals, by their full names. Autotuners and heuristics are looked through."""
    found = {}
    for item in names:
        while isinstance(item, KernelInterface) and not isinstance(item, JITFunction):
            item = item.fn
        if isinstance(item, JITFunction):
            found[full_name(item)] = item
    return found


def full_name(kernel):
    return f"{kernel.fn.__module__}.{kernel.fn.__name__}"


MODULES = modules_of(package)
KERNELS = functions_in(item for module in MODULES for item in vars(module).values())

_POINTERS = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64"}
_POINTERS |= {"int8": "i8", "uint8": "u8", "int16": "i16", "int32": "i32", "int64": "i64"}


class Launch(NamedTuple):
    kernel: str
    full_name: str
    signature: dict
    constants: dict
    options: dict

    def with_constants(self, **constants):
        return self._replace(constants=self.constants | constants)


A = ts.from_coo(np.append(np.zeros(600, int), 1), np.append(np.arange(600), 0))


def _exercise_products(dtype):
    """Each strategy, forward and backward, on a matrix with a row long enough to need the merge."""
    plans = [ts.plan(A, strategy="tiles", precision=precision) for precision in (None, "tf32")]
    for width in (*BLOCKS, 7, 120, 121):  # The last three are masked, with and without wide loads.
        values, X = (torch.ones(shape, dtype=dtype, requires_grad=True) for shape in (A.nnz, (600, width)))
        for side in (A, *plans):
            (side.with_values(values) @ X).sum().backward()


def _exercise_vectors(dtype):
    """Each length of run, and the stage that adds up the long row's lanes."""
    for run in range(1, MOST_RUN + 1):
        with mock.patch("tilesparse.planning.vector_planner.ranked_runs", return_value=[run]):
            ts.plan(A, 1, strategy="amb") @ torch.ones(600, dtype=dtype)


def _exercise_messages(dtype):
    """Each other operator, forward and backward, with each block."""

    def run(function, *shapes, **options):
        function(*(torch.ones(shape, dtype=dtype, requires_grad=True) for shape in shapes), **options).sum().backward()

    for depth in (5, 120, 121):
        run(partial(ts.sddmm, A), (2, 1, depth), (600, 1, depth))
    for depth in (*DIVIDING_BLOCKS, 3, *BLOCKS):
        run(partial(ts.sddmm, A), (2, 1, depth), (600, 1, depth))
        run(partial(ts.sddmm, A), (2, depth), (600, depth), op="mul")
        run(partial(ts.edge_softmax, A), (A.nnz, depth))
        run(ts.segment_reduce, (3, depth), indptr=torch.tensor([0, 3]), reduce="mul")
        for reduce in ("sum", "max"):
            run(partial(ts.aggregate, A), (600, depth), reduce=reduce)
            for weights in (1, depth):
                run(partial(ts.aggregate, A), (600, 3, depth), (A.nnz, 3, weights), reduce=reduce)
    # Half types and masks change only the loads, so they are compiled for the smallest and the largest block.
    for depth in (*HEAD_BLOCKS, 5, 120, 121) if dtype.itemsize > 2 else (8, 128):
        run(partial(ts.attention, A), (2, 2, depth), *[(600, 2, depth)] * 2)
        run(partial(ts.attention, A), (2, 2), (600, 2), (600, 2, depth), score="additive")
    run(ts.gather_mm, (3, 4), (2, 4, 5), index=torch.tensor([1, 0, 1]))
    run(ts.ops_gnn.add_sample, 3, 3)


def _exercise_geometry(dtype):
    """Both passes of a search, and sampling with each block."""
    for count in (20, 2000):
        points = torch.ones(count, 3, dtype=dtype)
        ts.radius(points, points[:2], 1)
        ts.farthest_points(points, 2)


def _exercise_integers():
    for width, reduce in itertools.product(DIVIDING_BLOCKS, ("sum", "mul", "max")):
        ts.segment_reduce(torch.ones(3, width, dtype=torch.int64), torch.tensor([0, 3]), reduce=reduce)
        ts.gather(torch.ones(3, width, dtype=torch.int64), torch.tensor([2, 0]))
    for dtype in (torch.int8, torch.uint8, torch.int32, torch.int64):
        ts.ops_gnn.add_sample(*torch.ones(2, 3, dtype=dtype))


def record(model, target, dtypes):
    """The distinct launches for one of the planner's models."""
    found = {}

    def run(kernel, *args, grid, warmup, **named):
        given, signature = dict(zip(kernel.arg_names, args, strict=False)) | named, {}
        for parameter in kernel.params:
            value = given[parameter.name]
            if isinstance(value, torch.Tensor):
                signature[parameter.name] = "*" + _POINTERS[str(value.dtype).removeprefix("torch.")]
            elif isinstance(value, float):
                signature[parameter.name] = "fp32"
            elif not parameter.is_constexpr:
                assert parameter.do_not_specialize, f"{parameter.name} would be compiled again when it is 1"
                signature[parameter.name] = "i32"
        constants = {name: given[name] for name in kernel.arg_names if name not in signature}
        options = {name: value for name, value in named.items() if name not in kernel.arg_names}
        if given.get("track"):  # What follows the launch indexes by them.
            given["argmax"].zero_()
        launch = Launch(kernel.__name__, full_name(kernel), signature, constants, options)
        found[repr(launch)] = launch

    for module in MODULES:
        if hasattr(module, "target_of"):
            module.target_of = lambda device: target
    with (
        mock.patch.object(JITFunction, "run", run),
        mock.patch("tilesparse.backends.triton.launch.INTERPRETED", True),
        mock.patch.dict(executor._TRITONS, cpu=("triton", "triton", model)),
        ts.use_backend("triton"),
    ):
        for height in ACCELERATORS[model].heights:
            with mock.patch.dict(ACCELERATORS, {model: ACCELERATORS[model]._replace(heights=(height,))}):
                for dtype in dtypes:
                    _exercise_products(getattr(torch, dtype))
        for dtype in dtypes:
            _exercise_messages(getattr(torch, dtype))
            _exercise_vectors(getattr(torch, dtype))
            _exercise_geometry(getattr(torch, dtype))
        _exercise_integers()
    return list(found.values())


def forgotten(launches):
    """Triton functions of the package that no launch reaches, itself or through calls."""
    reached = {launch.full_name for launch in launches}
    for _ in KERNELS:
        for function in [KERNELS[name].fn for name in reached]:
            reached |= functions_in(map(function.__globals__.get, function.__code__.co_names)).keys()
    return sorted(name.rpartition(".")[2] for name in KERNELS.keys() - reached)


def report(check, launches, **controls):
    """Write what `check` finds of each launch to the file that the command line names. `controls` should fail tests."""
    every = [*launches, *controls.values()]
    with multiprocessing.get_context("fork").Pool() as pool:
        results = [launch._asdict() | result for launch, result in zip(every, pool.map(check, every, 1), strict=True)]
    kernels, summary = results[: len(launches)], dict(zip(controls, results[len(launches) :], strict=True))
    summary |= {"forgotten": forgotten(launches), "forgotten_alone": forgotten(launches[:1])}
    with open(sys.argv[1], "w") as stream:  # noqa: PTH123
        json.dump({**summary, "kernels": kernels}, stream)
