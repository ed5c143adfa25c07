"""An array that stands for a Python object, so that the object can pass through a compiled graph."""

import os
import random
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.frameworks.untraced import untraced

_targets: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_handles: "weakref.WeakValueDictionary[int, Handle]" = weakref.WeakValueDictionary()
_wrap: Callable[[Array], Any] = np.asarray
_numbers = random.Random()  # seeded by the system, which would take microseconds for each number
os.register_at_fork(after_in_child=_numbers.seed)


class _Anchor(bytearray):
    """The memory of a handle's array, with a strong reference to the target."""

    target: object


class Handle:
    """A random number that identifies `target`, and an `array` of one int64 that holds it.

    The array's memory keeps the target alive, so the target must not refer to the array: that cycle is never freed.
    """

    @untraced
    def __init__(self, target: object) -> None:
        self.number = number = _numbers.getrandbits(63)  # Random, so that a stale number finds no other object.
        anchor = _Anchor(number.to_bytes(8, sys.byteorder))
        anchor.target = _targets[number] = target
        self.memory = self.array = np.frombuffer(anchor, np.int64)
        _handles[number] = self
        self.array = _wrap(self.memory)


def wrap_handles(wrap: Callable[[Array], Any]) -> None:
    """Make the `array` of every handle, present and future, a framework's tensor over the same memory."""
    global _wrap
    _wrap = wrap
    for reference in _handles.valuerefs():
        if handle := reference():
            handle.array = wrap(handle.memory)


def resolve_handle(number: int) -> Any:
    """The object for the number that a handle holds."""
    target = _targets.get(number)
    if target is None:
        raise ValueError("a compiled graph refers to a matrix that does not exist in this process")
    return target
