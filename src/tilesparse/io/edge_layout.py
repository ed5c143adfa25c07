"""Work out, from the top of an edge list, where its data starts and what its columns are.

Where two readings would give different matrices, the answer is an error that says how to settle it.
"""

import functools
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tilesparse.io.edge_columns import Columns, is_generic_name, names_both_ends, pick_columns
from tilesparse.io.edge_comments import commented_header
from tilesparse.io.edge_row_numbers import header_over_row_numbers, too_few_names
from tilesparse.io.lines import Block, quote
from tilesparse.io.table import (
    NETWORKX_ADVICE,
    SEPARATORS,
    Kind,
    Table,
    is_comma_number,
    is_number,
    split,
    without_remark,
)

_MOST_TITLES = 20
# A number with its currency or unit, as in $50, 50% or 5 kg.
_QUANTITY = re.compile(r"[^\w#]{0,3}\d[\d.,' ]*+\D{0,3}")
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_ADD_HEADER = "put a header such as 'source target weight' above the data, with the data's separator"


class Layout(NamedTuple):
    """How to read the edges. `body` is the first block without its titles and header."""

    table: Table
    columns: Columns
    header: list[str] | None
    header_line: int  # 0 without a header
    empty: list[int]  # columns that have no name, and must stay as empty as they begin
    body: Block


class _Start(NamedTuple):
    row: int  # the first edge
    separator: str | None
    header: list[str] | None = None
    header_line: int = 0  # if it is not the row above


def find_layout(head: Block, doubts: list[str], *, relabel: bool) -> Layout:
    """The layout of the edge list that begins with `head`."""
    if not head.rows:
        raise ValueError("the file holds no edges, only comments or empty lines")
    if not relabel:
        top = [without_remark(row) for row in head.rows[: _MOST_TITLES + 2]]
        head = head._replace(rows=top + head.rows[len(top) :])
    start, separator, header, header_line = (
        _numbered_start(head) or _named_header(head, relabel) or _unnamed_start(head, relabel)
    )
    body = head.after(start)
    if not body.rows:
        raise head.fault(-1, "the file holds no edges after its header")
    first = split(body.rows[0], separator)
    header_line = header_line or head.numbers[start - 1]
    if header is None:
        header_line, header = commented_header(body, separator, len(first), doubts) or (0, None)
    width = len(header or first)
    kinds: list[Kind] = ["text"] * width
    as_text = Table(
        tuple(kinds), f"{width} fields as on line {header_line or body.numbers[0]}", separator, remarks=not relabel
    )

    if header is None:
        columns, empty = _by_position(body, first, separator, relabel)
    else:
        cells = functools.cache(lambda: as_text.columns(body))
        columns = pick_columns(header, header_line, lambda at: _holds_numbers(cells()[at]))
        # Cells past the last name may be what a decimal comma or an unquoted name spilled into.
        empty = list(range(max(at for at, name in enumerate(header) if name) + 1, width))

    if not relabel:
        kinds[columns.source] = kinds[columns.target] = "id"
    if columns.weight is not None:
        kinds[columns.weight] = "number"
    table = replace(
        as_text,
        kinds=kinds,
        decimal_comma=columns.weight is not None and _has_decimal_commas(body, separator, columns.weight),
        id_advice="; use relabel if the ids are names, or start the line with # if it is no edge",
    )
    return Layout(table, columns, header, header_line, empty, body)


def _looks_numeric(field: str) -> bool:
    return is_number(field) or is_comma_number(field)


def _holds_numbers(cells: Iterable[str]) -> bool:
    """Whether the first cell is a number, or a third of the distinct ones are. So `NA` counts once."""
    distinct = [cell for cell in dict.fromkeys(map(str.strip, cells)) if cell]
    numeric = [_looks_numeric(cell) or _QUANTITY.fullmatch(cell) is not None for cell in distinct]
    return any(numeric) and (_looks_numeric(distinct[0]) or 3 * sum(numeric) >= len(numeric))


def _filled(row: str, separator: str | None) -> list[str]:
    return [field for field in split(row, separator) if field]


def _separator(row: str) -> str | None:
    """The separator under which a row starts with two numbers, or else the first that it contains."""
    for separator in (None, ";", ","):
        fields = _filled(row, separator)
        if len(fields) >= 2 and is_number(fields[0]) and is_number(fields[1]):
            return separator
    unquoted = re.sub('"[^"]*"', "_", row)
    return next((separator for separator in SEPARATORS if len(_filled(unquoted, separator)) > 1), None)


def _starts_with_ids(row: str) -> bool:
    fields = _filled(row, _separator(row))
    return len(fields) >= 2 and is_number(fields[0]) and is_number(fields[1])


def _numbered_start(head: Block) -> _Start | None:
    """For a file whose first column numbers the rows and has no name."""
    for at, row in enumerate(head.rows[: _MOST_TITLES + 2]):
        separator = _separator(row)
        fields = split(row, separator)
        if len(fields) > 2 and re.fullmatch("[0-9]{1,18}", fields[0]):
            above = [(head.numbers[at - 1], head.rows[at - 1])] if at else []
            previous = above[0][0] if at else 0
            above += [comment for comment in head.comments if previous < comment[0] < head.numbers[at]][-1:]
            for line, text in above:
                if header := header_over_row_numbers(head.after(at), separator, line, text):
                    _check_titles(head, at - (line == previous), separator, len(header))
                    return _Start(at, separator, header, line)
        if _starts_with_ids(row) and row[0] not in " \t,;":  # pandas' column numbers follow an empty cell
            break
    return None


def _named_header(head: Block, relabel: bool) -> _Start | None:
    """For a file in which a row near the top has the usual names for both ends of an edge."""
    for at, row in enumerate(head.rows[: _MOST_TITLES + 1]):
        if _starts_with_ids(row):
            return None
        for separator in SEPARATORS:
            header = split(row, separator)
            if not names_both_ends(header) or any(map(is_number, header)):
                continue
            if separator is None and re.search("[,;]", row):
                continue
            below = head.rows[at + 1] if at + 1 < len(head.rows) else row
            if len(split(below, separator)) != len(header):
                if len(split(below, _separator(below))) == len(header):
                    separator = _separator(below)
                elif separator is None and len(header) > 3:
                    continue  # a title such as "Flights from Oslo to Rome"
            if relabel:
                _check_titles(head, at, separator, len(_filled(row, separator)))
            return _Start(at + 1, separator, header)
    return None


def _check_titles(head: Block, count: int, separator: str | None, width: int) -> None:
    for at, row in enumerate(head.rows[:count]):
        if len(_filled(row, separator)) == width:
            raise head.fault(
                at,
                f"{quote(row.strip())} may be an edge or a title above the header on line "
                f"{head.numbers[count]}; start a title with #, and keep edges below the header",
            )


def _unnamed_start(head: Block, relabel: bool) -> _Start:
    """For a file whose header is missing or has other names."""
    top = head.rows[: _MOST_TITLES + 2]
    first = next((at for at, row in enumerate(top) if _starts_with_ids(row)), None)
    if first == 0:
        return _Start(0, _separator(top[0]))
    numeric = first is not None and (not relabel or all(map(_starts_with_ids, head.rows[first : first + 1000])))
    if first is not None and numeric and (start := _start_of_numbers(head, first)):
        return start
    # Without relabel, reading from the top runs into the first row that is no edge, and reports it.
    return _start_of_names(head) if relabel else _Start(0, _separator(top[first or 0]))


def _start_of_numbers(head: Block, first: int) -> _Start | None:
    """Take the rows above row `first` for titles and perhaps a header, unless one could be an edge."""
    separator = _separator(head.rows[first])
    width = len(_filled(head.rows[first], separator))
    *titles, last = head.rows[:first]
    for title in (_filled(row, separator) for row in titles):
        if len(title) == width or any(map(is_number, title[:2])):
            return None
    header = split(last, "\t" if separator is None and "\t" in last else separator)
    names = [name for name in header if name]
    is_header = len(names) == width or (len(header) == width and len(names) > 1)
    if any(map(is_number, names if is_header else names[:2])):
        return None
    if not is_header and len(names) > 1 and separator is not None:
        raise head.fault(first, too_few_names(width, len(names), head.numbers[first - 1]))
    return _Start(first, separator, header if is_header else None)


def _start_of_names(head: Block) -> _Start:
    separator = _separator(head.rows[0])
    if len(head.rows) == 1:
        return _Start(0, separator)
    first, second = split(head.rows[0], separator), split(head.rows[1], separator)
    if separator is None and _separator(head.rows[1]) is not None and not _looks_numeric(second[-1]):
        raise head.fault(0, f"{quote(head.rows[0])} lacks the next line's separator; start a title with #")
    if len(first) == len(second) > 2 and not any(map(_looks_numeric, first)) and _looks_numeric(second[-1]):
        return _Start(1, separator, first)
    if len(first) >= 2 and is_generic_name(first[0]) and is_generic_name(first[1]):
        later = {field for row in head.rows[1:] for field in split(row, separator)}
        if later.isdisjoint(first[:2]):
            raise head.fault(
                0,
                f"{quote(head.rows[0].strip())} may be a header or an edge; start a header with #, "
                f"or else {_ADD_HEADER}",
            )
    return _Start(0, separator)


def _by_position(body: Block, first: list[str], separator: str | None, relabel: bool) -> tuple[Columns, list[int]]:
    filled = [at for at, field in enumerate(first) if field]
    found = quote(body.rows[0].strip())
    if len(filled) < 2:
        raise body.fault(
            0,
            f"expected two ids separated by blanks, tabs, commas or semicolons, and found {found}; "
            "if that is a title, start it with #",
        )
    if len(filled) > 3:
        if "{" in body.rows[0]:
            advice = NETWORKX_ADVICE
        elif not is_number(first[filled[0]]) and separator is None:
            advice = "start a title with #, and put double quotes around a name with a blank in it"
        else:
            advice = f"to pick the columns, {_ADD_HEADER}"
        if separator == "," and len(filled) == 4 and first[filled[3]].isdigit():
            advice += "; if a weight has a decimal comma, write a point"
        raise body.fault(0, f"expected two ids and perhaps a weight, found {len(filled)} fields in {found}; {advice}")
    if filled[1] != filled[0] + 1:
        raise body.fault(0, f"an id is empty in {found}")
    if relabel and separator == "," and re.fullmatch(r"\S+\s+\S+\s+[+-]?\d+,\d+\s*", body.rows[0]):
        raise body.fault(
            0, f"the comma in {found} may be a separator or a decimal comma; write a point, or {_ADD_HEADER}"
        )
    widths = {len(split(row, separator)) for row in body.rows[1:4]}
    if len(first) == 3 and all(field.isdigit() for field in first) and widths == {2}:
        raise body.fault(
            1,
            f"found 2 fields after the 3 in {found}; either a weight is missing, or line {body.numbers[0]} "
            "is the size line of a Matrix Market file without its banner",
        )
    columns = Columns(filled[0], filled[1], filled[2] if len(filled) == 3 else None)
    return columns, [at for at, field in enumerate(first) if not field]


def _has_decimal_commas(body: Block, separator: str | None, column: int) -> bool:
    """Whether some weight has a comma that cannot be grouping thousands, and none has a point."""
    rows = [row for row in body.rows if "," in row and (separator != "," or '"' in row)][:1000]
    weights = [field for row in rows for field in split(row, separator)[column : column + 1]]
    if not any(
        is_comma_number(weight) and weight.count(",") == 1 and not _GROUPED_THOUSANDS.fullmatch(weight)
        for weight in weights
    ):
        return False
    return not any("." in field for row in body.rows for field in split(row, separator)[column : column + 1])
