"""Text as blocks of numbered lines, with comments and empty rows set aside."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.last_line import check_open_line

# A block this long stays in cache, and makes the Python work per block negligible.
BLOCK_CHARS = 1 << 18
_LONGEST_LINE = 1 << 20
# The first block holds at least this many rows, so that a reader finds its header and some data in it.
_HEAD_ROWS = 64
_HEAD_COMMENTS = 500
# After so many comments, readers see only the last few of each block.
_FILE_COMMENTS = 1 << 16
# The most blank and comment text: so much, and so much more for each byte of the file. Only a compressed file can
# have more, and a few kilobytes of bzip2 can have more than could be unpacked in minutes.
_SKIPPED_CHARS, _SKIPPED_PER_BYTE = 1 << 25, 32

# Starts the comments that hold a matrix's labels. They are data, so none is ever left out.
LABELS_MARK = "%tilesparse-labels |"

# A spreadsheet writes an empty row as bare separators.
_FILLER = ' \t\f\v\xa0,;"'
_NOT_A_ROW = re.compile(rf"\n(?=[{_FILLER}#%\n])(?:[{_FILLER}]*+\n|[ \t]*+[#%])")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_FORMULA_RESULT = r"#(?:N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)(?![^\s,;])"
_SPREADSHEET_ERROR = re.compile(rf"\s*+({_FORMULA_RESULT})")


class Block(NamedTuple):
    """Some lines of a file. `rows[k]` is line `numbers[k]`; `comments` pairs numbers with text."""

    rows: list[str]
    numbers: Sequence[int]
    comments: list[tuple[int, str]]

    def after(self, count: int) -> "Block":
        """The block without its first `count` rows."""
        return Block(self.rows[count:], self.numbers[count:], self.comments)

    def fault(self, row: int, cause: str) -> ValueError:
        """The error for a bad row."""
        if not is_text(self.rows[row]):
            cause = "this is not UTF-8 text, or has NUL bytes; if it is text, save the file as UTF-8"
        return ValueError(f"line {self.numbers[row]}: {cause}")


class LineIndex:
    """The line of each row read so far, for faults that show only once the whole file is in."""

    def __init__(self) -> None:
        self._blocks: list[range | np.ndarray[tuple[int, ...], np.dtype[np.int64]]] = []
        self.count = 0

    def add(self, block: Block) -> None:
        numbers = block.numbers
        self._blocks.append(numbers if isinstance(numbers, range) else np.array(numbers, np.int64))
        self.count += len(numbers)

    def line(self, row: int) -> int:
        for numbers in self._blocks:
            if row < len(numbers):
                return int(numbers[row])
            row -= len(numbers)
        raise IndexError(row)


def is_text(text: str) -> bool:
    """Whether `text` came from valid UTF-8 without NUL bytes."""
    return _NOT_TEXT.search(text) is None


def spreadsheet_error(text: str) -> str | None:
    """The complaint about a text that starts with a failed formula's result, which would pass for a comment."""
    match = _SPREADSHEET_ERROR.match(text)
    return match and f"{match[1]!r} is the result of a failed spreadsheet formula; mend the cell or remove the row"


def quote(text: str) -> str:
    """A piece of the file for a message: short, and with control characters escaped."""
    return repr(text) if len(text) <= 60 else f"{text[:60]!r}..."


def read_blocks(stream: IO[bytes], file_bytes: int, doubts: list[str]) -> tuple[Block, Iterator[Block]]:
    """The first block of a text, which is empty only if the text has no rows, and the blocks after it.

    `file_bytes` is the size of the file, perhaps compressed, that the text comes from.
    """
    blocks = _blocks(stream, file_bytes, doubts)
    head, label_lines = next(blocks, Block([], [], [])), []
    while len(head.rows) < _HEAD_ROWS and (block := next(blocks, None)) is not None:
        comments = head.comments + block.comments
        label_lines += [line for line in comments[_HEAD_COMMENTS:-_HEAD_COMMENTS] if line[1].startswith(LABELS_MARK)]
        del comments[_HEAD_COMMENTS:-_HEAD_COMMENTS]
        head = Block(head.rows + block.rows, [*head.numbers, *block.numbers], comments)
    return head._replace(comments=sorted(head.comments + label_lines)), blocks


def _blocks(stream: IO[bytes], file_bytes: int, doubts: list[str]) -> Iterator[Block]:
    # Escaping lets a comment hold any bytes. In a number or a name they are refused, with their line.
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape")
    first, comments, may_skip = 1, 0, _SKIPPED_CHARS + _SKIPPED_PER_BYTE * file_bytes
    with text:
        while chunk := text.read(BLOCK_CHARS):
            tail = text.readline(_LONGEST_LINE)
            chunk += tail
            may_skip -= len(chunk)
            # A byte-order mark starts a file and DOS's Ctrl-Z ends one, so joined files have them anywhere.
            if "\ufeff" in chunk or "\x1a" in chunk:  # far quicker than a replacement that finds nothing
                chunk = chunk.replace("\ufeff", "").replace("\x1a", "")
            ended = chunk.endswith("\n")
            chunk = chunk.removesuffix("\n")
            numbers = range(first, first + chunk.count("\n") + 1)
            first = numbers.stop
            if len(tail) == _LONGEST_LINE:
                last = Block([chunk.rpartition("\n")[2]], numbers[-1:], [])
                raise last.fault(0, f"it is over {_LONGEST_LINE:,} characters long, so it is not one entry")
            if _NOT_A_ROW.search(f"\n{chunk}\n"):
                block = _sifted(chunk, numbers.start, every_comment=comments < _FILE_COMMENTS)
                comments += len(block.comments)
                label_lines = [line for _, line in block.comments if line.startswith(LABELS_MARK)]
                may_skip += sum(map(len, block.rows + label_lines)) + len(block.rows)
            else:
                block = Block(chunk.split("\n"), numbers, [])
                may_skip += len(chunk) + 1
            if may_skip < 0:
                raise ValueError(
                    f"line {numbers[-1]}: the file unpacks to almost nothing but blank lines and comments; "
                    "if it does hold a matrix, unpack it first"
                )
            if not ended and block.rows and block.numbers[-1] == numbers[-1]:
                check_open_line(block.rows, numbers[-1], doubts)
            yield block


def _sifted(chunk: str, first: int, *, every_comment: bool) -> Block:
    """The rows and comments of a text whose first line is number `first`. Lines left out cost no Python work.

    Without `every_comment`, only the last comments are kept, unless others may matter.
    """
    codes = f"\n{chunk}\n".encode("latin-1", "replace")  # one byte for each character
    if not codes.translate(None, f"\n{_FILLER}".encode("latin-1")):
        return Block([], [], [])
    marks = _line_starts(codes, " \t")
    is_comment = (marks == ord("#")) | (marks == ord("%"))
    rows = np.flatnonzero(~is_comment & (_line_starts(codes, _FILLER) != ord("\n")))
    comments = np.flatnonzero(is_comment)
    has_formula = any(sign in chunk for sign in "/?!") and re.search(_FORMULA_RESULT, chunk)
    if not (every_comment or has_formula or LABELS_MARK in chunk):
        comments = comments[-_HEAD_COMMENTS:]
    starts = np.flatnonzero(np.frombuffer(codes, np.uint8) == ord("\n"))

    def lines(which: Array) -> list[str]:
        return [chunk[a : b - 1] for a, b in zip(starts[which].tolist(), starts[which + 1].tolist(), strict=True)]

    numbered_comments = list(zip((comments + first).tolist(), lines(comments), strict=True))
    for number, line in numbered_comments:
        if cause := spreadsheet_error(line):
            raise ValueError(f"line {number}: {cause}")
    return Block(lines(rows), (rows + first).tolist(), numbered_comments)


def _line_starts(codes: bytes, ignored: str) -> Array:
    """The first byte after each line end, passing over the `ignored` characters."""
    kept = np.frombuffer(codes.translate(None, ignored.encode("latin-1")), np.uint8)
    return kept[1:].compress(kept[:-1] == ord("\n"))
