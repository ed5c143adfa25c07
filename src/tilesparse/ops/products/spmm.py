"""Y = A X, for an X of one or two axes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import sum_type
from tilesparse.backends.cpu.products import spmm as cpu
from tilesparse.formats.csr import Array
from tilesparse.frameworks import beside
from tilesparse.frameworks.adapter import FLOAT_TYPES, Framework
from tilesparse.frameworks.primitive import PRIMITIVES, Description, Primitive, register
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops import prepared as resident
from tilesparse.ops.executor import stays_on_cpu
from tilesparse.ops.operand import Operand
from tilesparse.ops.products import spmv
from tilesparse.runtime.limits import check_fits

_VECTORS = ((), (1,))  # their axes after the first


def spmm(framework: Framework, operand: Operand, values: Any, x: Any, *, may_repeat: bool = False) -> Any:
    """The product in the type of `x`, which is the caller's to promote. None stands for the operand's constants.

    With `may_repeat`, values that are not being learnt are expected again, as a frozen parameter's or a buffer's are.
    """
    if framework.type_name(x) in FLOAT_TYPES:
        values = operand.values_for(framework, values)
        if values is None:
            return framework.apply(SPMM, operand, (None, x))
        values = beside(values, x)
        return framework.apply(
            _STEADY if may_repeat and not framework.is_recording(values) else SPMM, operand, (values, x)
        )
    product = _complex_product if x.dtype.kind == "c" else _integer_product
    return product(operand, values, x) if x.ndim == 2 else product(operand, values, x[:, None])[:, 0]


@untraced
def _integer_product(operand: Operand, values: Any, x: Array) -> Array:
    # Sums in int64 wrap as they would in any narrower type, and for booleans count the true terms.
    check_fits(8 * x.size, "X as int64")
    sums = cpu.spmm(*operand.arrange(values, np.dtype(np.int64)), x.astype(np.int64, copy=False))
    return sums.astype(x.dtype, copy=False)


@untraced
def spmm_into(framework: Framework, operand: Operand, values: Any, x: Any, out: Any) -> None:
    """The floating-point product, written straight to a contiguous `out` of the same type."""
    dense = framework.to_kernel(x)
    if dense.shape[1:] not in _VECTORS:
        cpu.spmm(*operand.arrange(values, sum_type(dense)), dense, framework.to_kernel(out))
    elif dense.itemsize > 2:
        spmv.on_cpu(operand, values, dense, framework.to_kernel(out))
    else:
        framework.to_kernel(out)[...] = framework.to_kernel(forward(framework, operand, values, x))
    framework.mark_written(out)


@untraced
def _complex_product(operand: Operand, values: Any, x: Array) -> Array:
    """One real product for each part of the values, with the two parts of `x` side by side."""
    check_fits(x.nbytes, "a contiguous copy of X")
    pairs = np.ascontiguousarray(x).view(x.real.dtype)
    result = cpu.spmm(*operand.arrange(values, pairs.dtype), pairs).view(x.dtype)
    if operand.value_type(values) in ("complex64", "complex128"):
        turned = cpu.spmm(*operand.arrange(values, pairs.dtype, imaginary=True), pairs).view(x.dtype)
        with np.errstate(all="ignore"):
            result.real -= turned.imag
            result.imag += turned.real
    return result


def forward(framework: Framework, operand: Operand, values: Any, x: Any, divisors: Any = None) -> Any:
    """The floating-point product, unrecorded. With `divisors`, each row is divided by its own."""
    if not stays_on_cpu(framework, x, operand.backend):
        if x.ndim == 1:
            return resident.spmm(framework, operand, values, x.reshape(x.shape[0], 1)).reshape(operand.shape[0])
        product = resident.spmm(framework, operand, values, x)
        return product if divisors is None else product / divisors.reshape(-1, 1)
    dense, divisors = framework.to_kernel(x), None if divisors is None else framework.to_kernel(divisors)
    if dense.shape[1:] not in _VECTORS or divisors is not None:
        return framework.from_kernel(cpu.spmm(*operand.arrange(values, sum_type(dense)), dense, None, divisors), x)
    if dense.itemsize > 2:
        return framework.from_kernel(spmv.on_cpu(operand, values, dense), x)
    with np.errstate(over="ignore"):
        return framework.cast(forward(framework, operand, values, framework.cast(x, "float32")), framework.type_name(x))


def _steady_forward(framework: Framework, operand: Operand, values: Any, x: Any) -> Any:
    if stays_on_cpu(framework, x, operand.backend):
        operand, values = operand.holding_snapshot(framework.to_numpy(values)), None
    return forward(framework, operand, values, x)


def _describe(framework: Framework, operand: Operand, values: Any, x: Any) -> list[Description]:
    return [((operand.shape[0], *x.shape[1:]), framework.type_name(x))]


def _keep(wanted: tuple[bool, bool], values: Any, x: Any, result: Any) -> tuple[Any, Any]:
    return values, x if wanted[0] else None


def _backward(
    name: str, framework: Framework, operand: Operand, gradient: Any, wanted: tuple[bool, bool], values: Any, x: Any
) -> tuple[Any, Any]:
    for_values = None
    if wanted[0]:
        heads = tuple(array.reshape(array.shape[0], 1, *(array.shape[1:] or (1,))) for array in (gradient, x))
        dots = framework.apply(PRIMITIVES["dots"], operand, heads).reshape(operand.nnz)
        for_values = framework.cast(dots, framework.type_name(values))
    for_x = framework.apply(PRIMITIVES[name], operand.transposed(), (values, gradient)) if wanted[1] else None
    return for_values, for_x


def _define(name: str, product: Callable[..., Any]) -> Primitive:
    return register(Primitive(name, product, _describe, _keep, partial(_backward, name), is_bilinear=True))


SPMM, _STEADY = _define("spmm", forward), _define("steady_spmm", _steady_forward)
