"""Text as blocks of numbered lines, with comments and empty rows set aside."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from tilesparse.io.last_line import check_open_line

# A block this long stays in cache, and makes the Python work per block negligible.
BLOCK_CHARS = 1 << 18
_LONGEST_LINE = 1 << 20
# The first block holds at least this many rows, so that a reader finds its header and some data in it.
_HEAD_ROWS = 64
_HEAD_COMMENTS = 500

# A spreadsheet writes an empty row as bare separators.
_FILLER = ' \t\f\v\xa0,;"'
_NOT_A_ROW = re.compile(rf"\n(?=[{_FILLER}#%\n])(?:[{_FILLER}]*+\n|[ \t]*+[#%])")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_SPREADSHEET_ERROR = re.compile(r"\s*+(#(?:N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!))(?![^\s,;])")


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


def read_blocks(stream: IO[bytes], doubts: list[str]) -> tuple[Block, Iterator[Block]]:
    """The first block of a text, which is empty only if the text has no rows, and the blocks after it."""
    blocks = _blocks(stream, doubts)
    head = next(blocks, Block([], [], []))
    while len(head.rows) < _HEAD_ROWS and (block := next(blocks, None)) is not None:
        comments = head.comments + block.comments
        del comments[_HEAD_COMMENTS:-_HEAD_COMMENTS]
        head = Block(head.rows + block.rows, [*head.numbers, *block.numbers], comments)
    return head, blocks


def _blocks(stream: IO[bytes], doubts: list[str]) -> Iterator[Block]:
    # Escaping lets a comment hold any bytes. In a number or a name they are refused, with their line.
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape")
    first = 1
    with text:
        while chunk := text.read(BLOCK_CHARS):
            tail = text.readline(_LONGEST_LINE)
            # A byte-order mark starts a file and DOS's Ctrl-Z ends one, so joined files have them anywhere.
            chunk += tail
            if "\ufeff" in chunk or "\x1a" in chunk:  # far quicker than a replacement that finds nothing
                chunk = chunk.replace("\ufeff", "").replace("\x1a", "")
            ended = chunk.endswith("\n")
            chunk = chunk.removesuffix("\n")
            lines = chunk.split("\n")
            numbers = range(first, first + len(lines))
            first = numbers.stop
            block = Block(lines, numbers, [])
            if len(tail) == _LONGEST_LINE:
                raise block.fault(-1, f"it is over {_LONGEST_LINE:,} characters long, so it is not one entry")
            if _NOT_A_ROW.search(f"\n{chunk}\n"):
                block = _sifted(block)
            if not ended and block.rows and block.numbers[-1] == numbers[-1]:
                check_open_line(block.rows, numbers[-1], doubts)
            yield block


def _sifted(block: Block) -> Block:
    rows, numbers, comments = [], [], []
    for number, line in zip(block.numbers, block.rows, strict=True):
        if line.lstrip(" \t").startswith(("#", "%")):
            if cause := spreadsheet_error(line):
                raise ValueError(f"line {number}: {cause}")
            comments.append((number, line))
        elif line.strip(_FILLER):
            rows.append(line)
            numbers.append(number)
    return Block(rows, numbers, comments)
