"""The nodes of an edge or adjacency list: ids as they are written, or names that are numbered by first appearance."""

import itertools
import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

import numpy as np

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.io.faults import blaming, quote
from tilesparse.io.options import Options
from tilesparse.io.text.entries import Collector, Entries
from tilesparse.io.text.lines import FAILED_FORMULA, FORMULA_RESULT, NOT_TEXT, NOT_UTF8
from tilesparse.io.text.table import Kind
from tilesparse.runtime.limits import MAX_DIMENSION

_DAMAGED = {
    r"\n\n": "an id is empty",
    NOT_TEXT.pattern: NOT_UTF8,
    rf"\n{FORMULA_RESULT}\n": f"{{}} {FAILED_FORMULA}",
    r"\n[1-9][.,][0-9]{1,5}E\+[1-9][0-9]\n": "the id {} was rounded by a spreadsheet; export ids as text",
}
_WHOLE_FLOAT = re.compile(r"(?m)^-?[0-9]{1,30}(?:\.0+|(?:\.[0-9]{1,30})?[eE]\+[0-9]{2})$")


class Nodes:
    """Collects edges and numbers their nodes. `names` maps row and column names to ids, as one map unless bipartite."""

    def __init__(self, options: Options, least_shape: tuple[int, int] = (0, 0), edges: int = 0) -> None:
        self.kind: Kind = "name" if options.relabel else range(bool(options.one_based), MAX_DIMENSION)
        self.advice = "; relabel=True takes any ids" + ", and one_based=False those from 0" * bool(options.one_based)
        self.options, self.collector, self.least_shape = options, Collector(edges), least_shape
        first, second = (defaultdict[str, int](itertools.count().__next__) for _ in range(2))
        self.names = first, second if options.bipartite else first

    def number(self, names: Array, is_column: Array) -> Array:
        """Number `names` by first appearance. They are compared as written: `007` and `7` are two nodes."""
        ids = np.empty(len(names), np.int32)
        sides: list[Array | slice] = [~is_column, is_column] if self.options.bipartite else [slice(None)]
        for side, chosen in enumerate(sides):
            trimmed = map(str.strip, names[chosen].tolist())
            ids[chosen] = np.fromiter(map(self.names[side].__getitem__, trimmed), np.int32)
        return ids

    def take(self, *, is_weighted: bool) -> Entries:
        """The collected entries. It refuses a name that was corrupted on export, or that appears in two spellings."""
        listed = self.collector.take(is_weighted=is_weighted)
        for name, cause in filter(None, map(_first_fault, self.names[: 1 + bool(self.options.bipartite)])):
            raise ValueError(f"line {self.line_of(name, listed)}: {cause}")
        return listed

    def edges_of(self, name: str, listed: Entries) -> Array:
        """The indices of the edges that have `name` at either end."""
        return np.flatnonzero((listed.row == self.names[0].get(name, -1)) | (listed.col == self.names[1].get(name, -1)))

    def line_of(self, name: str, listed: Entries) -> int:
        """The line number of the first edge that has `name`."""
        return next(map(self.collector.line, self.edges_of(name, listed)[:1].tolist()), 1)

    def matrix(self, entries: Entries) -> SparseMatrix:
        """Build the matrix, large enough for every node, and labelled with their names under `relabel`."""
        sizes = map(max, (int(ids.max(initial=-1)) + 1 for ids in entries[:2]), self.least_shape)
        rows, cols = map(len, self.names) if self.options.relabel else sizes
        with blaming("", "" if self.options.relabel else "; if few of those ids are used, pass relabel=True"):
            matrix = entries.matrix((rows, cols) if self.options.bipartite else (max(rows, cols),) * 2)
        if not self.options.relabel:
            return matrix
        if self.options.bipartite:
            return matrix.with_labels(rows=_labels(self.names[0]), cols=_labels(self.names[1]))
        return matrix.with_labels(_labels(self.names[0]))


def _first_fault(names: dict[str, int]) -> tuple[str, str] | None:
    text = "\n".join(["", *names, ""]) if names else ""
    for pattern, cause in _DAMAGED.items():
        if found := re.search(pattern, text):
            name = text[text.rfind("\n", 0, found.start() + 1) + 1 :].partition("\n")[0]
            return name, cause.format(quote(name))
    numbers = {name: Decimal(name) for name in _WHOLE_FLOAT.findall(text)}
    forms = [(name, str(int(number))) for name, number in numbers.items() if number == int(number)]
    if not text.isascii():
        forms += [(name, unicodedata.normalize("NFC", name).replace("\xa0", " ")) for name in names]
    for name, plain in forms:
        if plain != name and plain in names:
            return name, f"{name[:60]!a} and {plain[:60]!a} may be one node or two; spell it one way"
    return None


def _labels(names: dict[str, int]) -> Array:
    """The names as int64 if that keeps their spelling exactly, and otherwise as text."""
    if all(map(re.compile(r"0|-?[1-9][0-9]{0,18}").fullmatch, names)):
        numbers = np.array(list(map(int, names)), object)
        if np.abs(numbers).max(initial=0) < 2**63:
            return numbers.astype(np.int64)
    return np.array(list(names), object)
