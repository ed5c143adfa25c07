"""Products on the triton and portable back ends, with the sparse operand kept on the dense operand's device.

The structure goes there on first use, into the `resident` of its `Structure` or `Planned`, and constant values into
that of their `Constants`. After that, nothing passes between the device and the host.
"""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.formats.hybrid import rows_only
from tilesparse.frameworks import convert
from tilesparse.frameworks.adapter import Framework, sum_type_name
from tilesparse.ops.device_cache import kept
from tilesparse.ops.executor import Place, place_of
from tilesparse.ops.operand import Operand
from tilesparse.ops.per_entry import check_per_entry
from tilesparse.ops.planned import Planned
from tilesparse.runtime.limits import check_fits


def spmm(framework: Framework, operand: Operand, values: Any, x: Any) -> Any:
    """The product with a 2-D `x`. None stands for the operand's constants."""
    place, element = place_of(framework, operand.backend, x), framework.type_name(x)
    shape = operand.shape[0], x.shape[1]
    if place.device == "cpu":
        check_fits(shape[0] * shape[1] * max(x.itemsize, 4), f"a result of shape {shape}")
    if not (operand.nnz and shape[1]):
        return framework.steps.zeros(shape, x)
    if values is not None:
        check_per_entry(values, "values", operand.nnz)
    planned, x = operand.constants.planned, convert(x, place.framework)
    tf32 = planned is not None and planned.options.precision == "tf32"
    is_amb = planned is not None and planned.amb(operand.flipped, place) is not None
    name = "spmv" if is_amb and shape[1] == 1 else "spmm"
    kernels, planned = place.module(name), None if is_amb and name == "spmm" else planned
    layout = _layout(place, kernels, operand, planned)
    if not is_amb and not kernels.accepts(place.framework, layout, x, tf32):
        planned, layout = None, _layout(place, kernels, operand, None)
    with np.errstate(all="ignore"):
        if values is None:
            arranged = _constants(place, kernels, operand, planned, layout, element)
        else:
            arranged = kernels.arrange(place.framework, layout, convert(values, place.framework), element)
        result = getattr(kernels, name)(place.framework, layout, arranged, x, tf32)
        return framework.cast(convert(result, framework), element)


def _layout(place: Place, kernels: Any, operand: Operand, planned: Planned | None) -> Any:
    def make() -> Any:
        csr, entry_ids = operand.compressed()
        if planned is None:
            hybrid, entries = rows_only(csr), entry_ids
        else:
            program: Any = planned.analysis(operand.flipped, place).program
            hybrid, entries = program.layout, program.positions
            if entry_ids is not None:  # Padding comes from one past the last.
                entries = gather(np.concatenate([entry_ids, [csr.nnz]], dtype=entries.dtype), entries)
        return kernels.prepare(place.framework, place.device, hybrid, entries)

    return kept((planned or operand.constants.structure).resident, (operand.flipped, place), place, make)


def _constants(place: Place, kernels: Any, operand: Operand, planned: Planned | None, layout: Any, element: str) -> Any:
    """The constant values in the layout's order. Another stream than the one that arranged them waits for it."""
    constants, key = operand.constants, (operand.flipped, place, planned is None, element)
    framework, values = place.framework, constants.values
    made: Any = None
    if key not in constants.resident:
        if values is None:
            values = framework.ones((operand.nnz,), sum_type_name(element), place.device)
        else:  # Cast before it moves, since the device may lack the values' own type.
            values = framework.move(framework.cast(convert(values, framework), sum_type_name(element)), place.device)
        made = kernels.arrange(framework, layout, values, element), framework.publish(place.device)
        if made[1] is None:
            return made[0]
    arranged, wait = kept(constants.resident, key, place, lambda: made)
    wait()
    return arranged
