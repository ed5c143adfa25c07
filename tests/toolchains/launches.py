"""Every kernel launch that the planner can lead to, recorded from real calls with nothing run.

It needs Triton as a compiler, so it is imported in a process of its own, without TRITON_INTERPRET.
"""

import importlib
import json
import multiprocessing
import pkgutil
import re
import sys
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from triton.runtime.jit import JITFunction

import tilesparse as ts
import tilesparse.backends.triton as package
from tilesparse.backends.triton.targets import BLOCKS
from tilesparse.ops import backend
from tilesparse.planning.accelerators import ACCELERATORS

MODULES = [
    importlib.import_module(each.name) for each in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
]
KERNELS = {name: item for module in MODULES for name, item in vars(module).items() if isinstance(item, JITFunction)}

_POINTERS = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64"}
_POINTERS |= {"int16": "i16", "int32": "i32", "int64": "i64"}


class Launch(NamedTuple):
    kernel: str
    signature: dict
    constants: dict
    options: dict

    def with_constants(self, **constants):
        return self._replace(constants=self.constants | constants)


def _exercise(dtype):
    """Each operator, forward and backward, on a matrix with a row long enough to need the merge."""
    A = ts.from_coo(np.append(np.zeros(600, int), 1), np.append(np.arange(600), 0))
    plans = [ts.plan(A, strategy="tiles", precision=precision) for precision in (None, "tf32")]
    for width in BLOCKS:
        values, X = (torch.ones(shape, dtype=dtype, requires_grad=True) for shape in (A.nnz, (600, width)))
        for side in (A, *plans):
            (side.with_values(values) @ X).sum().backward()


def record(model, target, dtypes):
    """The distinct launches for one of the planner's models."""
    found = {}

    def run(kernel, *args, grid, warmup, **named):
        given, signature = dict(zip(kernel.arg_names, args, strict=False)) | named, {}
        for parameter in kernel.params:
            value = given[parameter.name]
            if isinstance(value, torch.Tensor):
                signature[parameter.name] = "*" + _POINTERS[str(value.dtype).removeprefix("torch.")]
            elif not parameter.is_constexpr:
                assert parameter.do_not_specialize, f"{parameter.name} would be compiled again when it is 1"
                signature[parameter.name] = "i32"
        constants = {name: given[name] for name in kernel.arg_names if name not in signature}
        options = {name: value for name, value in named.items() if name not in kernel.arg_names}
        launch = Launch(kernel.__name__, signature, constants, options)
        found[repr(launch)] = launch

    for module in MODULES:
        if hasattr(module, "target_of"):
            module.target_of = lambda device: target
    with (
        mock.patch.object(JITFunction, "run", run),
        mock.patch("tilesparse.backends.triton.launch.INTERPRETED", True),
        mock.patch.dict(backend._TRITONS, cpu=("triton", "triton", model)),
        ts.use_backend("triton"),
    ):
        for height in ACCELERATORS[model].heights:
            with mock.patch.dict(ACCELERATORS, {model: ACCELERATORS[model]._replace(heights=(height,))}):
                for dtype in dtypes:
                    _exercise(getattr(torch, dtype))
    return list(found.values())


def forgotten(launches):
    """Triton functions of the package that no launch reaches, itself or through calls."""
    reached = {launch.kernel for launch in launches}
    for _ in KERNELS:
        reached |= {word for name in reached for word in re.findall(r"\w+", KERNELS[name].src) if word in KERNELS}
    return sorted(KERNELS.keys() - reached)


def report(check, launches, oversized):
    """Write what `check` finds of each launch to the file that the command line names."""
    with multiprocessing.get_context("fork").Pool() as pool:
        results = pool.map(check, [*launches, oversized], chunksize=1)
    *kernels, too_large = (
        launch._asdict() | result for launch, result in zip([*launches, oversized], results, strict=True)
    )
    summary = {"forgotten": forgotten(launches), "forgotten_alone": forgotten(launches[:1]), "oversized": too_large}
    with open(sys.argv[1], "w") as stream:  # noqa: PTH123
        json.dump({**summary, "kernels": kernels}, stream)
