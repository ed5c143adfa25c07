"""Adjacency lists, as NetworkX and LightGCN write them: a line is a row's id, and then its columns."""

import re

import numpy as np

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.io.text.nodes import Nodes
from tilesparse.io.text.table import Table, find_separator, split, without_remark
from tilesparse.io.unpacking import Contents


def read(contents: Contents) -> SparseMatrix:
    """Read an adjacency list. A node that is alone on its line has no entries, but counts in the shape."""
    text, options, nodes = contents.text, contents.options, Nodes(contents.options)
    separator = find_separator([row for row in text.head_with("rows").rows if re.search(r"\S[\s,;]++\S", row)])
    table = Table([nodes.kind], id_advice=nodes.advice)
    for block in map(text.sift, text.chunks()):
        rows = [split(without_remark(row), separator) for row in block.rows]
        rows = [[row[0], *filter(None, row[1:])] if row else [""] for row in rows]
        lengths = np.array([len(row) - 1 for row in rows], np.int64)
        cells, is_column = block.cells(rows), np.ones(len(rows) + lengths.sum(), bool)
        is_column[np.cumsum(lengths + 1) - lengths - 1] = False
        ids = nodes.number(np.array(cells.rows, object), is_column) if options.relabel else table.columns(cells)[0]
        nodes.least_shape = max(nodes.least_shape[0], int(ids[~is_column].max(initial=-1)) + 1), 0
        nodes.collector.add(np.repeat(block.lines, lengths).tolist(), ids[~is_column].repeat(lengths), ids[is_column])
    listed = nodes.take(is_weighted=False)
    return nodes.matrix(listed.mirrored(once=True) if options.symmetric else listed)
