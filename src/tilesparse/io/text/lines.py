"""Read text in chunks of numbered lines, and separate the data rows from comments and blank lines."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.faults import quote

CHUNK_CHARS = 1 << 19  # A chunk stays in cache, and its Python overhead is negligible.
_HEAD_ROWS = 64  # at least, so that a reader finds its header and some data in the head
_KEPT_COMMENTS = 500  # kept at each end of a longer list of comments
# A guard against decompression bombs: the limit on blank and comment text, and on one line, is this base plus this much
# per byte of the file. Only a compressed file can exceed it, and a few kilobytes of bzip2 can unpack for minutes.
_SPARE_CHARS, _SPARE_PER_BYTE = 1 << 24, 32
OUR_COMMENTS = "%tilesparse-"  # These hold labels, in lines of up to 1,024 characters, and count as data.

_FILLER = ' \t\f\v\xa0,;"'  # A spreadsheet writes an empty row as bare separators.
NOT_TEXT = re.compile("[\0\udc80-\udcff]")
NOT_UTF8 = "this is not UTF-8 text, or has NUL bytes; if it is text, save the file as UTF-8"
FORMULA_RESULT = r"#(?:N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)(?![^\s,;])"
FAILED_FORMULA = "is the result of a failed spreadsheet formula; mend the cell or remove the row"


class Chunk(NamedTuple):
    """Whole lines, each with its line end."""

    text: str
    first_line: int
    lines: int


class Block(NamedTuple):
    """Some rows of a file. `rows[k]` is on line `lines[k]`, and `comments` pairs lines with text."""

    rows: Sequence[str]
    lines: Sequence[int]
    comments: Sequence[tuple[int, str]] = ()

    def after(self, count: int) -> "Block":
        """The block without its first `count` rows."""
        return Block(self.rows[count:], self.lines[count:], self.comments)

    def cells(self, cells_by_row: list[list[str]]) -> "Block":
        """A block with a row for each of these cells, for formats whose rows have any number of them."""
        lines = np.repeat(np.array(self.lines, np.int64), [len(cells) for cells in cells_by_row])
        return Block([cell for cells in cells_by_row for cell in cells], lines.tolist())

    def fault(self, row: int, cause: str) -> ValueError:
        """The error for a bad row."""
        return ValueError(f"line {self.lines[row]}: {NOT_UTF8 if NOT_TEXT.search(self.rows[row]) else cause}")

    def sizes(self, row: int, names: str, skipped: int = 0) -> list[int]:
        """Parse a size line's integers, after `skipped` words. Fields that `names` puts in brackets are optional."""
        fields = re.split(r"\s[#%]", self.rows[row])[0].replace(", ", " ").split()[skipped:]
        most = len(names.split())
        if most - names.count("[") <= len(fields) <= most and all(re.fullmatch(r"\+?[0-9]{1,30}", f) for f in fields):
            return [int(field) for field in fields]
        found = quote(self.rows[row].strip())
        raise self.fault(row, f"expected the size line, '{names}' as whole numbers between blanks, and found {found}")


class Text:
    """A file's text, to be read once. The *head* is its first rows, kept for detecting how to read the rest."""

    def __init__(self, stream: IO[bytes], file_bytes: int) -> None:
        # Escaping lets a comment hold any bytes. In a number or a name they are refused, with their line.
        self._reader = io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape")
        self._spare = self._longest = _SPARE_CHARS + _SPARE_PER_BYTE * file_bytes
        self._chars, self._next_line, self._end = 0, 1, ""
        self.size = file_bytes  # a lower bound on the number of characters
        self._rewrites: list[Callable[[str], str]] = []
        self.top: list[Chunk] = []  # the chunks that the head was made from
        self.head = Block([], [])
        while len(self.head.rows) < _HEAD_ROWS and (chunk := self._read()):
            self._add_to_head(chunk)

    def head_with(self, what: str) -> Block:
        """The head, or an error that the file holds no `what` if it has no rows."""
        if not self.head.rows:
            raise ValueError(f"the file holds no {what}, only comments or empty lines")
        return self.head

    def rewrite(self, function: Callable[[str], str]) -> None:
        """Pass all of the text, the head included, through `function`, which must keep the number of lines."""
        self._rewrites.append(function)
        top, self.top, self.head = self.top, [], Block([], [])
        for chunk in top:
            self._add_to_head(chunk._replace(text=function(chunk.text)))

    def chunks(self, first_line: int = 1) -> Iterator[Chunk]:
        """Yield the chunks from `first_line`, which is in the head, to the end of the file."""
        for text, first, lines in self.top:
            if (skipped := max(first_line - first, 0)) < lines:
                yield Chunk(text.split("\n", skipped)[-1], first + skipped, lines - skipped)
        yield from iter(self._read, None)

    def sift(self, chunk: Chunk) -> Block:
        """Split a chunk into rows and comments. It is vectorised, so skipped lines cost no Python work."""
        text, first, _ = chunk
        codes = f"\n{text}".encode("latin-1", "replace")  # one byte for each character
        marks = _line_starts(codes, " \t")
        is_comment = (marks == ord("#")) | (marks == ord("%"))
        is_row = ~is_comment & (_line_starts(codes, _FILLER) != ord("\n"))
        if is_row.all():
            return Block(text.split("\n")[:-1], range(first, first + len(is_row)))
        if any(sign in text for sign in "/?!") and (found := re.search(rf"(?m)^[ \t]*+({FORMULA_RESULT})", text)):
            raise ValueError(f"line {first + text.count(chr(10), 0, found.start())}: {found[1]!r} {FAILED_FORMULA}")
        starts = np.flatnonzero(np.frombuffer(codes, np.uint8) == ord("\n"))
        rows, comments = np.flatnonzero(is_row), np.flatnonzero(is_comment)
        comments = np.delete(comments, slice(_KEPT_COMMENTS, -_KEPT_COMMENTS))
        data = int((starts[rows + 1] - starts[rows]).sum()) + 1024 * text.count(OUR_COMMENTS)
        self._skip(max(len(text) - data, 0), first)

        def lines(which: Array) -> list[str]:
            return [text[a : b - 1] for a, b in zip(starts[which].tolist(), starts[which + 1].tolist(), strict=True)]

        numbered = zip((comments + first).tolist(), lines(comments), strict=True)
        return Block(lines(rows), (rows + first).tolist(), list(numbered))

    def _add_to_head(self, chunk: Chunk) -> None:
        head, block = self.head, self.sift(chunk)
        comments = [*head.comments, *block.comments]
        del comments[_KEPT_COMMENTS:-_KEPT_COMMENTS]
        self.head = Block([*head.rows, *block.rows], [*head.lines, *block.lines], comments)
        self.top.append(chunk)

    def _read(self) -> Chunk | None:
        text, first = self._reader.read(CHUNK_CHARS // (1 if self.top else 8)), self._next_line
        if not text:
            return None
        if first == 1 and "\0" in text[:16]:
            raise ValueError(f"line 1: {NOT_UTF8}")
        text += (tail := self._reader.readline(self._longest))
        self._chars += len(text)
        self.size = max(self.size, self._chars)
        # A byte-order mark starts a file and DOS's Ctrl-Z ends one, so joined files have them anywhere.
        if "\ufeff" in text or "\x1a" in text:
            self._skip(text.count("\ufeff") + text.count("\x1a"), first)
            text = text.replace("\ufeff", "").replace("\x1a", "")
        self._next_line += int(np.count_nonzero(np.frombuffer(text.encode("latin-1", "replace"), "u1") == ord("\n")))
        if len(tail) == self._longest:
            raise ValueError(f"line {self._next_line}: it is over {self._longest:,} characters long")
        self._end = self._end[-4096:] + text[-4096:]
        if not text.endswith("\n"):
            _check_last_number(self._end, self._next_line)
            text, self._next_line = f"{text}\n", self._next_line + 1
        for function in self._rewrites:
            text = function(text)
        return Chunk(text, first, self._next_line - first)

    def _skip(self, chars: int, line: int) -> None:
        self._spare -= chars
        if self._spare < 0:
            raise ValueError(f"line {line}: it unpacks to almost nothing but blank lines and comments; unpack it first")


def _line_starts(codes: bytes, ignored: str) -> Array:
    """The first byte after each line end, passing over the `ignored` characters."""
    kept = np.frombuffer(codes.translate(None, ignored.encode("latin-1")), np.uint8)
    return kept[1:].compress(kept[:-1] == ord("\n"))


def _check_last_number(end: str, line: int) -> None:
    """Refuse a file without a final line end whose last number is shorter than the fixed format of those above."""
    tails = [re.search(r"\.(\d*+)(?:[eEdD]([+-]?\d++))?$", row[-64:]) for row in end.split("\n")[2:]]
    digits = [(len(tail[2] or ""), len(tail[1])) if tail else (0, 0) for tail in tails]
    # Hand-typed numbers may share one or two decimals by chance.
    is_fixed = len(digits) > 3 and len(set(digits[:-1])) == 1 and digits[0] >= (0, 3)
    if is_fixed and digits[-1] < digits[0] and re.search(r"\n[^#%\n]*[\d.eE+-]\Z", end):
        cause = "the last number has fewer digits than those above it and no line end, so the file was cut short"
        raise ValueError(f"line {line}: {cause}; if it is whole, add a line end")
