"""Y = A X without a gradient: the matrix in its back end's format, its values in that order, and the product.

The structure is prepared on first use and cached with the `Structure` or the plan, and constant values with the
`Constants`. After that, nothing passes between a device and the host. In all of this, `values` are live ones, or None
for the operand's constants.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from tilesparse.backends.contract import PreparedMatrix
from tilesparse.backends.cpu.operands import same_bits, sum_type
from tilesparse.backends.cpu.products.prepared import CpuMatrix
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert, framework_of
from tilesparse.frameworks.adapter import Framework, sum_type_name
from tilesparse.frameworks.numpy.adapter import name_of
from tilesparse.ops.executor import HOST, Executor
from tilesparse.ops.operand import Operand
from tilesparse.ops.reuse import count_product
from tilesparse.ops.structure import check_per_entry
from tilesparse.planning.program import AmbProgram
from tilesparse.runtime.limits import check_fits

MOST_SHAPES = 64  # of operands, that one matrix remembers


def is_vector(x: Tensor) -> bool:
    return x.ndim == 1 or x.shape[1] == 1


def multiply(on: Executor, A: Operand, values: Tensor | None, x: Tensor, divisors: Tensor | None = None) -> Tensor:
    """The product with a floating-point `x` of one or two axes. With `divisors`, each row is divided by its own."""
    framework = on.framework
    if on.backend != "cpu":
        known = None if values is not None else known_product(framework, A, x, A.backend)
        product = known(x) if known else _multiply_on_device(on, A, values, x)
        return product if divisors is None or x.ndim == 1 else product / divisors.reshape(-1, 1)
    for_vector = divisors is None and is_vector(x)
    if for_vector and x.itemsize == 2:  # The kernels for vectors have no half types.
        with np.errstate(over="ignore"):
            return framework.cast(multiply(on, A, values, framework.cast(x, "float32")), framework.type_name(x))
    dense, by_row = framework.to_kernel(x), None if divisors is None else framework.to_kernel(divisors)
    matrix, arranged = prepare_for(A, values, dense, for_vector=for_vector)
    return framework.from_kernel(matrix.multiply(arranged, dense, divisors=by_row), x)


def prepare_for(A: Operand, values: Tensor | None, x: Array, *, for_vector: bool = False) -> tuple[CpuMatrix, Array]:
    """`prepare_on_cpu` for one product with a floating-point operand."""
    if values is not None:
        return prepare_on_cpu(A, values, sum_type(x), for_vector=for_vector)
    count_product(A, x)
    return prepare_constants(A, x, for_vector=for_vector)


def prepare_constants(A: Operand, x: Array, *, for_vector: bool) -> tuple[CpuMatrix, Array]:
    """The same for the operand's constants, without counting a product. A plan may do without its values."""
    if not A.constants.may_be_scalings or for_vector or x.dtype.kind != "f":
        return prepare_on_cpu(A, None, sum_type(x), for_vector=for_vector)
    cache, key = A.constants.on_cpu, (A.is_transposed, "scaled", x.dtype)
    if key not in cache:
        given = cast(Tensor, A.constants.values)
        numbers = np.ascontiguousarray(framework_of(given).to_numpy(given).real, x.dtype)
        scaled = cast(CpuMatrix, _prepared(HOST, A, for_vector=False)).scaled(numbers)
        cache[key] = prepare_on_cpu(A, None, x.dtype) if scaled is None else (scaled, np.empty(0, x.dtype))
    return cache[key]


def prepare_on_cpu(
    A: Operand, values: Tensor | None, dtype: np.dtype[np.generic], *, for_vector: bool = False, imaginary: bool = False
) -> tuple[CpuMatrix, Array]:
    """The matrix, and the real or `imaginary` part of its values in the type `dtype`."""
    cache, key = A.constants.on_cpu, (A.is_transposed, for_vector, dtype, imaginary)
    if values is None and (known := cache.get(key)):
        return known
    reordered = A.constants.reordered.get(A.is_transposed) if values is None and not for_vector else None
    matrix = reordered or cast(CpuMatrix, _prepared(HOST, A, for_vector=for_vector))

    def arranged(source: Tensor | None) -> tuple[CpuMatrix, Array]:
        if source is None:
            return matrix, matrix.arrange(None, name_of(dtype))
        numbers = framework_of(source).to_numpy(source)
        check_per_entry(numbers, "values", A.nnz)
        return matrix, matrix.arrange(numbers.imag if imaginary else numbers.real, name_of(dtype))

    if values is not None:
        return arranged(values)
    if (shared := (matrix, dtype, imaginary)) not in cache:  # Outside AMB, vectors and matrices read the same values.
        own, mirrored = arranged(A.constants.values)[1], cache.get((not A.is_transposed, *key[1:]))
        is_symmetric = mirrored is not None and mirrored[0].layout is matrix.layout and same_bits(mirrored[1], own)
        cache[shared] = matrix, mirrored[1] if mirrored and is_symmetric else own
    return cache.setdefault(key, cache[shared])


def _prepared(on: Executor, A: Operand, *, for_vector: bool, use_plan: bool = True) -> PreparedMatrix[Tensor, object]:
    """A plan in the AMB format serves vectors alone."""
    planned = A.constants.planned if use_plan else None
    program = planned.analysis(A.is_transposed, on).program if planned else None
    key = "matrix", A.is_transposed
    if planned is None or program is None or (isinstance(program, AmbProgram) and not for_vector):
        return A.structure.cache.get(on, key, lambda: on.products.prepare(A.compressed_for(on), None, None))
    return planned.cache.get(on, key, lambda: on.products.prepare(A.compressed(), program.layout, program.positions))


def known_product(framework: Framework, A: Operand, x: Tensor, forced: str | None) -> Callable[[Tensor], Tensor] | None:
    """The product of the constants on a device, if it has been taken with such an operand on the current stream."""
    known = A.constants.device_products
    return known.get((A.is_transposed, forced, framework.launch_key(x))) if known else None


def _multiply_on_device(caller: Executor, A: Operand, values: Tensor | None, x: Tensor) -> Tensor:
    on, element, shape = caller.native, caller.framework.type_name(x), (A.shape[0], *x.shape[1:])
    if on.device == "cpu":
        check_fits(math.prod(shape) * max(x.itemsize, 4), f"a result of shape {shape}")
    if not (A.nnz and math.prod(shape)):
        return caller.framework.ops.zeros(shape, x)
    if values is not None:
        check_per_entry(values, "values", A.nnz)
    x, planned = convert(x, on.framework), A.constants.planned
    tf32 = planned is not None and planned.options.precision == "tf32"
    matrix = _prepared(on, A, for_vector=is_vector(x))
    if not matrix.accepts(x if x.ndim == 2 else x.reshape(x.shape[0], 1), tf32):
        matrix = _prepared(on, A, for_vector=False, use_plan=False)
    with np.errstate(all="ignore"):
        if values is None:
            arranged = _arranged_constants(on, A, matrix, element)
        else:
            arranged = matrix.arrange(convert(values, on.framework), element)
        product = partial(_product, caller.framework, matrix, arranged, tf32, element)
        if values is None and on is caller and on.backend == "triton" and not on.framework.is_capturing(on.device):
            if len(A.constants.device_products) >= MOST_SHAPES:
                A.constants.device_products.clear()
            A.constants.device_products[A.is_transposed, A.backend, on.framework.launch_key(x)] = product
        return product(x)


def _product(
    framework: Framework, matrix: PreparedMatrix[Tensor, object], values: object, tf32: bool, element: str, x: Tensor
) -> Tensor:
    y = convert(matrix.multiply(values, x if x.ndim == 2 else x.reshape(x.shape[0], 1), tf32), framework)
    y = y if x.ndim == 2 else y.reshape(y.shape[0])
    return y if framework.type_name(y) == element else framework.cast(y, element)


def _arranged_constants(on: Executor, A: Operand, matrix: PreparedMatrix[Tensor, object], element: str) -> object:
    """Another stream than the one that arranged them waits for it. What a captured graph arranges is not cached."""
    framework, cache, key, wide = on.framework, A.constants.cache, (id(matrix), element), sum_type_name(element)
    made: tuple[object, Callable[[], None] | None] = None, None
    if not cache.has(on, key):
        if A.constants.values is None:
            values = framework.ones((A.nnz,), wide, on.device)
        else:  # Cast before it moves, since the device may lack the values' own type.
            values = on.fetch(framework.cast(convert(A.constants.values, framework), wide))
        made = matrix.arrange(values, element), framework.record_event(on.device)
    arranged, wait = cache.get(on, key, lambda: made) if made[1] or cache.has(on, key) else made
    if wait:
        wait()
    return arranged
