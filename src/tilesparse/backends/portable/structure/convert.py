"""Between coordinates and compressed rows, on a device."""

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Compressed, Csr, id_type
from tilesparse.formats.tensor import Tensor


def stored(v: VectorOps, indptr: Tensor, indices: Tensor, cols: int, entry_ids: Tensor, nnz: int) -> Compressed:
    """Compressed rows in the types that they are kept in. The entry ids are below `nnz`."""
    return Compressed.of(
        indptr, v.framework.cast(indices, "int32"), cols, v.framework.cast(entry_ids, id_type(nnz).__name__)
    )


def compress(v: VectorOps, row: Tensor, col: Tensor, rows: int, cols: int) -> Compressed:
    """Sort entries by row, stably."""
    order = v.argsort(row)
    return stored(
        v, v.searchsorted(v.take(row, order), v.arange(rows + 1)), v.gather(col, order), cols, order, row.shape[0]
    )


def expand_rows(v: VectorOps, csr: Csr) -> Tensor:
    """Each position's row."""
    return v.framework.cast(v.searchsorted(v.slice(csr.indptr, 1), v.arange(csr.nnz), right=True), "int32")


def sort_columns(v: VectorOps, given: Compressed) -> Compressed:
    """Each row by column, and then by entry id."""
    csr, order = given.csr, v.lexsort(expand_rows(v, given.csr), given.csr.indices)
    return stored(v, csr.indptr, v.gather(csr.indices, order), csr.cols, v.take(given.entry_ids, order), csr.nnz)
