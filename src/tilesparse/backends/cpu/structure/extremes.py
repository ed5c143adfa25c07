"""Each row's largest or smallest cell and where it is, with its empty cells as zeros."""

from typing import cast

import numpy as np

from tilesparse.backends.cpu.operands import contiguous, contiguous_csr
from tilesparse.backends.cpu.structure.rows import TASK_WORK, cut_tasks
from tilesparse.formats.csr import Array, Compressed, Csr, entry_at
from tilesparse.runtime.generator import Team, Vector, inline, kernel, load, parallel, shuffle, where
from tilesparse.runtime.launch import launch

_TASKS_PER_THREAD = 8
_LANES = 16
_CHUNK, _SHARED = 1 << 14, 1 << 20  # values in a task of `peak`, and the fewest that repay a launch


@inline
def _beats(value: float, other: float, is_max: bool) -> bool:
    """As in NumPy, the first NaN beats everything."""
    return ((value > other) if is_max else (value < other)) | ((value != value) & (other == other))


@inline
def _first_gap(csr: Csr, first: int, end: int) -> int:
    """The lowest column without an entry. Before it, each column equals its place in the row."""
    low, high = 0, end - first
    while low < high:
        middle = (low + high) // 2
        if csr.indices[first + middle] == middle:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _search(
    team: Team,
    cuts: Array,
    given: Compressed,
    values: Array,
    entries: Array,
    places: Array,
    *,
    is_max: bool,
    counts_zeros: bool,
) -> None:
    csr, ids = given
    for task, _ in parallel(team, len(cuts) - 1):
        for row in range(cuts[task], cuts[task + 1]):
            first, end = csr.indptr[row], csr.indptr[row + 1]
            entries[row], places[row] = -1, 0
            if first < end:
                at, best = first, values[entry_at(ids, first)]
                for k in range(first + 1, end):
                    value = values[entry_at(ids, k)]
                    if not ((value <= best) if is_max else (value >= best)) and _beats(value, best, is_max):
                        at, best = k, value
                entries[row], places[row] = entry_at(ids, at), csr.indices[at]
                if counts_zeros and end - first < csr.cols and not _beats(best, values.dtype.type(0), is_max):
                    gap = _first_gap(csr, first, end)
                    if best != 0 or gap < places[row]:
                        entries[row], places[row] = -1, gap


def row_extremes(given: Compressed, values: Array, *, is_max: bool, counts_zeros: bool) -> tuple[Array, Array]:
    """For canonical rows and real values in entry order: each row's first best entry, or -1, and its column."""
    if values.dtype == np.uint64:  # A kernel's integers are signed. Only the order and the zeros matter.
        values = np.unique(np.append(values, values.dtype.type(0)), return_inverse=True)[1][:-1]
    elif values.dtype.char not in "fd":
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
    csr, (entries, places) = given.csr, (np.empty(given.csr.rows, np.int64) for _ in range(2))
    arrays = cut_tasks(csr.indptr), given._replace(csr=contiguous_csr(csr)), contiguous(values), entries, places
    launch(
        _search,
        1 + (csr.nnz + 4 * csr.rows) // (_TASKS_PER_THREAD * TASK_WORK),
        *arrays,
        is_max=is_max,
        counts_zeros=counts_zeros,
    )
    return entries, places


def _better(first: Vector, second: Vector, is_max: bool) -> Vector:
    return where(first > second if is_max else first < second, first, second)


def _best_lane(numbers: Vector, lanes: int, is_max: bool) -> float:
    for half in (4, 2, 1):
        numbers = _better(numbers, shuffle(numbers, numbers, [lane ^ half for lane in range(lanes)]), is_max)
    return numbers.lane(0)


@inline
def _peak(values: Array, first: int, end: int, is_max: bool) -> float:
    """Of at least one number. NaN propagates, and is looked for apart from the comparisons."""
    best, lanes = values[first], _LANES // 2
    if end - first < lanes:
        for k in range(first + 1, end):
            best = values[k] if _beats(values[k], best, is_max) else best
        return cast(float, best)
    evens, odds, nans = load(values, first, lanes), load(values, end - lanes, lanes), 0
    for k in range(first, end, _LANES):
        even, odd = load(values, min(k, end - lanes), lanes), load(values, min(k + lanes, end - lanes), lanes)
        evens, odds = _better(even, evens, is_max), _better(odd, odds, is_max)
        nans |= ((even != even) | (odd != odd)).bits()
    return values.dtype.type(np.nan) if nans else _best_lane(_better(evens, odds, is_max), lanes, is_max)


@kernel
def _peaks(team: Team, cuts: Array, indptr: Array, values: Array, full: int, peaks: Array, *, is_max: bool) -> None:
    zero = values.dtype.type(0)
    for task, _ in parallel(team, len(cuts) - 1):
        for row in range(cuts[task], cuts[task + 1]):
            first, end = indptr[row], indptr[row + 1]
            best = _peak(values, first, end, is_max) if first < end else zero
            peaks[row] = zero if end - first < full and _beats(zero, best, is_max) else best


def row_peaks(indptr: Array, values: Array, full: int, *, is_max: bool) -> Array:
    """The extremes alone, of float32 or float64 values by position. A row with fewer than `full` also has a zero."""
    peaks, threads = np.empty(len(indptr) - 1, values.dtype), len(values) // (_TASKS_PER_THREAD * TASK_WORK)
    launch(_peaks, threads, cut_tasks(indptr), contiguous(indptr), contiguous(values), full, peaks, is_max=is_max)
    return peaks


def peak(values: Array, full: int, *, is_max: bool) -> Array:
    """The same for one row, which is shared between threads."""
    peaks = values
    if len(values) >= _SHARED:
        indptr = np.append(np.arange(0, len(values), _CHUNK), len(values))
        peaks, cuts = np.empty(len(indptr) - 1, values.dtype), np.arange(len(indptr))
        launch(_peaks, len(peaks) // 4, cuts, indptr, contiguous(values), 0, peaks, is_max=is_max)
    extreme = np.maximum if is_max else np.minimum
    return cast(Array, extreme.reduce(peaks, initial=0 if len(values) < max(full, 1) else peaks[0]))
