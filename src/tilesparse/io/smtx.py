"""The `.smtx` of the Deep Learning Matrix Collection: a size line, a line of row offsets, and a line of columns."""

import re

import numpy as np

from tilesparse.api.construct import from_csr
from tilesparse.api.matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.io.faults import blaming, check_size
from tilesparse.io.options import Options
from tilesparse.io.text.lines import CHUNK_CHARS, Block
from tilesparse.io.text.table import Table
from tilesparse.io.unpacking import Contents
from tilesparse.runtime.limits import MAX_DIMENSION


def has_marks(contents: Contents) -> bool:
    """A comment that names the format, or sizes with commas above offsets without."""
    return re.match(rb"(\xef\xbb\xbf)?(%.*\.smtx|\d+, \d+, \d+\s*\n0 \d+[ \r\n])", contents.start) is not None


def read(contents: Contents, options: Options) -> SparseMatrix:
    """A pattern."""
    head = contents.text.head
    if not head.rows:
        raise ValueError("the file has no size line")
    rows, cols, nnz = head.sizes(0, "rows columns entries")
    check_size((rows, cols), nnz, f"line {head.lines[0]}: the matrix")
    if len(head.rows) != 2 + bool(nnz):
        raise head.fault(-1, "expected a size line, a line of row offsets and a line of columns, and nothing else")
    indptr = _numbers(head, 1, rows + 1, min(nnz + 1, MAX_DIMENSION))
    indices = _numbers(head, 2, nnz, cols) if nnz else np.empty(0, np.int32)
    with blaming(f"line {head.lines[1]}: "):
        return from_csr(indptr, indices, shape=(rows, cols))


def _numbers(head: Block, at: int, count: int, bound: int) -> Array:
    """A long line is taken in pieces, since its numbers take ten times the room as Python's strings."""
    parts = []
    for piece in re.finditer(rf".{{1,{CHUNK_CHARS}}}\S*", head.rows[at]):
        cells = Block([piece[0]], [head.lines[at]]).cells([piece[0].split()])
        parts.append(Table([range(bound)]).columns(cells)[0])
    if len(numbers := np.concatenate(parts)) != count:
        raise head.fault(at, f"the size line calls for {count:,} numbers here, and there are {len(numbers):,}")
    return numbers
