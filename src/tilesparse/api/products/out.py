"""What an array must be for an operator to write its result there."""

from typing import Any

import numpy as np

from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, Framework
from tilesparse.frameworks.numpy import adapter as numpy_adapter

# An exact test for overlap can take exponential time. Views made by slicing need a small part of this effort.
_OVERLAP_EFFORT: Any = 100_000


def check_out(
    framework: Framework, out: Any, shape: tuple[int, ...], element: str, factors: tuple[Any, Any], x: Any, values: Any
) -> None:
    """`out` can take a result of `shape` and `element`, scaled by alpha and beta, from `x` and live `values`."""
    if framework_of(out) is not framework or (framework is numpy_adapter and not isinstance(out, np.ndarray)):
        raise TypeError(f"out must be a {framework.NAME} array, as X is, got {type(out).__name__}")
    framework.accept(out, "out")
    if tuple(out.shape) != shape:
        raise ValueError(f"out must have shape {shape}, got {tuple(out.shape)}")
    if (device := framework.device_of(x)) != framework.device_of(out):
        raise ValueError(f"out must be on {device}, as X is, got {framework.device_of(out)}")
    if framework is numpy_adapter:
        _check_numpy_out(out, element, factors)
    elif framework.type_name(out) != element:
        raise TypeError(f"out must be {element}, the result's type, got {out.dtype}")
    if framework.is_recording(x, out, values if framework_of(values) is framework else None):
        raise ValueError("out cannot be used while a gradient is being recorded; leave it out")
    if not framework.is_tracing():
        _check_apart(framework.footprint(out), device, {"X": x, "the matrix's values": values})


def _check_numpy_out(out: Any, element: str, factors: tuple[Any, Any]) -> None:
    if not out.flags.writeable:
        raise ValueError("out must be writable, got a read-only array")
    if element in FLOAT_TYPES and numpy_adapter.type_name(out) == element and complex not in map(type, factors):
        return
    written, held = ("float16" if name == "bfloat16" else name for name in (element, numpy_adapter.type_name(out)))
    scaling = [type(factor)(1) for factor, neutral in zip(factors, (1, 0), strict=True) if factor != neutral]
    if not np.can_cast(result := np.result_type(written, *scaling), held, "same_kind"):
        raise TypeError(f"out must be able to hold a result of {result}, got {out.dtype}")


def _check_apart(target: Any, device: str, inputs: dict[str, Any]) -> None:
    if not target.flags.forc and any(
        stride == 0 and size > 1 for stride, size in zip(target.strides, target.shape, strict=True)
    ):
        raise ValueError(f"out must not overlap itself, got strides {target.strides}")
    for name, array in inputs.items():
        framework = framework_of(array)
        is_near = array is not None and framework.device_of(array) == device
        if is_near and np.may_share_memory(target, framework.footprint(array), _OVERLAP_EFFORT):
            raise ValueError(f"out must not overlap {name}")
