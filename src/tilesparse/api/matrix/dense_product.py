"""Products with a dense operand: its checks, its type promotion and its reshaping to two axes."""

import math
from typing import cast

import numpy as np

from tilesparse.api.checks.exact_sums import widened_integer
from tilesparse.api.checks.promotion import promote_types
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, framework_of, is_sparse
from tilesparse.frameworks.adapter import FLOAT_TYPES, Framework
from tilesparse.ops.operand import Operand
from tilesparse.ops.products.fast_path import try_fast_path
from tilesparse.ops.products.spmm import spmm
from tilesparse.runtime.limits import check_fits


def multiply(operand: Operand, x: Tensor, *, autocast: bool = True) -> Tensor:
    """`A @ x`."""
    y = try_fast_path(operand, x)  # MindSpore's `jit` cannot parse `:=`.
    if y is not None:
        return y
    framework, x = accept_dense(operand.shape, x, 0)
    operand = operand.with_forced_backend(framework)
    values = None if operand.live is None else operand.live.compute()
    x = promoted(framework, operand, values, x)
    flat = as_matrix(framework, autocast_operand(framework, x) if autocast else x)
    product = spmm(framework, operand, values, flat, may_repeat=True)
    return product if x.ndim <= 2 else product.reshape(operand.shape[0], *x.shape[1:])


def accept_operand(operand: Operand, x: Tensor) -> tuple[Framework, Tensor]:
    """`x` checked, and cast to the type of its product with `operand`, whose values must be constants."""
    framework, x = accept_dense(operand.shape, x, 0)
    return framework, autocast_operand(framework, promoted(framework, operand, None, x))


def multiply_from_left(operand: Operand, x: Tensor) -> Tensor:
    """`x @ A`, over the last axis of `x`."""
    x = accept_dense(operand.shape, x, -1)[1]
    return multiply(operand.transposed(), x.swapaxes(0, -1)).swapaxes(0, -1)


def accept_dense(matrix_shape: tuple[int, int], x: Tensor, axis: int) -> tuple[Framework, Tensor]:
    """`x` as a dense array, checked for `A @ x` if `axis` is 0 and for `x @ A` if it is -1."""
    framework = framework_of(x)
    if framework is NUMPY and is_sparse(x):
        raise TypeError(f"X must be dense, got a {type(x).__name__}; for two sparse matrices there is spgemm")
    x = framework.accept(x, "X")
    shape, size = x.shape, matrix_shape[1 + axis]
    if not shape or shape[axis] != size:
        expected = f"(..., {size}) to precede" if axis else f"({size}, ...) to follow"
        raise ValueError(f"X must have shape {expected} a matrix of shape {matrix_shape}, got {tuple(shape)}")
    return framework, x


def promoted(framework: Framework, operand: Operand, values: Tensor | None, x: Tensor) -> Tensor:
    """`x` in the result's type."""
    value_type, element = operand.value_type(values), framework.type_name(x)
    if framework is not NUMPY:
        if element not in FLOAT_TYPES:
            raise TypeError(f"a tensor X must be one of {', '.join(FLOAT_TYPES)}, got {x.dtype}")
        if value_type in ("complex64", "complex128"):
            raise TypeError(f"a matrix of complex values needs a NumPy array as X, got a tensor of {x.dtype}")
        return x
    common = widened_integer(element) if value_type is None else promote_types(value_type, element)
    if common == element:
        return x
    check_fits(math.prod(x.shape) * np.dtype(common).itemsize, f"X as {common}")
    return cast(Array, x).astype(common, order="C")


def autocast_operand(framework: Framework, x: Tensor) -> Tensor:
    """`x` in the type that mixed precision gives a matrix product."""
    element = framework.autocast_type(x)
    return x if element is None else framework.cast(x, element)


def as_matrix(framework: Framework, x: Tensor) -> Tensor:
    """`x` with its trailing axes flattened into one."""
    if x.ndim <= 2:
        return x
    if not framework.is_tracing() and framework.device_of(x) == "cpu":
        check_fits(x.nbytes, "a contiguous copy of X")  # Flattening a broadcast view copies it.
    return x.reshape(x.shape[0], math.prod(x.shape[1:]))
