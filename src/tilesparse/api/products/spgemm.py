"""The product of two sparse matrices."""

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, wrap
from tilesparse.api.matrix.sparse_product import find_structure, multiply_sparse
from tilesparse.api.matrix.sparse_product_values import product_values
from tilesparse.api.types import Numbers
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Values, hold
from tilesparse.ops.products.spgemm_structure import Product
from tilesparse.ops.structure import check_per_entry


class SpgemmPlan:
    """The structure of a product, which `plan_spgemm` found. Call it with values for the two matrices."""

    def __init__(self, product: Product, pattern: SparseMatrix) -> None:
        if not isinstance(product, Product):
            raise TypeError("make a SpgemmPlan with plan_spgemm")
        self._product, self._pattern = product, pattern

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

    def __call__(self, a_values: Numbers | None, b_values: Numbers | None) -> SparseMatrix:
        """The product for these values, each in its matrix's entry order. None stands for ones."""
        counts = self._product.shape
        a, b = _accepted(a_values, "a_values", counts[0]), _accepted(b_values, "b_values", counts[1])
        return self._pattern._with_source(product_values(self._product, self._pattern._spec, a, b))

    def __repr__(self) -> str:
        return f"<SpgemmPlan {self.shape[0]:,} x {self.shape[1]:,}, {self.nnz:,} entries>"


@untraced
def spgemm(A: MatrixLike, B: MatrixLike, *, sort: bool = True) -> SparseMatrix:
    """`A @ B` for two sparse matrices, in row order and without duplicates. Entries that cancel to zero stay.

    With `sort=False`, the columns of a row may come in any order.
    """
    check_choice(sort, "sort", (False, True))
    return wrap(multiply_sparse(A, B, sort=bool(sort)))


@untraced
def plan_spgemm(A: MatrixLike, B: MatrixLike) -> SpgemmPlan:
    """The symbolic half of `spgemm`. Calling the result with `(a_values, b_values)` runs the numeric half alone."""
    product, pattern = find_structure(A, B)
    return SpgemmPlan(product, wrap(pattern))


def _accepted(given: Numbers | None, name: str, nnz: int) -> Values | None:
    if given is None:
        return None
    framework = framework_of(given)
    values = framework.accept(given, name)
    check_per_entry(values, name, nnz)
    return hold(values, name) if framework.is_live(values) else values
