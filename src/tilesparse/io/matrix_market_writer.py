"""Writing Matrix Market: coordinate and general, so that order, duplicates and stored zeros survive."""

import io
from typing import IO

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.matrix_market_labels import label_lines
from tilesparse.io.records import CooArrays
from tilesparse.runtime.progress import Advance

# About 10 MB of text at a time.
BLOCK_ENTRIES = 1 << 18
_FIELDS = {"b": "integer", "i": "integer", "u": "integer", "f": "real", "c": "complex"}
# A float32 is written as the float64 that equals it: its own shortest digits read back as another number.
_WIDE_TYPES = {"b": np.int64, "i": np.int64, "u": np.uint64, "f": np.float64, "c": np.complex128}


def write_matrix_market(stream: IO[bytes], matrix: CooArrays, advance: Advance) -> None:
    """Write the entries in order, and report them to `advance`."""
    (rows, cols), row, col, values, labels = matrix
    field = "pattern" if values is None else _FIELDS[values.dtype.kind]
    if values is not None and values.dtype.kind == "u" and int(values.max(initial=0)) >= 2**63:
        field = "unsigned-integer"  # Fewer readers know this word, but under `integer` they would overflow.
    stream.write(f"%%MatrixMarket matrix coordinate {field} general\n".encode())
    if labels is not None:
        stream.writelines(label_lines(labels))
    stream.write(f"{rows} {cols} {len(row)}\n".encode())
    for start in range(0, len(row), BLOCK_ENTRIES):
        part = slice(start, start + BLOCK_ENTRIES)
        stream.write(_lines(matrix.shape, row[part], col[part], None if values is None else values[part]))
        advance(len(row[part]))


def _lines(shape: tuple[int, int], row: Array, col: Array, values: Array | None) -> bytes:
    """SciPy prints the shortest exact digits ten times as fast as Python does. Its header is dropped."""
    import scipy.io
    import scipy.sparse

    wide = np.ones(len(row)) if values is None else values.astype(_WIDE_TYPES[values.dtype.kind])
    if values is not None and not np.array_equal(wide, values, equal_nan=True):
        raise ValueError(f"Matrix Market would round these {values.dtype} values; save them as .npz")
    text = io.BytesIO()
    block = scipy.sparse.coo_array((wide, (row, col)), shape=shape, copy=True)
    scipy.io.mmwrite(text, block, field="pattern" if values is None else None, symmetry="general")
    text.seek(0)
    while text.readline().startswith(b"%"):
        pass
    return text.read()
