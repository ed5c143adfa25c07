"""Calling a back end's message-passing kernels, which all take a walk of the structure and then plain arrays."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.formats.row_schedule import Rows
from tilesparse.frameworks import convert
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import Description, Primitive, register
from tilesparse.ops.device_cache import kept
from tilesparse.ops.executor import Place, forced_backend, place_of
from tilesparse.ops.operand import Operand
from tilesparse.planning.cpu.row_schedule import cpu_walk, rows_in_order
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.limits import check_fits

_CACHED_BYTES = describe_host().l3_bytes


class Kernels:
    """The back end that takes arrays `like` this one."""

    def __init__(self, framework: Framework, operand: Any, like: Any) -> None:
        self._framework, self._like = framework, like
        self.place = place_of(framework, forced_backend() if operand is None else operand.backend, like)

    def walk(self, operand: Any, *gathered: Any) -> Any:
        """The operand's structure, for a kernel that reads these arrays, or Nones, by column.

        A plan's order keeps their rows in cache but scatters everything else, so it is taken only where that pays.
        """
        place = self.place
        if not isinstance(operand, Operand):
            return operand.walk
        plan, nbytes = operand.constants.planned, sum(array.nbytes for array in gathered if array is not None)
        is_cached = place.backend == "cpu" and nbytes <= _CACHED_BYTES
        if plan and (not nbytes or place.backend == "portable" or (is_cached and plan.options.reorder is not True)):
            plan = None
        analysis = plan and plan.analysis(operand.flipped, place)
        order = analysis.program.order if analysis and analysis.reordered else None
        owner = plan if plan and order is not None else operand.constants.structure
        key = "walk", operand.flipped, "cpu" if place.backend == "cpu" else place
        return kept(owner.resident, key, place, lambda: _make_walk(place, operand, order))

    def fuses(self, query: Any, value: Any) -> bool:
        """Whether the back end has attention kernels for operands like these."""
        return bool(
            self.place.module("attention").fuses(query.shape[2], value.shape[2], self._framework.type_name(value))
        )

    def run(self, name: str, walks: tuple[Any, ...], arrays: tuple[Any, ...], *options: Any) -> Any:
        """Call the back end's `module.function`. Arrays and results are in the caller's framework."""
        module, function = name.split(".")
        with np.errstate(all="ignore"):
            results = getattr(self.place.module(module), function)(*walks, *map(self._give, arrays), *options)
        return tuple(map(self._take, results)) if isinstance(results, tuple) else self._take(results)

    def _give(self, array: Any) -> Any:
        if array is None:
            return None
        return self._framework.to_kernel(array) if self.place.backend == "cpu" else convert(array, self.place.framework)

    def _take(self, array: Any) -> Any:
        if self.place.backend == "cpu":
            return self._framework.from_kernel(array, self._like)
        return convert(array, self._framework)


def _make_walk(place: Place, operand: Operand, order: Any) -> Any:
    rows = Rows(*operand.compressed(), None) if order is None else rows_in_order(*operand.compressed(), order)
    if place.backend == "cpu":
        return cpu_walk(rows)
    return place.module("row_schedule").prepare(place.framework, place.device, rows)


def define(
    name: str, forward: Callable[..., Any], describe: Callable[..., list[Description]], *gradient: Any
) -> Primitive:
    """Register a primitive whose `forward` never meets an empty structure or array. The results then are zeros."""

    def guarded(framework: Framework, operand: Any, *args: Any) -> Any:
        arrays, described = [each for each in args if hasattr(each, "shape")], describe(framework, operand, *args)
        if framework.device_of(arrays[0]) == "cpu":
            check_fits(math.prod(described[0][0]) * arrays[0].itemsize, f"a result of shape {described[0][0]}")
        if (operand is None or operand.nnz) and all(0 not in array.shape for array in arrays):
            return forward(framework, operand, *args)
        zeros = tuple(framework.cast(framework.steps.zeros(shape, arrays[0]), element) for shape, element in described)
        return zeros if len(zeros) > 1 else zeros[0]

    return register(Primitive(name, guarded, describe, *gradient))
