"""A last line without a line end: typed so, or the place where the file was cut."""

import re
from collections.abc import Sequence

# The digits after the point and the exponent, which a program that prints "%.6e" keeps equally long.
_TAIL = re.compile(r"\.(\d*+)(?:[ed]([+-]?\d++))?$", re.I)
_FEWEST_ALIKE = 4
_MOST_COMPARED = 100
_FEWEST_DECIMALS = 3  # Typed numbers share one or two decimals by chance.
# A file this long came from a program, and nearly every program ends its last line.
_LONG_FILE = 100


def check_open_line(rows: Sequence[str], number: int, doubts: list[str]) -> None:
    """Refuse or doubt the last of `rows`, which is line `number` and has no line end."""
    if rows[-1][-1].isspace() or rows[-1].endswith('"'):
        return
    *above, last = map(_digits, rows[-_MOST_COMPARED:])
    if above[:1] == [(0, 0)]:  # a header or a size line
        del above[0]
    advice = "if it is whole, add a line end"
    if len(above) >= _FEWEST_ALIKE and len(set(above)) == 1:
        exponent, decimals = above[0]
        if (exponent or decimals >= _FEWEST_DECIMALS) and last < above[0]:
            raise ValueError(
                f"line {number}: the last number has fewer digits than those above it and no line end, "
                f"so the file was cut short; {advice}"
            )
    if number >= _LONG_FILE:
        doubts.append(f"line {number}: the last line has no line end, so the file may have been cut short; {advice}")


def _digits(row: str) -> tuple[int, int]:
    """How long the exponent and the decimals of a row's last number are."""
    match = _TAIL.search(row[-64:])
    return (len(match[2] or ""), len(match[1])) if match else (0, 0)
