"""The product of two sparse matrices."""

import math

import numpy as np

from tilesparse.api.matrix.conversion import data_of
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.sparse_product_values import (
    from_host_sums,
    host_sum_type,
    itemsize,
    product_values,
    result_type,
    stays_on_host,
)
from tilesparse.backends.cpu.products.spgemm_select import Wanted, Wrapping
from tilesparse.formats.csr import Array, Compressed
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live
from tilesparse.ops.operand import Operand
from tilesparse.ops.products.spgemm_structure import Factor, Product, Structures, find_product, select_product
from tilesparse.ops.structure import Structure


@untraced
def multiply_sparse(A: object, B: object, *, sort: bool = True) -> MatrixData:
    """The implementation of `spgemm`, and of `@` between sparse matrices."""
    left, right, spec = _operands(A, B)
    a, b = left._operand.source, right._operand.source
    sort = sort or not stays_on_host(spec, a, b)  # Other back ends look for the columns by bisection.
    product, pattern = _symbolic(left, right, spec, sort=sort)
    return pattern._with_source(product_values(product, spec, a, b))


@untraced
def multiply_and_select(A: object, B: object, top_k: int | None, threshold: float | None, mask: object) -> MatrixData:
    """The implementation of `spgemm` with any of these options. The entries are chosen on the host."""
    left, right, spec = _operands(A, B)
    shape, labels = (left.shape[0], right.shape[1]), left._labels.times(right._labels)
    a, b = left._operand.values, right._operand.values
    dtype, pattern = host_sum_type(a, b), None
    wrapping = Wrapping.of(np.dtype(result_type(a, b))) if dtype.kind == "i" else None
    if dtype.kind == "c" and (top_k, threshold) != (None, None):
        raise TypeError("top_k and threshold need real values, got complex ones")
    if mask is not None:
        if (pattern := _named(mask, "mask")).shape != shape:
            raise ValueError(f"mask must have the product's shape, {shape}, got {pattern.shape}")
        labels = labels.merged(pattern._labels)
    wanted = Wanted(
        None if top_k is None else min(top_k, shape[1]),
        None if threshold is None else _bar(threshold, dtype, wrapping),
        None if pattern is None else pattern._operand.compressed().csr,
        wrapping,
    )
    factors = [Factor(each._operand.structure, each._operand.is_transposed) for each in (left, right)]
    first, second = (
        None if each is None else framework_of(each).to_numpy(each).astype(dtype, copy=False) for each in (a, b)
    )
    csr, sums = select_product(factors[0], factors[1], first, second, wanted, dtype)
    result, sources = Structure(shape, Compressed(csr, None)), (left._operand.source, right._operand.source)
    if any(isinstance(each, Live) for each in sources):
        values = product_values(Product.of(Structures(factors[0], factors[1], result, is_partial=True)), spec, *sources)
    else:
        values = from_host_sums(sums, spec, a, b)
    return MatrixData(Operand.of(result, values), spec, labels)


def _bar(threshold: float, dtype: np.dtype[np.generic], wrapping: Wrapping | None) -> Array | None:
    """What a sum of that type, or its rank, must exceed. None if all do."""
    if wrapping is None:
        with np.errstate(over="ignore"):
            return np.array([threshold], dtype)
    rank = math.floor(min(max(threshold, -(2**64)), 2**64)) + min(wrapping.flip, 0)
    return None if rank < -(2**63) else np.array([min(rank, 2**63 - 1)], dtype)


def _named(matrix: object, name: str) -> MatrixData:
    try:
        return data_of(matrix)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("A must", f"{name} must", 1)) from None


def find_structure(A: object, B: object) -> tuple[Product, MatrixData]:
    """SpGEMM's symbolic phase: the `Product` that the numeric phase needs, and the result as a pattern."""
    return _symbolic(*_operands(A, B), sort=True)


def _symbolic(left: MatrixData, right: MatrixData, spec: IndexSpec, *, sort: bool) -> tuple[Product, MatrixData]:
    first, second = (Factor(each._operand.structure, each._operand.is_transposed) for each in (left, right))
    size, labels = itemsize(left._operand.values, right._operand.values), left._labels.times(right._labels)
    with (on := spec.executor()).framework.outside_transforms():
        product = find_product(first, second, on, sort=sort, itemsize=size)
    return product, MatrixData(Operand.of(product.structures.result, None), spec, labels)


def _operands(A: object, B: object) -> tuple[MatrixData, MatrixData, IndexSpec]:
    """The two matrices, checked against each other, and the `IndexSpec` of their product."""
    left, right = data_of(A), _named(B, "B")
    if left.shape[1] != right.shape[0]:
        raise ValueError(
            f"B must have {left.shape[1]} rows to follow a matrix of shape {left.shape}, got {right.shape}"
        )
    specs = left._spec, right._spec
    if "cpu" != specs[0].device != specs[1].device != "cpu":
        raise ValueError(f"B must be on the host or on {specs[0].device}, as A is, got {specs[1].device}")
    lead = max(specs, key=lambda spec: (spec.device != "cpu", spec.framework != "numpy"))
    return left, right, lead._replace(index_type=max(spec.index_type for spec in specs))
