"""The `.smtx` of the Deep Learning Matrix Collection: a size line, a line of row offsets, and a line of columns."""

import re

import numpy as np

from tilesparse.api.matrix.construct import from_csr
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.io.faults import blaming, check_size
from tilesparse.io.text.lines import CHUNK_CHARS, Block
from tilesparse.io.text.table import Table
from tilesparse.io.unpacking import Contents
from tilesparse.runtime.limits import MAX_DIMENSION


def has_marks(contents: Contents) -> bool:
    """Whether the file starts with a comment that names the format, or comma-separated sizes above plain offsets."""
    return contents.starts_with(rb"(\xef\xbb\xbf)?(%.*\.smtx|\d+, \d+, \d+\s*\n0 \d+[ \r\n])")


def read(contents: Contents) -> SparseMatrix:
    """Read an `.smtx` file as a pattern, since the format has no values."""
    head = contents.text.head_with("size line")
    rows, cols, nnz = head.sizes(0, "rows columns entries")
    check_size((rows, cols), nnz, f"line {head.lines[0]}: the matrix")
    if len(head.rows) != 2 + bool(nnz):
        raise head.fault(-1, "expected a size line, a line of row offsets and a line of columns, and nothing else")
    indptr = _numbers(head, 1, rows + 1, min(nnz + 1, MAX_DIMENSION))
    indices = _numbers(head, 2, nnz, cols) if nnz else np.empty(0, np.int32)
    with blaming(f"line {head.lines[1]}: "):
        return from_csr(indptr, indices, shape=(rows, cols))


def _numbers(head: Block, at: int, count: int, bound: int) -> Array:
    """Parse one line of `count` ids below `bound`, in parts, since Python strings take ten times the text's memory."""
    pieces = (piece[0].split() for piece in re.finditer(rf".{{1,{CHUNK_CHARS}}}\S*", head.rows[at]))
    parts = [Table([range(bound)]).columns(Block(cells, [head.lines[at]] * len(cells)))[0] for cells in pieces]
    if len(numbers := np.concatenate(parts)) != count:
        raise head.fault(at, f"the size line calls for {count:,} numbers here, and there are {len(numbers):,}")
    return numbers
