"""Operators on the triton and portable back ends, with the sparse operand kept on the dense operand's device.

The structure goes there on first use, into the `resident` of its `Structure` or `Planned`, and constant values into
that of their `Constants`. After that, nothing passes between the device and the host.
"""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.formats.hybrid import rows_only
from tilesparse.frameworks import convert
from tilesparse.frameworks.adapter import Framework, sum_type_name
from tilesparse.ops.backend import Place, place_on
from tilesparse.ops.operand import Operand
from tilesparse.ops.planned import Planned
from tilesparse.runtime.limits import check_fits


def spmm(framework: Framework, operand: Operand, values: Any, x: Any) -> Any:
    """The product with a 2-D `x`. None stands for the operand's constants."""
    place, element = _place(framework, operand, x), framework.type_name(x)
    shape = operand.shape[0], x.shape[1]
    if place.device == "cpu":
        check_fits(shape[0] * shape[1] * max(x.itemsize, 4), f"a result of shape {shape}")
    if not (operand.nnz and shape[1]):
        return framework.steps.zeros(shape, x)
    if values is not None and tuple(values.shape) != (operand.nnz,):  # It may be resized before a backward pass.
        raise ValueError(f"values must have shape ({operand.nnz},), one for each entry, got {tuple(values.shape)}")
    kernels, planned, x = place.module("spmm"), operand.constants.planned, convert(x, place.framework)
    tf32 = planned is not None and planned.options.precision == "tf32"
    layout = _layout(place, operand, planned)
    if not kernels.accepts(place.framework, layout, x, tf32):
        planned, layout = None, _layout(place, operand, None)
    with np.errstate(all="ignore"):
        if values is None:
            arranged = _constants(place, operand, planned, layout, element)
        else:
            arranged = kernels.arrange(place.framework, layout, convert(values, place.framework), element)
        result = kernels.spmm(place.framework, layout, arranged, x, tf32)
        return framework.cast(convert(result, framework), element)


def sddmm(framework: Framework, operand: Operand, x: Any, y: Any) -> Any:
    """The dot products in entry order, in the type that sums `x` and `y`."""
    place = _place(framework, operand, x)
    if not (operand.nnz and x.shape[1]):
        return framework.cast(framework.steps.zeros((operand.nnz,), x), sum_type_name(framework.type_name(x)))
    kernels, structure, key = place.module("sddmm"), operand.constants.structure, ("pairs", place)
    if key not in structure.resident:
        structure.resident.setdefault(
            key, kernels.prepare(place.framework, place.device, *structure.coordinates(False))
        )
    x, y = (convert(array, place.framework) for array in ((y, x) if operand.flipped else (x, y)))
    with np.errstate(all="ignore"):
        return convert(kernels.sddmm(place.framework, structure.resident[key], x, y), framework)


def _place(framework: Framework, operand: Operand, x: Any) -> Place:
    place = place_on(framework, framework.device_of(x), operand.backend)
    if place.model == "ascend" and framework.type_name(x) == "float64":
        raise TypeError(f"X must be float16, bfloat16 or float32 on {place.device}, which has no float64")
    return place


def _layout(place: Place, operand: Operand, planned: Planned | None) -> Any:
    owner, key = planned or operand.constants.structure, (operand.flipped, place)
    if key not in owner.resident:
        csr, entry_ids = operand.compressed()
        if planned is None:
            hybrid, entries = rows_only(csr), entry_ids
        else:
            program: Any = planned.analysis(operand.flipped, place).program
            hybrid, entries = program.layout, program.positions
            entries = entries if entry_ids is None else gather(entry_ids, entries)
        owner.resident.setdefault(key, place.module("spmm").prepare(place.framework, place.device, hybrid, entries))
    return owner.resident[key]


def _constants(place: Place, operand: Operand, planned: Planned | None, layout: Any, element: str) -> Any:
    """The constant values in the layout's order. Another stream than the one that arranged them waits for it."""
    constants, key = operand.constants, (operand.flipped, place, planned is None, element)
    if known := constants.resident.get(key):
        arranged, wait = known
        wait()
        return arranged
    framework, values = place.framework, constants.values
    if values is None:
        values = framework.ones((operand.nnz,), sum_type_name(element), place.device)
    else:  # Cast before it moves, since the device may lack the values' own type.
        values = framework.move(framework.cast(convert(values, framework), sum_type_name(element)), place.device)
    arranged = place.module("spmm").arrange(framework, layout, values, element)
    if wait := framework.publish(place.device):
        constants.resident[key] = arranged, wait
    return arranged
