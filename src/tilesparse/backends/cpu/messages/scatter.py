"""Scatter and gather by an index, without sorting it.

The rows are cut into *parts*, each of which is reduced to its own copy of the result, and the copies are then merged in
order. The number of parts follows from the sizes alone, so the bits do not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.messages.rules import Rule
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.simd.lookahead import prefetch_row, upcoming
from tilesparse.backends.cpu.simd.strips import Strip, host_strip
from tilesparse.formats.csr import Array, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, broadcast, fence, fill, inline, kernel, load, parallel, store, where
from tilesparse.runtime.launch import launch

_CACHED_BYTES = 4 << 20  # of a result that is updated at random without waiting for main memory
_NARROW_BYTES = 32  # of a row that costs more to sort than to update anywhere
_SMALL_BYTES = 1 << 20  # of an input that needs no second part
_ROWS_PER_GROUP = 4  # in each part, so that clearing and merging the copies takes less than filling them
_LONGEST_PART = 1 << 22  # Rows. A longer running sum could lose its late terms to rounding.
_TASK_BYTES, _MERGED_BYTES = 1 << 16, 1 << 13
_AHEAD = 16  # rows


class _Copies(NamedTuple):
    """Flat arrays with a row for each part and group. A sum needs no counts."""

    totals: Array
    argmax: Array | None
    counts: Array | None


def _part_count(count: int, size: int, row_bytes: int) -> int:
    """A power of two, which most teams share evenly."""
    most = min(count * max(row_bytes, _NARROW_BYTES // 4) // _SMALL_BYTES, count // (_ROWS_PER_GROUP * size), 64)
    return 1 << max(most.bit_length() - 1, 0)


def scatters_directly(count: int, size: int, row_bytes: int) -> bool:
    parts = _part_count(count, size, row_bytes)
    is_quick = count * row_bytes <= 4 * _SMALL_BYTES or (parts > 1 and size * row_bytes <= _CACHED_BYTES)
    return (is_quick or row_bytes <= _NARROW_BYTES) and count <= parts * _LONGEST_PART


def vector_runs(width: int, lanes: int) -> tuple[tuple[int, int, int], ...]:
    """Vectors that cover a row without overlap, as `(lanes, first, end)`: whole ones, and then ever shorter ones."""
    runs, first = [], 0
    while first < width:
        if end := (width - first) // lanes * lanes:
            runs.append((lanes, first, first + end))
        first, lanes = first + end, lanes // 2
    return tuple(runs)


@inline
def _fold_row(rule: Rule, strip: Strip, source: Array, row: int, entries: Array | None, into: _Copies, to: int) -> None:
    """Fold a row into row `to` of the copies. Its entry ids are its row of `entries`, or else the row's own number."""
    for lanes, first, end in vector_runs(strip.width, strip.lanes):
        for column in range(first, end, lanes):
            at, here = to * strip.width + column, row * strip.width + column
            best, new = load(into.totals, at, lanes), load(source, here, lanes)
            if into.argmax is None:
                store(into.totals, at, rule.fold(best, new, None))
            else:
                ids = broadcast(row, into.argmax.dtype, lanes) if entries is None else load(entries, here, lanes)
                winners = load(into.argmax, at, lanes)
                wins = rule.beats(new, best) | (winners < 0)
                store(into.totals, at, where(wins, new, best))
                store(into.argmax, at, where(wins, ids, winners))


@kernel
def _scatter(
    team: Team, index: Array, values: Array, copies: _Copies, parts: int, size: int, *, rule: Rule, strip: Strip
) -> None:
    """The first part's copy becomes the result."""
    each, width = -(-len(index) // parts), strip.width
    for part, _ in parallel(team, parts):
        first = part * size
        fill(copies.totals[first * width : (first + size) * width], rule.neutral(strip.dtype))
        if copies.argmax is not None:
            fill(copies.argmax[first * width : (first + size) * width], -1)
        if copies.counts is not None:
            fill(copies.counts[first : first + size], 0)
        for k in range(part * each, min((part + 1) * each, len(index))):
            if width * values.itemsize > _NARROW_BYTES:
                prefetch_row(copies.totals, first + upcoming(index, k, _AHEAD), width)
            _fold_row(rule, strip, values, k, None, copies, first + index[k])
            if copies.counts is not None:
                copies.counts[first + index[k]] += 1
    groups = max(_MERGED_BYTES // (width * values.itemsize), 1)
    for task, _ in parallel(team, -(-size // groups) if parts > 1 or copies.counts is not None else 0):
        _merge(rule, strip, copies, task * groups, min((task + 1) * groups, size), parts, size)


@inline
def _merge(rule: Rule, strip: Strip, copies: _Copies, first: int, end: int, parts: int, size: int) -> None:
    """Fold a range of groups from each later copy into the first, and finish them."""
    for offset in range(size, parts * size, size):
        for group in range(first, end):
            if copies.counts is None or copies.counts[offset + group] > 0:
                _fold_row(rule, strip, copies.totals, offset + group, copies.argmax, copies, group)
            if copies.counts is not None:
                copies.counts[group] += copies.counts[offset + group]
    if copies.counts is not None:
        for group in range(first, end):
            count, row = copies.counts[group], copies.totals[group * strip.width : (group + 1) * strip.width]
            if count == 0:
                fill(row, 0)
            elif rule.reduce == "mean":
                for lanes, start, stop in vector_runs(strip.width, strip.lanes):
                    for at in range(start, stop, lanes):
                        store(row, at, load(row, at, lanes) / count)


def scatter(index: Array, values: Array, size: int, reduce: str, with_argmax: bool) -> tuple[Array, ...]:
    count, width = values.shape
    parts, ids = _part_count(count, size, width * values.itemsize), np.dtype(id_type(count))
    totals = memory.empty((parts, size, width, 1), values.dtype)
    argmax = memory.empty(totals.shape, ids) if with_argmax else None
    counts = None if reduce == "sum" else memory.empty((parts * size,), ids)
    copies = _Copies(totals.reshape(-1), None if argmax is None else argmax.reshape(-1), counts)
    strip = host_strip(width, values.dtype)
    launch(_scatter, parts, index, flatten(values), copies, parts, size, rule=Rule("add", reduce), strip=strip)
    # A view of the first copy would keep the others alive.
    return tuple(each[0] if parts == 1 else each[0].copy() for each in (totals, argmax) if each is not None)


@kernel
def _gather(team: Team, index: Array, values: Array, result: Array, *, strip: Strip, streaming: bool) -> None:
    rows = max(_TASK_BYTES // (strip.width * values.itemsize), 1)
    for task, _ in parallel(team, -(-len(index) // rows)):
        for k in range(task * rows, min((task + 1) * rows, len(index))):
            if strip.width * values.itemsize > _NARROW_BYTES:
                prefetch_row(values, upcoming(index, k, _AHEAD), strip.width)
            for start in strip.starts():
                row = strip.load(values, index[k] * strip.width + start)
                strip.store(result, k * strip.width + start, row, streaming)
        if streaming:
            fence()


def gather(index: Array, values: Array) -> Array:
    result, strip = memory.empty((len(index), values.shape[1]), values.dtype), host_strip(values.shape[1], values.dtype)
    threads, streaming = 1 + len(index) * max(strip.width, 16) // traffic.WORK_PER_THREAD, traffic.should_stream(result)
    launch(_gather, threads, index, flatten(values), result.reshape(-1), strip=strip, streaming=streaming)
    return result
