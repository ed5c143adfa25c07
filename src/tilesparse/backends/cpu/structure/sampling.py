"""Random sampling and top-k within groups of candidates. Results are pointers, and positions among the candidates.

The generator is counter-based: a draw is a hash of the key, the group's number and the draw's, so threads keep no
state.
"""

import math
from typing import Any

import numpy as np

from tilesparse.backends.cpu.structure.rows import cut_tasks, pointers_to
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, inline, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

# SplitMix64's constants, from Steele, Lea and Flood.
_STEP, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_INT64 = np.dtype(np.int64)


@inline
def _bits(key: Any, counter: int) -> Any:
    bits = np.uint64(key) + np.uint64(counter + 1) * _STEP
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND
    return bits ^ bits >> np.uint64(31)


@inline
def _uniform(stream: Any, counter: int) -> float:
    """A uniform random number strictly between 0 and 1."""
    return (float(np.int64(_bits(stream, counter) >> np.uint64(12))) + 0.5) * 2.0**-52


@hot
def _even_task(
    task: int, worker: int, cuts: Array, groups: Any, indptr: Array, key: int, replace: bool, drawn: Array
) -> None:
    for group in range(cuts[task], cuts[task + 1]):
        first, length, stream = groups[0][group], groups[1][group], _bits(key, group)
        own = drawn[indptr[group] : indptr[group + 1]]
        count = len(own)
        if replace:
            for k in range(count):
                own[k] = first + int(_uniform(stream, k) * length)
        elif count * count < 8 * length and count < length:  # Floyd's algorithm, in O(count**2) time.
            for k in range(count):
                last = length - count + k
                choice, is_taken = first + int(_uniform(stream, k) * (last + 1)), False
                for earlier in range(k):
                    is_taken |= own[earlier] == choice
                own[k] = first + last if is_taken else choice
        else:  # Selection sampling: take each candidate with probability (still needed) / (still left).
            k = seen = 0
            while k < count:
                own[k] = first + seen
                k += count == length or _uniform(stream, seen) * (length - seen) < count - k
                seen += 1


@inline
def _ranks_below(keys: Array, one: int, other: int) -> bool:
    return bool(keys[one] < keys[other] or (keys[one] == keys[other] and one > other))


@inline
def _sink(heap: Array, size: int, keys: Array, at: int, position: int) -> None:
    """Sift `position` down from index `at` of a min-heap, which has the lowest rank on top."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and _ranks_below(keys, heap[child + 1], heap[child])
        if not _ranks_below(keys, heap[child], position):
            break
        heap[at], at = heap[child], child
    heap[at] = position


@hot
def _rank(keys: Array, first: int, end: int, best: Array) -> None:
    """Top-k by a heap: fill `best` with the positions of the largest keys, largest first. Ties go to the earlier."""
    count = len(best)
    for at in range(count - 1, -1, -1):
        _sink(best, count, keys, at, first + at)
    for position in range(first + count, end if count else 0):
        if keys[position] > keys[best[0]]:
            _sink(best, count, keys, 0, position)
    for size in range(count - 1, 0, -1):
        last, best[size] = best[size], best[0]
        _sink(best, size, keys, 0, last)


@hot
def _top_task(task: int, worker: int, cuts: Array, candidates: Array, keys: Array, indptr: Array, best: Array) -> None:
    for group in range(cuts[task], cuts[task + 1]):
        _rank(keys, candidates[group], candidates[group + 1], best[indptr[group] : indptr[group + 1]])


@hot
def _weighted_task(
    task: int,
    worker: int,
    cuts: Array,
    candidates: Array,
    weights: Array,
    indptr: Array,
    key: int,
    replace: bool,
    drawn: Array,
) -> None:
    """Overwrites the weights: with prefix sums to draw with replacement, and otherwise with keys for Gumbel top-k."""
    for group in range(cuts[task], cuts[task + 1]):
        first, end, stream = candidates[group], candidates[group + 1], _bits(key, group)
        own = drawn[indptr[group] : indptr[group + 1]]
        if not replace:
            for k in range(first, end):
                weights[k] = math.log(weights[k]) - math.log(-math.log(_uniform(stream, k - first)))
            _rank(weights, first, end, own)
            continue
        largest = total = 0.0
        for k in range(first, end):
            largest = max(largest, weights[k])
        for k in range(first, end):
            weights[k] = total = total + weights[k] / largest  # The plain sum might overflow.
        for k in range(len(own)):
            mark, low, high = _uniform(stream, k) * total, first, end - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if weights[middle] <= mark else (low, middle)
            own[k] = low


_even_tasks, _top_tasks, _weighted_tasks = parallel(_even_task), parallel(_top_task), parallel(_weighted_task)


@kernel
def _even(team: Team, cuts: Array, groups: Any, indptr: Array, key: int, replace: bool, drawn: Array) -> None:
    _even_tasks(team, len(cuts) - 1, (cuts, groups, indptr, key, replace, drawn))


@kernel
def _top(team: Team, cuts: Array, candidates: Array, keys: Array, indptr: Array, best: Array) -> None:
    _top_tasks(team, len(cuts) - 1, (cuts, candidates, keys, indptr, best))


@kernel
def _weighted(
    team: Team, cuts: Array, candidates: Array, weights: Array, indptr: Array, key: int, replace: bool, drawn: Array
) -> None:
    _weighted_tasks(team, len(cuts) - 1, (cuts, candidates, weights, indptr, key, replace, drawn))


def _places(lengths: Array, count: int, replace: bool) -> tuple[Array, Array]:
    indptr = pointers_to(np.where(lengths > 0, count, 0) if replace else np.minimum(lengths, count))
    return indptr, memory.empty((int(indptr[-1]),), _INT64)


def draw_evenly(starts: Array, lengths: Array, count: int, replace: bool, key: int) -> tuple[Array, Array]:
    indptr, drawn = _places(lengths, count, replace)
    cuts = cut_tasks(indptr)
    launch(_even, len(cuts) - 1, cuts, (starts, lengths), indptr, key, replace, drawn)
    return indptr, drawn


def draw_by_weight(candidates: Array, weights: Array, count: int, replace: bool, key: int) -> tuple[Array, Array]:
    (indptr, drawn), cuts = _places(np.diff(candidates), count, replace), cut_tasks(candidates)
    launch(_weighted, len(cuts) - 1, cuts, candidates, weights.astype(np.float64), indptr, key, replace, drawn)
    return indptr, drawn


def topk(candidates: Array, weights: Array, count: int, largest: bool) -> tuple[Array, Array]:
    """Each group's `count` best weights, best first. The weights are int64 or floats, without NaN."""
    (indptr, best), cuts = _places(np.diff(candidates), count, False), cut_tasks(candidates)
    keys: Any = weights if weights.dtype == np.int64 else weights.astype(np.float64)
    launch(
        _top,
        len(cuts) - 1,
        cuts,
        candidates,
        keys if largest else ~keys if keys.dtype == np.int64 else -keys,
        indptr,
        best,
    )
    return indptr, best
