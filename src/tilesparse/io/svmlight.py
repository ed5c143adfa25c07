"""svmlight and LIBSVM: a line is a row, with its label and then `column:value` pairs."""

import re

import numpy as np

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.io.text.entries import Collector
from tilesparse.io.text.table import Table, is_number
from tilesparse.io.unpacking import Contents
from tilesparse.runtime.limits import MAX_DIMENSION

_ROW = re.compile(r"\s*+(?:[\d.,eE+-]++\s++)?(?:qid:\S++\s*+)?(?:\d++:[\w.+-]++\s*+)*+(?:#.*)?|\s*+[\d.,eE+-]++\s*+")


def has_marks(contents: Contents) -> bool:
    rows = contents.text.head.rows[:20]
    return all(map(_ROW.fullmatch, rows)) and any(":" in row.partition("#")[0] for row in rows)


def read(contents: Contents) -> SparseMatrix:
    """Labels and `qid` are left out. Columns count from 1, unless there is a 0 or a comment says otherwise."""
    text, options, collector, rows = contents.text, contents.options, Collector(0), 0
    table = Table([range(bool(options.one_based), MAX_DIMENSION), "number"], "2 fields as in column:value", ":")
    for block in map(text.sift, text.chunks()):
        lines = [row.partition("#")[0].split() for row in block.rows]
        for at, fields in enumerate(lines):
            if fields and ":" not in fields[0] and not is_number(fields.pop(0).rpartition(",")[2]):
                raise block.fault(at, "expected a number as the label, and then column:value pairs")
            if fields and fields[0].startswith("qid:"):
                del fields[0]
        pairs = block.cells(lines)
        row = np.repeat(np.arange(rows, rows := rows + len(lines), dtype=np.int32), [len(each) for each in lines])
        collector.add(pairs.lines, row, *table.columns(pairs))
    listed = collector.take(is_weighted=True)
    is_declared = any("Column indices are zero-based" in comment for _, comment in text.head_with("rows").comments)
    if options.one_based is None and not is_declared and listed.col.all():
        listed.col[:] -= 1
    return listed.matrix((rows, int(listed.col.max(initial=-1)) + 1))
