"""Sorting a matrix's entries, summing duplicates, and taking triangles."""

from tilesparse.api.checks.arguments import check_choice, check_count
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.entries import coalesced, filtered
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.structure.query import Query
from tilesparse.api.structure.selection import Part, part_of
from tilesparse.formats.csr import Band
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.limits import MAX_DIMENSION


@untraced
def sort(A: MatrixLike, *, columns: bool = True) -> Part:
    """Sort a matrix's entries by row and column. The sort is stable, and duplicates are kept.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
    columns : bool
        False sorts by row alone.

    Returns
    -------
    Part
        `(matrix, entry_ids)`: the sorted matrix, and the id in `A` of each of its entries.

    Examples
    --------
    >>> matrix, entry_ids = ts.sort(ts.from_coo([1, 0, 0], [1, 2, 0], [10.0, 20.0, 30.0]))
    >>> matrix.values, entry_ids
    (array([30., 20., 10.]), array([2, 1, 0]))
    """
    check_choice(columns, "columns", (False, True))
    query = Query(A)
    csr, entry_ids = query.indices.sorted_rows(query.is_transposed) if columns else query.compressed()
    order = query.vectors.arange(csr.nnz) if entry_ids is None else query.on.framework.copy(entry_ids)
    return part_of(query, csr, order, query.matrix._labels)


@untraced
def coalesce(A: MatrixLike) -> SparseMatrix:
    """Sum duplicate entries, and sort the result by row and column.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array

    Returns
    -------
    SparseMatrix
        With at most one entry in each cell. A pattern that has duplicates gets their counts as floating-point values.

    Examples
    --------
    >>> A = ts.coalesce(ts.from_coo([1, 0, 1], [1, 2, 1], [1.0, 2.0, 3.0]))
    >>> A.coo(), A.values
    (CooArrays(row=array([0, 1]), col=array([2, 1])), array([2., 4.]))
    """
    return coalesced(asmatrix(A))


@untraced
def triu(A: MatrixLike, k: int = 0) -> SparseMatrix:
    """The entries on and above a diagonal.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
    k : int
        The diagonal of the cells `(i, i + k)`, so 1 leaves out the main one.

    Returns
    -------
    SparseMatrix of the same shape

    Examples
    --------
    >>> ts.triu(ts.from_dense(np.ones((2, 2))), 1).toarray()
    array([[0., 1.],
           [0., 0.]])
    """
    return filtered(asmatrix(A), Band(_diagonal(k), MAX_DIMENSION, 1))


@untraced
def tril(A: MatrixLike, k: int = 0) -> SparseMatrix:
    """The entries on and below a diagonal.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
    k : int
        The diagonal of the cells `(i, i + k)`, so -1 leaves out the main one.

    Returns
    -------
    SparseMatrix of the same shape

    Examples
    --------
    >>> ts.tril(ts.from_dense(np.ones((2, 2)))).toarray()
    array([[1., 0.],
           [1., 1.]])
    """
    return filtered(asmatrix(A), Band(-MAX_DIMENSION, _diagonal(k), 1))


def _diagonal(k: int) -> int:
    return max(-MAX_DIMENSION, min(check_count(k, "k", -(2**63)), MAX_DIMENSION))
