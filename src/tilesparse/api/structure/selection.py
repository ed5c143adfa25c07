"""Questions about a matrix's rows, and parts of it."""

from typing import Any, NamedTuple

import numpy as np

from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.structure.query import Indexed, is_scalar
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced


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
def row_nnz(A: Any, rows: Any = None) -> Any:
    """The number of entries in each of `rows`, or in every row. One integer gives one integer."""
    it = Indexed(A)
    counts = it.site.run(
        "selection.row_lengths", it.compressed(), it.ids(slice(None) if rows is None else rows, "rows", "rows")
    )
    return it.vectors.size(counts) if is_scalar(rows) else it.answer(counts, it.matrix.nnz)


@untraced
def row_entries(A: Any, row: int) -> RowEntries:
    """`(cols, entry_ids)` of one row, in entry order."""
    if not is_scalar(row):
        raise TypeError(f"row must be an integer, got {type(row).__name__}; slice_rows takes several")
    it = Indexed(A)
    csr, entry_ids = it.site.run("selection.take_rows", it.compressed(), it.ids(row, "row", "rows"))
    return RowEntries(it.answer(csr.indices), it.answer(entry_ids, it.matrix.nnz))


@untraced
def find_entries(A: Any, rows: Any, cols: Any) -> Any:
    """The lowest entry id at each `(rows[k], cols[k])`, or -1. An integer stands for as many as are needed."""
    it = Indexed(A)
    row, col = it.ids(rows, "rows", "rows"), it.ids(cols, "cols", "columns")
    if is_scalar(rows):
        row = it.vectors.pick(row, it.vectors.zeros(col.shape[0]))
    elif is_scalar(cols):
        col = it.vectors.pick(col, it.vectors.zeros(row.shape[0]))
    if row.shape != col.shape:
        raise ValueError(f"rows and cols must be equally long, got {row.shape[0]:,} and {col.shape[0]:,}")
    found = it.site.run("lookup.find_entries", it.forms.by_column(it.flipped), row, col)
    return it.vectors.size(found) if is_scalar(rows) and is_scalar(cols) else it.answer(found, it.matrix.nnz)


@untraced
def slice_rows(A: Any, rows: Any) -> Part:
    """`(matrix, entry_ids)` for a slice of the rows, or for ids in any order, with repeats."""
    it = Indexed(A)
    row = it.ids(rows, "rows", "rows")
    return _with_labels(it, _take(it, row, None), row, slice(None))


@untraced
def submatrix(A: Any, rows: Any, cols: Any) -> Part:
    """`(matrix, entry_ids)` for some rows and columns, as slices or distinct ids, renumbered in the order given."""
    it = Indexed(A)
    row = it.ids(rows, "rows", "rows", distinct=True)
    if isinstance(cols, slice) and (span := range(it.cols)[cols]).step == 1 and span:
        part = _within(it, row, span)
    else:
        col = row if cols is rows and it.rows == it.cols else it.ids(cols, "cols", "columns", distinct=True)
        part = _take(it, row, col)
    return _with_labels(it, part, row, cols)


@untraced
def to_block(A: Any, rows: Any, entry_ids: Any) -> Block:
    """`(matrix, col_ids)`: those entries, in that order, as one layer of a mini-batch.

    Rows are renumbered as in `rows`, which must hold every entry's. Columns are renumbered as in `col_ids`, which
    begins with `rows` and goes on by first appearance.
    """
    it = Indexed(A)
    chosen, ids = it.ids(rows, "rows", "rows", distinct=True), it.ids(entry_ids, "entry_ids", "entries")
    old = it.forms.coordinates_of(it.flipped, ids, chosen)
    row, col, col_ids, at = it.site.run("lookup.to_block", *old, chosen, max(it.rows, it.cols))
    if at >= 0:
        entry, its_row = it.vectors.size(ids, at), it.vectors.size(old[0], at)
        raise ValueError(f"entry_ids[{at}] is {entry}, whose row {its_row} is not among rows")
    block = it.part((chosen.shape[0], col_ids.shape[0]), (row, col), ids)
    return Block(block, it.matrix._home.indices(col_ids, 0, is_fresh=it.site.backend == "cpu"))


def _with_labels(it: Indexed, part: Part, row: Any, cols: Any) -> Part:
    """With the names of those rows, which are checked, and columns, which are as the caller gave them."""
    if not it.matrix._labels.by_side():
        return part
    to_numpy = it.site.framework.to_numpy
    col = cols if isinstance(cols, slice) else to_numpy(it.ids(cols, "cols", "columns"))
    return part._replace(matrix=part.matrix._labelled(it.matrix._labels.taken(to_numpy(row), col)))


def _take(it: Indexed, rows: Any, cols: Any) -> Part:
    """The CPU's kernel moves constant values of the common sizes as it goes."""
    values, given = it.matrix._operand.source, it.compressed()
    framework = framework_of(values)
    is_plain = getattr(values, "itemsize", 0) in (4, 8) and framework.device_of(values) == "cpu"
    if it.site.backend != "cpu" or not (is_plain and (numbers := framework.to_numpy(values)).flags.carray):
        return part_of(it, it.site.run("selection.take_rows", given, rows, cols))
    bits = numbers.view(np.int32 if numbers.itemsize == 4 else np.int64)
    id_name = it.matrix._home.id_name(it.matrix.nnz)
    (csr, entry_ids), own = it.site.run("selection.take_with_values", given, rows, cols, bits, id_name)
    matrix = it.made((csr.rows, csr.cols), Compressed(csr, None), framework.from_numpy(own.view(numbers.dtype)))
    return Part(matrix, it.answer(entry_ids, it.matrix.nnz))


def _within(it: Indexed, rows: Any, span: range) -> Part:
    """A range of columns, without listing them."""
    v, (csr, entry_ids) = it.vectors, it.site.run("selection.take_rows", it.compressed(), rows)
    indptr, indices = csr.indptr, csr.indices
    if csr.nnz:
        shifted = v.wide(indices) - span.start
        kept = v.places(v.where(shifted < 0, len(span), shifted) < len(span))
        indptr, entry_ids = v.search(kept, indptr), v.pick(entry_ids, kept)
        indices = it.site.framework.cast(v.pick(shifted, kept), "int32")
    return part_of(it, Compressed(Csr(indptr, indices, len(span)), entry_ids))


def part_of(it: Indexed, taken: Compressed, labels: Labels = NO_LABELS) -> Part:
    """Compressed rows with the ids that their entries had, as the caller gets them."""
    csr, entry_ids = taken
    matrix = it.part((csr.rows, csr.cols), Compressed(csr, None), entry_ids, labels=labels)
    return Part(matrix, it.answer(entry_ids, it.matrix.nnz))
