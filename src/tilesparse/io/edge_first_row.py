"""In a list without a known header, the first row may still be no edge: a count, or a header of another kind.

Where the rest of the file all but proves that, the list is refused. Where it only suggests it, the row is read
as an edge and the reader says so.
"""

import re

import numpy as np

from tilesparse.io.edge_layout import Layout
from tilesparse.io.lines import quote
from tilesparse.io.records import CooArrays
from tilesparse.io.table import is_number

_DIGITS = re.compile("[0-9]{1,18}")
# In a shorter file, a first edge stands out from the others too often by chance.
_FEWEST_COUNTED_EDGES = 5
_FEWEST_NUMBERED_EDGES = 3
_ROWS_COMPARED = 1000
# In a sorted list, or one numbered by first appearance, the edge after "0 1" has an end up to this.
_NEXT_NEW_ID = 3
_ADVICE = "start it with '# ' if it is a header, or put the header 'source target' above it if it is an edge"


def check_first_row(layout: Layout, listed: CooArrays, base: int, doubts: list[str]) -> None:
    """Refuse or doubt the first row of a list that has no header. Its ids were counted from `base`."""
    first = _filled(layout, 0)
    if all(map(_DIGITS.fullmatch, first)):
        _check_no_size_line(layout, first, listed, base)
    if first in (["0", "1"], ["0", "1", "2"]):
        cause = "may be the column numbers that pandas writes" if _stands_out_as_numbering(layout) else None
    else:
        cause = "may be a header, since neither name comes again" if _stands_out_as_names(first, listed) else None
    if cause is not None:
        row = quote(layout.body.rows[0].strip())
        doubts.append(f"line {layout.body.numbers[0]}: {row} was read as an edge, but {cause}; {_ADVICE}")


def _filled(layout: Layout, row: int) -> list[str]:
    return [field for field in layout.table.fields(layout.body.rows[row]) if field]


def _stands_out_as_numbering(layout: Layout) -> bool:
    """For a first row "0 1" or "0 1 2". Above ids that are no plain integers, it is refused."""
    below = [_filled(layout, row) for row in range(1, min(len(layout.body.rows), _ROWS_COMPARED))]
    unlike = [not any(field.lstrip("+-").isdigit() for field in column) for column in zip(*below, strict=False)]
    if any(unlike[:2]):
        row = quote(layout.body.rows[0].strip())
        raise layout.body.fault(0, f"{row} looks like the column numbers that pandas writes; {_ADVICE}")
    if len(below) < _FEWEST_NUMBERED_EDGES:
        return False
    if any(unlike):
        return True
    ends = below[0][:2]
    return ends == ["0", "1"] or not any(_DIGITS.fullmatch(end) and int(end) <= _NEXT_NEW_ID for end in ends)


def _stands_out_as_names(first: list[str], listed: CooArrays) -> bool:
    """Whether the row is two words that no other edge has, in a list where such edges are the exception."""
    if listed.labels is None or listed.values is not None or any(map(is_number, first)):
        return False
    degrees = np.bincount(listed.row, minlength=len(listed.labels))
    degrees += np.bincount(listed.col, minlength=len(listed.labels))
    single = degrees == 1
    apart = single[listed.row] & single[listed.col]
    return bool(apart[0] and 2 * np.count_nonzero(apart) < len(apart))


def _check_no_size_line(layout: Layout, first: list[str], listed: CooArrays, base: int) -> None:
    """Refuse a first row that describes the rest exactly, as "rows columns entries" or "nodes edges"."""
    others = len(listed.row) - 1
    if not 0 < int(first[-1]) == others:
        return
    ends = [listed.row[1:], listed.col[1:]]
    if listed.labels is None:
        ends = [ids.astype(np.int64) + base for ids in ends]
    elif listed.labels.dtype.kind == "i":
        ends = [listed.labels[ids] for ids in ends]
    else:
        return
    lowest = min(1, *(int(ids.min()) for ids in ends))
    rows, cols = (int(ids.max()) + 1 - lowest for ids in ends)
    if len(first) == 3 and rows <= int(first[0]) and cols <= int(first[1]):
        reading = "the size line of a Matrix Market file without its banner; restore the banner"
    elif len(first) == 2 and others >= _FEWEST_COUNTED_EDGES and max(rows, cols) <= int(first[0]):
        reading = "a count of the nodes and edges; start it with #"
    else:
        return
    raise layout.body.fault(
        0, f"{quote(' '.join(first))} looks like {reading}, or put a header above it if it is an edge"
    )
