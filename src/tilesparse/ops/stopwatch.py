"""Races between two programs on the real kernels, for the tuner."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import sum_type
from tilesparse.backends.cpu.products import spmm as cpu
from tilesparse.backends.cpu.products.spmv import spmv
from tilesparse.backends.cpu.products.spmv_amb import arrange
from tilesparse.formats.csr import Csr
from tilesparse.frameworks import upload
from tilesparse.frameworks.adapter import CARRIERS, has_float64, sum_type_name
from tilesparse.ops.executor import Place
from tilesparse.planning.planner import Options
from tilesparse.planning.program import AmbProgram, AnyProgram
from tilesparse.planning.tune import Race
from tilesparse.runtime import memory

_RACE_SECONDS, _FEWEST_LAPS, _MOST_LAPS = 0.1, 3, 50

# From a program to a call that multiplies by it.
_Prepare = Callable[[Any], Callable[[], object]]


def stopwatch(place: Place, csr: Csr, options: Options) -> Race:
    """Races at a place, with a dense operand of the planned width and type."""
    prepare = _on_cpu(csr, options) if place.backend == "cpu" else _on_device(place, csr, options)

    def lap(multiply: Callable[[], object]) -> float:
        started = time.perf_counter()
        multiply()
        place.framework.synchronize(place.device)
        return time.perf_counter() - started

    def race(holder: AnyProgram, challenger: AnyProgram) -> float:
        old, new = prepare(holder), prepare(challenger)
        lap(old), lap(new)  # Either may have a kernel to compile.
        ratios: list[float] = []
        deadline = time.perf_counter() + _RACE_SECONDS
        while len(ratios) < _FEWEST_LAPS or (len(ratios) < _MOST_LAPS and time.perf_counter() < deadline):
            ratios.append(lap(new) / lap(old))
        return statistics.median(ratios)

    return race


def _on_cpu(csr: Csr, options: Options) -> _Prepare:
    carrier = CARRIERS.get(options.dtype, options.dtype)
    x = memory.empty((csr.cols, options.width), np.dtype(carrier))
    x.fill(0x3C00 if x.itemsize == 2 else 1)  # An ordinary number in both half types.
    values = np.ones(csr.nnz, sum_type(x))
    if options.width > 1:
        return lambda program: lambda: cpu.spmm(program.layout, values, x)
    column = np.ones((csr.cols, 1), values.dtype)

    def prepare(program: Any) -> Callable[[], object]:
        own = arrange(values, program.positions) if isinstance(program, AmbProgram) else values
        return lambda: spmv(program.layout, own, column)

    return prepare


def _on_device(place: Place, csr: Csr, options: Options) -> _Prepare:
    """The operand is random, because a device that draws less power on equal numbers runs them faster."""
    framework = place.framework
    element = options.dtype if place.backend == "triton" else sum_type_name(options.dtype)
    if element == "float64" and not has_float64(place.device):  # The plan will meet narrower operands.
        element = "float32"
    numbers = np.random.default_rng(0).random((csr.cols, options.width), np.float32)
    x = framework.cast(upload(framework, place.device, numbers), element)

    def prepare(program: Any) -> Callable[[], object]:
        name = "spmv" if isinstance(program, AmbProgram) else "spmm"
        kernels = place.module(name)
        layout = kernels.prepare(framework, place.device, program.layout, program.positions)
        values = kernels.arrange(framework, layout, framework.ones((csr.nnz,), element, place.device), element)
        return lambda: getattr(kernels, name)(framework, layout, values, x, options.precision == "tf32")

    return prepare
