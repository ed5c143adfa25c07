"""Reading the `.npz` of SciPy and of pydata/sparse. Nothing is unpickled, and every index is checked."""

import io
import math
import sys
import tokenize
import zipfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from tilesparse.api.labels import labels_from_json
from tilesparse.formats.csr import Array
from tilesparse.io.lines import quote
from tilesparse.io.records import CooArrays, CsrArrays, check_ids, check_indptr, check_size
from tilesparse.runtime.limits import TooLargeError, check_fits
from tilesparse.storage.causes import cause_of

_KINDS = {
    "iu": "integers",
    "biufc": "numbers",
    "SU": "text",
    "b": "a flag",
    "iuU": "integers or text",
    "iufU": "labels",
}
_HEADER_BYTES = 1 << 14  # NumPy parses no longer one, but would read all that it claims first.
_TEXT_BLOCK_BYTES = 1 << 20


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
                dtype, nbytes = _claimed(stream.read(_HEADER_BYTES), member.file_size, name, kinds, ndim)
                self._nbytes += nbytes
                check_fits(self._nbytes, f"the archive, as far as {name!r},")
                if dtype.kind == "U":
                    stream.seek(member.file_size - nbytes)
                    return _read_text(stream, dtype, name).reshape((-1,) * ndim)
                stream.seek(0)
                array: Array = np.lib.format.read_array(stream, allow_pickle=False)
        except RuntimeError as error:  # encrypted, or compressed by an unknown method
            raise ValueError(f"{name!r} cannot be unpacked: {cause_of(error)}") from None
        except TooLargeError:
            raise
        except MemoryError:  # LZMA states its own need, so this may be the file's fault too.
            raise TooLargeError(f"{name!r} cannot be unpacked: it cannot fit in the memory that is left") from None
        return array.astype(array.dtype.newbyteorder("="), copy=False)


def _read_text(stream: IO[bytes], dtype: np.dtype[np.str_], name: str) -> Array:
    """Fixed-width text as Python strings. It is read in blocks, since most of it may be padding."""
    strings: list[str] = []
    while block := stream.read(max(_TEXT_BLOCK_BYTES // dtype.itemsize, 1) * dtype.itemsize):
        if np.frombuffer(block, f"{dtype.byteorder}u4").max() > sys.maxunicode:
            raise ValueError(f"{name!r} is damaged: its text is not Unicode")
        strings += np.frombuffer(block, dtype).tolist()
    return np.array(strings, object)


def _claimed(start: bytes, size: int, name: str, kinds: str, ndim: int) -> tuple[np.dtype[Any], int]:
    """The type and size of the array in a member of `size` bytes, from a header that must agree with it."""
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
    return dtype, nbytes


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
        _check_fill_value(arrays)
        layout = _read_layout(arrays)
        if layout not in _READERS:
            raise ValueError(f"the format {quote(layout)} is not one of {', '.join(_READERS)}")
        sizes = arrays.read("shape", "iu", 1).tolist()
        vector = len(sizes) == 1 and layout in ("coo", "csr")
        if not (len(sizes) == 2 or vector) or min(sizes) < 0:
            raise ValueError(f"'shape' must be the two sizes of a matrix, and is {quote(str(sizes[:9]))}")
        shape = (sizes[0], 1 if vector else sizes[1])
        check_size(shape, 0, "the matrix")
        matrix = _read_vector(arrays, shape, layout) if vector else _READERS[layout](arrays, shape)

        values, labels = matrix.values, _read_labels(arrays, shape)
        assert values is not None
        pattern = "pattern" in arrays.names and arrays.read("pattern", "b", 0) and (values == 1).all()
    return matrix._replace(values=None if pattern else values, labels=labels)


def _read_layout(arrays: _Arrays) -> str:
    """SciPy names its format. pydata/sparse's shows in which arrays there are."""
    if "format" in arrays.names or "fill_value" not in arrays.names:
        return str(arrays.read("format", "SU", 0).astype(str))
    if "compressed_axes" not in arrays.names:
        return "coo"
    return "csc" if arrays.read("compressed_axes", "iu", 1).tolist() == [1] else "csr"


def _check_fill_value(arrays: _Arrays) -> None:
    """pydata/sparse stores the value of the cells that have no entry. Here they are always zero."""
    if "fill_value" in arrays.names and (fill_value := arrays.read("fill_value", "biufc", 0)) != 0:
        raise ValueError(
            f"its fill_value is {fill_value}, and a sparse matrix here is 0 wherever it has no entry; "
            "store those cells as entries, or subtract the fill_value, and save it again"
        )


def _read_labels(arrays: _Arrays, shape: tuple[int, int]) -> Array | None:
    if "node_labels_json" in arrays.names:
        labels = labels_from_json(arrays.read("node_labels_json", "iu", 1).tobytes())
    elif "node_labels" in arrays.names:  # An empty list may have any type.
        labels = arrays.read("node_labels", "iuU" if shape[0] else "iufU", 1)
    else:
        return None
    if shape != (len(labels), len(labels)):
        raise ValueError(f"there are {len(labels):,} labels for a matrix of shape {shape}")
    return labels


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
