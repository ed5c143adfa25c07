"""The names of a matrix's nodes.

Labels are an integer array, or an object array of `str` and `int`. NumPy's own text type is never used: it gives
every name the room of the longest, and drops trailing NULs.
"""

import json
import operator
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from tilesparse.formats.csr import Array


def own_labels(labels: ArrayLike, shape: tuple[int, int]) -> Array:
    """A private array with a string or an integer for each node of a square matrix."""
    names = np.asarray(labels, None if hasattr(labels, "__array__") else object)
    if (*names.shape, *names.shape) != shape:
        raise ValueError(f"labels must name each node of a square matrix, got {names.shape} for {shape}")
    if names.dtype.kind in "iu":
        return names.astype(names.dtype.newbyteorder("="))
    if names.dtype.kind not in "OTU" and names.size:
        raise TypeError(f"labels must be strings or integers, got {names.dtype}")
    return _as_array([_plain_name(name) for name in names.tolist()])


def shared_labels(first: Array | None, second: Array | None) -> Array | None:
    """The labels of two matrices whose nodes meet by position. If both have labels, they must be the same."""
    if first is None or second is None or first is second:
        return second if first is None else first
    differs = first != second if first.dtype == second.dtype else first.astype(object) != second.astype(object)
    if differs.any():
        at = int(differs.argmax())
        raise ValueError(
            f"the matrices must have the same labels in the same order, but node {at} is {first.item(at)!r} in one "
            f"and {second.item(at)!r} in the other; with_labels(None) lets them meet by position"
        )
    return first


def labels_to_json(labels: Array) -> bytes:
    """The labels as a JSON list, in ASCII and on one line."""
    return json.dumps(labels.tolist(), separators=(",", ":")).encode()


def labels_from_json(text: bytes | str) -> Array:
    """The reverse, for a text that is not trusted."""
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
