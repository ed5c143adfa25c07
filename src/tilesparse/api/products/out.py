"""Checks of the `out` argument of a product."""

from typing import Any, cast

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, Framework

# An exact test for overlap can take exponential time. Views made by slicing need a small part of this effort.
_OVERLAP_EFFORT: Any = 100_000


def check_out(
    framework: Framework,
    out: Tensor,
    shape: tuple[int, ...],
    element: str,
    factors: tuple[complex, complex],
    x: Tensor,
    values: Tensor | None,
) -> None:
    """Raise unless `out` can receive a result of `shape` and type `element`.

    `factors` are alpha and beta. `out` may not overlap `x` or the matrix's live `values`.
    """
    if framework_of(out) is not framework or (framework is NUMPY and not isinstance(out, np.ndarray)):
        raise TypeError(f"out must be a {framework.NAME} array, as X is, got {type(out).__name__}")
    framework.accept(out, "out")
    if tuple(out.shape) != shape:
        raise ValueError(f"out must have shape {shape}, got {tuple(out.shape)}")
    if (device := framework.device_of(x)) != framework.device_of(out):
        raise ValueError(f"out must be on {device}, as X is, got {framework.device_of(out)}")
    if framework is NUMPY:
        _check_numpy_out(cast(Array, out), element, factors)
    elif framework.type_name(out) != element:
        raise TypeError(f"out must be {element}, the result's type, got {out.dtype}")
    if framework.is_recording(x, out, values if framework_of(values) is framework else None):
        raise ValueError("out cannot be used while a gradient is being recorded; leave it out")
    if not framework.is_tracing():
        _check_apart(framework.address_view(out), device, {"X": x, "the matrix's values": values})


def _check_numpy_out(out: Array, element: str, factors: tuple[complex, complex]) -> None:
    if not out.flags.writeable:
        raise ValueError("out must be writable, got a read-only array")
    if element in FLOAT_TYPES and NUMPY.type_name(out) == element and complex not in map(type, factors):
        return
    written, held = ("float16" if name == "bfloat16" else name for name in (element, NUMPY.type_name(out)))
    scaling = [type(factor)(1) for factor, neutral in zip(factors, (1, 0), strict=True) if factor != neutral]
    if not np.can_cast(result := np.result_type(written, *scaling), held, "same_kind"):
        raise TypeError(f"out must be able to hold a result of {result}, got {out.dtype}")


def _check_apart(target: Array, device: str, inputs: dict[str, Tensor | None]) -> None:
    if not target.flags.forc and any(
        stride == 0 and size > 1 for stride, size in zip(target.strides, target.shape, strict=True)
    ):
        raise ValueError(f"out must not overlap itself, got strides {target.strides}")
    for name, array in inputs.items():
        framework = framework_of(array)
        if array is None or framework.device_of(array) != device:
            continue
        if np.may_share_memory(target, framework.address_view(array), _OVERLAP_EFFORT):
            raise ValueError(f"out must not overlap {name}")
