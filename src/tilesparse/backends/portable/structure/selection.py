"""Select rows and columns of a CSR structure: the portable counterpart of `cpu/structure/selection.py`."""

from tilesparse.backends.portable.structure.convert import stored
from tilesparse.backends.portable.structure.lookup import numbers_of
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Compressed
from tilesparse.formats.tensor import Tensor


def row_lengths(v: VectorOps, given: Compressed, rows: Tensor) -> Tensor:
    return v.take(given.csr.indptr, rows + 1) - v.take(given.csr.indptr, rows) if rows.shape[0] else rows


def take_rows(v: VectorOps, given: Compressed, rows: Tensor, cols: Tensor | None = None) -> Compressed:
    csr, indptr = given.csr, v.pointers(row_lengths(v, given, rows))
    groups, within = v.expand(indptr)
    positions = v.take(csr.indptr, v.gather(rows, groups)) + within if within.shape[0] else within
    columns = v.take(csr.indices, positions)
    if cols is not None and positions.shape[0]:
        columns = numbers_of(v, cols, columns)
        kept = v.nonzero(columns < cols.shape[0])
        indptr, columns, positions = v.searchsorted(kept, indptr), v.gather(columns, kept), v.gather(positions, kept)
    return stored(
        v, indptr, columns, csr.cols if cols is None else cols.shape[0], v.take(given.entry_ids, positions), csr.nnz
    )
