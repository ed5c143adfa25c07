"""An array that stands for a Python object, so that the object can pass through a compiled graph."""

import weakref
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array

_targets: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class _Anchor(bytearray):
    target: Any


def make_handle(target: Any) -> Array:
    """The handle keeps `target` alive, as does a tensor that shares its memory. `target` must not keep it."""
    anchor = _Anchor(np.int64(id(target)).tobytes())
    anchor.target = _targets[id(target)] = target
    return np.frombuffer(anchor, np.int64)


def resolve_handle(number: int) -> Any:
    """The object for the number that a handle holds."""
    return _targets[number]
