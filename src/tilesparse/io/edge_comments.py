"""A comment in an edge list may be more: its header, or with relabel an edge from a name such as `#python`."""

import re
from collections.abc import Iterator

from tilesparse.io.edge_columns import defies_position, names_both_ends, names_two_nodes
from tilesparse.io.lines import Block, quote
from tilesparse.io.table import SEPARATORS, Table, is_comma_number, is_number, split

# The mark, and a word that introduces the names, as in "# Columns: u v".
_LEAD = re.compile(r"[#%\s]*+(?:\w++:\s)?")
# An arrow or a rule, or a word with a separator left on it.
_NO_NAME = re.compile(r"\W{2,}|.*[,;]")


def commented_header(body: Block, separator: str | None, width: int, doubts: list[str]) -> tuple[int, list[str]] | None:
    """The last comment above the data that names its columns, as SNAP and `numpy.savetxt` write it."""
    doubt: list[str] = []
    for number, text, names in _readings(body, separator):
        if len(names) == width and names_both_ends(names):
            return number, names
        if len(names) == width and names_two_nodes(names) and (width > 3 or defies_position(names)):
            return number, names
        may_be_a_header = len(names) == width or (len(names) < width and names_both_ends(names))
        if may_be_a_header and defies_position(names) and not doubt:
            doubt.append(
                f"line {number}: {quote(text)} was read as a remark, and the columns by position; "
                "if it is a header, name every column, and the ids source and target"
            )
    doubts += doubt
    return None


def _readings(body: Block, separator: str | None) -> Iterator[tuple[int, str, list[str]]]:
    """The comments above the data from the last to the first, each split in every way that gives several words."""
    for number, text in reversed(body.comments):
        if number < body.numbers[0] and (words := _LEAD.sub("", text, count=1)):
            for candidate in dict.fromkeys((separator, *SEPARATORS)):
                names = split(words, candidate)
                if len(names) > 1 and not any(is_number(name) or _NO_NAME.fullmatch(name) for name in names):
                    yield number, text, names


def edge_like_comment(block: Block, table: Table, header_line: int, top: set[str]) -> str | None:
    """A doubt about the first comment below the header that has the fields of an edge, and no blank after its mark.

    `top` has the comments above the data, whose header may come again in joined files.
    """
    for number, text in block.comments:
        if number <= header_line or text.lstrip("#% \t") == "" or text.lstrip().lstrip("#%").startswith(" "):
            continue
        fields = table.fields(text)
        if len(fields) != len(table.kinds) or (
            text in top and names_two_nodes([field.lstrip("#%") for field in fields])
        ):
            continue
        weights = (field for field, kind in zip(fields, table.kinds, strict=True) if kind == "number")
        if all(is_number(weight) or is_comma_number(weight) for weight in weights):
            return (
                f"line {number}: {quote(text)} was read as a comment, like every line that starts with # or %; "
                "if it is an edge, put double quotes around such names, and otherwise a blank after the mark"
            )
    return None
