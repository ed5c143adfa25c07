"""Random sampling and top-k within groups of candidates. Results are pointers, and positions among the candidates.

The generator is counter-based: a draw is a hash of the key, the group's number and the draw's, so threads keep no
state.
"""

import math

import numpy as np

from tilesparse.backends.cpu.structure.rows import cut_tasks, pointers_to
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, inline, kernel, parallel
from tilesparse.runtime.launch import launch

# SplitMix64's constants, from Steele, Lea and Flood.
_STEP, _FIRST, _SECOND = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_MODERATE = 1e280
_INT64 = np.dtype(np.int64)


def _high_bits(word: int, dropped: int) -> int:
    """An unsigned shift to the right."""
    return word >> dropped & (1 << 64 - dropped) - 1


def random_bits(key: int, counter: int) -> int:
    bits = key + (counter + 1) * _STEP
    bits = (bits ^ _high_bits(bits, 30)) * _FIRST
    bits = (bits ^ _high_bits(bits, 27)) * _SECOND
    return bits ^ _high_bits(bits, 31)


def uniform(stream: int, counter: int) -> float:
    """A uniform random number strictly between 0 and 1."""
    return (_high_bits(random_bits(stream, counter), 12) + 0.5) * 2.0**-52


@inline
def draw_group(first: int, length: int, stream: int, replace: bool, own: Array) -> None:
    count = len(own)
    if replace:
        for k in range(count):
            own[k] = first + int(uniform(stream, k) * length)
    elif count * count < 8 * length and count < length:  # Floyd's algorithm, in O(count**2) time.
        taken = 0  # a bit for each position drawn, modulo 64, which settles most searches
        for k in range(count):
            last = length - count + k
            choice = first + int(uniform(stream, k) * (last + 1))
            is_taken = taken >> choice & 1 != 0
            if length > 64 and is_taken:
                is_taken = False
                for earlier in range(k):
                    is_taken |= own[earlier] == choice
            own[k] = choice = first + last if is_taken else choice
            taken |= 1 << choice
    else:  # Selection sampling: take each candidate with probability (still needed) / (still left).
        k = seen = 0
        while k < count:
            own[k] = first + seen
            k += count == length or uniform(stream, seen) * (length - seen) < count - k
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


@inline
def rank(keys: Array, first: int, end: int, best: Array) -> None:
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


@inline
def draw_weighted_group(weights: Array, first: int, end: int, stream: int, replace: bool, own: Array) -> None:
    """Overwrites the weights: with prefix sums to draw with replacement, and otherwise with keys for Gumbel top-k."""
    if not replace:
        is_moderate = True
        for k in range(first, end):
            is_moderate &= 1 / _MODERATE < weights[k] < _MODERATE
        for k in range(first, end):  # Both keys give one order. The quotient saves two logarithms, but could overflow.
            noise = math.log(uniform(stream, k - first))
            weights[k] = noise / weights[k] if is_moderate else math.log(weights[k]) - math.log(-noise)
        rank(weights, first, end, own)
        return
    largest = total = 0.0
    for k in range(first, end):
        largest = max(largest, weights[k])
    for k in range(first, end):
        weights[k] = total = total + weights[k] / largest  # The plain sum might overflow.
    for k in range(len(own)):
        mark, low, high = uniform(stream, k) * total, first, end - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if weights[middle] <= mark else (low, middle)
        own[k] = low


@kernel
def _even(
    team: Team, cuts: Array, starts: Array, lengths: Array, indptr: Array, key: int, drawn: Array, *, replace: bool
) -> None:
    for task, _ in parallel(team, len(cuts) - 1):
        for group in range(cuts[task], cuts[task + 1]):
            own = drawn[indptr[group] : indptr[group + 1]]
            draw_group(starts[group], lengths[group], random_bits(key, group), replace, own)


@kernel
def _top(team: Team, cuts: Array, candidates: Array, keys: Array, indptr: Array, best: Array) -> None:
    for task, _ in parallel(team, len(cuts) - 1):
        for group in range(cuts[task], cuts[task + 1]):
            rank(keys, candidates[group], candidates[group + 1], best[indptr[group] : indptr[group + 1]])


@kernel
def _weighted(
    team: Team, cuts: Array, candidates: Array, weights: Array, indptr: Array, key: int, drawn: Array, *, replace: bool
) -> None:
    for task, _ in parallel(team, len(cuts) - 1):
        for group in range(cuts[task], cuts[task + 1]):
            own = drawn[indptr[group] : indptr[group + 1]]
            draw_weighted_group(
                weights, candidates[group], candidates[group + 1], random_bits(key, group), replace, own
            )


def _places(lengths: Array, count: int, replace: bool) -> tuple[Array, Array]:
    indptr = pointers_to(np.where(lengths > 0, count, 0) if replace else np.minimum(lengths, count))
    return indptr, memory.empty((int(indptr[-1]),), _INT64)


def draw_evenly(starts: Array, lengths: Array, count: int, replace: bool, key: int) -> tuple[Array, Array]:
    indptr, drawn = _places(lengths, count, replace)
    cuts = cut_tasks(indptr)
    launch(_even, len(cuts) - 1, cuts, starts, lengths, indptr, key, drawn, replace=replace)
    return indptr, drawn


def draw_by_weight(candidates: Array, weights: Array, count: int, replace: bool, key: int) -> tuple[Array, Array]:
    (indptr, drawn), cuts = _places(np.diff(candidates), count, replace), cut_tasks(candidates)
    launch(_weighted, len(cuts) - 1, cuts, candidates, weights.astype(np.float64), indptr, key, drawn, replace=replace)
    return indptr, drawn


def topk(candidates: Array, weights: Array, count: int, largest: bool) -> tuple[Array, Array]:
    """Each group's `count` best weights, best first. The weights are int64 or floats, without NaN."""
    (indptr, best), cuts = _places(np.diff(candidates), count, False), cut_tasks(candidates)
    keys: Array = weights if weights.dtype == np.int64 else weights.astype(np.float64)
    if not largest:
        keys = ~keys if keys.dtype == np.int64 else -keys
    launch(_top, len(cuts) - 1, cuts, candidates, keys, indptr, best)
    return indptr, best
