"""The `.npz` of SciPy and of pydata/sparse. Nothing is unpickled, and every index is checked."""

import math
import zipfile
from typing import IO

import numpy as np

from tilesparse.api.matrix.construct import asmatrix, from_coo, from_csr
from tilesparse.api.matrix.labels import SIDES, labels_from_json, labels_to_json
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.io.faults import check_size, quote, trusting_no_parser
from tilesparse.io.unpacking import Contents
from tilesparse.runtime.limits import check_fits
from tilesparse.runtime.progress import Advance

_OF_INTEGERS = ("shape", "indptr", "indices", "row", "col", "coords", "offsets")
_OTHERS = ("format", "data", "fill_value", "compressed_axes", "pattern")


def has_marks(contents: Contents) -> bool:
    return contents.start.startswith((b"PK\3\4", b"PK\5\6"))


def read(contents: Contents) -> SparseMatrix:
    """The entries as `asmatrix` numbers them. An array with one axis becomes a column."""
    arrays = _read_arrays(contents)
    with trusting_no_parser("the archive"):
        sizes, fill_value = [int(size) for size in arrays["shape"]], np.asarray(arrays.get("fill_value", 0)).item()
        is_pattern = bool(arrays.get("pattern", False))
        labels = {side: arrays[key] for side in SIDES if (key := f"{side}_labels") in arrays}
        labels |= {s: labels_from_json(arrays[key].tobytes()) for s in SIDES if (key := f"{s}_labels_json") in arrays}
    if fill_value != 0:
        raise ValueError(f"its fill_value is {fill_value!r:.60}, but here a cell without an entry is always 0")
    if len(sizes) not in (1, 2) or min(sizes) < 0:
        raise ValueError(f"'shape' must be the two sizes of a matrix, and is {quote(str(sizes[:9]))}")
    check_size(shape := (sizes[0], sizes[1] if sizes[1:] else 1), 0, "the matrix")
    with trusting_no_parser("the matrix"):
        matrix = (_matrix(arrays, shape) if len(sizes) == 2 else _matrix(arrays, shape[::-1]).T)._with_sides(labels)
    return matrix.with_values(None) if is_pattern and (matrix.values == 1).all() else matrix


def _read_arrays(contents: Contents) -> dict[str, Array]:
    with trusting_no_parser("the archive"):
        archive = zipfile.ZipFile(contents.stream)
    names = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    for name in ("format" if "fill_value" not in names else "fill_value", "shape", "data"):
        if name not in names:
            held = ", ".join(map(quote, list(names)[:8])) or "nothing"
            raise ValueError(f"this is not a matrix from scipy.sparse.save_npz: it lacks {name!r}, and holds {held}")
    check_fits(sum(member.file_size for member in names.values()), "the archive")
    arrays = {}
    for name in (name for name in names if name in _OF_INTEGERS + _OTHERS or "_labels" in name):
        with trusting_no_parser(quote(name), "is damaged, or is no plain array"), archive.open(names[name]) as stream:
            arrays[name] = _read_array(stream, names[name].file_size)
        if name in _OF_INTEGERS and arrays[name].dtype.kind not in "iu":  # SciPy would round them.
            raise ValueError(f"{name!r} must hold integers, and is {arrays[name].dtype!s:.60}")
    return arrays


def _read_array(stream: IO[bytes], nbytes: int) -> Array:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded")
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != nbytes - stream.tell():  # NumPy would allocate it.
        raise ValueError(f"it claims the shape {shape!s:.60} of {dtype!s:.60}, and has {nbytes:,} bytes")
    if dtype.kind == "U" and len(shape) == 1:  # Text of a fixed width may be nearly all padding.
        return np.array([np.frombuffer(stream.read(dtype.itemsize), dtype).item() for _ in range(shape[0])], object)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _matrix(arrays: dict[str, Array], shape: tuple[int, int]) -> SparseMatrix:
    """SciPy's `load_npz` refuses other byte orders and writers, and trusts the indices."""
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
    if layout in ("csr", "csc"):
        rows = from_csr(indices[1], indices[0], data, shape=shape if layout == "csr" else shape[::-1])
        return rows if layout == "csr" else rows.T
    import scipy.sparse

    values = data.astype("float32" if data.dtype.name == "float16" else data.dtype.name, copy=False)
    return asmatrix(getattr(scipy.sparse, f"{layout}_array")((values, *indices), shape=shape)).astype(data.dtype.name)


def write(stream: IO[bytes], matrix: SparseMatrix, advance: Advance) -> None:
    """Write an archive that `scipy.sparse.load_npz` opens, and report the entries to `advance`."""
    arrays = _arrays_of(matrix)
    entries_per_byte = matrix.nnz / sum(array.nbytes for array in arrays.values())
    # Level 1 is several times as fast as NumPy's 6, for files a few percent larger.
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            advance(entries_per_byte * array.nbytes)


def _arrays_of(matrix: SparseMatrix) -> dict[str, Array]:
    """CSR where the entries are in row order, and otherwise COO, to keep the order."""
    shape, (row, col) = matrix.shape, matrix.coo()
    arrays: dict[str, Array] = {"shape": np.array(shape, np.int64), "_is_array": np.array(True)}
    # With far more rows than entries, row pointers would be most of the file.
    if shape[0] <= 4 * len(row) + 1024 and (row[1:] >= row[:-1]).all():
        indptr = np.zeros(shape[0] + 1, col.dtype if len(row) < 2**31 else np.int64)
        np.cumsum(np.bincount(row, minlength=shape[0]), out=indptr[1:])
        arrays |= {"format": np.array(b"csr"), "indptr": indptr, "indices": col}
    else:
        arrays |= {"format": np.array(b"coo"), "row": row, "col": col}
    arrays["data"] = matrix.values
    # SciPy passes over the arrays that it does not know.
    if matrix.is_pattern:
        arrays["pattern"] = np.array(True)
    for side, labels in matrix._labels.by_side().items():
        if labels.dtype.hasobject:  # NumPy would pickle these.
            arrays[f"{side}_labels_json"] = np.frombuffer(labels_to_json(labels), np.uint8)
        else:
            arrays[f"{side}_labels"] = labels
    return arrays
