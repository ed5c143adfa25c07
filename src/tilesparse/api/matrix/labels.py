"""The names of a matrix's rows and columns.

Names are an integer array, or an object array of `str` and `int`. NumPy's own text type is never used: it gives
every name the room of the longest, and drops trailing NULs.
"""

import json
import operator
from collections.abc import Mapping
from typing import NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from tilesparse.formats.csr import Array

SIDES = ("node", "row", "col")  # What an array of names may be for. Nodes are the rows and the columns alike.


class Labels(NamedTuple):
    """The names of the rows and of the columns, each optional. Equal names are one array, so `is` compares them."""

    rows: Array | None = None
    cols: Array | None = None

    @staticmethod
    def of(rows: Array | None, cols: Array | None) -> "Labels":
        if rows is None or cols is None or len(rows) != len(cols) or _first_difference(rows, cols) is not None:
            return Labels(rows, cols)
        return Labels(rows, rows)

    @staticmethod
    def from_sides(sides: Mapping[str, ArrayLike], shape: tuple[int, int]) -> "Labels":
        """Checked, private copies of names for some of `SIDES`."""
        if "node" in sides:
            if shape[0] != shape[1]:
                raise ValueError(f"labels must name each node of a square matrix, and this has shape {shape}")
            nodes = _checked_copy(sides["node"], shape[0], "node")
            return Labels(nodes, nodes)
        rows, cols = (
            _checked_copy(sides[side], shape[at], side) if side in sides else None for at, side in enumerate(SIDES[1:])
        )
        return Labels.of(rows, cols)

    def by_side(self) -> dict[str, Array]:
        """The names that exist, keyed by `SIDES`: the inverse of `from_sides`."""
        named = zip(SIDES, (self.rows, None, None) if self.rows is self.cols else (None, *self), strict=True)
        return {side: names for side, names in named if names is not None}

    def transposed(self) -> "Labels":
        return Labels(self.cols, self.rows)

    def select(self, rows: Array | slice, cols: Array | slice) -> "Labels":
        """The labels of a selection of rows and columns."""
        return Labels.of(
            *(None if names is None else names[ids] for names, ids in zip(self, (rows, cols), strict=True))
        )

    def merged(self, other: "Labels") -> "Labels":
        """The labels of a cell-by-cell result, such as a sum. Raises if the two matrices' labels differ."""
        return Labels.of(_matching_names(self.rows, other.rows), _matching_names(self.cols, other.cols))

    def times(self, other: "Labels") -> "Labels":
        """The labels of a matrix product. Raises if the labels of the inner axes differ."""
        _matching_names(self.cols, other.rows)
        return Labels.of(self.rows, other.cols)


NO_LABELS = Labels()


def _checked_copy(labels: ArrayLike, count: int, side: str) -> Array:
    names = np.asarray(labels, None if hasattr(labels, "__array__") else object)
    if names.shape != (count,):
        raise ValueError(f"labels must name each {side} of the matrix, so {count:,}, got shape {names.shape}")
    if names.dtype.kind in "iu":
        return names.astype(names.dtype.newbyteorder("="))
    if names.dtype.kind not in "OTU" and names.size:
        raise TypeError(f"labels must be strings or integers, got {names.dtype}")
    return _as_array([_plain_name(name) for name in names.tolist()])


def _first_difference(first: Array, second: Array) -> int | None:
    if first is second:
        return None
    differs = first != second if first.dtype == second.dtype else first.astype(object) != second.astype(object)
    return int(differs.argmax()) if differs.any() else None


def _matching_names(first: Array | None, second: Array | None) -> Array | None:
    """The names of two axes that are matched by position. If both have names, they must be equal."""
    if first is not None and second is not None and (at := _first_difference(first, second)) is not None:
        raise ValueError(
            f"the matrices must have the same labels in the same order, but node {at} is {first.item(at)!r} in one "
            f"and {second.item(at)!r} in the other; with_labels(None) lets them meet by position"
        )
    return second if first is None else first


def labels_to_json(labels: Array) -> bytes:
    """The labels as a JSON list, in ASCII and on one line."""
    return json.dumps(labels.tolist(), separators=(",", ":")).encode()


def labels_from_json(text: bytes | str) -> Array:
    """Parse and check what `labels_to_json` wrote. The text may come from any file."""
    try:
        names = json.loads(text)
    except (RecursionError, ValueError):
        names = None
    if not isinstance(names, list) or not set(map(type, names)) <= {str, int, bool}:
        raise ValueError("the nodes' names must be a list of strings or integers, in JSON")
    return _as_array(names)


def _plain_name(name: str | SupportsIndex) -> str | int:
    """Python's own `str` or `int`, also for NumPy's scalars and for members of an enumeration."""
    try:
        return str.__str__(name) if isinstance(name, str) else operator.index(name)
    except TypeError:
        raise TypeError(f"labels must be strings or integers, got {type(name).__name__}") from None


def _as_array(names: list[str | int]) -> Array:
    """A 64-bit integer array if one holds all the names, and otherwise an object array."""
    objects = np.array(names, object)
    if not any(isinstance(name, str) for name in names):
        lowest, highest = objects.min(initial=0), objects.max(initial=0)
        for limits in map(np.iinfo, (np.int64, np.uint64)):
            if limits.min <= lowest and highest <= limits.max:
                return objects.astype(limits.dtype)
    return objects
