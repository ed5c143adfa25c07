"""Writing Matrix Market: coordinate and general, so that order, duplicates and stored zeros survive."""

import io
import os
import re
from typing import IO

import numpy as np

from tilesparse.api.labels import labels_to_json
from tilesparse.api.matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.io.matrix_market import LABEL_MARKS
from tilesparse.runtime.headroom import THREAD_BYTES, has_room
from tilesparse.runtime.progress import Advance

BLOCK_ENTRIES = 1 << 18  # about 10 MB of text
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
    # SciPy starts a thread for each processor, and hangs if one is refused.
    has_threads = has_room((os.cpu_count() or 1) * (THREAD_BYTES + _THREAD_HEAP))
    step = BLOCK_ENTRIES if has_threads else _PYTHON_ENTRIES
    for part in (slice(start, start + step) for start in range(0, len(row), step)):
        block = row[part], col[part], None if values is None else values[part].astype(_WIDE_TYPES[values.dtype.kind])
        stream.write(_printed_by_scipy(matrix.shape, *block) if has_threads else _printed_by_python(*block))
        advance(len(row[part]))


def _printed_by_scipy(shape: tuple[int, int], row: Array, col: Array, values: Array | None) -> bytes:
    """SciPy prints the shortest exact digits ten times as fast as Python does. Its header is dropped."""
    import scipy.io
    import scipy.sparse

    text = io.BytesIO()
    block = scipy.sparse.coo_array((np.ones(len(row)) if values is None else values, (row, col)), shape, copy=True)
    scipy.io.mmwrite(text, block, field="pattern" if values is None else None, symmetry="general")
    return re.sub(rb"\A(%.*\n)*.*\n", b"", text.getvalue(), count=1)


def _printed_by_python(row: Array, col: Array, values: Array | None) -> bytes:
    columns = [row + 1, col + 1]
    if values is not None:
        columns += [values.real, values.imag] if values.dtype.kind == "c" else [values]
    line = " ".join(["{}"] * len(columns)) + "\n"
    return "".join(map(line.format, *(column.tolist() for column in columns))).encode()
