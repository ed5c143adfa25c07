"""NeutronSparseLite's folders: the three arrays of a square CSR matrix, each in a file without a header."""

from pathlib import Path

import numpy as np

from tilesparse.api.matrix.construct import from_csr
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.io.faults import blaming, check_size, quote
from tilesparse.io.unpacking import Contents
from tilesparse.runtime.limits import check_fits

_TYPES = {"_csr_crow_indices.bin": "<i8", "_csr_col_indices.bin": "<i8", "_csr_values.bin": "<f4"}


def matrix_name(path: Path) -> str | None:
    """The NAME in `NAME_csr_values.bin` and its two companions, or None for another file."""
    return next((path.name.removesuffix(end) for end in _TYPES if path.name.endswith(end)), None)


def has_marks(contents: Contents) -> bool:
    return contents.path.is_dir() or matrix_name(contents.path) is not None


def read(contents: Contents) -> SparseMatrix:
    """The one matrix in a folder, or the matrix that one of its three files belongs to."""
    path = contents.path
    folder, members = (path, path.iterdir()) if path.is_dir() else (path.parent, [path])
    names = sorted({name for each in members if (name := matrix_name(each)) is not None and name[:2] != "._"})
    if not names:
        raise ValueError(f"this is a folder without {', '.join(f'NAME{end}' for end in _TYPES)}, or none of those")
    if len(names) > 1:
        raise ValueError(f"the folder holds several matrices ({', '.join(map(quote, names[:5]))}); name a file of one")
    files = {folder / f"{names[0]}{end}": np.dtype(dtype) for end, dtype in _TYPES.items()}
    for file, dtype in files.items():
        if (size := file.stat().st_size) % dtype.itemsize:
            raise ValueError(f"{quote(file.name)} has {size:,} bytes; it was cut short, or is not of {dtype.name}")
    check_fits(sum(file.stat().st_size for file in files), "the matrix")
    indptr, indices, values = (np.fromfile(file, dtype) for file, dtype in files.items())
    check_size(shape := (max(len(indptr) - 1, 0),) * 2, len(indices), "the matrix")
    bits = values[:: len(values) // 65536 + 1].view("<i4")  # An ordinary NaN's bits are not a small integer's.
    is_small = (bits != 0) & (bits > -(2**22)) & (bits < 2**23)
    if 2 * np.count_nonzero(is_small) > np.count_nonzero(bits) and contents.options.format is None:
        cause = "most values are subnormal or NaN, as int32 would be if it were read as float32"
        raise ValueError(f"{cause}; write them as float32, or pass format='csr-folder' if they are")
    with blaming(f"in the square matrix {quote(names[0])}, "):
        return from_csr(indptr, indices, values, shape=shape)
