"""MATLAB files, read by SciPy: SuiteSparse's `Problem.A`, a variable `A`, or else the only matrix."""

import struct
import zlib

import numpy as np

from tilesparse.api.matrix.construct import asmatrix
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.frameworks import is_scipy_sparse
from tilesparse.io.faults import check_size, quote, trusting_no_parser
from tilesparse.io.unpacking import Contents

# The header of versions 5 to 7, or the five integers and the name that start version 4, in either byte order.
_MARKS = rb"(?s)MATLAB.{118}(\0\x01IM|\x01\0MI)|([\0-\x34]\0\0\0|\0\0\x03[\xe8-\xea]).{8}[\0\x01]{4}.{4}[A-Za-z]"
_ARRAY, _PACKED, _PLAIN = 14, 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # the types of elements
_PARTS = dict.fromkeys(range(4, 16), 4) | {5: 6}  # the fewest elements in each non-nested class; 5 is sparse


def has_marks(contents: Contents) -> bool:
    return contents.starts_with(_MARKS)


def read(contents: Contents) -> SparseMatrix:
    """Read a MATLAB file, with entries in column order. The zeros of a dense matrix are not entries."""
    from scipy.io import loadmat
    from scipy.sparse import csc_array

    with trusting_no_parser("the MATLAB file"):
        if order := {b"IM": "<", b"MI": ">"}.get(contents.start[126:128]):
            contents.stream.seek(128)
            _checked_types(memoryview(contents.stream.read()), order)
        variables = loadmat(contents.stream)  # type: ignore[arg-type]
        if "A" in (getattr(variables.get("Problem"), "dtype", np.dtype(float)).names or ()):
            variables = {"A": variables["Problem"]["A"].item()}
    found = {name: each for name, each in variables.items() if _is_matrix(each)}
    if "A" not in found and len(found) != 1:
        held = f"several matrices ({', '.join(map(quote, list(found)[:5]))})" if found else "no matrix"
        raise ValueError(f"the file holds {held}; take one with ts.asmatrix(scipy.io.loadmat(path)[name])")
    chosen = found["A"] if "A" in found else next(iter(found.values()))
    check_size(chosen.shape, 0, "the matrix")
    # MATLAB stores doubles in narrower types where that loses nothing.
    dtype = "complex128" if chosen.dtype.kind == "c" else "float64"
    sparse = csc_array(chosen.astype(dtype)) if isinstance(chosen, np.ndarray) else chosen
    return asmatrix(sparse).astype(dtype)


def _is_matrix(variable: object) -> bool:
    is_numeric = isinstance(variable, np.ndarray) and variable.dtype.kind in "biufc" and variable.ndim == 2
    return is_scipy_sparse(variable) or (is_numeric and min(variable.shape) > 1)  # type: ignore[attr-defined]


def _checked_types(data: memoryview, order: str) -> list[int]:
    """Check a sequence of elements, and return their types. SciPy crashes on an unknown type or an incomplete array."""
    at, types = 0, []
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        kind, size = (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)  # A small element is inside its tag.
        body, at, is_whole = data[at + 8 : at + 8 + size], at + 8 + size + -size % 8 * (kind != _PACKED), kind in _PLAIN
        if kind in (_ARRAY, _PACKED):
            parts = _checked_types(memoryview(zlib.decompress(body)) if kind == _PACKED else body, order)
            flags, *axes = struct.unpack_from(f"{order}8xI4xII", body) if kind == _ARRAY and size else [0]
            least = _PARTS[flags & 255] + (flags >> 11 & 1) if flags & 255 in _PARTS else 0  # That bit says complex.
            is_whole = not least or (axes[0] < 8 <= axes[1] and len(parts) >= least and set(parts) <= _PLAIN)
        if not is_whole:
            raise ValueError(f"an element of type {kind} is unknown or incomplete")
        types.append(kind)
    return types
