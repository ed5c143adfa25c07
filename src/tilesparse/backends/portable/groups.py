"""The lengths of compressed rows, on a device."""

from typing import Any

from tilesparse.backends.portable.vectors import Vectors
from tilesparse.formats.csr import Compressed


def row_lengths(v: Vectors, given: Compressed, rows: Any) -> Any:
    """The entries in each of the rows."""
    return v.take(given.csr.indptr, rows + 1) - v.take(given.csr.indptr, rows) if rows.shape[0] else rows
