"""One CSV file: its columns as ids or as features. A message names the file, the line and the value."""

import ast
import contextlib
import csv
import importlib
import io
import itertools
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Id = int | float | str
Parser = Callable[..., Mapping[str, ArrayLike]]  # It takes a pandas `DataFrame`.

_MISSING = dict.fromkeys(("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"), "nan")
_TRUTHS = {
    spell(word): truth for word, truth in (("True", True), ("False", False)) for spell in (str, str.upper, str.lower)
}
_UNNAMED = re.compile(r"(Unnamed: \d+)?")  # pandas' index, as it is written and as it is read back
_COMMA_NUMBER = re.compile(r"[-+]?[\d.]+(,\d+([eE][-+]?\d+)?)?")
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 100
_LONGEST_CELL = 2**31 - 1  # Python's own limit would refuse a vector of some thousands of numbers.


class Table:
    """Columns of text by name. Blank rows are skipped, and so are any above the header.

    The header is the first line that has the columns `id_names`, in any letter case. Unless `separator` is given, that
    line shows it.
    """

    def __init__(self, path: Path, separator: str | None, *id_names: str) -> None:
        self._name, limit = path.name, csv.field_size_limit(_LONGEST_CELL)
        try:
            with path.open(encoding="utf-8-sig", newline="") as stream:
                self._header_line, self._separator, self._header = self._find_header(stream, separator, id_names)
                numbered = list(self._rows(stream))
        except UnicodeDecodeError:
            raise ValueError(f"{self._name} is not in UTF-8; save it again in that encoding") from None
        finally:
            csv.field_size_limit(limit)
        self._lines, self._rows_of_cells = [line for line, _ in numbered], [row for _, row in numbered]
        self.size = len(numbered)
        self._places = {name: at for at, name in enumerate(self._header) if not _UNNAMED.fullmatch(name)}
        if repeated := [name for name in self._places if self._header.count(name) > 1]:
            raise ValueError(f"{self._name} has two columns called {repeated[0]!r}")
        for row, cells in enumerate(self._rows_of_cells):
            if len(cells) != len(self._header):
                self.fail(row, f"it has {len(cells)} cells and the header {len(self._header)}; a vector needs quotes")

    def _find_header(self, lines: Iterable[str], given: str | None, names: Sequence[str]) -> tuple[int, str, list[str]]:
        """Its line's number, its separator and its cells."""
        first = ""
        for number, line in enumerate(itertools.islice(lines, _MOST_TITLE_LINES), 1):
            first = first or line.strip()
            for separator in given or _SEPARATORS:
                [cells] = csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t")
                header = [cell.strip() for cell in cells]
                if {name.casefold() for name in names} <= {cell.casefold() for cell in header}:
                    return number, separator, header
        if not first:
            raise ValueError(f"{self._name} is empty, and needs at least a header")
        wanted = " and ".join(map(repr, names)) + (f", separated by {given!r}" if given else "")
        raise ValueError(f"{self._name} has no header with {wanted}, as meta.yaml says; it begins with {first!r:.200}")

    def _rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Those after the header, each with its line's number."""
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=self._separator != "\t", strict=True)
        try:
            yield from ((self._header_line + reader.line_num, row) for row in reader if "".join(row).strip())
        except csv.Error as error:
            raise ValueError(f"{self._name}, line {self._header_line + reader.line_num}: {error}") from None

    def __contains__(self, id_name: str) -> bool:
        return self._spelling(id_name) in self._places

    def _spelling(self, id_name: str) -> str:
        """The header's, in whichever letter case."""
        alike = (name for name in self._places if name.casefold() == id_name.casefold())
        return id_name if id_name in self._places else next(alike, id_name)

    def fail(self, row: int, fault: str) -> NoReturn:
        raise ValueError(f"{self._name}, line {self._lines[row]}: {fault}")

    def pop_ids(self, name: str) -> list[str]:
        """A column of ids, as text. It is then no feature."""
        cells = self._cells(self._places.pop(self._spelling(name)))
        if "" in cells:
            self.fail(cells.index(""), f"{name} is empty")
        return cells

    def features(self, parser: Parser | None) -> dict[str, Tensor]:
        """The remaining columns. Numbers of float64 become float32."""
        if parser is not None:
            columns = parser(self._data_frame())
        else:
            if any(_UNNAMED.fullmatch(name) and any(self._cells(at)) for at, name in enumerate(self._header)):
                warnings.warn(f"{self._name} has a column without a name, which is ignored", stacklevel=2)
            columns = {name: self._values(name) for name in self._places}
        features = {}
        for name, column in columns.items():
            feature = column if isinstance(column, Tensor) else torch.from_numpy(np.array(column, order="C"))
            if feature.shape[:1] != (self.size,):
                raise ValueError(f"{name!r} must have the {self.size} rows of {self._name}, got {tuple(feature.shape)}")
            features[name] = feature.float() if feature.dtype == torch.float64 else feature
        return features

    def _cells(self, at: int) -> list[str]:
        return [row[at].strip() for row in self._rows_of_cells]

    def _data_frame(self) -> object:
        """The remaining columns, as pandas reads them. Only the user's own parser needs it."""
        pandas = importlib.import_module("pandas")
        if not self._places:
            return pandas.DataFrame(index=range(self.size))
        text = io.StringIO()
        csv.writer(text).writerows([self._places, *zip(*map(self._cells, self._places.values()), strict=True)])
        text.seek(0)
        return pandas.read_csv(text, skip_blank_lines=False)

    def _values(self, name: str) -> np.ndarray:
        """Integers, numbers, truth values, or vectors of one shape. A missing number is NaN."""
        cells = self._cells(self._places[name])
        with contextlib.suppress(OverflowError, ValueError):
            return np.fromiter(map(int, cells), np.int64)
        with contextlib.suppress(ValueError):
            return np.fromiter(map(float, map(_MISSING.get, cells, cells)), np.float64)
        if self._separator != "," and all(_COMMA_NUMBER.fullmatch(cell) or cell in _MISSING for cell in cells):
            row = next((row for row, cell in enumerate(cells) if "," in cell), 0)
            self.fail(row, f"{name} is {cells[row]!r}; write a number with a decimal point, or a vector in brackets")
        values = [self._literal(name, row, cell) for row, cell in enumerate(cells)]
        for row, value in enumerate(values):
            if value.shape != values[0].shape:
                self.fail(row, f"{name} has the shape {value.shape}, and on line {self._lines[0]} {values[0].shape}")
        return np.stack(values)

    def _literal(self, name: str, row: int, cell: str) -> np.ndarray:
        if cell in _TRUTHS or cell in _MISSING:
            return np.array(_TRUTHS.get(cell, np.nan))
        value = _parsed(cell)
        if value is None:
            self.fail(row, f"{name} is {cell!r:.60}, which is no number or vector of numbers; text needs a parser")
        return value


def _parsed(cell: str) -> np.ndarray | None:
    """Numbers as Python writes them, with or without brackets. JSON's parser takes most of them, and is quicker."""
    if re.fullmatch(r"\([^,]*\)", cell):  # Python would take (3) for 3, and an accountant for -3.
        return None
    for parse, text in ((json.loads, cell), (json.loads, f"[{cell}]"), (ast.literal_eval, cell)):
        with contextlib.suppress(RecursionError, SyntaxError, TypeError, ValueError):
            if (value := np.array(parse(text))).dtype.kind in "bif":
                return value
    return None


def as_ids(cells: Sequence[str]) -> Sequence[Id]:
    """Numbers if all are, so that they sort as numbers and 7.0 is 7. Otherwise the text."""
    with contextlib.suppress(ValueError):
        return [*map(int, cells)]
    numbers = [*map(as_number, cells)]
    return cells if any(isinstance(each, str) for each in numbers) else numbers


def as_number(cell: str) -> Id:
    """The text itself, if it is no number in plain decimals."""
    if not re.fullmatch(r"[-+]?\d+(\.\d*)?", cell):
        return cell
    whole, _, fraction = cell.partition(".")
    return float(cell) if fraction.strip("0") else int(whole)
