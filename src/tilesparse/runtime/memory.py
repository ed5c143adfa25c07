"""Aligned arrays for results and scratch space, from a small pool of reused buffers.

The operating system clears every fresh page on first touch, which takes as long as a whole product of short
rows. So a few large buffers are kept after their arrays are freed, as GPU frameworks' caching allocators do.
"""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.limits import check_fits, memory_bytes

_HUGE_PAGE = 2 << 20
SMALL = 32 << 10  # Below this, aligning an array takes longer than it saves.
_LARGE = 128 << 10  # From here, malloc may go to the operating system for the memory.
_KEPT_BUFFERS = 24  # A training step of a few layers frees about so many.
SPARE_BYTES = min(memory_bytes() // 8, 4 << 30)  # the most that a cache or an optional copy may hold

# Only a deque's atomic operations touch this, because a finaliser may run on any thread, at any moment.
_idle: deque["_Buffer"] = deque(maxlen=_KEPT_BUFFERS)


class _Buffer:
    def __init__(self, nbytes: int, alignment: int) -> None:
        check_fits(nbytes, "the result, or a working array,")
        self.nbytes = -(-nbytes // alignment) * alignment
        self._memory = np.empty(self.nbytes + alignment, np.uint8)
        self.address = -(-self._memory.ctypes.data // alignment) * alignment


class _Lease:
    """The `base` of an array and of all its views. When the last of them is freed, the buffer returns to the pool."""

    def __init__(self, buffer: _Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._buffer, self._idle, self._limit = buffer, _idle, SPARE_BYTES
        self.__array_interface__ = {"data": (buffer.address, False), "shape": shape, "typestr": dtype.str}

    def __del__(self) -> None:
        if self._buffer.nbytes <= self._limit:
            self._idle.append(self._buffer)
        try:
            while sum(buffer.nbytes for buffer in tuple(self._idle)) > self._limit:
                self._idle.popleft()
        except IndexError:  # Another thread took the last one first.
            return


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Like `np.empty`, and aligned to a cache line unless it is tiny."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < SMALL:
        return np.empty(shape, dtype)
    if nbytes < _LARGE:
        memory = np.empty(nbytes + CACHE_LINE, np.uint8)
        return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)
    # NumPy asks for huge pages from 4 MiB, and the system grants them only for whole, aligned 2 MiB ranges.
    alignment = _HUGE_PAGE if nbytes >= _HUGE_PAGE // 2 else CACHE_LINE
    return np.asarray(_Lease(_take(nbytes, 2, alignment), shape, dtype))


def long_lived(count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An uninitialised vector to be kept. Its buffer is at most 25% too large, where that of `empty` may be double."""
    nbytes = count * dtype.itemsize
    if nbytes < _LARGE:
        return np.empty(count, dtype)
    return np.asarray(_Lease(_take(nbytes, 1.25, CACHE_LINE), (count,), dtype))


def release_idle() -> None:
    """Give the idle buffers back to the system."""
    _idle.clear()


def _take(nbytes: int, slack: float, alignment: int) -> _Buffer:
    """An idle buffer of between `nbytes` and `slack * nbytes`, or else a new one."""
    for buffer in reversed(tuple(_idle)):  # The last one used is the likeliest to be in cache.
        if nbytes <= buffer.nbytes <= slack * nbytes and not buffer.address % alignment:
            try:
                _idle.remove(buffer)
            except ValueError:  # Another thread took it first.
                continue
            return buffer
    return _Buffer(nbytes, alignment)
