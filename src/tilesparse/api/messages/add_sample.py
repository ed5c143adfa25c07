"""The sum of two arrays."""

import math
from typing import cast

from tilesparse.api.checks.dense import accept_together, reshaped
from tilesparse.formats.tensor import TensorT
from tilesparse.frameworks.adapter import REAL_TYPES
from tilesparse.ops.messages.add_sample import AddSample


def add_sample(src1: TensorT, src2: TensorT) -> TensorT:
    """Add two arrays element by element, without broadcasting or type promotion.

    Parameters
    ----------
    src1, src2 : array or tensor
        Integers or real numbers, of one shape, type, framework and device.

    Returns
    -------
    array or tensor of that shape and type
        Integers wrap on overflow.

    Examples
    --------
    >>> ts.ops_gnn.add_sample(np.float32([1, 2]), np.float32([10, 20]))
    array([11., 22.], dtype=float32)
    """
    framework, (first, second) = accept_together({"src1": src1, "src2": src2}, required=2)
    element, shape = framework.type_name(first), tuple(first.shape)
    if element not in REAL_TYPES or element == "bool":
        raise TypeError(f"src1 must hold integers or real numbers, got {element}")
    if framework.type_name(second) != element:
        raise TypeError(f"src2 must be {element}, as src1 is, got {framework.type_name(second)}")
    if tuple(second.shape) != shape:
        raise ValueError(f"src2 must have shape {shape}, as src1 has, got {tuple(second.shape)}")
    # The CPU kernels read 16-bit integers as half-precision floats, and Ascend has few unsigned types, so widen these.
    kernel_type = {"int16": "int32", "uint16": "int32", "uint32": "int64", "uint64": "int64"}.get(element, element)
    left, right = (framework.cast(reshaped(array, (math.prod(shape),)), kernel_type) for array in (first, second))
    return cast(TensorT, framework.cast(reshaped(AddSample().apply(None, left, right), shape), element))
