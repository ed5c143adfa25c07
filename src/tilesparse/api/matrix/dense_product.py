"""A product's dense side: its checks, its type and its shape."""

import math
from typing import Any

import numpy as np

from tilesparse.api.checks.arguments import check_number
from tilesparse.api.checks.exact_sums import widened_integer
from tilesparse.api.checks.promotion import is_exact, promote_types, scaled
from tilesparse.api.products.out import check_out
from tilesparse.api.products.reductions import reduce_products
from tilesparse.frameworks import framework_of, is_sparse
from tilesparse.frameworks.adapter import FLOAT_TYPES, HALF_TYPES, Framework
from tilesparse.frameworks.numpy import adapter as numpy_adapter
from tilesparse.ops.executor import forced_backend, stays_on_cpu
from tilesparse.ops.operand import Operand
from tilesparse.ops.products.fast_path import repeat
from tilesparse.ops.products.spmm import spmm, spmm_into
from tilesparse.runtime.limits import check_fits


def multiply(operand: Operand, x: Any, *, autocast: bool = True) -> Any:
    """`A @ x`."""
    y = repeat(operand, x)  # MindSpore's `jit` cannot parse `:=`.
    if y is not None:
        return y
    framework, x = accept_dense(operand.shape, x, 0)
    operand = routed(framework, operand)
    values = None if operand.live is None else operand.live.compute()
    x = _promote(framework, operand, values, x)
    return _product(framework, operand, values, _autocast(framework, x) if autocast else x, "sum")


def accept_operand(operand: Operand, x: Any) -> tuple[Framework, Any]:
    """`x` checked, and in the type of its product with an operand of constant values."""
    framework, x = accept_dense(operand.shape, x, 0)
    return framework, _autocast(framework, _promote(framework, operand, None, x))


def multiply_from_left(operand: Operand, x: Any) -> Any:
    """`x @ A`, over the last axis of `x`."""
    x = accept_dense(operand.shape, x, -1)[1]
    return multiply(operand.transposed(), x.swapaxes(0, -1)).swapaxes(0, -1)


def multiply_and_add(operand: Operand, x: Any, out: Any, alpha: Any, beta: Any, reduce: str) -> Any:
    """`alpha * A @ x + beta * out`, where the product takes each row's "sum", "mean", "max" or "min"."""
    alpha, beta = check_number(alpha, "alpha"), check_number(beta, "beta")
    framework, given = accept_dense(operand.shape, x, 0)
    operand = routed(framework, operand)
    if framework is not numpy_adapter and (isinstance(alpha, complex) or isinstance(beta, complex)):
        raise TypeError(f"alpha and beta must be real for a tensor X, got {alpha!r} and {beta!r}")
    if out is None and beta != 0:
        raise ValueError(f"beta must be 0 when there is no out to scale, got {beta!r}")
    values = None if operand.live is None else operand.live.compute()
    x = _promote(framework, operand, values, given)
    if out is None and reduce == "sum":  # PyTorch lowers neither another reduction nor one that names its output.
        x = _autocast(framework, x)
    element = "float64" if reduce == "mean" and is_exact(framework.type_name(x)) else framework.type_name(x)
    plain = alpha == 1 and beta == 0 and reduce == "sum"
    if out is not None:
        check_out(framework, out, (operand.shape[0], *x.shape[1:]), element, (alpha, beta), given, values)
        plain = plain and element in FLOAT_TYPES and framework.type_name(out) == element
        if plain and framework.takes_kernel_writes(out) and stays_on_cpu(framework, x, operand.backend):
            spmm_into(framework, operand, values, _as_matrix(framework, x), _as_matrix(framework, out))
            return out
        if framework.NAME == "mindspore" and not out.size:  # Its kernels complain of empty arrays.
            return out
    wide = "float32" if element in HALF_TYPES and not plain else element  # A half type is rounded once, at the end.
    result = _product(framework, operand, values, framework.cast(x, wide), reduce)
    if alpha != 1 or (out is None and type(alpha) is not int):
        result = scaled(result, alpha, "alpha")
    if out is None:
        return framework.cast(result, element) if framework.type_name(result) == wide else result
    if beta != 0:
        before = out if framework.type_name(out) not in HALF_TYPES else framework.cast(out, "float32")
        result = result + (before if beta == 1 else scaled(before, beta, "beta"))
    out[...] = framework.cast(result, element) if framework.NAME == "mindspore" else result
    return out


def routed(framework: Framework, operand: Operand) -> Operand:
    """The operand with any back end that is forced. A compiled graph asks again each time it runs."""
    backend = None if framework.is_tracing() else forced_backend()
    return operand if backend is None else operand.through(backend)


def accept_dense(matrix_shape: tuple[int, int], x: Any, axis: int) -> tuple[Framework, Any]:
    """`x` as a dense array whose first or last axis meets a matrix."""
    framework = framework_of(x)
    if framework is numpy_adapter and is_sparse(x):
        raise TypeError(f"X must be dense, got a {type(x).__name__}; for two sparse matrices there is spgemm")
    x = framework.accept(x, "X")
    shape, size = x.shape, matrix_shape[1 + axis]
    if not shape or shape[axis] != size:
        expected = f"(..., {size}) to precede" if axis else f"({size}, ...) to follow"
        raise ValueError(f"X must have shape {expected} a matrix of shape {matrix_shape}, got {tuple(shape)}")
    return framework, x


def _promote(framework: Framework, operand: Operand, values: Any, x: Any) -> Any:
    """`x` in the result's type."""
    value_type, element = operand.value_type(values), framework.type_name(x)
    if framework is not numpy_adapter:
        if element not in FLOAT_TYPES:
            raise TypeError(f"a tensor X must be one of {', '.join(FLOAT_TYPES)}, got {x.dtype}")
        if value_type in ("complex64", "complex128"):
            raise TypeError(f"a matrix of complex values needs a NumPy array as X, got a tensor of {x.dtype}")
        return x
    common = widened_integer(element) if value_type is None else promote_types(value_type, element)
    if common == element:
        return x
    check_fits(x.size * np.dtype(common).itemsize, f"X as {common}")
    return x.astype(common, order="C")


def _autocast(framework: Framework, x: Any) -> Any:
    element = framework.autocast_type(x)
    return x if element is None else framework.cast(x, element)


def _product(framework: Framework, operand: Operand, values: Any, x: Any, reduce: str) -> Any:
    flat = _as_matrix(framework, x)
    if reduce == "sum":
        result = spmm(framework, operand, values, flat, may_repeat=True)
    else:
        result = reduce_products(framework, operand, values, flat, reduce)
    return result if x.ndim <= 2 else result.reshape(operand.shape[0], *x.shape[1:])


def _as_matrix(framework: Framework, x: Any) -> Any:
    if x.ndim <= 2:
        return x
    if not framework.is_tracing() and framework.device_of(x) == "cpu":
        check_fits(x.nbytes, "a contiguous copy of X")  # Joining the axes of an expanded view copies it.
    return x.reshape(x.shape[0], math.prod(x.shape[1:]))
