"""Conversion between COO and CSR, and sorting of columns, by a framework's sorts and searches."""

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Compressed, Csr, id_type
from tilesparse.formats.tensor import Tensor


def stored(v: VectorOps, indptr: Tensor, indices: Tensor, cols: int, entry_ids: Tensor, nnz: int) -> Compressed:
    """A `Compressed` with its indices and entry ids cast to their storage types. The entry ids are below `nnz`."""
    return Compressed.of(
        indptr, v.framework.cast(indices, "int32"), cols, v.framework.cast(entry_ids, id_type(nnz).__name__)
    )


def compress(v: VectorOps, row: Tensor, col: Tensor, rows: int, cols: int) -> Compressed:
    """COO to CSR, by a stable sort on the row."""
    order = v.argsort(row)
    return stored(
        v, v.searchsorted(v.take(row, order), v.arange(rows + 1)), v.gather(col, order), cols, order, row.shape[0]
    )


def expand_rows(v: VectorOps, csr: Csr) -> Tensor:
    return v.framework.cast(v.searchsorted(v.slice(csr.indptr, 1), v.arange(csr.nnz), right=True), "int32")


def sort_columns(v: VectorOps, given: Compressed) -> Compressed:
    csr, order = given.csr, v.lexsort(expand_rows(v, given.csr), given.csr.indices)
    return stored(v, csr.indptr, v.gather(csr.indices, order), csr.cols, v.take(given.entry_ids, order), csr.nnz)


def cell_numbers(v: VectorOps, csr: Csr) -> Tensor:
    """Each position's place in the dense matrix, row by row."""
    return v.int64(expand_rows(v, csr)) * csr.cols + v.int64(csr.indices) if csr.nnz else v.zeros(0)


def is_canonical(v: VectorOps, csr: Csr) -> bool:
    return csr.nnz < 2 or v.first_nonzero(v.lengths(cell_numbers(v, csr)) < 1) is None
