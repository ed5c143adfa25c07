"""Detect an edge list's layout: where its data starts, what separates its fields, and what header it has."""

import re

from tilesparse.io.edges.vocabulary import ITEM, USER, defies_position, means, names_both_ends, names_two_nodes
from tilesparse.io.faults import quote
from tilesparse.io.options import Options
from tilesparse.io.text.lines import Block
from tilesparse.io.text.table import find_separator, is_number, split, trimmed, without_remark

_SAMPLE_ROWS, _MOST_TITLES = 1000, 20
# A comment character, and a word that introduces the names, as in "# Columns: u v".
_LEAD = re.compile(r"[#%\s,;]*+(?:\w++:\s)?")


class EdgeLayout:
    """A file's separator and header. `body` is its head from the first edge on; `sample` has those rows' fields."""

    def __init__(self, head: Block, options: Options) -> None:
        self._options, self._wanted = options, {at.casefold() for at in options.columns or () if isinstance(at, str)}
        self.separator = find_separator(head.rows)
        self.body, self.sample = head, [self._fields(row) for row in head.rows[:_SAMPLE_ROWS]]
        self.header: list[str] = []
        self.header_line = 0
        if options.header is not False:
            self._pass_titles_and_header()
        if options.header is not False and not self.header:
            self._find_commented_header()
        # With header=True, a count of the rows may have stood in the header's place.
        self.header = self.header if len(trimmed(self.header)) > 1 else []
        named, filled = len(trimmed(self.header)), len(trimmed(self.sample[0]))
        self.width = filled if not named or (self._wanted and filled > named + 1) else named  # A name may head a list.

    def column(self, at: int) -> list[str]:
        """A column's cells in the sample."""
        return [row[at] for row in self.sample if at < len(row)]

    def _fields(self, row: str) -> list[str]:
        shorter = split(without_remark(row), self.separator)
        return shorter if len(trimmed(shorter)) > 1 else split(row, self.separator) or [""]

    def _names(self, text: str) -> list[str]:
        """A header's names. Its separator need not be the data's."""
        readings = (split(text, each) for each in (self.separator or "\t", "\t", ",", ";", None))
        return next(filter(self._fits, readings), split(text, "\t" if "\t" in text else self.separator))

    def _fits(self, names: list[str]) -> bool:
        row = self.sample[min(_MOST_TITLES + 1, len(self.sample) - 1)]
        return len(names) > 1 and (len(names) == len(row) or len(trimmed(names)) == len(trimmed(row)))

    def _is_header(self, names: list[str]) -> bool:
        """Whether `names` are usual in a header, or the caller's, and not a title like "Flights from Oslo to Rome"."""
        is_usual = names_both_ends(names) and (self._fits(names) or len(names) < 4 or self.separator is not None)
        is_usual |= len(names) == 2 and means(names[0], USER) and means(names[1], ITEM)
        return (is_usual and not any(map(is_number, names))) or set() < self._wanted <= set(map(str.casefold, names))

    def _pass_titles_and_header(self) -> None:
        """Skip titles, and take any header: a row of the usual names, or of words where the data has numbers."""
        top, later = [*map(self._names, self.body.rows[: _MOST_TITLES + 1])], self.sample[len(self.sample) // 2 :]
        columns = enumerate(zip(*later, strict=False))
        numeric = [at for at, cells in columns if all(is_number(cell, or_with_comma=True) for cell in cells)]
        named = next((at for at, names in enumerate(top) if self._is_header(names)), None)
        for at, (names, fields) in enumerate(zip(top, self.sample, strict=False)):
            row, fits = self.body.rows[at], self._fits(names)
            cells = fields[:2] + [names[k] for k in numeric if k < len(names)]
            has_numbers = any(is_number(cell, or_with_comma=True) for cell in cells)
            if at == named or (names[:3] == ["", "0", "1"] and later[-1][0]):  # pandas' numbers, beside its index
                return self._take_header(at, names)
            if row.strip().isdigit() and self._options.columns and not self._options.header:
                continue  # a count of the rows
            if has_numbers or re.fullmatch(r"[\d\s,;.]*+", row):
                break
            if named is not None and not (self._options.relabel and self._fits(fields)):
                continue
            is_lone = len(trimmed(fields)) == 1
            if numeric and not is_lone and (fits or self._is_one_short(names, row)):
                return self._take_header(at, names)
            if len(numeric) < 2 and (fits or not is_lone):
                break
        else:
            at = 0
        if named is not None and self._options.relabel:
            raise self.body.fault(at, f"{quote(self.body.rows[at])} may be an edge or a title; start a title with #")
        is_commented = any(
            self._fits(names) and (names_two_nodes(names) or self._is_header(names) or text.startswith(f"#{names[0]}"))
            for _, text, names in self._comments()
        )
        is_header = self._options.header and (names_two_nodes(top[at]) or not is_commented)
        return self._take_header(at, top[at]) if is_header else self._skip(at)

    def _skip(self, rows: int) -> None:
        if rows >= len(self.sample):
            raise self.body.fault(-1, "the file holds no edges after its header")
        self.body, self.sample = self.body.after(rows), self.sample[rows:]

    def _take_header(self, at: int, names: list[str]) -> None:
        text, self.header_line = self.body.rows[at], self.body.lines[at]
        is_ruled = re.fullmatch(r"(?:[-=_+|]{3,}+[\s,;]*+)+", "".join(self.body.rows[at + 1 : at + 2]))
        self._skip(at + 1 + bool(is_ruled))
        self.header = self._over_row_numbers(names, text) or names

    def _is_one_short(self, names: list[str], text: str) -> bool:
        """Whether `names` may be a header that omits a first column of row numbers."""
        rows = [row for row in self.sample if re.fullmatch("[0-9]{1,18}", row[0])]
        if not (rows and len(trimmed(names)) + 1 == len(trimmed(rows[0])) > 2) or "." in "".join(rows[0][1:3]):
            return False
        return len(rows) == len({row[0] for row in rows}) or re.match(r" [^\s#%]", text) is not None

    def _over_row_numbers(self, names: list[str], text: str) -> list[str]:
        """The header, extended over the unnamed row numbers that R, pandas and spreadsheets write first; or else []."""
        if not self._is_one_short(names, text):
            return []
        is_counting = any(self.column(0) == [str(at + k) for k in range(len(self.sample))] for at in (0, 1))
        if re.match('"|#[,;]', text) or (is_counting and re.match("#\t| [^#%]", text)):
            return ["", *names]
        if self._options.columns and not self._wanted:
            return [""] * len(names) + ["last"]
        if text.lstrip()[0] in "#%" and not names_two_nodes(names):
            return []
        advice = "pass columns=(1, 2) if the first is a row number, or columns=(0, 1, 2) if the last is a weight"
        raise self.body.fault(0, f"has one field more than {quote(text)}, perhaps by a decimal comma; {advice}")

    def _comments(self) -> list[tuple[int, str, list[str]]]:
        """The comments above the data that could be a header, last first, as (line, text, names)."""
        above = [(line, text) for line, text in self.body.comments if line < self.body.lines[0]][::-1][:_MOST_TITLES]
        found = [(line, text, self._names(_LEAD.sub("", text[:4096], count=1))) for line, text in above]
        no_name = re.compile(r"[\d.]+|\W{2,}|.*[,;]")  # such as an arrow
        return [each for each in found if len(each[2]) > 1 and not any(map(no_name.fullmatch, each[2]))]

    def _find_commented_header(self) -> None:
        """Look for a header inside a comment, as SNAP and `numpy.savetxt` write it."""
        for line, text, names in self._comments():
            is_other_order = names_two_nodes(names) and (len(names) > 3 or defies_position(names))
            is_header = (self._is_header(names) or is_other_order) and self._fits(names)
            if header := names if is_header else self._over_row_numbers(names, text):
                self.header, self.header_line = header, line
                return
        for line, text, names in self._comments() if self._options.columns is None else ():
            if (self._fits(names) or (names_both_ends(names) and len(names) == 2)) and defies_position(names):
                cause = "may be a remark, or a header of other columns than source, target and weight"
                raise ValueError(f"line {line}: {quote(text)} {cause}; say which to read, as in columns=(0, 1)")
