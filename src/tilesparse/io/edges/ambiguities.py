"""Checks that refuse an edge list that could be read in two ways. Each error names the option that settles it."""

import re
from collections.abc import Iterable

import numpy as np

from tilesparse.io.edges.columns import holds_times
from tilesparse.io.edges.layout import EdgeLayout
from tilesparse.io.edges.vocabulary import is_for_nodes, names_two_nodes, names_users_and_items
from tilesparse.io.faults import quote
from tilesparse.io.text.entries import Entries
from tilesparse.io.text.nodes import Nodes
from tilesparse.io.text.table import is_number, split, trimmed

_MISSING = {"NaN", "nan", "NA", "N/A", "<NA>", "NULL", "null", "None", "\\N", "-", "?"}


def _first_row_fault(layout: EdgeLayout, what: str) -> ValueError:
    advice = "pass header=True to leave it out, or header=False if it is an edge"
    return layout.body.fault(0, f"{quote(layout.body.rows[0].strip())} may be {what}; {advice}")


def check_column_numbers(layout: EdgeLayout) -> None:
    """Refuse a first row like pandas' header `0,1,2`, if the rows below differ in type or do not follow on from it."""
    first, below = trimmed(layout.sample[0]), layout.sample[1:]
    if len(first) < 2 or first != [str(at) for at in range(len(first))] or not below:
        return
    # A quarter of the weights may be integers, since a spreadsheet writes 1.0 as 1.
    others = [[not cell.lstrip("+-").isdigit() for cell in layout.column(at)[1:]] for at in range(len(first[:3]))]
    is_unlike = [4 * sum(column) > 3 * len(column) for column in others]
    # In a sorted list, or one numbered by first appearance, the edge after "0 1" has an end up to 3.
    is_apart = len(below) > 2 and (below[0][:2] == ["0", "1"] or set("0123").isdisjoint(below[0][:2]))
    is_typed = " " in layout.body.rows[0].strip()  # Hand-typed lists are short, and pandas defaults to commas.
    has_evidence = any(is_unlike) and len(below) > 2 if is_typed else any(is_unlike) or is_apart
    if has_evidence or all(is_unlike[:2]):
        raise _first_row_fault(layout, "the column numbers that pandas writes")


def check_size_line(layout: EdgeLayout, others: int) -> None:
    """Refuse a first row that may be a size line: it counts the `others` exactly, and bounds the ids in the sample."""
    sizes = [*map(_as_id, trimmed(layout.sample[0]))]
    rows, cols = (max(map(_as_id, layout.column(at)[1:]), default=np.inf) for at in (0, 1))
    if np.inf in (rows, cols, *sizes):
        return
    if sizes[0] == others >= max(rows, cols, 3) and 2 * sizes[1] == others * len(sizes):
        raise _first_row_fault(layout, "the size line of a METIS graph, which format='metis' reads")
    if len(sizes) == 3 and sizes[2] == others and rows <= sizes[0] and cols <= sizes[1]:
        raise _first_row_fault(layout, "the size line of a Matrix Market file without its banner")
    if len(sizes) == 2 and sizes[1] == others >= 5 and max(rows, cols) <= sizes[0]:
        raise _first_row_fault(layout, "a count of the nodes and edges")


def _as_id(cell: str) -> float:
    return int(cell) if re.fullmatch("[0-9]{1,18}", cell) else np.inf


def check_unknown_header(layout: EdgeLayout, ends: list[str], nodes: Nodes, listed: Entries) -> None:
    """Refuse a first row whose two names never recur, if such edges are rare or the names are usual in a header."""
    if listed.values is None and len(listed.row) > 1 and not any(map(is_number, ends)):
        sides = listed[:2] if nodes.options.bipartite else [np.concatenate(listed[:2])] * 2
        is_apart = (np.bincount(sides[0])[listed.row] == 1) & (np.bincount(sides[1])[listed.col] == 1)
        is_usual = all(len(end) > 1 and is_for_nodes(end) for end in ends)
        if is_apart[0] and (2 * is_apart.sum() < len(is_apart) or is_usual):
            raise _first_row_fault(layout, "a header, since neither name comes again")


def check_header_again(ends: list[str], nodes: Nodes, listed: Entries) -> None:
    """Refuse a repeated header, as concatenated files have, since its words would be read as node names."""
    words = {end.casefold() for end in ends if not end.isdigit()}
    rows, cols = ([node for name, node in side.items() if name.casefold() in words] for side in nodes.names)
    if rows and (again := np.isin(listed.row, rows) & np.isin(listed.col, cols)).any():
        raise ValueError(f"line {nodes.collector.line(int(again.argmax()))}: the header comes again; remove it")


def check_strays(columns: tuple[int, ...], nodes: Nodes, listed: Entries) -> None:
    """Refuse names that are probably not nodes: a trailing comment, or among numbers a title, total or missing id."""
    advice = f"remove it, or pass columns={columns} to read every name as written"
    words = dict.fromkeys(name for side in nodes.names for name in side if not name.lstrip("-").isdigit())
    if name := next((name for name in words if " # " in name), ""):
        raise ValueError(f"line {nodes.line_of(name, listed)}: {quote(name)} may end in a remark; {advice}")
    for name in words if len(words) <= min(2, len(nodes.names[0]) / 2 - 1) else ():
        if name in _MISSING or nodes.edges_of(name, listed).tolist() in ([0], [len(listed.row) - 1]):
            raise ValueError(f"line {nodes.line_of(name, listed)}: {quote(name)} is a word among numbers; {advice}")


def check_comments(
    layout: EdgeLayout, columns: tuple[int, ...], nodes: Nodes, comments: Iterable[tuple[int, str]]
) -> None:
    """Refuse a comment that may be an edge, such as `#python,ann`: an edge's fields, and no blank after the `#`."""
    for line, text in comments:
        fields = trimmed(split(text, layout.separator)) if re.match(r"\s*[#%]++\S", text) else []
        if len(fields) == layout.width and all(is_number(fields[at], or_with_comma=True) for at in columns[2:]):
            is_known = any(fields[at] in side for at in columns[:2] for side in nodes.names)
            is_header = line <= (layout.header_line if layout.header or columns[2:] else layout.body.lines[0])
            is_header |= names_two_nodes([field.lstrip("#%") for field in fields])
            if is_known or ((layout.separator or columns[2:]) and not is_header):
                advice = "put a blank after a comment's mark, and double quotes around a name that starts with one"
                raise ValueError(f"line {line}: {quote(text)} may be a comment or an edge; {advice}")


def check_users_and_items(layout: EdgeLayout, ends: list[str], nodes: Nodes, listed: Entries, has_colons: bool) -> None:
    """Refuse ratings in which user 7 and item 7 would merge. The signs are a header, `::`, or stars and times."""
    has_stars = all(re.fullmatch(r"[0-5](\.[05]0*)?", cell) for cell in layout.column(2))
    is_movielens = has_colons or (has_stars and holds_times(layout.column(3)))
    are_ratings = names_users_and_items(ends) if layout.header else is_movielens
    if are_ratings and (is_shared := np.isin(listed.col, listed.row)).any():
        name = list(nodes.names[0])[listed.col[is_shared.argmax()]]
        cause = f"{quote(name)} stands in both columns, which look like users and items"
        advice = "pass bipartite=True to number them apart, or bipartite=False if it is one node"
        raise ValueError(f"line {nodes.line_of(name, listed)}: {cause}; {advice}")
