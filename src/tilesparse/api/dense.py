"""A product's dense side: its checks, its type, its shape, and `out`."""

import math
import numbers
from typing import Any

import numpy as np

from tilesparse.api.settings import current_backend
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, HALF_TYPES, Framework
from tilesparse.ops.operand import Operand
from tilesparse.ops.spmm import spmm, spmm_into


def multiply(operand: Operand, x: Any, out: Any = None, alpha: Any = 1, beta: Any = 0) -> Any:
    """`alpha * A @ x + beta * out`."""
    framework, x = _accept(x)
    if x.ndim == 0 or x.shape[0] != operand.shape[1]:
        raise ValueError(
            f"X must have shape ({operand.shape[1]}, ...) to follow a matrix of shape {operand.shape}, "
            f"got {tuple(x.shape)}"
        )
    if out is None and type(alpha) is type(beta) is int and alpha == 1 and beta == 0:
        return _product(framework, operand, _promote(framework, operand, x))
    return _scaled_product(framework, operand, x, out, _scalar(alpha, "alpha"), _scalar(beta, "beta"))


def multiply_from_left(operand: Operand, x: Any) -> Any:
    """`x @ A`, over the last axis of `x`."""
    framework, x = _accept(x)
    if x.ndim == 0 or x.shape[-1] != operand.shape[0]:
        raise ValueError(
            f"X must have shape (..., {operand.shape[0]}) to precede a matrix of shape {operand.shape}, "
            f"got {tuple(x.shape)}"
        )
    x = framework.xp.moveaxis(_promote(framework, operand, x), -1, 0)
    return framework.xp.moveaxis(_product(framework, operand.transposed(), x), 0, -1)


def _accept(x: Any) -> tuple[Framework, Any]:
    framework = framework_of(x)
    if not framework.is_tracing():
        current_backend()
    if type(x) is not np.ndarray and hasattr(x, "nnz"):
        raise TypeError(f"X must be dense, got a {type(x).__name__}: sparse times sparse is not supported")
    return framework, framework.accept(x, "X")


def _promote(framework: Framework, operand: Operand, x: Any) -> Any:
    """`x` in the result's type."""
    values = operand.values
    if framework.NAME != "numpy":
        if framework.type_name(x) not in FLOAT_TYPES:
            raise TypeError(f"a tensor X must be one of {', '.join(FLOAT_TYPES)}, got {x.dtype}")
        if values is not None and framework_of(values).type_name(values).startswith("complex"):
            raise TypeError(f"a matrix of complex values needs a NumPy array as X, got a tensor of {x.dtype}")
        return framework.autocast(x)
    if values is None or values.dtype == x.dtype:
        return x
    # NumPy does not know how bfloat16 promotes. float32 holds it exactly.
    names = (framework_of(array).type_name(array) for array in (values, x))
    return x.astype(np.result_type(*("float32" if name == "bfloat16" else name for name in names)), copy=False)


def _product(framework: Framework, operand: Operand, x: Any) -> Any:
    if x.ndim == 2:
        return spmm(framework, operand, x)
    return spmm(framework, operand, _as_matrix(x)).reshape(operand.shape[0], *x.shape[1:])


def _as_matrix(x: Any) -> Any:
    return x.reshape(x.shape[0], math.prod(x.shape[1:]))


def _scalar(value: Any, name: str) -> Any:
    """A Python number, which leaves an array's precision as it is."""
    if not isinstance(value, numbers.Complex):
        raise TypeError(f"{name} must be a number, got {type(value).__name__}")
    return value.item() if isinstance(value, np.generic) else value


def _scaled_product(framework: Framework, operand: Operand, given: Any, out: Any, alpha: Any, beta: Any) -> Any:
    x = _promote(framework, operand, given)
    element = framework.type_name(x)
    if framework.NAME != "numpy" and (isinstance(alpha, complex) or isinstance(beta, complex)):
        raise TypeError(f"alpha and beta must be real for a tensor X, got {alpha!r} and {beta!r}")
    if out is None and beta != 0:
        raise ValueError(f"beta must be 0 when there is no out to scale, got {beta!r}")
    if out is not None:
        _check_out(framework, operand, given, out, element, (alpha, beta))
        if alpha == 1 and beta == 0 and _takes_kernel_writes(framework, out, element):
            spmm_into(framework, operand, _as_matrix(x), _as_matrix(out))
            return out
    # A half type is rounded once, at the end.
    wide = "float32" if element in HALF_TYPES else element
    result = _product(framework, operand, framework.cast(x, wide))
    if alpha != 1:
        result = alpha * result
    if beta != 0:
        result = result + beta * (framework.cast(out, wide) if framework.type_name(out) in HALF_TYPES else out)
    if out is None:
        return framework.cast(result, element) if framework.type_name(result) == wide else result
    out[...] = result
    return out


def _takes_kernel_writes(framework: Framework, out: Any, element: str) -> bool:
    if framework.is_tracing() or element not in FLOAT_TYPES or framework.type_name(out) != element:
        return False
    if framework.NAME == "numpy" and (type(out) is np.matrix or not out.dtype.isnative):
        return False
    flags = framework.to_kernel(out).flags
    return flags.c_contiguous and flags.aligned


def _check_out(
    framework: Framework, operand: Operand, x: Any, out: Any, element: str, factors: tuple[Any, Any]
) -> None:
    if framework_of(out) is not framework or not hasattr(out, "__setitem__") or not hasattr(out, "dtype"):
        raise TypeError(f"out must be a {framework.NAME} array, as X is, got {type(out).__name__}")
    framework.accept(out, "out")
    shape = (operand.shape[0], *x.shape[1:])
    if tuple(out.shape) != shape:
        raise ValueError(f"out must have shape {shape}, got {tuple(out.shape)}")
    if framework.NAME == "numpy":
        _check_numpy_out(out, element, factors)
    elif framework.type_name(out) != element:
        raise TypeError(f"out must be {element}, the result's type, got {out.dtype}")
    live = operand.live if framework_of(operand.live) is framework else None
    if framework.is_recording(x, out, live):
        raise ValueError("out cannot be used while a gradient is being recorded; leave it out")
    if framework.is_tracing():
        return
    target = _memory_of(out)
    if any(stride == 0 and size > 1 for stride, size in zip(target.strides, shape, strict=True)) and target.size:
        raise ValueError(f"out must not overlap itself, got strides {target.strides}")
    for name, other in (("X", x), ("the matrix's values", operand.live)):
        if other is not None and np.shares_memory(target, _memory_of(other)):
            raise ValueError(f"out must not overlap {name}")


def _check_numpy_out(out: Any, element: str, factors: tuple[Any, Any]) -> None:
    if not out.flags.writeable:
        raise ValueError("out must be writable, got a read-only array")
    written, held = ("float16" if name == "bfloat16" else name for name in (element, out.dtype.name))
    scaling = [factor for factor, neutral in zip(factors, (1, 0), strict=True) if factor != neutral]
    if not np.can_cast(result := np.result_type(written, *scaling), held, "same_kind"):
        raise TypeError(f"out must be able to hold a result of {result}, got {out.dtype}")


def _memory_of(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else framework_of(array).to_kernel(array)
