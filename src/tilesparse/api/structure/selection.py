"""Row queries, slices, submatrices and mini-batch blocks."""

from typing import Any, NamedTuple, overload

from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.matrix.entries import column_range, take
from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.structure.query import Query, is_scalar
from tilesparse.api.types import Id, Selection
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import HOST


class Part(NamedTuple):
    """A matrix made of another's entries, as `slice_rows`, `submatrix` and `sort` return it.

    Attributes
    ----------
    matrix : SparseMatrix
        The new matrix, with those entries' values.
    entry_ids : array or tensor of shape (matrix.nnz,)
        The id of each of its entries in the original, for selecting per-entry features.

    Examples
    --------
    >>> ts.slice_rows(ts.from_coo([0, 1, 1], [0, 0, 1]), [1])
    Part(matrix=<SparseMatrix 1 x 2, 2 entries, pattern>, entry_ids=array([1, 2]))
    """

    matrix: SparseMatrix
    entry_ids: Any


class RowEntries(NamedTuple):
    """The entries of one row, as `row_entries` returns them.

    Attributes
    ----------
    cols : array or tensor
        Each entry's column.
    entry_ids : array or tensor
        Each entry's id, in increasing order.

    Examples
    --------
    >>> ts.row_entries(ts.from_coo([0, 1, 0], [2, 1, 0]), 0).cols
    array([2, 0])
    """

    cols: Any
    entry_ids: Any


class Block(NamedTuple):
    """One layer of a mini-batch, as `to_block` returns it.

    Attributes
    ----------
    matrix : SparseMatrix of shape (len(rows), len(col_ids))
        The chosen entries, with their rows and columns renumbered.
    col_ids : array or tensor
        The id of each of its columns in the original, so that `X[col_ids]` is the layer's input.

    Examples
    --------
    >>> ts.to_block(ts.from_coo([1, 1], [3, 0], shape=(4, 4)), [1], [0, 1])
    Block(matrix=<SparseMatrix 1 x 3, 2 entries, pattern>, col_ids=array([1, 3, 0]))
    """

    matrix: SparseMatrix
    col_ids: Any


@overload
def row_nnz(A: MatrixLike, rows: Id) -> int: ...
@overload
def row_nnz(A: MatrixLike, rows: Selection | None = None) -> Any: ...
@untraced
def row_nnz(A: MatrixLike, rows: Selection | None = None) -> Any:
    """Count the entries in each row, including duplicates and stored zeros.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
        For columns, pass `A.T`.
    rows : int, slice, or list, array or tensor of integers, optional
        By default, every row.

    Returns
    -------
    array or tensor of integers, or int
        One count for each of `rows`. A single integer gives an `int`.

    Raises
    ------
    IndexError
        If a row is negative or out of range.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 2], [0, 2, 1])
    >>> ts.row_nnz(A), ts.row_nnz(A, 0)
    (array([2, 0, 1]), 2)
    """
    query = Query(A)
    counts = query.kernels.row_lengths(
        query.compressed(), query.ids(slice(None) if rows is None else rows, "rows", "rows")
    )
    return query.vectors.item(counts) if is_scalar(rows) else query.result(counts, query.matrix.nnz)


@untraced
def row_entries(A: MatrixLike, row: Id | Tensor) -> RowEntries:
    """The columns and entry ids of one row.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
    row : int
        For several rows, use `slice_rows`.

    Returns
    -------
    RowEntries
        `(cols, entry_ids)`, in entry order.

    Raises
    ------
    IndexError
        If `row` is negative or out of range.

    Examples
    --------
    >>> ts.row_entries(ts.from_coo([0, 1, 0], [2, 1, 0]), 0)
    RowEntries(cols=array([2, 0]), entry_ids=array([0, 2]))
    """
    if not is_scalar(row):
        raise TypeError(f"row must be an integer, got {type(row).__name__}; slice_rows takes several")
    query = Query(A)
    csr, entry_ids = query.take_rows(query.ids(row, "row", "rows"))
    return RowEntries(query.result(csr.indices), query.result(entry_ids, query.matrix.nnz))


@overload
def find_entries(A: MatrixLike, rows: Id, cols: Id) -> int: ...
@overload
def find_entries(A: MatrixLike, rows: Selection, cols: Selection) -> Any: ...
@untraced
def find_entries(A: MatrixLike, rows: Selection, cols: Selection) -> Any:
    """Look up the ids of the entries at given coordinates.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
    rows, cols : int, slice, or list, array or tensor of integers
        Equally long, unless one is a single integer, which is then paired with every id in the other.

    Returns
    -------
    array or tensor of integers, or int
        The lowest entry id at each `(rows[k], cols[k])`, or -1 where there is no entry. Two integers give an `int`.

    Raises
    ------
    IndexError
        If a row or a column is negative or out of range.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 2, 1])
    >>> ts.find_entries(A, 0, [2, 1]), ts.find_entries(A, 1, 1)
    (array([ 1, -1]), 2)
    """
    query = Query(A)
    row, col = query.ids(rows, "rows", "rows"), query.ids(cols, "cols", "columns")
    if is_scalar(rows):
        row = query.vectors.gather(row, query.vectors.zeros(col.shape[0]))
    elif is_scalar(cols):
        col = query.vectors.gather(col, query.vectors.zeros(row.shape[0]))
    if row.shape != col.shape:
        raise ValueError(f"rows and cols must be equally long, got {row.shape[0]:,} and {col.shape[0]:,}")
    found = query.kernels.find_entries(query.indices.sorted_rows(query.is_transposed), row, col)
    return query.vectors.item(found) if is_scalar(rows) and is_scalar(cols) else query.result(found, query.matrix.nnz)


@untraced
def slice_rows(A: MatrixLike, rows: Selection) -> Part:
    """Select rows of a matrix, with all their columns.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
    rows : int, slice, or list, array or tensor of integers
        In any order. They may repeat.

    Returns
    -------
    Part
        `(matrix, entry_ids)`: a matrix of shape `(len(rows), n)`, and the id in `A` of each of its entries. They are
        ordered by their new rows, and keep their order within a row.

    Raises
    ------
    IndexError
        If a row is negative or out of range.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0])
    >>> ts.slice_rows(A, [1, 0]).matrix.to_dense()
    array([[0., 3., 0.],
           [1., 0., 2.]])
    """
    query = Query(A)
    row = query.ids(rows, "rows", "rows")
    return _labelled(query, take(query.matrix, row, with_ids=True), row, slice(None))


@untraced
def submatrix(A: MatrixLike, rows: Selection, cols: Selection) -> Part:
    """Select rows and columns of a matrix. With the same ids for both, this is the induced subgraph.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
    rows, cols : int, slice, or list, array or tensor of integers
        Distinct ids, which are renumbered from 0 in the order given.

    Returns
    -------
    Part
        `(matrix, entry_ids)`: a matrix of shape `(len(rows), len(cols))`, and the id in `A` of each of its entries.
        They are ordered by their new rows, and keep their order within a row.

    Raises
    ------
    IndexError
        If an id is negative or out of range.
    ValueError
        If an id is repeated.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0])
    >>> ts.submatrix(A, slice(None), [2, 1]).matrix.to_dense()
    array([[2., 0.],
           [0., 3.]])
    """
    query = Query(A)
    row = query.ids(rows, "rows", "rows", distinct=True)
    if isinstance(cols, slice) and (span := range(query.cols)[cols]).step == 1 and span:
        whole_rows, row_ids = take(query.matrix, row, with_ids=True)
        matrix, within = column_range(whole_rows, span, with_ids=True)
        part = matrix, query.vectors.gather(row_ids, within)
    else:
        col = row if cols is rows and query.rows == query.cols else query.ids(cols, "cols", "columns", distinct=True)
        part = take(query.matrix, row, col, with_ids=True)
    return _labelled(query, part, row, cols)


@untraced
def to_block(A: MatrixLike, rows: Selection, entry_ids: Selection) -> Block:
    """Renumber sampled entries into a compact bipartite matrix, for one layer of a mini-batch.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
    rows : int, slice, or list, array or tensor of integers
        The distinct destination nodes. Row `k` of the result is `rows[k]`.
    entry_ids : int, slice, or list, array or tensor of integers
        The entries to keep, in the result's entry order, such as those that `sample_rows` drew.

    Returns
    -------
    Block
        `(matrix, col_ids)`. Column `k` of `matrix` is `col_ids[k]`, which begins with `rows` and continues with the
        other columns in order of first appearance.

    Raises
    ------
    IndexError
        If an id is negative or out of range.
    ValueError
        If `rows` repeats an id, or lacks the row of one of the entries.

    Examples
    --------
    >>> A = ts.from_coo([1, 1, 2], [3, 0, 1], shape=(4, 4))
    >>> block, col_ids = ts.to_block(A, [1], [0, 1])
    >>> block.to_dense().tolist(), col_ids.tolist()
    ([[0.0, 1.0, 1.0]], [1, 3, 0])
    """
    query = Query(A)
    chosen, ids = query.ids(rows, "rows", "rows", distinct=True), query.ids(entry_ids, "entry_ids", "entries")
    old = query.indices.coordinates_of(query.is_transposed, ids, chosen)
    row, col, col_ids, at = query.kernels.to_block(*old, chosen, max(query.rows, query.cols))
    if at >= 0:
        entry, its_row = query.vectors.item(ids, at), query.vectors.item(old[0], at)
        raise ValueError(f"entry_ids[{at}] is {entry}, whose row {its_row} is not among rows")
    block = query.part((chosen.shape[0], col_ids.shape[0]), (row, col), ids)
    return Block(block, query.matrix._spec.indices(col_ids, 0, is_fresh=query.on is HOST))


def _labelled(query: Query, taken: tuple[SparseMatrix, Tensor], row: Tensor, cols: Selection) -> Part:
    """A part with its rows' and columns' labels. `row` holds checked ids, and `cols` is the caller's argument."""
    part = Part(taken[0], query.result(taken[1], query.matrix.nnz))
    if not query.matrix._labels.by_side():
        return part
    to_numpy = query.on.framework.to_numpy
    col = cols if isinstance(cols, slice) else to_numpy(query.ids(cols, "cols", "columns"))
    return part._replace(matrix=part.matrix._with_labels(query.matrix._labels.select(to_numpy(row), col)))


def part_of(query: Query, csr: Csr, entry_ids: Tensor, labels: Labels = NO_LABELS) -> Part:
    """The `Part` for selected CSR arrays and their entries' ids in the original matrix."""
    matrix = query.part((csr.rows, csr.cols), Compressed(csr, None), entry_ids, labels=labels)
    return Part(matrix, query.result(entry_ids, query.matrix.nnz))
