"""The product of two sparse matrices."""

from tilesparse.api.matrix.conversion import data_of
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.sparse_product_values import itemsize, product_values, stays_on_host
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.operand import Operand
from tilesparse.ops.products.spgemm_structure import Factor, Product, find_product


@untraced
def multiply_sparse(A: object, B: object, *, sort: bool = True) -> MatrixData:
    """The implementation of `spgemm`, and of `@` between sparse matrices."""
    left, right, spec = _operands(A, B)
    a, b = left._operand.source, right._operand.source
    sort = sort or not stays_on_host(spec, a, b)  # Other back ends look for the columns by bisection.
    product, pattern = _symbolic(left, right, spec, sort=sort)
    return pattern._with_source(product_values(product, spec, a, b))


def find_structure(A: object, B: object) -> tuple[Product, MatrixData]:
    """SpGEMM's symbolic phase: the `Product` that the numeric phase needs, and the result as a pattern."""
    return _symbolic(*_operands(A, B), sort=True)


def _symbolic(left: MatrixData, right: MatrixData, spec: IndexSpec, *, sort: bool) -> tuple[Product, MatrixData]:
    first, second = (Factor(each._operand.structure, each._operand.is_transposed) for each in (left, right))
    size, labels = itemsize(left._operand.values, right._operand.values), left._labels.times(right._labels)
    product = find_product(first, second, spec.executor(), sort=sort, itemsize=size)
    return product, MatrixData(Operand.of(product.structures.result, None), spec, labels)


def _operands(A: object, B: object) -> tuple[MatrixData, MatrixData, IndexSpec]:
    """The two matrices, checked against each other, and the `IndexSpec` of their product."""
    left = data_of(A)
    try:
        right = data_of(B)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("A must", "B must", 1)) from None
    if left.shape[1] != right.shape[0]:
        raise ValueError(
            f"B must have {left.shape[1]} rows to follow a matrix of shape {left.shape}, got {right.shape}"
        )
    specs = left._spec, right._spec
    if "cpu" != specs[0].device != specs[1].device != "cpu":
        raise ValueError(f"B must be on the host or on {specs[0].device}, as A is, got {specs[1].device}")
    lead = max(specs, key=lambda spec: (spec.device != "cpu", spec.framework != "numpy"))
    return left, right, lead._replace(index_type=max(spec.index_type for spec in specs))
