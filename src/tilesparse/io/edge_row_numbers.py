"""R, pandas and spreadsheets number the rows in a first column that has no name, and would pass for the source."""

import re

from tilesparse.io.edge_columns import names_two_nodes
from tilesparse.io.lines import Block, quote
from tilesparse.io.table import is_comma_number, is_number, split

_ROWS_COMPARED = 1000


def header_over_row_numbers(body: Block, separator: str | None, line: int, text: str) -> list[str] | None:
    """The header, if `text` on `line` names all columns of `body` but a first of row numbers.

    A title of as many words, or a header without a name for the weight, can look alike and is then refused.
    """
    row = body.rows[0]
    fields = split(row, separator)
    commented = text.lstrip().startswith(("#", "%"))
    names = split(text.lstrip("#% \t,;"), separator or ("\t" if "\t" in text else None))
    if len(names) != len(fields) - 1 or not (all(names) and all(fields[:3])):
        return None
    # What stands in the place of the first column's name.
    gap = "" if row[0].isspace() or not (match := re.match(r"#?[\t,;]| (?=[^\s#%])", text)) else match[0]
    if gap and names == [str(at) for at in range(len(names))]:
        raise ValueError(
            f"line {line}: {quote(text)} looks like the column numbers that pandas writes beside its index; "
            "write an edge list with index=False and header=False"
        )
    if any(map(is_number, names)) or gap in (",", ";"):
        return None
    as_r_quotes = text.startswith('"') and row.startswith('"')
    if gap in ("\t", "#,", "#;") or (as_r_quotes and '"' not in row[len(fields[0]) + 2 :]):
        return ["", *names]
    if gap != " " and not fields[2].isdigit() and (is_number(fields[2]) or is_comma_number(fields[2])):
        return None  # the third field is no id
    firsts = [first for row in body.rows[:_ROWS_COMPARED] for first in split(row, separator)[:1]]
    counted = fields[0] in ("0", "1") and firsts == [str(int(fields[0]) + at) for at in range(len(firsts))]
    if counted and (gap or as_r_quotes):
        return ["", *names]
    like_a_header = names_two_nodes(names) if commented else line + 1 == body.numbers[0]
    if gap or (like_a_header and len(set(firsts)) == len(firsts)):
        raise body.fault(0, too_few_names(len(fields), len(names), line))
    return None


def too_few_names(fields: int, names: int, line: int) -> str:
    """The complaint about a first edge that does not fit the line above it."""
    return (
        f"found {fields} fields under the {names} names on line {line}; name every column, and a first one of "
        "row numbers 'index'; or start a title with #, and write a decimal comma as a point"
    )
