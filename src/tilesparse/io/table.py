"""Rows of text as columns of numbers and names.

NumPy's reader takes a whole block at once. A block that it refuses is gone through a row at a time, which
either reads a rarer spelling or finds the line at fault.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.lines import Block, quote

Kind = Literal["id", "number", "text"]
SEPARATORS = ("\t", ";", ",", None)
NETWORKX_ADVICE = "write it from NetworkX with write_weighted_edgelist, or with data=False"

_NUMBER = re.compile(r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:[ed][+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
_WITH_COMMA = re.compile(r"[+-]?[\d.]*+,[\d,.]++(?:[ed][+-]?\d+)?", re.I | re.A)
_FOR_PYTHON = str.maketrans("dD\N{MINUS SIGN}", "ee-")
_SWAP_MARKS = str.maketrans(",.", ".,")
_REMARK = re.compile(r"(\s*+[\d+.-][^#%]*)[ \t]([#%][^\"]*+)")
# Older releases read "2.7" into an integer column as 2. There, ids take the slower way through floats.
_ID_TYPE = "i8" if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else "f8"


def is_number(field: str) -> bool:
    """Whether `field` spells a number with a decimal point, in C's or Fortran's way."""
    return _NUMBER.fullmatch(field.replace("\N{MINUS SIGN}", "-")) is not None


def is_comma_number(field: str) -> bool:
    """Whether `field` is digits around a comma: a decimal comma, or grouped thousands."""
    return _WITH_COMMA.fullmatch(field.replace("\N{MINUS SIGN}", "-")) is not None


def split(row: str, separator: str | None) -> list[str]:
    """The fields of one row, unquoted and trimmed. A separator of None is any run of blanks."""
    if '"' not in row:
        return [field.strip() for field in row.split(separator)]
    if separator in (",", ";"):
        row = re.sub(rf'(^|{separator})[ \t]+(?=")', r"\1", row)
    fields = np.loadtxt([row], object, delimiter=separator, comments=None, quotechar='"', ndmin=1)
    return [field.strip() for field in fields]


def without_remark(row: str) -> str:
    """A row of numbers without the comment at its end. In `0,1,see #5,2.5` the mark is part of a field."""
    match = _REMARK.fullmatch(row)
    if match is None or any(mark in match[1] and mark in match[2] for mark in ",;\t"):
        return row
    return match[1]


@dataclass(frozen=True)
class Table:
    """How to read the rows of one file."""

    kinds: Sequence[Kind]
    expected: str  # completes "expected ..." for a row with the wrong number of fields
    separator: str | None = None
    decimal_comma: bool = False
    remarks: bool = True  # whether a row may end in a comment
    id_advice: str = ""  # follows the complaint about an id that is no number

    def fields(self, row: str) -> list[str]:
        return split(without_remark(row) if self.remarks else row, self.separator)

    def field(self, block: Block, row: int, column: int) -> str:
        """A field as it was written."""
        return self.fields(block.rows[row])[column]

    def columns(self, block: Block) -> list[Array]:
        """An array a column: float64 for numbers, objects for untrimmed text, int64 or float64 for ids."""
        columns = self._read_at_once(block.rows) or self._read_by_row(block)
        for at, (kind, column) in enumerate(zip(self.kinds, columns, strict=True)):
            if kind == "number":
                for row in np.flatnonzero(np.isinf(column)).tolist():
                    if "inf" not in (field := self.field(block, row, at)).lower():
                        raise block.fault(row, f"{quote(field)} is too large for float64")
        return columns

    def _read_at_once(self, rows: list[str]) -> list[Array] | None:
        if not rows:
            return None
        if self.decimal_comma:
            if "text" in self.kinds or self.separator == ",":
                return None
            rows = "\n".join(rows).translate(_SWAP_MARKS).split("\n")
        if "text" in self.kinds:
            # NumPy would keep the quotes of a field with a blank before it.
            if self.separator is not None and re.search(rf'(?m)(?:^|{self.separator}) +"', _quoted(rows)):
                return None
            return self._load(rows, _ID_TYPE) or self._load(rows, "f8")
        return self._load(rows, _ID_TYPE) or self._load(
            "\n".join(rows).replace("D", "e").replace("d", "e").split("\n"), "f8"
        )

    def _load(self, rows: list[str], id_type: str) -> list[Array] | None:
        if rows[-1].count('"') % 2:  # NumPy would close an open quote at the end
            return None
        types = {"id": id_type, "number": "f8", "text": "O"}
        dtype = np.dtype([(f"c{at}", types[kind]) for at, kind in enumerate(self.kinds)])
        try:
            table = np.loadtxt(rows, dtype, delimiter=self.separator, comments=None, quotechar='"', ndmin=1)
        except ValueError:
            return None
        # An open quote swallows the rows after it.
        return [table[f"c{at}"] for at in range(len(self.kinds))] if len(table) == len(rows) else None

    def _read_by_row(self, block: Block) -> list[Array]:
        columns = [np.empty(len(block.rows), object if kind == "text" else np.float64) for kind in self.kinds]
        for row, text in enumerate(block.rows):
            if text.count('"') % 2 and self.fields(text + "!")[-1:] == self.fields(text + '"!')[-1:]:
                raise block.fault(row, f"a quote is opened and not closed in {quote(text)}")
            fields = self.fields(text)
            # Editors and spreadsheets differ on whether empty cells at the end of a row are written.
            while len(fields) > len(self.kinds) and not fields[-1]:
                fields.pop()
            if len(fields) != len(self.kinds):
                raise block.fault(row, self._miscount(text, fields))
            for column, kind, field in zip(columns, self.kinds, fields, strict=True):
                if kind == "text":
                    column[row] = field
                    continue
                spelled = field.translate(_SWAP_MARKS) if self.decimal_comma and kind == "number" else field
                if not is_number(spelled):
                    raise block.fault(row, self._no_number(kind, field))
                column[row] = float(spelled.translate(_FOR_PYTHON))
        return columns

    def _miscount(self, row: str, fields: list[str]) -> str:
        cause = f"expected {self.expected}, found {len(fields)} in {quote(row.strip())}"
        if len(fields) < len(self.kinds):
            if self.separator is None and re.search("[,;]", row):
                return f"{cause}; this file's fields are separated by blanks"
            return f"{cause}; the row is incomplete, or the file was cut short"
        if self.separator == "," and fields[-1].isdigit() and "number" in self.kinds:
            return f"{cause}; a decimal comma would explain it: write a decimal point"
        if "text" in self.kinds:
            return f"{cause}; a name with a blank or a separator in it needs double quotes"
        return cause

    def _no_number(self, kind: Kind, field: str) -> str:
        if not field:
            return "an id is empty" if kind == "id" else "a value is empty"
        if kind == "id":
            return f"the id {quote(field)} is not a whole number{self.id_advice}"
        if field.startswith("{"):
            return f"the value {quote(field)} is a table of attributes; {NETWORKX_ADVICE}"
        if self.decimal_comma:
            return f"the value {quote(field)} is not a number with a decimal comma, as the earlier ones are"
        if is_comma_number(field):
            return (
                f"the value {quote(field)} has a decimal comma or a thousands separator; "
                "write it with a decimal point and no grouping"
            )
        if "text" in self.kinds and self.separator is None:
            return f"the value {quote(field)} is not a number; a name with a blank in it needs double quotes"
        return f"the value {quote(field)} is not a number"


def _quoted(rows: list[str]) -> str:
    """The rows as one text if any has a quote, and otherwise nothing."""
    text = "\n".join(rows)
    return text if '"' in text else ""


def first_bad_id(ids: Array, low: int, high: int) -> int | None:
    """The position of the first id that is not a whole number from `low` to `high`."""
    good = (ids >= low) & (ids <= high)
    if ids.dtype.kind == "f":
        good &= ids == np.floor(ids)
    return None if good.all() else int(np.argmin(good))
