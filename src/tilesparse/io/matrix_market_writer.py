"""Writing Matrix Market: coordinate and general, so that order, duplicates and stored zeros survive."""

import io
import os
from typing import IO

import numpy as np

from tilesparse.api.labels import labels_to_json
from tilesparse.api.matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.io.matrix_market import LABEL_MARKS
from tilesparse.runtime.headroom import THREAD_BYTES, has_room
from tilesparse.runtime.progress import Advance

# About 10 MB of text at a time.
BLOCK_ENTRIES = 1 << 18
_PIECE = 960  # of the labels. The format allows lines of 1,024 characters.
_PYTHON_ENTRIES = 1 << 12  # As Python objects they take ten times the room of their text.
_THREAD_HEAP = 128 << 20  # what the C library reserves when a thread first allocates
_FIELDS = {"b": "integer", "i": "integer", "u": "integer", "f": "real", "c": "complex"}
# A float32 is written as the float64 that equals it: its own shortest digits read back as another number.
_WIDE_TYPES = {"b": np.int64, "i": np.int64, "u": np.uint64, "f": np.float64, "c": np.complex128}


def write_matrix_market(stream: IO[bytes], matrix: SparseMatrix, advance: Advance) -> None:
    """Write the entries in order, and report them to `advance`."""
    (rows, cols), (row, col), values = matrix.shape, matrix.coo(), None if matrix.is_pattern else matrix.values
    field = "pattern" if values is None else _FIELDS[values.dtype.kind]
    if values is not None and values.dtype.kind == "u" and int(values.max(initial=0)) >= 2**63:
        field = "unsigned-integer"  # Fewer readers know this word, but under `integer` they would overflow.
    stream.write(f"%%MatrixMarket matrix coordinate {field} general\n".encode())
    for side, labels in matrix._labels.by_side().items():
        mark, text = LABEL_MARKS[side].encode(), labels_to_json(labels)
        stream.writelines(b"%s%s|\n" % (mark, text[at : at + _PIECE]) for at in range(0, len(text), _PIECE))
    stream.write(f"{rows} {cols} {len(row)}\n".encode())
    for start in range(0, len(row), BLOCK_ENTRIES):
        part = slice(start, start + BLOCK_ENTRIES)
        stream.write(_lines(matrix.shape, row[part], col[part], None if values is None else values[part]))
        advance(len(row[part]))


def _lines(shape: tuple[int, int], row: Array, col: Array, values: Array | None) -> bytes:
    wide: Array | None = None if values is None else values.astype(_WIDE_TYPES[values.dtype.kind])
    # SciPy starts a thread for each processor, and hangs if one is refused.
    if has_room((os.cpu_count() or 1) * (THREAD_BYTES + _THREAD_HEAP)):
        return _printed_by_scipy(shape, row, col, wide)
    return _printed_by_python(row, col, wide)


def _printed_by_scipy(shape: tuple[int, int], row: Array, col: Array, values: Array | None) -> bytes:
    """SciPy prints the shortest exact digits ten times as fast as Python does. Its header is dropped."""
    import scipy.io
    import scipy.sparse

    text = io.BytesIO()
    block = scipy.sparse.coo_array((np.ones(len(row)) if values is None else values, (row, col)), shape, copy=True)
    scipy.io.mmwrite(text, block, field="pattern" if values is None else None, symmetry="general")
    text.seek(0)
    while text.readline().startswith(b"%"):
        pass
    return text.read()


def _printed_by_python(row: Array, col: Array, values: Array | None) -> bytes:
    columns = [row + 1, col + 1]
    if values is not None:
        columns += [values.real, values.imag] if values.dtype.kind == "c" else [values]
    line = " ".join(["{}"] * len(columns)) + "\n"
    text = io.BytesIO()
    for start in range(0, len(row), _PYTHON_ENTRIES):
        numbers = [column[start : start + _PYTHON_ENTRIES].tolist() for column in columns]
        text.write("".join(map(line.format, *numbers)).encode())
    return text.getvalue()
