"""The product of two sparse matrices."""

from typing import Any

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.matrix import sparse_product as spgemm_values
from tilesparse.api.matrix.construct import asmatrix
from tilesparse.api.matrix.index_spec import Home
from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import current, hold
from tilesparse.ops.operand import Operand
from tilesparse.ops.per_entry import check_per_entry
from tilesparse.ops.products.spgemm_structure import Product, find_product


class SpgemmPlan:
    """The structure of a product, which `plan_spgemm` found. Call it with values for the two matrices."""

    def __init__(self, product: Product, home: Home, labels: Labels = NO_LABELS) -> None:
        if not isinstance(product, Product):
            raise TypeError("make a SpgemmPlan with plan_spgemm")
        self._product = product
        self._pattern = SparseMatrix(Operand.of(product.structures.result, None), home, labels)

    @property
    def shape(self) -> tuple[int, int]:
        """The product's rows and columns."""
        return self._pattern.shape

    @property
    def nnz(self) -> int:
        """Its number of entries."""
        return self._pattern.nnz

    @property
    def pattern(self) -> SparseMatrix:
        """The product without values. Every result shares its structure."""
        return self._pattern

    def __call__(self, a_values: Any, b_values: Any) -> SparseMatrix:
        """The product for these values, each in its matrix's entry order. None stands for ones."""
        counts = self._product.shape
        return self._with(_accepted(a_values, "a_values", counts[0]), _accepted(b_values, "b_values", counts[1]))

    def __repr__(self) -> str:
        return f"<SpgemmPlan {self.shape[0]:,} x {self.shape[1]:,}, {self.nnz:,} entries>"

    def _with(self, a: Any, b: Any) -> SparseMatrix:
        return self._pattern._holding(spgemm_values.multiply(self._product, self._pattern._home, a, b))


@untraced
def spgemm(A: Any, B: Any, *, sort: bool = True) -> SparseMatrix:
    """`A @ B` for two sparse matrices, in row order and without duplicates. Entries that cancel to zero stay.

    With `sort=False`, the columns of a row may come in any order.
    """
    check_choice(sort, "sort", (False, True))
    left, right, home = _operands(A, B)
    a, b = left._operand.source, right._operand.source
    itemsize = spgemm_values.itemsize(current(a), current(b))
    sort = sort or not spgemm_values.stays_on_host(home, a, b)  # Other back ends look for the columns by bisection.
    return _plan(left, right, home, sort=bool(sort), itemsize=itemsize)._with(a, b)


@untraced
def plan_spgemm(A: Any, B: Any) -> SpgemmPlan:
    """The symbolic half of `spgemm`. Calling the result with `(a_values, b_values)` runs the numeric half alone."""
    left, right, home = _operands(A, B)
    return _plan(
        left, right, home, sort=True, itemsize=spgemm_values.itemsize(left._operand.values, right._operand.values)
    )


def _operands(A: Any, B: Any) -> tuple[SparseMatrix, SparseMatrix, Home]:
    """The two matrices, and where their product answers."""
    left = asmatrix(A)
    try:
        right = asmatrix(B)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("A must", "B must", 1)) from None
    if left.shape[1] != right.shape[0]:
        raise ValueError(
            f"B must have {left.shape[1]} rows to follow a matrix of shape {left.shape}, got {right.shape}"
        )
    homes = left._home, right._home
    if "cpu" != homes[0].device != homes[1].device != "cpu":
        raise ValueError(f"B must be on the host or on {homes[0].device}, as A is, got {homes[1].device}")
    lead = max(homes, key=lambda home: (home.device != "cpu", home.framework != "numpy"))
    return left, right, lead._replace(index_type=max(home.index_type for home in homes))


def _plan(left: SparseMatrix, right: SparseMatrix, home: Home, *, sort: bool, itemsize: int) -> SpgemmPlan:
    first, second = ((each._operand.constants.structure, each._operand.flipped) for each in (left, right))
    labels = left._labels.times(right._labels)
    return SpgemmPlan(find_product(first, second, home.site(), sort=sort, itemsize=itemsize), home, labels)


def _accepted(values: Any, name: str, nnz: int) -> Any:
    if values is None:
        return None
    framework = framework_of(values)
    values = framework.accept(values, name)
    check_per_entry(values, name, nnz)
    return hold(values, name) if framework.is_live(values) else values
