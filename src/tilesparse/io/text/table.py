"""The table reader of all text formats: it parses rows of text into columns of ids, numbers and names.

In a large file, a compiled kernel tries each block first. Next, NumPy's `loadtxt` tries the whole block. A block that
both reject is parsed a row at a time, which either reads a rarer spelling or finds the line at fault.
"""

import functools
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tilesparse.backends.cpu.plain_rows import parse_plain_rows
from tilesparse.formats.csr import Array
from tilesparse.io.faults import quote
from tilesparse.io.text.lines import Block, Chunk, Text
from tilesparse.runtime.headroom import THREAD_BYTES, has_room
from tilesparse.runtime.launch import thread_count

Kind = range | Literal["number", "name", "unused"]  # A range is that of a column of ids.
KERNEL_CHARS = 1 << 25  # A smaller file is read before the kernel could be compiled, or even loaded.
_MOST_THREADS = 4  # One thread reads and decodes, and it cannot feed more parsers than this.

_NUMBER = re.compile(r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:[ed][+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
# Between numbers, tabs and blanks may be mixed. After two fields and a blank, a comma is a decimal one.
_BETWEEN_BLANKS = re.compile(
    r" *+([\d.eE+-]++[ \t] *+)*+[\d.eE+-]*+\s*+$|\s*+[\d.+-]++ ++[\d.+-]++\s|([^\s,;]++ ++){2}[+-]?\d++,\d++$"
)
_FOR_PYTHON, _SWAP_MARKS = str.maketrans("dD\N{MINUS SIGN}", "ee-"), str.maketrans(",.", ".,")
_TYPES = {"number": "f8", "name": "O", "unused": "U1"}
# Older NumPy reads "2.7" into an integer column as 2, so there ids are parsed as floats, which is slower.
_ID_TYPES = ("i8", "f8") if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else ("f8",)


def is_number(field: str, *, or_with_comma: bool = False) -> bool:
    """Whether `field` spells a number in C's or Fortran's way. A comma may be a decimal one, or group thousands."""
    field = field.replace("\N{MINUS SIGN}", "-")
    return bool(_NUMBER.fullmatch(field.replace(".", "").replace(",", "") if or_with_comma and "," in field else field))


def find_separator(rows: Sequence[str]) -> str | None:
    """The separator that most of the first rows use. A tie goes to the later rows, since titles come first."""
    votes = Counter[str | None]()
    for row in (re.sub('"[^"]*+"', "_", without_remark(row[:4096])) for row in reversed(rows[:64])):
        found = (each for each in "\t;," if sum(bool(field.strip()) for field in row.split(each)) > 1)
        votes[None if _BETWEEN_BLANKS.match(row) else next(found, None)] += 1
    return max(votes, key=votes.__getitem__, default=None)


def split(row: str, separator: str | None) -> list[str]:
    """The fields of one row, unquoted and trimmed. A separator of None is any run of blanks."""
    if '"' not in row:
        return [field.strip() for field in row.split(separator)]
    row = re.sub(rf'(^|{separator}) +(?=")', r"\1", row) if separator else row
    return [field.strip() for field in np.loadtxt([row], object, None, separator, quotechar='"', ndmin=1)]


def trimmed(fields: list[str]) -> list[str]:
    """`fields` without trailing empty ones, which only some programs write."""
    return fields[: max((at + 1 for at, field in enumerate(fields) if field), default=0)]


def without_remark(row: str) -> str:
    """Strip a trailing comment. After a name, the `#` needs a blank behind it, since `#python` is a name."""
    return re.split(r'(?<=[\d"])[ \t]++[#%](?![^"]*+")|[ \t]#[ \t](?![^"]*+")', row, maxsplit=1)[0]


class _Lines(Sequence[str]):
    """A chunk's lines, which are split only if an error message needs one."""

    def __init__(self, chunk: Chunk) -> None:
        self._lines, self._count = functools.cache(lambda: chunk.text.split("\n")), chunk.lines

    def __getitem__(self, at: int) -> str:  # type: ignore[override]
        return self._lines()[at]

    def __len__(self) -> int:
        return self._count


@dataclass(frozen=True)
class Table:
    """How to read the rows of one file."""

    kinds: Sequence[Kind]
    expected: str = "1 field"  # completes "expected ..." for a row with the wrong number of fields
    separator: str | None = None
    decimal_comma: bool = False
    id_advice: str = ""  # appended to an error about an id
    count_advice: str = ""  # appended to an error about the number of fields

    def read(self, text: Text, first_line: int) -> Iterator[tuple[Block, list[Array]]]:
        """Yield each chunk's rows and parsed `columns`, from `first_line`, which is in the head, to the end."""
        threads, pending = min(thread_count(), _MOST_THREADS), deque[tuple[Chunk, Future[list[Array] | None] | None]]()
        may_be_plain = "name" not in self.kinds and not self.decimal_comma and has_room(16 * threads * THREAD_BYTES)
        parse = functools.partial(parse_plain_rows, separator=self.separator, columns=self.kinds)
        with ThreadPoolExecutor(threads) as pool:
            for chunk in text.chunks(first_line):
                is_large = may_be_plain and text.size >= KERNEL_CHARS
                pending.append((chunk, pool.submit(parse, chunk.text, chunk.lines) if is_large else None))
                if len(pending) > 2 * threads * is_large:
                    yield self._finish(text, *pending.popleft())
            yield from (self._finish(text, *each) for each in pending)

    def _finish(self, text: Text, chunk: Chunk, parsed: Future[list[Array] | None] | None) -> tuple[Block, list[Array]]:
        if columns := parsed and parsed.result():
            return Block(_Lines(chunk), range(chunk.first_line, chunk.first_line + chunk.lines)), columns
        return (block := text.sift(chunk)), self.columns(block)

    def columns(self, block: Block) -> list[Array]:
        """An array for each column: int32 from 0 for ids, float64 for numbers, and objects for untrimmed names."""
        columns = self._read_at_once(block.rows) or self._read_by_row(block)
        for at, (kind, column) in enumerate(zip(self.kinds, columns, strict=True)):
            if isinstance(kind, range):
                is_whole = column == np.floor(column)
                for row in np.flatnonzero(~is_whole | (column < kind.start) | (column >= kind.stop))[:1].tolist():
                    span = f"is out of range: here ids run from {kind.start} to {kind.stop - 1:,}"
                    cause = span if is_whole[row] else "is not a whole number"
                    raise block.fault(row, f"the id {quote(self.field(block, row, at))} {cause}{self.id_advice}")
                columns[at] = (column - kind.start).astype(np.int32)
            for row in np.flatnonzero(np.isinf(column)).tolist() if kind == "number" else ():
                if "inf" not in (field := self.field(block, row, at)).lower():
                    raise block.fault(row, f"{quote(field)} is too large for float64")
        return columns

    def field(self, block: Block, row: int, column: int) -> str:
        """A field as it was written."""
        return self._fields(block.rows[row])[column]

    def _read_at_once(self, rows: Sequence[str]) -> list[Array] | None:
        text = "\n".join(rows)
        # NumPy would close an open quote at the end, and keep the quotes of a field with a blank before it.
        has_odd_quotes = '"' in text and (text.count('"') % 2 or re.search(rf'(?m)(^|{self.separator}) +"', text))
        has_odd_commas = self.decimal_comma and ("name" in self.kinds or self.separator == ",")
        if not text.strip() or has_odd_quotes or has_odd_commas:
            return None
        if self.decimal_comma or ("name" not in self.kinds and ("D" in text or "d" in text)):
            rows = text.translate(_FOR_PYTHON | _SWAP_MARKS if self.decimal_comma else _FOR_PYTHON).split("\n")
        for id_type in _ID_TYPES:
            dtype = [(f"c{at}", _TYPES.get(str(kind), id_type)) for at, kind in enumerate(self.kinds)]
            with suppress(ValueError):
                table = np.loadtxt(rows, dtype, None, self.separator, quotechar='"', ndmin=1)
                # An open quote swallows the rows after it.
                return [table[name].copy() for name, _ in dtype] if len(table) == len(rows) else None
        return None

    def _fields(self, row: str) -> list[str]:
        """A row's fields, without a trailing comment unless that may be part of a field."""
        fields = split(row, self.separator)
        if len(fields) != len(self.kinds) or (self.kinds[-1] != "name" and self.separator):
            shorter = split(without_remark(row), self.separator)
            fields = shorter if len(shorter) >= len(self.kinds) else fields
        return fields[: max(len(trimmed(fields)), len(self.kinds))]

    def _read_by_row(self, block: Block) -> list[Array]:
        columns = [np.empty(len(block.rows), object if kind == "name" else np.float64) for kind in self.kinds]
        for row, text in enumerate(block.rows):
            if text.count('"') % 2 and self._fields(f"{text}!")[-1:] == self._fields(f'{text}"!')[-1:]:
                raise block.fault(row, f"a quote is opened and not closed in {quote(text)}")
            if len(fields := self._fields(text)) != len(self.kinds):
                raise block.fault(row, self._miscount(text, fields))
            for column, kind, field in zip(columns, self.kinds, fields, strict=True):
                if kind == "name":
                    column[row] = field
                elif kind != "unused":
                    spelled = field.translate(_SWAP_MARKS) if self.decimal_comma and kind == "number" else field
                    if not is_number(spelled):
                        raise block.fault(row, self._no_number(kind, field))
                    column[row] = float(spelled.translate(_FOR_PYTHON))
        return columns

    def _miscount(self, row: str, fields: list[str]) -> str:
        if self.separator is None and re.search("[,;]", row):
            cause = "; this file's fields are separated by blanks"
        elif len(fields) < len(self.kinds):
            cause = "; the row or the file was cut short"
        elif self.separator == "," and fields[-1].isdigit() and "number" in self.kinds:
            cause = "; a decimal comma would explain it: write a decimal point"
        else:
            cause = "; a name with a blank or a separator in it needs double quotes" * ("name" in self.kinds)
        return f"expected {self.expected}, found {len(fields)} in {quote(row.strip())}{cause}{self.count_advice}"

    def _no_number(self, kind: Kind, field: str) -> str:
        if not field:
            return "a value is empty" if kind == "number" else "an id is empty"
        if kind != "number":
            return f"the id {quote(field)} is not a whole number{self.id_advice}"
        if self.decimal_comma:
            return f"the value {quote(field)} is not a number with a decimal comma, as the earlier ones are"
        if is_number(field, or_with_comma=True):
            return f"the value {quote(field)} has a decimal comma or a thousands separator; write a point alone"
        return f"the value {quote(field)} is not a number"
