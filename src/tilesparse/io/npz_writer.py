"""Writing SciPy's `.npz`: CSR where the entries are in row order, and otherwise COO, to keep the order."""

import zipfile
from typing import IO

import numpy as np

from tilesparse.api.labels import labels_to_json
from tilesparse.api.matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.runtime.progress import Advance


def write_npz(stream: IO[bytes], matrix: SparseMatrix, advance: Advance) -> None:
    """Write an archive that `scipy.sparse.load_npz` opens, and report the entries to `advance`."""
    arrays = _arrays(matrix)
    entries_per_byte = matrix.nnz / sum(array.nbytes for array in arrays.values())
    # Level 1 is several times as fast as NumPy's 6, for files a few percent larger.
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            advance(entries_per_byte * array.nbytes)


def _arrays(matrix: SparseMatrix) -> dict[str, Array]:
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
