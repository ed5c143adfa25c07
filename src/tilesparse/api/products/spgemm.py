"""The product of two sparse matrices."""

from tilesparse.api.checks.arguments import check_choice, check_count, check_number
from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, wrap
from tilesparse.api.matrix.sparse_product import find_structure, multiply_and_select, multiply_sparse
from tilesparse.api.matrix.sparse_product_values import product_values
from tilesparse.api.types import Numbers
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Values, hold
from tilesparse.ops.products.spgemm_structure import Product
from tilesparse.ops.structure import check_per_entry


class SpgemmPlan:
    """The result of SpGEMM's symbolic phase. Calling it with values runs the numeric phase alone.

    Make one with `plan_spgemm`. It can be pickled, and called inside `torch.compile(fullgraph=True)`.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 1, 0])
    >>> square = ts.plan_spgemm(A, A)
    >>> square.shape, square.nnz
    ((2, 2), 4)
    """

    def __init__(self, product: Product, pattern: SparseMatrix) -> None:
        if not isinstance(product, Product):
            raise TypeError("make a SpgemmPlan with plan_spgemm")
        self._product, self._pattern = product, pattern

    @property
    def shape(self) -> tuple[int, int]:
        """The product's numbers of rows and columns."""
        return self._pattern.shape

    @property
    def nnz(self) -> int:
        """The product's number of entries."""
        return self._pattern.nnz

    @property
    def pattern(self) -> SparseMatrix:
        """The product without values. Every result shares its structure."""
        return self._pattern

    def __call__(self, a_values: Numbers | None, b_values: Numbers | None) -> SparseMatrix:
        """Compute the product for new values of the two matrices.

        Parameters
        ----------
        a_values, b_values : list, array or tensor, or None
            One value for each entry of `A` and of `B`, in entry order. None stands for ones.

        Returns
        -------
        SparseMatrix
            With the structure of `pattern`. Its values are live if either argument is.

        Examples
        --------
        >>> A = ts.from_coo([0, 0, 1], [0, 1, 0])
        >>> ts.plan_spgemm(A, A)([1.0, 2.0, 3.0], [1.0, 1.0, 1.0]).values
        array([3., 1., 3., 3.])
        """
        counts = self._product.shape
        a, b = _accepted(a_values, "a_values", counts[0]), _accepted(b_values, "b_values", counts[1])
        return self._pattern._with_source(product_values(self._product, self._pattern._spec, a, b))

    def __repr__(self) -> str:
        return f"<SpgemmPlan {self.shape[0]:,} x {self.shape[1]:,}, {self.nnz:,} entries>"


@untraced
def spgemm(
    A: MatrixLike,
    B: MatrixLike,
    *,
    sort: bool = True,
    top_k: int | None = None,
    threshold: float | None = None,
    mask: MatrixLike | None = None,
) -> SparseMatrix:
    """Multiply two sparse matrices (SpGEMM), and perhaps keep only some entries, without ever holding the others.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, k)
    B : SparseMatrix, Plan or sparse array of shape (k, n)
    sort : bool
        Whether each row's columns must be sorted. False can be faster on a CPU.
    top_k : int, optional
        Keep each row's largest values, of those that `threshold` and `mask` leave. A tie goes to the lowest column, and
        NaN counts as the largest.
    threshold : float, optional
        Keep the values that are above it.
    mask : SparseMatrix, Plan or sparse array of shape (m, n), optional
        Keep the entries in the cells where it has one, whatever its value is.

    Returns
    -------
    SparseMatrix of shape (m, n)
        In row order and without duplicates. Entries that cancel stay as stored zeros. Two patterns give exact counts
        of paths, and gradients reach the live values of both sides.

    Raises
    ------
    ValueError
        If the inner sizes or their labels differ, or the result cannot fit in memory.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 1, 0], [1.0, 2.0, 3.0])
    >>> ts.spgemm(A, A).to_dense()
    array([[7., 2.],
           [3., 6.]])
    >>> ts.spgemm(A, A, top_k=1).to_dense()
    array([[7., 0.],
           [0., 6.]])
    """
    check_choice(sort, "sort", (False, True))
    if top_k is None and threshold is None and mask is None:
        return wrap(multiply_sparse(A, B, sort=bool(sort)))
    count = None if top_k is None else check_count(top_k, "top_k", 0)
    bar = None if threshold is None else check_number(threshold, "threshold")
    if isinstance(bar, complex) or bar != bar:
        raise ValueError(f"threshold must be a real number, got {bar}")
    return wrap(multiply_and_select(A, B, count, bar, mask))


@untraced
def plan_spgemm(A: MatrixLike, B: MatrixLike) -> SpgemmPlan:
    """Run SpGEMM's symbolic phase once, for products whose values change and whose structure does not.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, k)
    B : SparseMatrix, Plan or sparse array of shape (k, n)

    Returns
    -------
    SpgemmPlan
        Call it with `(a_values, b_values)` for each product. It does not keep the values of `A` and `B`.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 1, 0], [1.0, 2.0, 3.0])
    >>> square = ts.plan_spgemm(A, A)
    >>> square(A.values, 10 * A.values).values
    array([70., 20., 30., 60.])
    """
    product, pattern = find_structure(A, B)
    return SpgemmPlan(product, wrap(pattern))


def _accepted(given: Numbers | None, name: str, nnz: int) -> Values | None:
    if given is None:
        return None
    framework = framework_of(given)
    values = framework.accept(given, name)
    check_per_entry(values, name, nnz)
    return hold(values, name) if framework.is_live(values) else values
