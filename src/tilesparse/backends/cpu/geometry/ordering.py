"""The order of a k-d tree, in which every aligned range of 2**j of a cloud's points is one cell.

Cells are split by count and not by position, so that clusters, lines and duplicates leave the tree balanced.
"""

import numpy as np

from tilesparse.backends.cpu.geometry.lanes import LANES
from tilesparse.formats.clouds import Clouds
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Team, broadcast, inline, kernel, parallel
from tilesparse.runtime.launch import launch

_CHUNK = 1 << 12  # points that one task orders completely, in cache
_SAMPLE = 16  # points of a cell that choose the axis to split it on
_ID_BITS = 32  # A key has a coordinate above its point's id, so no two are equal, and duplicates are split by id.
_ID_MASK = 2**_ID_BITS - 1


@inline
def _median(first: float, second: float, third: float) -> float:
    return max(min(first, second), min(max(first, second), third))


@inline
def _widest_axis(points: Array, keys: Array) -> tuple[int, float]:
    """The axis along which a sample of the cell's points spreads most, and that spread."""
    widest, spread = 0, 0.0
    for axis in range(points.shape[1]):
        low = high = points[keys[0] & _ID_MASK, axis]
        for k in range(1, _SAMPLE):
            coordinate = points[keys[k * len(keys) // _SAMPLE] & _ID_MASK, axis]
            low, high = min(low, coordinate), max(high, coordinate)
        if high - low > spread:
            widest, spread = axis, float(high - low)
    return widest, spread


@inline
def _make_keys(points: Array, keys: Array) -> None:
    """Coordinates are taken relative to the cell, so that float32's bits tell float64 points apart at any scale."""
    axis, spread = _widest_axis(points, keys)
    first, middle, last = [points[keys[at] & _ID_MASK, axis] for at in (0, len(keys) // 2, len(keys) - 1)]
    origin, scale = _median(first, middle, last), 1 / spread if spread > 0 else 1.0
    for k in range(len(keys)):
        point = keys[k] & _ID_MASK
        bits = int(broadcast((points[point, axis] - origin) * scale, np.float32, 1).view(np.int32).lane(0))
        keys[k] = (bits ^ bits >> 31 & 0x7FFFFFFF) << _ID_BITS | point


@inline
def _select(keys: Array, count: int) -> None:
    """Move the `count` lowest keys to the front, by quickselect with pseudo-random pivots and no branch on a key."""
    first, end, state = 0, len(keys), len(keys)
    while first < count < end:
        state = state * 6364136223846793005 + 1442695040888963407  # Knuth's generator
        one, two, three = [keys[first + ((state >> at & 0xFFFF) * (end - first) >> 16)] for at in (16, 32, 48)]
        pivot, cut = _median(one, two, three), first
        for k in range(first, end):
            key = keys[k]
            keys[k], keys[cut] = keys[cut], key
            cut += key <= pivot
        first, end = (cut, end) if cut <= count else (first, cut)


@inline
def _split(points: Array, keys: Array, half: int) -> None:
    if len(keys) > half:
        _make_keys(points, keys)
        _select(keys, half)


@kernel
def _order(team: Team, points: Array, indptr: Array, clouds: Array, firsts: Array, span: int, keys: Array) -> None:
    while span > _CHUNK:
        for task, _ in parallel(team, len(firsts)):
            first, cloud = firsts[task], clouds[task]
            if not (first - indptr[cloud]) % span:
                _split(points, keys[first : min(first + span, indptr[cloud + 1])], span // 2)
        span //= 2
    for task, _ in parallel(team, len(firsts)):
        chunk, size = keys[firsts[task] : min(firsts[task] + _CHUNK, indptr[clouds[task] + 1])], _CHUNK
        while size > LANES:
            for start in range(0, len(chunk), size):
                _split(points, chunk[start : start + size], size // 2)
            size //= 2


def kd_order(given: Clouds[Array]) -> Array:
    """The points' ids, with each cloud's in its own range."""
    keys, (clouds, firsts, _) = np.arange(len(given.points)), given.chunks(_CHUNK)
    span = 1 << int(given.sizes.max() - 1).bit_length()
    launch(_order, len(keys) // _CHUNK, given.points, given.indptr, clouds, firsts, span, keys)
    return keys.astype(np.int32)
