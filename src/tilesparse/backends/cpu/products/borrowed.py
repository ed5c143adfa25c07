"""Products straight from a caller's compressed arrays, which are neither copied nor trusted.

A *line* is a row of CSR or a column of CSC. Each pointer and index is read once and then checked, so not even another
thread's writes can crash a kernel. The bits of a result do not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.operands import contiguous
from tilesparse.backends.cpu.simd.strips import Strip, choose_strip, host_strip
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, Vector, fill, fma, in_vectors, inline, kernel, load, parallel, store
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.launch import launch, thread_count

_LINE_WORK = 4  # A line's fixed cost, in entries.
_THREAD_WORK = 1 << 15  # entries of a narrow product that repay calling on another thread
_TASKS_PER_THREAD = 16
_FEW_SUMS = 4  # With no more vectors in a strip, a second set of sums hides the latency of the first.
_HELD_VECTORS = 8  # of the operand's row, which stay in registers while a column is scattered
_NARROW_BYTES = 32  # of a row of the result that costs less to update than to skip, so that bands would not pay
_MOST_BANDS, _MOST_COPIES = 8, 64
_WIDE_COPIES = 4 << 20  # the most bytes in the copies of a wide result
_SAMPLE = 512  # indices from which the bands are cut
_MERGED = 1 << 13  # numbers in a task that adds the copies


class Lines(NamedTuple):
    """Contiguous vectors, of which the first has an item and the others are equally long."""

    indptr: Array
    indices: Array
    values: Array


@inline
def _first_line(lines: Lines, part: int, parts: int) -> int:
    """Where one of some parts of equal work begins. Bisection rises with `part`, whatever the pointers are."""
    low, high = 0, len(lines.indptr) - 1
    work = (len(lines.indices) + _LINE_WORK * high) * part // parts
    while low < high and 0 < part < parts:
        middle = (low + high) // 2
        if lines.indptr[middle] + _LINE_WORK * middle < work:
            low = middle + 1
        else:
            high = middle
    return high if part else 0


@inline
def _is_range(lines: Lines, first: int, end: int) -> bool:
    return 0 <= first <= end <= len(lines.indices)


@inline
def _row_sums(lines: Lines, k: int, end: int, x: Array, cols: int, strip: Strip, ahead: int) -> tuple[Vector, bool]:
    """One strip of a row of the result, and whether its columns were in range."""
    sums, others, width, is_valid = strip.zeros(), strip.zeros(), strip.width, True
    while strip.vectors <= _FEW_SUMS and k + 1 < end:
        first, second = lines.indices[k], lines.indices[k + 1]
        if (first | second) < 0 or max(first, second) >= cols:
            break
        if ahead:
            strip.prefetch(x, lines.indices[min(k + ahead, len(lines.indices) - 1)] * width)
            strip.prefetch(x, lines.indices[min(k + ahead + 1, len(lines.indices) - 1)] * width)
        sums = fma(lines.values[k], strip.load(x, first * width), sums)
        others, k = fma(lines.values[k + 1], strip.load(x, second * width), others), k + 2
    for at in range(k, end):
        column = lines.indices[at]
        if not 0 <= column < cols:
            is_valid = False
            break
        if ahead:
            strip.prefetch(x, lines.indices[min(at + ahead, len(lines.indices) - 1)] * width)
        sums = fma(lines.values[at], strip.load(x, column * width), sums)
    return sums + others if strip.vectors <= _FEW_SUMS else sums, is_valid


@kernel
def _by_rows(team: Team, lines: Lines, x: Array, result: Array, *, strip: Strip, ahead: int) -> bool:
    tasks, faults = _TASKS_PER_THREAD * team.threads, np.zeros(1, np.bool_)
    for task, _ in parallel(team, tasks):
        for row in range(_first_line(lines, task, tasks), _first_line(lines, task + 1, tasks)):
            first, end = lines.indptr[row], lines.indptr[row + 1]
            if not _is_range(lines, first, end):
                faults[0] = True
                break
            for start in strip.starts():
                sums, is_valid = _row_sums(lines, first, end, x[start:], len(x) // strip.width, strip, ahead)
                strip.store(result, row * strip.width + start, sums)
                if not is_valid:
                    faults[0] = True
    return not faults[0]


@inline
def _add_row(y: Array, row: int, value: float, held: Vector, strip: Strip) -> None:
    strip.store(y, row * strip.width, fma(value, held, strip.load(y, row * strip.width)))


@inline
def _scatter(
    lines: Lines, columns: tuple[int, int], band: Array, x: Array, y: Array, rows: int, strip: Strip, is_banded: bool
) -> bool:
    """Add one strip of a range of columns to a band of the result's rows. False if a pointer or a row is bad."""
    low, last, is_valid = band[0], band[1] - 1, True
    for column in range(columns[0], columns[1]):
        k, end = lines.indptr[column], lines.indptr[column + 1]
        if not _is_range(lines, k, end):
            is_valid = False
            break
        held = strip.load(x, column * strip.width)
        while not is_banded and k + 1 < end:
            first, second = lines.indices[k], lines.indices[k + 1]
            if (first | second | (last - first) | (last - second)) < 0:
                break
            _add_row(y, first, lines.values[k], held, strip)
            _add_row(y, second, lines.values[k + 1], held, strip)
            k += 2
        for at in range(k, end):
            row = lines.indices[at]
            if low <= row <= last:
                _add_row(y, row, lines.values[at], held, strip)
            else:
                is_valid &= 0 <= row < rows
    return is_valid


@kernel
def _by_columns(
    team: Team, lines: Lines, x: Array, result: Array, copies: Array, cuts: Array, *, strip: Strip, is_banded: bool
) -> bool:
    """A task adds one part of the columns to one band of the rows. Each part but the first has its own copy."""
    parts, bands, width, faults = len(copies) + 1, len(cuts) - 1, strip.width, np.zeros(1, np.bool_)
    for task, _ in parallel(team, parts * bands):
        part, band = task // bands, cuts[task % bands :]
        y, columns = (
            copies[part - 1] if part else result,
            (_first_line(lines, part, parts), _first_line(lines, part + 1, parts)),
        )
        if strip.count == 1:
            fill(y[band[0] * width : band[1] * width], 0)
        for start in strip.starts():
            for row in range(band[0], band[1] if strip.count > 1 else 0):  # The last strip overlaps its neighbour.
                strip.store(y, row * width + start, strip.zeros())
            if not _scatter(lines, columns, band, x[start:], y[start:], len(result) // width, strip, is_banded):
                faults[0] = True
    for task, _ in parallel(team, -(-len(result) // _MERGED) if len(copies) else 0):
        total = result[task * _MERGED : min((task + 1) * _MERGED, len(result))]
        for copy in copies:
            for lanes, starts in in_vectors(len(total), 8):
                for at in starts:
                    store(total, at, load(total, at, lanes) + load(copy, task * _MERGED + at, lanes))
    return not faults[0]


def multiply_rows(lines: Lines, x: Array) -> Array | None:
    """CSR times a 2-D `x` of float32 or float64, where neither `x` nor the result is empty. None if an index is bad."""
    x, strip = traffic.aligned_if_worthwhile(contiguous(x), len(lines.indices)), host_strip(x.shape[1], x.dtype)
    result, ahead = memory.empty((len(lines.indptr) - 1, strip.width), x.dtype), traffic.rows_ahead(x, strip)
    arrays = lines, x.reshape(-1), result.reshape(-1)
    return result if launch(_by_rows, _threads(lines, x), *arrays, strip=strip, ahead=ahead) else None


def multiply_columns(lines: Lines, rows: int, x: Array) -> Array | None:
    """The same for CSC.

    Threads share it by parts of the columns, as far as their copies of the result stay small. Any more share a wide one
    by bands of rows, and each reads all its part's indices. That takes no memory, and changes no bit.
    """
    width, wanted = x.shape[1], _threads(lines, x)
    strip = choose_strip(width, x.dtype, describe_host().vector_bytes, _HELD_VECTORS)
    is_wide = width * x.itemsize > _NARROW_BYTES
    room = min(len(lines.indices), _WIDE_COPIES // x.itemsize) if is_wide else len(lines.indices)
    most = min(wanted, 1 + room // (rows * width), _MOST_COPIES)
    worthwhile = min(most, max(most // 8, 2))  # Each copy costs a pass, so more than two need work to spare.
    parts = 1 << (worthwhile.bit_length() - 1)  # A power of two divides evenly among most teams.
    bands = min(min(wanted, thread_count()) // parts, _MOST_BANDS) if is_wide else 1
    cuts = _bands(lines.indices, rows, bands) if bands > 1 else np.array([0, rows])
    result, copies = memory.empty((rows, width), x.dtype), memory.empty((parts - 1, rows * width), x.dtype)
    arrays = lines, contiguous(x).reshape(-1), result.reshape(-1), copies, cuts
    return result if launch(_by_columns, parts * (len(cuts) - 1), *arrays, strip=strip, is_banded=bands > 1) else None


def _threads(lines: Lines, x: Array) -> int:
    work = len(lines.indices) + _LINE_WORK * len(lines.indptr)
    return 1 + work * max(x.shape[1] * x.itemsize // _NARROW_BYTES, 1) // _THREAD_WORK


def _bands(indices: Array, rows: int, count: int) -> Array:
    """Pointers that cut the rows into bands of about equal work, judging by a sample of the entries and of the rows."""
    step = max(len(indices) // _SAMPLE, 1)
    sample = np.sort(np.concatenate([indices[::step].clip(0, rows), np.arange(0, rows, step)]))
    return np.array([0, *sample[np.arange(1, count) * len(sample) // count], rows])
