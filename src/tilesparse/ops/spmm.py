"""Y = A X, for a 2-D X."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu import spmm as cpu
from tilesparse.backends.cpu.operands import sum_type
from tilesparse.formats.csr import Array
from tilesparse.frameworks import convert, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, PRIMITIVES, Framework, Primitive, register
from tilesparse.ops.operand import Operand


def spmm(framework: Framework, operand: Operand, x: Any) -> Any:
    """The product in the type of `x`, which is the caller's to promote."""
    if framework.type_name(x) in FLOAT_TYPES:
        live = None if operand.live is None else convert(operand.live, framework)
        return framework.apply(SPMM, operand, live, x)
    if x.dtype.kind == "c":
        return _complex_product(operand, x)
    # Sums in int64 wrap as they would in any narrower type, and for booleans count the true terms.
    return cpu.spmm(*operand.arrange(None, np.dtype(np.int64)), x.astype(np.int64, copy=False)).astype(
        x.dtype, copy=False
    )


def spmm_into(framework: Framework, operand: Operand, x: Any, out: Any) -> None:
    """The floating-point product, written straight to a contiguous `out` of the same type."""
    dense = framework.to_kernel(x)
    cpu.spmm(*operand.arrange(operand.live, sum_type(dense)), dense, framework.to_kernel(out))
    framework.mark_written(out)


def _complex_product(operand: Operand, x: Array) -> Array:
    """One real product for each part of the values, with the two parts of `x` side by side."""
    pairs = np.ascontiguousarray(x).view(x.real.dtype)
    result = cpu.spmm(*operand.arrange(operand.live, pairs.dtype), pairs).view(x.dtype)
    if operand.values is not None and framework_of(operand.values).type_name(operand.values).startswith("complex"):
        turned = cpu.spmm(*operand.arrange(operand.live, pairs.dtype, imaginary=True), pairs).view(x.dtype)
        with np.errstate(all="ignore"):
            result.real -= turned.imag
            result.imag += turned.real
    return result


def _forward(framework: Framework, operand: Operand, values: Any, x: Any) -> Any:
    dense = framework.to_kernel(x)
    return framework.from_kernel(cpu.spmm(*operand.arrange(values, sum_type(dense)), dense), x)


def _backward(
    framework: Framework, operand: Operand, values: Any, x: Any, gradient: Any, wanted: tuple[bool, bool]
) -> tuple[Any, Any]:
    for_values = for_x = None
    if wanted[0]:
        dots = framework.apply(PRIMITIVES["sddmm"], operand, gradient, x)
        for_values = framework.cast(dots, framework.type_name(values))
    if wanted[1]:
        for_x = framework.apply(SPMM, operand.transposed(), values, gradient)
    return for_values, for_x


def _describe(framework: Framework, operand: Operand, values: Any, x: Any) -> tuple[tuple[int, ...], str]:
    return (operand.shape[0], x.shape[1]), framework.type_name(x)


SPMM = register(Primitive("spmm", _forward, _backward, _describe))
