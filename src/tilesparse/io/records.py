"""What readers return and writers take: plain arrays, in entry order."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime.limits import TooLargeError, check_dimensions, check_fits


class CooArrays(NamedTuple):
    """Entry `k` is `(row[k], col[k])`. A pattern has no values."""

    shape: tuple[int, int]
    row: Array
    col: Array
    values: Array | None = None
    labels: Array | None = None


class CsrArrays(NamedTuple):
    """Entries in row order. A pattern has no values."""

    shape: tuple[int, int]
    indptr: Array
    indices: Array
    values: Array | None = None
    labels: Array | None = None


def prefixed(place: str, error: ValueError) -> ValueError:
    """An error with its place in front. A lack of memory stays a `MemoryError`."""
    return (TooLargeError if isinstance(error, MemoryError) else ValueError)(f"{place}{error}")


def check_size(shape: tuple[int, int], nnz: int, what: str) -> None:
    """Refuse a matrix whose ids and row pointers alone are too large."""
    rows, cols = shape
    check_dimensions(rows, cols, what)
    check_fits(8 * (rows + nnz), f"{what}, {rows:,} x {cols:,} with {nnz:,} entries,")


def check_ids(ids: Array, count: int, what: str) -> None:
    """Refuse an id that is not below `count`."""
    if ids.size and not 0 <= int(ids.min()) <= int(ids.max()) < count:
        at = int(np.argmax((ids < 0) | (ids >= count)))
        raise ValueError(f"{what} holds {ids[at]} at position {at:,}, out of range for a size of {count:,}")


def check_indptr(indptr: Array, count: int, nnz: int, what: str) -> None:
    """Refuse pointers that do not cut `nnz` entries into `count` runs."""
    if len(indptr) != count + 1:
        raise ValueError(f"{what} has {len(indptr):,} pointers, and the shape needs {count + 1:,}")
    if indptr[0] != 0:
        raise ValueError(f"{what} must start at 0, and starts at {indptr[0]}")
    falls = indptr[1:] < indptr[:-1]
    if falls.any():
        at = int(np.argmax(falls))
        raise ValueError(f"{what} falls from {indptr[at]} to {indptr[at + 1]} at position {at + 1:,}")
    if indptr[-1] != nnz:
        raise ValueError(f"{what} ends at {indptr[-1]}, and there are {nnz:,} indices")


def mirrored(listed: CooArrays, transform: np.ufunc | None = None) -> CooArrays:
    """Append the mirror of each off-diagonal entry, with its value passed through `transform`."""
    shape, row, col, values, labels = listed
    off = row != col
    if values is not None:
        values = np.concatenate([values, values[off] if transform is None else transform(values[off])])
    return CooArrays(shape, np.concatenate([row, col[off]]), np.concatenate([col, row[off]]), values, labels)


def join(parts: list[Array]) -> Array:
    """Concatenate `parts` and let go of them, so that only one column at a time is held twice."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole
