"""The `.npz` of SciPy and of pydata/sparse. Nothing is unpickled, and every index is checked."""

import math
from typing import cast
from zipfile import ZipFile

import numpy as np
import scipy.sparse
from numpy.lib.npyio import NpzFile

from tilesparse.api.construct import asmatrix, from_coo
from tilesparse.api.labels import SIDES, labels_from_json
from tilesparse.api.matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.io.faults import check_size, quote, trusting_no_parser
from tilesparse.io.unpacking import Contents
from tilesparse.runtime.limits import check_fits

MARKS = rb"PK\x03\x04|PK\x05\x06"
_OF_INTEGERS = ("shape", "indptr", "indices", "row", "col", "coords", "offsets")


def read(contents: Contents) -> SparseMatrix:
    """The entries as `asmatrix` numbers them. An array with one axis becomes a column."""
    if not contents.starts_with(MARKS):
        raise ValueError("this is not a zip archive, as a .npz file must be")
    with trusting_no_parser("the archive"):
        arrays = np.load(contents.stream, allow_pickle=False)
        headers = {name: _header(arrays, name) for name in arrays.files}
    _check_headers(headers)
    with trusting_no_parser("the archive"):
        sizes, fill_value = [int(size) for size in arrays["shape"]], np.asarray(arrays.get("fill_value", 0)).item()
        is_pattern = bool(arrays.get("pattern", False))
        labels = {side: found for side in SIDES if (found := _labels(arrays, f"{side}_labels")) is not None}
    if fill_value != 0:
        raise ValueError(f"its fill_value is {fill_value!r:.60}, but here a cell without an entry is always 0")
    if len(sizes) not in (1, 2) or min(sizes) < 0:
        raise ValueError(f"'shape' must be the two sizes of a matrix, and is {quote(str(sizes[:9]))}")
    check_size(shape := (sizes[0], sizes[1] if sizes[1:] else 1), 0, "the matrix")
    with trusting_no_parser("the matrix"):
        matrix = (_matrix(arrays, shape) if len(sizes) == 2 else _matrix(arrays, shape[::-1]).T)._with_sides(labels)
    return matrix.with_values(None) if is_pattern and (matrix.values == 1).all() else matrix


def _matrix(arrays: NpzFile, shape: tuple[int, int]) -> SparseMatrix:
    """SciPy assembles it, and `asmatrix` checks the indices. `load_npz` would refuse another byte order or library."""
    layout = "coo" if "indptr" not in arrays else "csc" if np.any(arrays.get("compressed_axes", 0)) else "csr"
    layout, data = str(arrays["format"].astype(str)) if "format" in arrays else layout, arrays["data"]
    if layout == "coo":
        coords = arrays["coords"] if "coords" in arrays else [arrays[name] for name in ("row", "col") if name in arrays]
        row, col = [np.zeros_like(coords[0])] * (2 - len(arrays["shape"])) + list(coords)
        return from_coo(row, col, data, shape=shape)
    if layout not in ("csr", "csc", "bsr", "dia"):
        raise ValueError(f"the format {quote(layout)} is unknown")
    indices = [arrays[name] for name in (["offsets"] if layout == "dia" else ["indices", "indptr"])]
    if layout != "dia" and indices[1][-1] != len(data):  # SciPy would drop the rest.
        raise ValueError(f"'indptr' ends at {indices[1][-1]}, and there are {len(data):,} items in 'data'")
    values = data.astype("float32" if data.dtype.name == "float16" else data.dtype.name, copy=False)
    return asmatrix(getattr(scipy.sparse, f"{layout}_array")((values, *indices), shape=shape)).astype(data.dtype.name)


def _header(arrays: NpzFile, name: str) -> tuple[tuple[int, ...], np.dtype[np.generic], int]:
    """An array's shape and type, and the bytes that follow them."""
    with (archive := cast(ZipFile, arrays.zip)).open(f"{name}.npy") as stream:
        npy = np.lib.format
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        return shape, dtype, archive.getinfo(stream.name).file_size - stream.tell()


def _check_headers(headers: dict[str, tuple[tuple[int, ...], np.dtype[np.generic], int]]) -> None:
    """NumPy allocates whatever a header claims, and SciPy rounds indices that are not integers."""
    for name in ("format" if "fill_value" not in headers else "fill_value", "shape", "data"):
        if name not in headers:
            held = ", ".join(map(quote, list(headers)[:8])) or "nothing"
            raise ValueError(f"this is not a matrix from scipy.sparse.save_npz: it lacks {name!r}, and holds {held}")
    check_fits(sum(stored for _, _, stored in headers.values()), "the archive")
    for name, (shape, dtype, stored) in headers.items():
        if dtype.hasobject and (name == "data" or name in _OF_INTEGERS):
            raise ValueError(f"{name!r} holds pickled objects, which are never loaded")
        if name in _OF_INTEGERS and dtype.kind not in "iu":
            raise ValueError(f"{name!r} must hold integers, and is {dtype!s:.60}")
        if not dtype.hasobject and (not dtype.itemsize or math.prod(shape) * dtype.itemsize != stored):
            raise ValueError(f"{quote(name)} claims the shape {shape!s:.60}, and has {stored:,} bytes of {dtype!s:.60}")


def _labels(arrays: NpzFile, name: str) -> Array | None:
    if f"{name}_json" in arrays:
        return labels_from_json(arrays[f"{name}_json"].tobytes())
    if name not in arrays:
        return None
    shape, dtype, stored = _header(arrays, name)
    if dtype.kind != "U" or len(shape) != 1:
        return np.asarray(arrays[name])
    with cast(ZipFile, arrays.zip).open(f"{name}.npy") as stream:  # Text of a fixed width may be nearly all padding.
        stream.seek(-stored, 2)
        names = (np.frombuffer(stream.read(dtype.itemsize), dtype).item() for _ in range(shape[0]))
        return np.array(list(names), object)
