"""Edge lists: two ids and perhaps a weight on each line."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.edge_comments import edge_like_comment
from tilesparse.io.edge_first_row import check_first_row
from tilesparse.io.edge_labels import Labeller
from tilesparse.io.edge_layout import Layout, find_layout
from tilesparse.io.edge_names import doubt_names
from tilesparse.io.lines import Block, LineIndex, quote
from tilesparse.io.records import CooArrays, check_size, join, mirrored
from tilesparse.io.table import Table, first_bad_id
from tilesparse.runtime.limits import MAX_DIMENSION, check_fits

_SNAP_COUNT = re.compile(r"#\s*Nodes:\s*\d+\s+Edges:\s*(\d{1,18})\b")
_KONECT_KIND = re.compile(r"%\s*(sym|asym|bip)\s")
_KONECT_COUNT = re.compile(r"%\s*(\d{1,18})\s+\d+\s+\d+\s*$")


def read_edge_list(
    head: Block, rest: Iterator[Block], doubts: list[str], *, one_based: bool, symmetric: bool, relabel: bool
) -> CooArrays:
    """`u v` is entry `(u, v)` of a square matrix."""
    if one_based and relabel:
        raise ValueError("one_based and relabel exclude each other: relabel numbers the nodes itself")
    layout = find_layout(head, doubts, relabel=relabel)
    table, (source, target, weight) = layout.table, layout.columns
    labeller, lines = Labeller(layout.header or []), LineIndex()
    rows, cols, weights = [], [], []
    count, size, largest_at = 0, 0, 0
    comment_among_edges, lost_edge = None, None
    top = {text for number, text in head.comments if number < layout.body.numbers[0]}
    for block in itertools.chain([layout.body], rest):
        inner = (number for number, _ in block.comments if number > layout.body.numbers[0])
        comment_among_edges = comment_among_edges or next(inner, None)
        if relabel and not lost_edge and (lost_edge := edge_like_comment(block, table, layout.header_line, top)):
            doubts.append(lost_edge)
        if not block.rows:
            continue
        columns = table.columns(block)
        _check_empty_columns(layout, block, columns)
        if relabel:
            row, col = labeller.number(block, columns[source], columns[target])
            _check_no_second_header(layout, block, labeller.rows_of_header_words(row, col))
            lines.add(block)
        else:
            row, col = (_ids(table, block, columns[at], at, int(one_based)) for at in (source, target))
        larger = np.maximum(row, col)
        if larger.max() >= size:
            size, largest_at = int(larger.max()) + 1, block.numbers[int(larger.argmax())]
        rows.append(row)
        cols.append(col)
        if weight is not None:
            weights.append(columns[weight].copy())
        count += len(row)
        check_fits(8 * count, f"line {block.numbers[-1]}: the matrix so far")

    check_size((size, size), count, f"line {largest_at}: with an id this large and no relabel, the matrix")
    _check_promised_count(layout.body, count)
    labels = labeller.labels(comment_among_edges) if relabel else None
    listed = CooArrays((size, size), join(rows), join(cols), join(weights) if weights else None, labels)
    if labels is not None and labels.dtype.kind == "O":
        doubts += doubt_names(labeller.names(), listed.row, listed.col, lines)
    if layout.header is None:
        check_first_row(layout, listed, int(one_based), doubts)
    return mirrored(listed) if symmetric else listed


def _ids(table: Table, block: Block, ids: Array, column: int, base: int) -> Array:
    bad = first_bad_id(ids, base, MAX_DIMENSION - 1 + base)
    if bad is None:
        return (ids - base).astype(np.int32)
    if ids[bad] != np.floor(ids[bad]):
        cause = "is not a whole number; use relabel if the ids are names"
    elif ids[bad] == 0:
        cause = "is out of range: with one_based, ids count from 1"
    elif ids[bad] < 0:
        cause = "is negative; use relabel to number the nodes afresh"
    else:
        cause = f"is past the limit of {MAX_DIMENSION:,} nodes; use relabel to number the nodes afresh"
    raise block.fault(bad, f"the id {quote(table.field(block, bad, column))} {cause}")


def _check_empty_columns(layout: Layout, block: Block, columns: list[Array]) -> None:
    for at in layout.empty:
        if "".join(columns[at]).strip():
            row = next(row for row, field in enumerate(columns[at]) if field.strip())
            raise block.fault(
                row, f"column {at + 1} holds {quote(columns[at][row])}, and is empty at the top of the file"
            )


def _check_no_second_header(layout: Layout, block: Block, suspects: list[int]) -> None:
    """Files joined end to end repeat their header, whose words would pass for names."""
    header = {name.casefold() for name in layout.header or []}
    for row in suspects:
        if header <= {"", *map(str.casefold, layout.table.fields(block.rows[row]))}:
            raise block.fault(row, "the header comes again among the edges; remove it")


def _check_promised_count(body: Block, count: int) -> None:
    """SNAP and KONECT state the number of edges in a comment: the only sign that a list was cut short."""
    comments = [(number, text.strip()) for number, text in body.comments if number < body.numbers[0]]
    konect = bool(comments) and _KONECT_KIND.match(comments[0][1]) is not None
    for number, text in comments:
        match = (_KONECT_COUNT if konect else _SNAP_COUNT).match(text)
        if match and count < int(match[1]):
            raise ValueError(
                f"line {number}: this comment promises {int(match[1]):,} edges, and the file has {count:,}; "
                "it was cut short, or else the comment should be removed"
            )
