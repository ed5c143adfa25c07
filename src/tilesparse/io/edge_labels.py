"""Number the names in an edge list by first appearance."""

import itertools
import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.lines import Block, is_text, quote, spreadsheet_error
from tilesparse.runtime.limits import check_dimensions

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_FLOAT = re.compile(r"-?[0-9]{1,30}(?:\.0+|(?:\.[0-9]{1,30})?[eE]\+[0-9]{2})")
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"[1-9][.,][0-9]{1,5}E\+[1-9][0-9]")
# One search over a block's new names spares nearly every block the look at each of them.
_SUSPECT = re.compile(r"\n[\n#%]|[^\x01-\x7f]|\.0+\n|[eE]\+")


class Labeller:
    """Gives each name an id. Names are text: `007` and `7` are two nodes."""

    def __init__(self, header: list[str]) -> None:
        self._header_words = {name.casefold() for name in header if name}
        self._header_ids: list[int] = []
        self._ids: defaultdict[str, int] = defaultdict(itertools.count().__next__)
        self._respellings: list[tuple[str, str, int]] = []  # a name, its plainer form, and its line
        self._like_a_comment: str | None = None

    def __len__(self) -> int:
        return len(self._ids)

    def names(self) -> list[str]:
        return list(self._ids)

    def number(self, block: Block, sources: Array, targets: Array) -> tuple[Array, Array]:
        """The ids of a block's edges."""
        known = len(self._ids)
        names = map(str.strip, np.column_stack([sources, targets]).ravel().tolist())
        ids = np.fromiter(map(self._ids.__getitem__, names), np.int64, 2 * len(sources))
        check_dimensions(len(self._ids), len(self._ids), "the matrix")
        fresh = list(itertools.islice(reversed(self._ids), len(self._ids) - known))[::-1]
        text = "\n" + "\n".join(fresh) + "\n"
        if any(word in text.casefold() for word in self._header_words):
            self._header_ids += [self._ids[name] for name in fresh if name.casefold() in self._header_words]
        if fresh and _SUSPECT.search(text):
            distinct, first_at = np.unique(ids, return_index=True)
            for name, at in zip(fresh, first_at[distinct >= known].tolist(), strict=True):
                self._check(name, block, at // 2)
        return ids[0::2].astype(np.int32), ids[1::2].astype(np.int32)

    def rows_of_header_words(self, row: Array, col: Array) -> list[int]:
        """The edges whose ends are both words of the header, in any letter case."""
        if not self._header_ids:
            return []
        return list(np.flatnonzero(np.isin(row, self._header_ids) & np.isin(col, self._header_ids)))

    def _check(self, name: str, block: Block, row: int) -> None:
        if not name or not is_text(name):
            raise block.fault(row, "an id is empty")
        if _ROUNDED_BY_A_SPREADSHEET.fullmatch(name):
            raise block.fault(row, f"the id {quote(name)} was rounded by a spreadsheet; export ids as text")
        if cause := spreadsheet_error(name):
            raise block.fault(row, cause)
        if (plain := _plain(name)) != name:
            self._respellings.append((name, plain, block.numbers[row]))
        if name[0] in "#%" and f'"{name}' not in block.rows[row]:
            self._like_a_comment = name

    def labels(self, comment_among_edges: int | None) -> Array:
        """The names in order: int64 if that loses nothing of their spelling, and otherwise text."""
        if self._like_a_comment is not None and comment_among_edges is not None:
            raise ValueError(
                f"line {comment_among_edges}: this may be a comment or an edge, since a node is named "
                f"{quote(self._like_a_comment)}; put double quotes around such names"
            )
        for name, plain, line in self._respellings:
            if plain in self._ids:
                raise ValueError(
                    f"line {line}: {name[:60]!a} and {plain[:60]!a} may be one node or two; spell it one way"
                )
        names = self.names()
        if all(map(_PLAIN_INTEGER.fullmatch, names)):
            try:
                return np.fromiter(map(int, names), np.int64, len(names))
            except OverflowError:
                pass
        return np.array(names, object)


def _plain(name: str) -> str:
    """The simplest way to write the same whole number or the same letters."""
    if _FLOAT.fullmatch(name) and (number := Decimal(name)) == int(number):
        return str(int(number))
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")
