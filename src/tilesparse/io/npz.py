"""Reading SciPy's `.npz` in each of its formats. Nothing is unpickled, and every index is checked."""

import io
import math
import sys
import tokenize
import zipfile
from collections.abc import Callable
from typing import IO

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.lines import quote
from tilesparse.io.records import CooArrays, CsrArrays, check_ids, check_indptr, check_size
from tilesparse.runtime.limits import check_fits
from tilesparse.storage.causes import cause_of

_KINDS = {"iu": "integers", "biufc": "numbers", "SU": "text", "b": "a flag", "iuU": "integers or text"}
_HEADER_BYTES = 1 << 14  # NumPy parses no longer one, but would read all that it claims first.


class _Arrays:
    """The arrays in an archive, each checked before its memory is allocated."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._nbytes = archive, 0
        self.names = [name.removesuffix(".npy") for name in archive.namelist()]

    def read(self, name: str, kinds: str, ndim: int) -> Array:
        if f"{name}.npy" not in self._archive.namelist():
            held = ", ".join(map(quote, self.names[:8])) or "nothing"
            raise ValueError(
                f"this is not a sparse matrix from scipy.sparse.save_npz: it lacks {name!r}, and holds {held}"
            )
        member = self._archive.getinfo(f"{name}.npy")
        try:
            with self._archive.open(member) as stream:
                nbytes = _claimed_bytes(stream.read(_HEADER_BYTES), member.file_size, name, kinds, ndim)
                self._nbytes += nbytes
                check_fits(self._nbytes, f"the archive, as far as {name!r},")
                stream.seek(0)
                array: Array = np.lib.format.read_array(stream, allow_pickle=False)
        except RuntimeError as error:  # encrypted, or compressed by an unknown method
            raise ValueError(f"{name!r} cannot be unpacked: {cause_of(error)}") from None
        except MemoryError:  # LZMA states its own need
            raise ValueError(f"{name!r} cannot be unpacked: it cannot fit in the memory that is left") from None
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.dtype.kind == "U" and array.ravel().view(np.uint32).max(initial=0) > sys.maxunicode:
            raise ValueError(f"{name!r} is damaged: its text is not Unicode")
        return array


def _claimed_bytes(start: bytes, size: int, name: str, kinds: str, ndim: int) -> int:
    """The size of the array in a member of `size` bytes, from a header that must agree with it."""
    npy, stream = np.lib.format, io.BytesIO(start)
    try:
        read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read(stream)
    except (IndexError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError, tokenize.TokenError):
        raise ValueError(f"{name!r} is damaged: it does not begin as a NumPy array does") from None
    if dtype.hasobject:
        raise ValueError(f"{name!r} holds pickled objects, which are never loaded")
    if dtype.kind not in kinds or len(shape) != ndim:
        found = f"{dtype!s:.60} of shape {shape!s:.60}"
        raise ValueError(f"{name!r} must hold {_KINDS[kinds]} on {ndim} axes, and is {found}")
    if dtype.char in "gG":
        raise ValueError(f"{name!r} must hold numbers of at most double precision, and is {dtype}")
    if not dtype.itemsize or not all(type(length) is int and 0 <= length < 2**63 for length in shape):
        raise ValueError(f"{name!r} is damaged: no array is {dtype} of shape {shape!s:.60}")
    nbytes, stored = math.prod(shape) * dtype.itemsize, size - stream.tell()
    if nbytes != stored:
        raise ValueError(f"{name!r} claims {nbytes:,} bytes for its shape {shape}, and has {stored:,}")
    return nbytes


def check_is_npz(stream: IO[bytes]) -> None:
    """Refuse a zip archive of other files than arrays, such as an edge list or a workbook."""
    with zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
    if names and not any(name.endswith(".npy") for name in names):
        raise ValueError(
            f"this is a zip archive of {', '.join(map(quote, names[:3]))}, not a .npz; "
            "unpack it, or save a workbook as CSV"
        )


def read_npz(stream: IO[bytes]) -> CooArrays | CsrArrays:
    """The entries in the order of the file's `data`. An array with one axis becomes a column."""
    with zipfile.ZipFile(stream) as archive:
        arrays = _Arrays(archive)
        layout = str(arrays.read("format", "SU", 0).astype(str))
        if layout not in _READERS:
            raise ValueError(f"the format {quote(layout)} is not one of {', '.join(_READERS)}")
        sizes = arrays.read("shape", "iu", 1).tolist()
        vector = len(sizes) == 1 and layout in ("coo", "csr")
        if not (len(sizes) == 2 or vector) or min(sizes) < 0:
            raise ValueError(f"'shape' must be the two sizes of a matrix, and is {quote(str(sizes[:9]))}")
        shape = (sizes[0], 1 if vector else sizes[1])
        check_size(shape, 0, "the matrix")
        matrix = _read_vector(arrays, shape, layout) if vector else _READERS[layout](arrays, shape)

        values, labels = matrix.values, None
        assert values is not None
        pattern = "pattern" in arrays.names and arrays.read("pattern", "b", 0) and (values == 1).all()
        if "node_labels" in arrays.names:
            labels = arrays.read("node_labels", "iuU", 1)
            if shape != (len(labels), len(labels)):
                raise ValueError(f"there are {len(labels):,} labels for a matrix of shape {shape}")
    return matrix._replace(values=None if pattern else values, labels=labels)


def _check_ids(ids: Array, name: str, size: int, data: Array) -> None:
    if len(ids) != len(data):
        raise ValueError(f"{name!r} has {len(ids):,} entries, and 'data' has {len(data):,}")
    check_ids(ids, size, repr(name))


def _read_pointers(arrays: _Arrays, runs: int, size: int, data: Array) -> tuple[Array, Array]:
    indptr, indices = arrays.read("indptr", "iu", 1), arrays.read("indices", "iu", 1)
    check_indptr(indptr, runs, len(indices), "'indptr'")
    _check_ids(indices, "indices", size, data)
    return indptr, indices


def _run_ids(indptr: Array) -> Array:
    lengths: Array = np.diff(indptr.astype(np.int64))
    return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)


def _read_coordinates(arrays: _Arrays, sizes: tuple[int, ...], data: Array) -> list[Array]:
    if "coords" in arrays.names:
        coords = arrays.read("coords", "iu", 2)
        if len(coords) != len(sizes):
            raise ValueError(f"'coords' has {len(coords):,} axes, and 'shape' has {len(sizes)}")
        named = [("coords", ids) for ids in coords]
    else:
        named = [(name, arrays.read(name, "iu", 1)) for name in ("row", "col")[-len(sizes) :]]
    for (name, ids), size in zip(named, sizes, strict=True):
        _check_ids(ids, name, size, data)
    return [ids for _, ids in named]


def _read_vector(arrays: _Arrays, shape: tuple[int, int], layout: str) -> CooArrays:
    data = arrays.read("data", "biufc", 1)
    if layout == "coo":
        (row,) = _read_coordinates(arrays, shape[:1], data)
    else:
        _, row = _read_pointers(arrays, 1, shape[0], data)
    return CooArrays(shape, row, np.zeros_like(row), data)


def _read_coo(arrays: _Arrays, shape: tuple[int, int]) -> CooArrays:
    data = arrays.read("data", "biufc", 1)
    row, col = _read_coordinates(arrays, shape, data)
    return CooArrays(shape, row, col, data)


def _read_csr(arrays: _Arrays, shape: tuple[int, int]) -> CsrArrays:
    data = arrays.read("data", "biufc", 1)
    return CsrArrays(shape, *_read_pointers(arrays, *shape, data), data)


def _read_csc(arrays: _Arrays, shape: tuple[int, int]) -> CooArrays:
    data = arrays.read("data", "biufc", 1)
    indptr, row = _read_pointers(arrays, shape[1], shape[0], data)
    return CooArrays(shape, row.astype(np.int32, copy=False), _run_ids(indptr), data)


def _read_bsr(arrays: _Arrays, shape: tuple[int, int]) -> CooArrays:
    """Every cell of a stored block is an entry, as in SciPy."""
    data = arrays.read("data", "biufc", 3)
    _, height, width = data.shape
    if not height or not width or shape[0] % height or shape[1] % width:
        raise ValueError(f"blocks of {height:,} x {width:,} do not tile a matrix of shape {shape}")
    check_size(shape, data.size, "the matrix")
    indptr, indices = _read_pointers(arrays, shape[0] // height, shape[1] // width, data)
    if not data.size:
        return CooArrays(shape, np.empty(0, np.int32), np.empty(0, np.int32), data.ravel())
    row = _run_ids(indptr)[:, None, None] * height + np.arange(height, dtype=np.int32)[:, None]
    col = indices.astype(np.int32)[:, None, None] * width + np.arange(width, dtype=np.int32)
    row, col = (np.broadcast_to(ids, data.shape).ravel() for ids in (row, col))
    return CooArrays(shape, row, col, data.ravel())


def _read_dia(arrays: _Arrays, shape: tuple[int, int]) -> CooArrays:
    """Zeros and cells outside the matrix are padding, as in SciPy."""
    data, offsets = arrays.read("data", "biufc", 2), arrays.read("offsets", "iu", 1)
    if len(offsets) != len(data):
        raise ValueError(f"there are {len(offsets):,} 'offsets' for the {len(data):,} diagonals in 'data'")
    if len(np.unique(offsets)) != len(offsets):
        raise ValueError("'offsets' names a diagonal twice")
    diagonal, col = np.nonzero(data[:, : shape[1]])
    row = col - offsets.astype(np.float64).clip(-(2**32), 2**32).astype(np.int64)[diagonal]
    inside = (row >= 0) & (row < shape[0])
    return CooArrays(shape, row[inside].astype(np.int32), col[inside].astype(np.int32), data[diagonal, col][inside])


_READERS: dict[str, Callable[[_Arrays, tuple[int, int]], CooArrays | CsrArrays]] = {
    "csr": _read_csr,
    "csc": _read_csc,
    "coo": _read_coo,
    "bsr": _read_bsr,
    "dia": _read_dia,
}
