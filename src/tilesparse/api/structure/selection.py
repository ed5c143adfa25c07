"""Questions about a matrix's rows, and parts of it."""

from typing import Any, NamedTuple, cast

import numpy as np

from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.structure.query import Query, is_scalar
from tilesparse.api.types import Selection
from tilesparse.backends.cpu.structure.selection import take_with_values
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import HOST


class Part(NamedTuple):
    """A matrix, and which entry of the original each of its entries is."""

    matrix: SparseMatrix
    entry_ids: Any


class RowEntries(NamedTuple):
    """One row's columns and entries."""

    cols: Any
    entry_ids: Any


class Block(NamedTuple):
    """A matrix, and which column of the original each of its columns is."""

    matrix: SparseMatrix
    col_ids: Any


@untraced
def row_nnz(A: MatrixLike, rows: Selection | None = None) -> Any:
    """The number of entries in each of `rows`, or in every row. One integer gives one integer."""
    query = Query(A)
    counts = query.kernels.row_lengths(
        query.compressed(), query.ids(slice(None) if rows is None else rows, "rows", "rows")
    )
    return query.vectors.item(counts) if is_scalar(rows) else query.result(counts, query.matrix.nnz)


@untraced
def row_entries(A: MatrixLike, row: int) -> RowEntries:
    """`(cols, entry_ids)` of one row, in entry order."""
    if not is_scalar(row):
        raise TypeError(f"row must be an integer, got {type(row).__name__}; slice_rows takes several")
    query = Query(A)
    csr, entry_ids = query.take_rows(query.ids(row, "row", "rows"))
    return RowEntries(query.result(csr.indices), query.result(entry_ids, query.matrix.nnz))


@untraced
def find_entries(A: MatrixLike, rows: Selection, cols: Selection) -> Any:
    """The lowest entry id at each `(rows[k], cols[k])`, or -1. An integer stands for as many as are needed."""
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
    """`(matrix, entry_ids)` for a slice of the rows, or for ids in any order, with repeats."""
    query = Query(A)
    row = query.ids(rows, "rows", "rows")
    return _with_labels(query, _take(query, row, None), row, slice(None))


@untraced
def submatrix(A: MatrixLike, rows: Selection, cols: Selection) -> Part:
    """`(matrix, entry_ids)` for some rows and columns, as slices or distinct ids, renumbered in the order given."""
    query = Query(A)
    row = query.ids(rows, "rows", "rows", distinct=True)
    if isinstance(cols, slice) and (span := range(query.cols)[cols]).step == 1 and span:
        part = _within(query, row, span)
    else:
        col = row if cols is rows and query.rows == query.cols else query.ids(cols, "cols", "columns", distinct=True)
        part = _take(query, row, col)
    return _with_labels(query, part, row, cols)


@untraced
def to_block(A: MatrixLike, rows: Selection, entry_ids: Selection) -> Block:
    """`(matrix, col_ids)`: those entries, in that order, as one layer of a mini-batch.

    Rows are renumbered as in `rows`, which must hold every entry's. Columns are renumbered as in `col_ids`, which
    begins with `rows` and goes on by first appearance.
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


def _with_labels(query: Query, part: Part, row: Tensor, cols: Selection) -> Part:
    """With the names of those rows, which are checked, and columns, which are as the caller gave them."""
    if not query.matrix._labels.by_side():
        return part
    to_numpy = query.on.framework.to_numpy
    col = cols if isinstance(cols, slice) else to_numpy(query.ids(cols, "cols", "columns"))
    return part._replace(matrix=part.matrix._with_labels(query.matrix._labels.taken(to_numpy(row), col)))


def _take(query: Query, rows: Tensor, cols: Tensor | None) -> Part:
    """The CPU's kernel moves constant values of the common sizes as it goes."""
    values, given = cast(Tensor, query.matrix._operand.source), query.compressed()
    framework = framework_of(values)
    is_plain = getattr(values, "itemsize", 0) in (4, 8) and framework.device_of(values) == "cpu"
    if query.on is not HOST or not (is_plain and (numbers := framework.to_numpy(values)).flags.carray):
        return part_of(query, *query.take_rows(rows, cols))
    bits = numbers.view(np.int32 if numbers.itemsize == 4 else np.int64)
    id_name = query.matrix._spec.id_name(query.matrix.nnz)
    (csr, entry_ids), own = take_with_values(given, cast(Array, rows), cast(Array | None, cols), bits, id_name)
    matrix = query.new_matrix(
        (csr.rows, csr.cols), Compressed(csr, None), framework.from_numpy(own.view(numbers.dtype))
    )
    return Part(matrix, query.result(cast(Array, entry_ids), query.matrix.nnz))


def _within(query: Query, rows: Tensor, span: range) -> Part:
    """A range of columns, without listing them."""
    v, (csr, entry_ids) = query.vectors, query.take_rows(rows)
    indptr: Tensor = csr.indptr
    indices: Tensor = csr.indices
    if csr.nnz:
        shifted = v.int64(indices) - span.start
        kept = v.nonzero(v.where(shifted < 0, len(span), shifted) < len(span))
        indptr, entry_ids = v.searchsorted(kept, indptr), v.gather(entry_ids, kept)
        indices = query.on.framework.cast(v.gather(shifted, kept), "int32")
    return part_of(query, Compressed.of(indptr, indices, len(span)).csr, entry_ids)


def part_of(query: Query, csr: Csr, entry_ids: Tensor, labels: Labels = NO_LABELS) -> Part:
    """Compressed rows with the ids that their entries had, as the caller gets them."""
    matrix = query.part((csr.rows, csr.cols), Compressed(csr, None), entry_ids, labels=labels)
    return Part(matrix, query.result(entry_ids, query.matrix.nnz))
