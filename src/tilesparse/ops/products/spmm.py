"""Y = A X, for an X of one or two axes. `values` are live ones, or None for the operand's constants."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert_like, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, Framework
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import Executor, executor_for
from tilesparse.ops.messages.aggregate import EdgeDot
from tilesparse.ops.operand import Operand
from tilesparse.ops.prepared import is_vector, multiply, prepare_for, prepare_on_cpu
from tilesparse.ops.primitive import Primitive, Upstream, first_given, like
from tilesparse.runtime.limits import check_fits


def spmm(framework: Framework, A: Operand, values: Tensor | None, x: Tensor, *, may_repeat: bool = False) -> Tensor:
    """The product in the type of `x`, which is the caller's to promote.

    With `may_repeat`, values that are not being learnt are expected again, as a frozen parameter's or a buffer's are.
    """
    if framework.type_name(x) not in FLOAT_TYPES:
        return _multiply_other_types(A, values, cast(Array, x))
    values = A.values_for(framework, values)
    if values is None:
        return Spmm().apply(A, None, x)
    values = convert_like(values, x)
    return Spmm(caches_values=may_repeat and not framework.is_recording(values)).apply(A, values, x)


@dataclass(frozen=True)
class Spmm(Primitive[Operand, Tensor | None, Tensor]):
    caches_values: bool = False
    is_bilinear = True

    def run(self, operand: Operand, arrays: Arrays) -> Tensor:
        """The kernels take empty operands and check the result's size themselves."""
        x = first_given(arrays[1])
        return self.forward(executor_for(framework_of(x), x, operand.backend), operand, arrays[0], x)

    def forward(self, on: Executor, A: Operand, values: Tensor | None, x: Tensor) -> Tensor:
        if self.caches_values and values is not None and on.backend == "cpu":
            A, values = A.with_snapshot(on.framework.to_numpy(values)), None
        return multiply(on, A, values, x)

    def result_types(self, A: Operand, values: Tensor | None, x: Tensor) -> list[ArrayType]:
        return [like(x, A.shape[0], *x.shape[1:])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return True, wanted[0]

    def backward(self, up: Upstream, A: Operand, values: Tensor | None, x: Tensor) -> Arrays:
        for_values = values_gradient(A, values, up.gradient, x) if up.wanted[0] and values is not None else None
        return for_values, self.apply(A.transposed(), values, up.gradient) if up.wanted[1] else None


def values_gradient(A: Operand, values: Tensor, gradient: Tensor, x: Tensor) -> Tensor:
    """The gradient of the values in `A @ x`, from that of the product."""
    one_head = (array.reshape(array.shape[0], 1, *(array.shape[1:] or (1,))) for array in (gradient, x))
    dots, framework = EdgeDot().apply(A, next(one_head), next(one_head)).reshape(A.nnz), framework_of(values)
    return framework.cast(dots, framework.type_name(values))


@untraced
def spmm_into(on: Executor, A: Operand, values: Tensor | None, x: Tensor, out: Tensor) -> None:
    """The floating-point product on the CPU, written straight to a contiguous `out` of the same type."""
    dense, target = on.framework.to_kernel(x), on.framework.to_kernel(out)
    if is_vector(x) and x.itemsize == 2:
        target[...] = on.framework.to_kernel(multiply(on, A, values, x))
    else:
        matrix, arranged = prepare_for(A, values, dense, for_vector=is_vector(x))
        matrix.multiply(arranged, dense, out=target)
    on.framework.mark_written(out)


@untraced
def _multiply_other_types(A: Operand, values: Tensor | None, x: Array) -> Array:
    """Integers and complex numbers, which only NumPy's arrays may hold. They always run on the CPU."""

    def product(dense: Array, *, imaginary: bool = False) -> Array:
        matrix, arranged = prepare_on_cpu(A, values, dense.dtype, imaginary=imaginary)
        return matrix.multiply(arranged, dense)

    if x.ndim == 1:
        return _multiply_other_types(A, values, x[:, None])[:, 0]
    if x.dtype.kind != "c":  # Sums in int64 wrap as they would in any narrower type, and count the true booleans.
        check_fits(8 * x.size, "X as int64")
        return product(x.astype(np.int64, copy=False)).astype(x.dtype, copy=False)
    check_fits(x.nbytes, "a contiguous copy of X")
    parts = np.ascontiguousarray(x).view(x.real.dtype)  # the real and the imaginary one, side by side
    result = product(parts).view(x.dtype)
    if A.value_type(values) in ("complex64", "complex128"):
        turned = product(parts, imaginary=True).view(x.dtype)
        with np.errstate(all="ignore"):
            result.real -= turned.imag
            result.imag += turned.real
    return result
