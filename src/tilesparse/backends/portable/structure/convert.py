"""Between coordinates and compressed rows, on a device."""

from typing import Any

from tilesparse.backends.portable.vector_ops import Vectors
from tilesparse.formats.csr import Compressed, Csr, id_type


def stored(v: Vectors, indptr: Any, indices: Any, cols: int, entry_ids: Any, nnz: int) -> Compressed:
    """Compressed rows in the types that they are kept in. The entry ids are below `nnz`."""
    return Compressed(
        Csr(indptr, v.framework.cast(indices, "int32"), cols), v.framework.cast(entry_ids, id_type(nnz).__name__)
    )


def compress(v: Vectors, row: Any, col: Any, rows: int, cols: int) -> Compressed:
    """Sort entries by row, stably."""
    order = v.order(row)
    return stored(v, v.search(v.take(row, order), v.arange(rows + 1)), v.pick(col, order), cols, order, row.shape[0])


def expand_rows(v: Vectors, csr: Csr) -> Any:
    """Each position's row."""
    return v.framework.cast(v.search(v.part(csr.indptr, 1), v.arange(csr.nnz), right=True), "int32")


def sort_columns(v: Vectors, given: Compressed) -> Compressed:
    """Each row by column, and then by entry id."""
    csr, order = given.csr, v.order_by(expand_rows(v, given.csr), given.csr.indices)
    return stored(v, csr.indptr, v.pick(csr.indices, order), csr.cols, v.take(given.entry_ids, order), csr.nnz)
