"""With relabel any text is a node, so a title, a remark or a slip of typing becomes one. These are the signs."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.lines import LineIndex, quote

_PLACEHOLDERS = {"NaN", "nan", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "\\N", "-", "?"}
_RULE = re.compile(r"\n[-=_+:|]{3,}\n")
_REMARK = re.compile(r"[#%](?:(?<=[ \t].)[ \t]|(?<=[0-9][ \t].)[^\W\d])")
# Words are strays among numbers if they are at most this many ends of edges, or else this share of them.
_STRAY_ENDS, _STRAY_SHARE = 6, 0.05


def doubt_names(names: list[str], row: Array, col: Array, lines: LineIndex) -> list[str]:
    """A doubt for each kind of suspect name, with the line on which the first such name appears."""
    causes: dict[int, str] = {}
    for node, cause in _suspects(names, row, col):
        causes.setdefault(node, cause)
    return [f"line {lines.line(int(np.argmax((row == node) | (col == node))))}: {causes[node]}" for node in causes]


def _suspects(names: list[str], row: Array, col: Array) -> Iterator[tuple[int, str]]:
    def read_as_a_node(node: int, advice: str) -> tuple[int, str]:
        return node, f"{quote(names[node])} was read as a node; {advice}"

    if pair := _lookalikes(names):
        first, second = (quote(names[node]) for node in pair)
        yield pair[1], f"{first} and {second} were read as two nodes; if they are one, spell it one way"
    for name in sorted(_PLACEHOLDERS.intersection(names)):
        yield read_as_a_node(names.index(name), "if it marks a missing id, remove those rows")
    text = "\n" + "\n".join(names) + "\n"
    for pattern, advice in (
        (_REMARK, "if it ends in a remark, put that on a line of its own"),
        (_RULE, "if it is a ruled line, remove it"),
    ):
        if match := pattern.search(text):
            yield read_as_a_node(text.count("\n", 0, match.start() + 1) - 1, advice)
    if (node := _stray_word(names, row, col)) is not None:
        yield read_as_a_node(node, "nearly all others are integers, so if the line is no edge, start it with '# '")


def _lookalikes(names: list[str]) -> tuple[int, int] | None:
    """The first two names that differ only as typing does. Genes and page titles may mean to."""
    keys = [(name if name.isascii() else _visible(name)).casefold().removesuffix(".") for name in names]
    if len(set(keys)) == len(keys):
        return None
    seen: dict[str, int] = {}
    for node, key in enumerate(keys):
        earlier = seen.setdefault(key, node)
        if earlier != node:
            return earlier, node
    return None


def _visible(name: str) -> str:
    if not name.isprintable():
        name = "".join(letter for letter in name if unicodedata.category(letter) != "Cf").strip()
    return unicodedata.normalize("NFKC", name)


def _stray_word(names: list[str], row: Array, col: Array) -> int | None:
    """The first name that is no integer, in a list where nearly all are."""
    words = ~np.array([name.lstrip("-").isdigit() for name in names])
    ends, strays = 2 * len(row), np.count_nonzero(words[row]) + np.count_nonzero(words[col])
    few = 0 < strays <= min(ends / 3, max(_STRAY_ENDS, _STRAY_SHARE * ends))
    return int(np.argmax(words)) if few else None
