"""Reports on standard output: one JSON object, or tables in which every name is plain text."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from typing import NamedTuple

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Facts = list[tuple[str, str]]  # labelled lines

# A pipe or a file has no edge to wrap at.
_UNLIMITED_WIDTH = 10_000


class Section(NamedTuple):
    """Part of a command's report, as the fields that `--json` prints and as lines for a person."""

    fields: Mapping[str, object]
    facts: Facts


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_sections(*sections: Section, as_json: bool) -> None:
    """Print a command's report for a program or for a person."""
    if as_json:
        print_json({name: value for section in sections for name, value in section.fields.items()})
    else:
        print_facts([fact for section in sections for fact in section.facts])


def print_json(report: Mapping[str, object]) -> None:
    """Print strict JSON, in which infinities and NaN are null."""
    print(json.dumps(_jsonable(report), indent=2, allow_nan=False), flush=True)


def print_facts(facts: Facts) -> None:
    """Print labelled lines."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in facts:
        table.add_row(_text(label), _text(value))
    _print(table)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """Print a table whose first column names the row, and whose others are figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_text(cell) if isinstance(cell, str) else cell for cell in row))
    _print(Text(), _text(title, "bold"), table)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{figure(seconds * scale)} {unit}"


def size(nbytes: int) -> str:
    power = min(3, max(0, nbytes.bit_length() - 1) // 10)
    return f"{figure(nbytes / 1024**power)} {' KMG'[power]}iB" if power else f"{nbytes} bytes"


def figure(number: float) -> str:
    """Three significant digits, without an exponent for large numbers."""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _text(text: str, style: str = "") -> Text:
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable(text).encode(encoding, "backslashreplace").decode(encoding), style)


def _print(*renderables: Text | Table) -> None:
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    with console.capture() as capture:
        for renderable in renderables:
            console.print(renderable)
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n", flush=True)


def _jsonable(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
