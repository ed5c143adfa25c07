"""Which columns of an edge list are the source, the target and the weight."""

import math
import re
from collections.abc import Sequence

from tilesparse.io.edges.layout import EdgeLayout
from tilesparse.io.edges.vocabulary import MEASURE, UNUSED, WEIGHT, end_of, means, names_both_ends, names_two_nodes
from tilesparse.io.faults import quote
from tilesparse.io.options import Options
from tilesparse.io.text.table import is_number, split

RAGGED_ADVICE = "; if a line lists a node's neighbours, pass format='adjacency' or format='metis'"
# A number, perhaps with its currency or unit, as in $50, 50% or 5 kg.
_QUANTITY = re.compile(r"[^\w#]{0,3}\d[\d.,' ]*+(?:[eE][+-]?\d+)?\D{0,3}")
_UNIX_SECONDS = 3e8, 4.2e9  # 1979 to 2103


def find_columns(layout: EdgeLayout, options: Options) -> tuple[int, ...]:
    """The positions of the source, the target and, if there is one, the weight."""
    if options.columns is not None:
        return _as_given(layout, options.columns)
    if not all(name.isdigit() for name in layout.header if name):  # pandas' default header, `0,1,2`, names nothing.
        return _by_name(layout, layout.header[: layout.width])
    first = next((at for at, field in enumerate(layout.header or layout.sample[0]) if field), 0)
    if cause := _doubt_of_position(layout, first, options):
        raise layout.body.fault(0, f"{quote(layout.body.rows[0].strip())} {cause}")
    return tuple(range(first, layout.width))


def holds_times(cells: list[str]) -> bool:
    """Whether a column looks like times: nearly all dates or Unix times (s to ns), or sorted multiples of one tick."""
    ticks = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,18}", cell)]
    if len(ticks) == len(cells) and len(set(ticks)) >= 10 and math.gcd(*ticks) >= 5 and ticks == sorted(ticks):
        return True
    numbers = [float(cell) for cell in cells if re.fullmatch(r"[0-9]+\.?[0-9]*(e\+[01][0-9])?", cell)]
    counts = [sum(_UNIX_SECONDS[0] <= n / 1000**power <= _UNIX_SECONDS[1] for n in numbers) for power in range(4)]
    counts.append(sum(bool(re.match(r"\d{4}-\d\d-\d\d\b|\d\d?/\d\d?/\d{4}\b", cell)) for cell in cells))
    return max(counts) > 0.9 * (len(cells) - numbers.count(0))  # 0 stands for unknown.


def _as_given(layout: EdgeLayout, given: Sequence[int | str]) -> tuple[int, ...]:
    positions: list[int] = []
    for each in given:
        named = [at for at, name in enumerate(layout.header) if name.casefold() == str(each).casefold()]
        found = named if isinstance(each, str) else [int(each)]
        if len(found) != 1 or found[0] >= layout.width or found[0] in positions:
            held = f"are named {quote(', '.join(layout.header))}" if layout.header else "have no names"
            raise layout.body.fault(0, f"columns has {each!r}, which must be one of {layout.width}, once; they {held}")
        positions += found
    return tuple(positions)


def _doubt_of_position(layout: EdgeLayout, first: int, options: Options) -> str | None:
    """The reason why the columns from `first` on cannot be read as source, target and weight, or None if they can."""
    a, b, c = range(first, first + 3)
    count, cells, all_three = layout.width - first, [layout.column(at) for at in (a, b, c)], f"columns={a, b, c}"
    if count == 1 and is_number(cells[0][0]):
        return f"is no edge; if it counts the rows, pass header=True and columns=(0, 1){RAGGED_ADVICE}"
    if count < 2:
        return "is no edge: expected two ids separated by blanks, tabs, commas, semicolons or '::'"
    if count > 3:
        advice = "; if a weight has a decimal comma, write a point" if layout.separator == "," else RAGGED_ADVICE
        return f"has {count} fields; pick some, as in columns={a, b} or {all_three}{advice}"
    is_time = [*map(holds_times, cells)] if count == 3 else [False] * 3
    if is_time[2]:
        return f"ends in dates, ticks or Unix times; pass columns={a, b}, or {all_three} if they are weights"
    if is_time[0] and not is_time[1]:
        return f"starts with dates, ticks or Unix times; pass columns={b, c}, or {all_three} if they are ids"
    if count == 3 and (_is_text(cells[2]) or (not options.bipartite and _is_relation_second(*cells))):
        advice = "a name with a blank needs double quotes" if _is_text(cells[2]) else f"{all_three} reads a weight"
        return f"may be a triple; pass columns={a, c} if its relation is second, or columns={a, b} if third; {advice}"
    return None


def _is_text(cells: list[str]) -> bool:
    return any(cells) and not any(is_number(cell, or_with_comma=True) for cell in cells)


def _is_relation_second(heads: list[str], relations: list[str], tails: list[str]) -> bool:
    """Whether rows look like (head, relation, tail): the middle has fewer distinct words, or few unsorted numbers."""
    if not (all(map(str.isdigit, heads + tails)) or (_is_text(heads) and _is_text(tails))):
        return False
    kinds, is_sorted = len(set(relations)), sorted(relations, key=lambda cell: (len(cell), cell)) == relations
    return kinds < len(set(tails)) if _is_text(relations) else 20 * kinds < len(set(tails)) and not is_sorted


def _by_name(layout: EdgeLayout, header: list[str]) -> tuple[int, ...]:
    roles = {
        role: [at for at, name in enumerate(header) if end_of(name) == (side, "")]
        for side, role in enumerate(("source", "target"))
    }
    roles["weight"] = [at for at, name in enumerate(header) if means(name, WEIGHT)]
    for role, found in roles.items():
        if len(found) > 1:
            raise _refusal(layout, f"both {quote(header[found[0]])} and {quote(header[found[1]])} may be the {role}")
    ends = (*roles["source"], *roles["target"])
    ends = ends if len(ends) == 2 else _leading_ends(layout, roles["weight"], ends)
    spare = [at for at, name in enumerate(header) if at not in ends and not means(name, UNUSED)]
    weights = roles["weight"] or [at for at in spare if means(header[at], MEASURE) or _holds_numbers(layout, at)]
    if len(weights) > 1 or (weights and not means(header[weights[0]], WEIGHT, MEASURE)):
        cause = f"the column {quote(header[weights[0]])} may or may not be the weight, which columns={ends} leaves out"
        raise _refusal(layout, cause, (*ends, weights[0]))
    return *ends, *weights


def _refusal(layout: EdgeLayout, cause: str, example: Sequence[int] = (0, 1)) -> ValueError:
    return ValueError(f"line {layout.header_line}: {cause}; say which to read, as in columns={tuple(example)}")


def _leading_ends(layout: EdgeLayout, weights: list[int], known: tuple[int, ...]) -> tuple[int, ...]:
    """The id columns of a header without the usual names: the first two after any row numbers, ordered by their names.

    A time or a relation among those is passed over only if the two that remain have names for nodes.
    """
    header = layout.header[: layout.width]
    others = [at for at in range(len(header)) if at not in weights]
    others = others[1:] if len(others) > 2 and header[others[0]] in ("", "#", "Unnamed: 0", "index") else others
    ends = [at for at in others if len(others) < 3 or not (means(header[at], UNUSED) or holds_times(layout.column(at)))]
    is_named = names_two_nodes([header[at] for at in ends[:2]])
    is_triple = len(others) == 3 and not is_named and _is_relation_second(*map(layout.column, others))
    ends = others[::2] if is_triple else ends[:2]
    sides = [end_of(header[at])[0] for at in ends]
    is_plain = len(ends) == 2 and ends == others[:2] and not names_both_ends(header)
    if not (is_named or is_plain) or not set(known) <= set(ends) or sides in ([1, 1], [1, None], [0, 0], [None, 0]):
        cause = f"the header {quote(', '.join(header))} does not say which columns hold the ids"
        raise _refusal(layout, cause, ends if ends[1:] else (0, 1))
    return tuple(ends[::-1] if sides == [1, 0] else ends)


def _holds_numbers(layout: EdgeLayout, at: int) -> bool:
    """Whether at least a third of a column's distinct cells in the head are numbers. So a repeated `NA` counts once."""
    rows = layout.body.rows[:: len(layout.body.rows) // 5000 + 1]
    cells = {cell for row in rows for cell in split(row, layout.separator)[at : at + 1] if cell}
    return 0 < len(cells) <= 3 * sum(is_number(cell) or _QUANTITY.fullmatch(cell) is not None for cell in cells)
