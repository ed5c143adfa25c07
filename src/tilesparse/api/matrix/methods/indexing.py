"""`A[key]`, with SciPy's meaning."""

from typing import Any, cast

import numpy as np

from tilesparse.api.matrix import entries
from tilesparse.api.matrix.conversion import data_of
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.entries import M
from tilesparse.api.matrix.values import ids_for_live, values_or_zeros
from tilesparse.formats.csr import Array, Compressed
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of, is_sparse
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import HOST
from tilesparse.ops.live import current, derive
from tilesparse.runtime.limits import check_fits

Axis = range | Array  # checked ids: a slice's, or an integer array of at most two axes


class Indexing(MatrixData):
    @untraced
    def __getitem__(self, key: object) -> Any:
        """`A[rows, cols]`, where each is an integer, a slice, ids or a mask, as in SciPy.

        Two integers give a number, and two vectors the dense vector of their pairs' values. Anything else gives a
        matrix, so `A[i]` has one row. Negative ids count from the end, and ids may repeat.
        """
        rows, cols = _axes(key, self.shape)
        if isinstance(rows, range) or isinstance(cols, range):
            return _outer(self, _as_line(rows), _as_line(cols))
        is_table_beside_integer = {rows.ndim, cols.ndim} == {0, 2}
        is_column_beside_row = cols.ndim and rows.shape[1:] == (1,) and cols.shape[:-1] in ((), (1,))  # as by `np.ix_`
        if is_table_beside_integer or is_column_beside_row:
            return _outer(self, _as_line(rows), _as_line(cols))
        return _cells(self, rows, cols)


def _axes(key: object, shape: tuple[int, int]) -> tuple[Axis, Axis]:
    if isinstance(key, slice):
        return range(shape[0])[key], range(shape[1])
    parts = [_on_host(each) for each in (key if isinstance(key, tuple) else (key,))]
    mask = parts[0] if len(parts) == 1 else None
    if isinstance(mask, MatrixData) or (isinstance(mask, np.ndarray) and mask.ndim == 2 and mask.dtype == bool):
        return _pairs_in(mask, shape)
    given = [each for each in parts if each is not Ellipsis]
    if len(given) > 2 or len(parts) > len(given) + 1:
        raise IndexError(f"a matrix has 2 axes, got an index of {len(parts)} parts")
    filler = [slice(None)] * (2 - len(given))
    rows, cols = [*filler, *given] if parts and parts[0] is Ellipsis else [*given, *filler]
    return _axis(rows, shape[0], "rows"), _axis(cols, shape[1], "columns")


def _on_host(part: object) -> object:
    if part is Ellipsis or isinstance(part, slice | int):
        return part
    if is_sparse(part):
        return data_of(part)
    try:
        array = (
            np.asarray(part) if framework_of(part).NAME == "numpy" else framework_of(part).to_numpy(cast(Tensor, part))
        )
    except ValueError as error:
        raise IndexError(f"an index must be rectangular: {error}") from None
    return array if array.size or array.dtype == bool else array.astype(np.int64)


def _pairs_in(mask: Array | MatrixData, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The rows and columns of a mask's true cells, row by row."""
    if mask.shape != shape:
        raise IndexError(f"a mask of cells must have the matrix's shape, {shape}, got {mask.shape}")
    if isinstance(mask, np.ndarray):
        row, col = mask.nonzero()
        return row, col
    if not (mask.is_pattern or str(mask.dtype).lower().endswith("bool")):
        raise IndexError(f"a sparse index must be a mask of truth values, got {mask.dtype}")
    return nonzero_cells(mask)


def nonzero_cells(matrix: MatrixData) -> tuple[Array, Array]:
    """Their rows and columns on the host, sorted."""
    row, col = entries.coalesced(entries.without_zeros(entries.without_duplicates(matrix)))._operand.coordinates()
    return row.astype(np.int64), col.astype(np.int64)


def _axis(part: object, size: int, name: str) -> Axis:
    if isinstance(part, slice):
        return range(size)[part]
    if isinstance(part, int) and not isinstance(part, bool):
        if not -size <= part < size:
            raise IndexError(f"the index {part} is out of range for {size:,} {name}")
        return np.array(part % size, np.int64)
    if not isinstance(part, np.ndarray) or part.dtype.kind not in "biu" or part.ndim > 2:
        array = np.asarray(part)
        got = f"{array.dtype} of shape {array.shape}" if array.ndim else repr(array.item())
        raise IndexError(f"the {name} must be an integer, a slice, integers of at most 2 axes or a mask, got {got}")
    if part.dtype == bool:
        if part.shape != (size,):
            raise IndexError(f"a mask of {name} must have shape ({size},), got {part.shape}")
        return np.flatnonzero(part)
    lowest, highest = (int(part.min()), int(part.max())) if part.size else (0, -1)
    if lowest < -size or highest >= size:
        raise IndexError(f"the index {highest if highest >= size else lowest} is out of range for {size:,} {name}")
    ids = np.array(part, np.int64, order="C")
    return np.where(ids < 0, ids + size, ids) if lowest < 0 else ids


def _as_line(axis: Axis) -> Axis:
    """A range of step 1, or a vector."""
    if isinstance(axis, range):
        if axis.step == 1 or len(axis) < 2:
            return range(axis.start, axis.start + len(axis)) if axis else range(0)
        check_fits(8 * len(axis), f"a slice of {len(axis):,} ids")
        return np.arange(axis.start, axis.stop, axis.step)
    if axis.ndim == 2 and 1 not in axis.shape:
        raise IndexError(f"ids of shape {axis.shape} beside a slice or an integer would give more than 2 axes")
    return axis.reshape(-1) if axis.ndim else range(int(axis), int(axis) + 1)


def _outer(matrix: M, rows: Axis, cols: Axis) -> M:
    """Every pair of one of the rows and one of the columns. It works along the rows as they are stored."""
    if matrix._operand.is_transposed:
        return _outer(matrix._transposed(), cols, rows)._transposed()
    on, labels = matrix._spec.executor(), matrix._labels
    if isinstance(cols, range):
        part = entries.row_range(matrix, rows) if isinstance(rows, range) else entries.take(matrix, on.fetch(rows))[0]
        part = part if len(cols) == matrix.shape[1] else entries.column_range(part, cols)[0]
    else:
        row_ids = on.fetch(np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows)
        if HOST.structure.first_fault(cols, matrix.shape[1], True) is None:
            part = entries.take(matrix, row_ids, on.fetch(cols))[0]
        else:
            distinct, places = np.unique(cols, return_inverse=True)
            narrow = entries.take(matrix, row_ids, on.fetch(distinct))[0]
            part = entries.take(narrow._transposed(), on.fetch(places))[0]._transposed()
    if not labels.by_side():
        return part
    chosen = [slice(each.start, each.stop) if isinstance(each, range) else each for each in (rows, cols)]
    return part._with_labels(labels.select(*chosen))


def _cells(matrix: MatrixData, rows: Array, cols: Array) -> Any:
    """The values at pairs of ids that broadcast together: dense for at most one axis, and a matrix for two."""
    if matrix._operand.is_transposed:
        matrix, rows, cols = matrix._transposed(), cols, rows
    if (
        not (rows.ndim or cols.ndim)
        and isinstance(values := matrix._operand.source, np.ndarray)
        and values.dtype.kind in "fc"
    ):
        (indptr, indices, _), entry_ids = matrix._operand.compressed()
        span = slice(*indptr[int(rows) : int(rows) + 2])
        return values[span if entry_ids is None else entry_ids[span]][indices[span] == cols].sum()
    try:
        rows, cols = (rows, cols) if rows.shape == cols.shape else np.broadcast_arrays(rows, cols)
    except ValueError:
        raise IndexError(
            f"ids of rows and columns must broadcast together, got {rows.shape} and {cols.shape}"
        ) from None
    summed, on = entries.without_duplicates(matrix), matrix._spec.executor()
    found = on.structure.find_entries(
        entries.sorted_rows_of(summed), *(on.fetch(each.ravel()) for each in (rows, cols))
    )
    if rows.ndim == 2:
        return _sparse_table(summed, found, (rows.shape[0], rows.shape[1]))
    source = summed._source()
    return current(derive(values_or_zeros, source, ids_for_live(found, source))).reshape(rows.shape)[()]


def _sparse_table(matrix: M, found: Tensor, shape: tuple[int, int]) -> M:
    """The matrix whose cells, row by row, have the entries that were found."""
    on = matrix._spec.executor()
    v = on.vectors
    places = v.nonzero(found >= 0) if found.shape[0] else found
    indptr = v.searchsorted(places, v.arange(shape[0] + 1) * shape[1])
    columns = places - v.expand(indptr)[0] * shape[1] if places.shape[0] else places
    return entries.with_entries(
        matrix, Compressed.of(indptr, on.framework.cast(columns, "int32"), shape[1], v.gather(found, places))
    )
