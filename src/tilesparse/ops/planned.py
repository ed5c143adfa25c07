"""The plans of a structure and of its transpose, each made and tuned when a device first needs it."""

import json
import statistics
import time
from collections.abc import Callable

import numpy as np

from tilesparse.backends.cpu.operands import same_bits
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import upload
from tilesparse.frameworks.adapter import CARRIERS, has_float64, sum_type_name
from tilesparse.ops.device_cache import DeviceCache
from tilesparse.ops.executor import HOST, Executor
from tilesparse.ops.structure import Structure
from tilesparse.planning.planner import Analysis, Options, analyse, cost_models_of
from tilesparse.planning.program import AnyProgram
from tilesparse.planning.tune import Race
from tilesparse.planning.vector_planner import analyse_for_vectors, is_for_vectors
from tilesparse.runtime import memory

_RACE_SECONDS, _FEWEST_LAPS, _MOST_LAPS = 0.1, 3, 50


class Planned:
    """What a plan, its transpose and its copies with other values share.

    `model` names the device that it was made for. A loaded plan has no executor for that, unless it is the CPU.
    """

    def __init__(self, structure: Structure, options: Options, model: str, on: Executor | None = None) -> None:
        self.structure, self.options, self.model = structure, options, model
        self.options_json = json.dumps(options)  # as an exported program carries them
        self.cache = DeviceCache()  # its layouts and row schedules
        self._on = HOST if model == "cpu" else on
        self._analyses: dict[tuple[bool, str], Analysis] = {}

    def adopt(self, analysis: Analysis) -> None:
        """Take a saved analysis of the structure as it stands."""
        self._analyses[False, self.model] = analysis

    def analysis(self, transposed: bool, on: Executor | None = None) -> Analysis:
        """The analysis for a native executor, by default the plan's own. A symmetric structure's serves both sides."""
        on = on or self._on
        key = transposed, self.model if on is None else on.model
        if key not in self._analyses:
            csr, options = self.structure.compressed(transposed).csr, self.options
            mirrored = self._analyses.get((not transposed, key[1]))
            if mirrored and _is_same(csr, self.structure.compressed(not transposed).csr):
                return self._analyses.setdefault(key, mirrored)
            race = _race_on(on, csr, options) if on and options.tune else None
            if is_for_vectors(options):
                self._analyses.setdefault(key, analyse_for_vectors(csr, options, key[1], race))
            else:
                self._analyses.setdefault(key, analyse(csr, options, cost_models_of(key[1], options), race))
        return self._analyses[key]


def _is_same(first: Csr, second: Csr) -> bool:
    return (
        first.cols == second.cols
        and same_bits(first.indptr, second.indptr)
        and same_bits(first.indices, second.indices)
    )


def _race_on(on: Executor, csr: Csr, options: Options) -> Race:
    """For the tuner: the time of one program over that of another, on the real kernels."""
    element, x = _sample_operand(on, csr, options)
    ones = on.framework.ones((csr.nnz,), sum_type_name(element), on.device)

    def prepare(program: AnyProgram) -> Callable[[], object]:
        matrix = on.products.prepare(Compressed(csr, None), program.layout, program.positions)
        values = matrix.arrange(ones, element)
        return lambda: matrix.multiply(values, x, options.precision == "tf32")

    def lap(multiply: Callable[[], object]) -> float:
        started = time.perf_counter()
        multiply()
        on.framework.synchronize(on.device)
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


def _sample_operand(on: Executor, csr: Csr, options: Options) -> tuple[str, Tensor]:
    """A dense operand of the planned width, in the type that the kernels will meet."""
    keeps_half = on.backend == "triton" or (on is HOST and options.width > 1)
    element = options.dtype if keeps_half else sum_type_name(options.dtype)
    if on is HOST:
        x = memory.empty((csr.cols, options.width), np.dtype(CARRIERS.get(element, element)))
        x.fill(0x3C00 if x.itemsize == 2 else 1)  # An ordinary number in both half types.
        return element, x
    element = "float32" if element == "float64" and not has_float64(on.device) else element
    # A device draws less power on equal numbers, and so would run them faster than real ones.
    numbers = np.random.default_rng(0).random((csr.cols, options.width), np.float32)
    return element, on.framework.cast(upload(on.framework, on.device, numbers), element)
