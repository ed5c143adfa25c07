"""Array helpers for the CPU's kernels: flattening and aligning operands, and parallel copy, gather and comparison."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime import memory
from tilesparse.runtime.generator import (
    Team,
    address_of,
    broadcast,
    copy_items,
    fill,
    in_vectors,
    inline,
    kernel,
    load,
    parallel,
    store,
    where,
)
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.launch import launch

_CHUNK = 1 << 15  # items in a task
_LANES = 4  # of ids
_FLOAT32 = np.dtype(np.float32)
_COMPARED_BYTES = 1 << 17  # in one task


def sum_type(array: Array) -> np.dtype[Any]:
    """The accumulation type for an array: float32 for half types, and otherwise its own."""
    return _FLOAT32 if array.itemsize == 2 else array.dtype


def contiguous(array: Array) -> Array:
    """The array, or a copy if it is strided."""
    return array if array.flags.c_contiguous else realigned(array)


def contiguous_csr(csr: Csr) -> Csr:
    return Csr(contiguous(csr.indptr), contiguous(csr.indices), csr.cols)


def flatten(array: Array) -> Array:
    """A flat view, or a copy if the array is strided."""
    return contiguous(array).reshape(-1)


def bits_of(vector: Array) -> Array:
    """A contiguous vector in the one type of its size that kernels use to move numbers, so that few are compiled."""
    return contiguous(vector).view(np.complex128 if vector.itemsize == 16 else f"i{vector.itemsize}")


def is_aligned(array: Array) -> bool:
    """Whether the array starts on a cache line."""
    return bool(array.ctypes.data % CACHE_LINE == 0)


@inline
def scratch_rows(threads: int, each: int, dtype: np.dtype[np.generic]) -> Array:
    """A row of at least `each` numbers for each thread. No two share a pair of cache lines, which is fetched whole."""
    pair = 2 * CACHE_LINE // dtype.itemsize
    size = -(-each // pair) * pair
    space = np.empty(pair + threads * size, dtype)
    return space[-(address_of(space) // dtype.itemsize) % pair :].reshape(threads, size)


@kernel
def _copy(team: Team, source: Array, target: Array) -> None:
    for task, _ in parallel(team, -(-len(source) // _CHUNK)):
        copy_items(source[task * _CHUNK :], target[task * _CHUNK : (task + 1) * _CHUNK])


def realigned(array: Array) -> Array:
    """A contiguous copy that starts on a cache line unless it is tiny, and lies in huge pages if it is large."""
    return copied(array, memory.empty(array.shape, array.dtype))


@kernel
def _clear(team: Team, target: Array) -> None:
    for task, _ in parallel(team, -(-len(target) // _CHUNK)):
        fill(target[task * _CHUNK : (task + 1) * _CHUNK], 0)


def zeros(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """As `memory.empty`, cleared by all threads."""
    array = memory.empty(shape, dtype)
    launch(_clear, array.size // (8 * _CHUNK), array.reshape(-1))
    return array


def copied(array: Array, copy: Array) -> Array:
    """Fill and return `copy`, which is contiguous and may be of another type. Large arrays are copied in parallel."""
    if array.size >= 4 * _CHUNK and array.flags.c_contiguous and array.dtype.kind in "iuf":
        launch(_copy, array.size // (2 * _CHUNK), flatten(array), copy.reshape(-1))
    else:
        copy[...] = array
    return copy


@kernel
def _join(team: Team, sources: tuple[Array, Array], offsets: tuple[int, int], target: Array) -> None:
    """Two vectors in one launch, since most calls have two."""
    tasks = -(-len(sources[0]) // _CHUNK)
    for task, _ in parallel(team, tasks - (-len(sources[1]) // _CHUNK)):
        is_first = task < tasks
        first, offset = (task if is_first else task - tasks) * _CHUNK, offsets[0] if is_first else offsets[1]
        part = (sources[0] if is_first else sources[1])[first : first + _CHUNK]
        for lanes, starts in in_vectors(len(part), 16):
            for at in starts:
                store(target, first + (0 if is_first else len(sources[0])) + at, load(part, at, lanes) + offset)


def concatenated(vectors: Sequence[Array], offsets: Sequence[int] | None = None) -> Array:
    """Vectors of one type end to end. Those of integers may each have an offset added. Long ones are shared out."""
    result, first = memory.long_lived(sum(map(len, vectors)), vectors[0].dtype), 0
    if result.itemsize not in (4, 8) or len(result) < _CHUNK * len(vectors):
        shifted = [each + offset for each, offset in zip(vectors, offsets, strict=False)] if offsets else vectors
        return np.concatenate(shifted, out=result)
    parts, shifts = [*map(bits_of, vectors), bits_of(result)[:0]], [*(offsets or [0] * len(vectors)), 0]
    for at in range(0, len(vectors), 2):
        count = len(parts[at]) + len(parts[at + 1])
        pair, target = (parts[at], parts[at + 1]), bits_of(result)[first : first + count]
        launch(_join, count // (2 * _CHUNK), pair, (shifts[at], shifts[at + 1]), target)
        first += count
    return result


@kernel
def _narrow(team: Team, ids: Array, copy: Array, peaks: Array) -> None:
    for task, _ in parallel(team, len(peaks)):
        peak, end = broadcast(0, np.int64, _LANES), min((task + 1) * _CHUNK, len(ids))
        for k in range(task * _CHUNK, end, _LANES):
            some = load(ids, min(k, end - _LANES), _LANES)
            store(copy, min(k, end - _LANES), some.astype(np.int32))
            unsigned = where(some < 0, some.filled(2**63 - 1), some)
            peak = where(unsigned > peak, unsigned, peak)
        store(peaks[task], 0, peak)


def narrow_ids(ids: Array, copy: Array) -> int:
    """Copy ids to an int32 vector, and give the highest, or -1. A negative id counts as at least its type's largest."""
    if len(ids) >= 8 * _CHUNK and ids.dtype == np.int64 and ids.flags.c_contiguous:
        peaks = np.empty((-(-len(ids) // _CHUNK), _LANES), np.int64)
        launch(_narrow, len(peaks) // 4, ids, copy, peaks)
        return int(peaks.max())
    copy[:] = ids
    return int(ids.view(ids.dtype.str.replace("i", "u")).max()) if len(ids) else -1


@kernel
def _gather(team: Team, source: Array, ids: Array, target: Array) -> None:
    for task, _ in parallel(team, -(-len(ids) // _CHUNK)):
        for k in range(task * _CHUNK, min((task + 1) * _CHUNK, len(ids))):
            target[k] = source[ids[k]]


def gather(source: Array, ids: Array | None) -> Array:
    """`source[ids]` for a vector, where None stands for every id in order."""
    if ids is None:
        return source
    if len(ids) < 4 * _CHUNK:
        return source.take(ids)
    target = memory.long_lived(len(ids), source.dtype)
    launch(_gather, len(ids) // (2 * _CHUNK), flatten(source), ids, target)
    return target


@kernel
def _compare(team: Team, first: Array, second: Array, differences: Array) -> None:
    for task, _ in parallel(team, len(differences)):
        start, end = task * _COMPARED_BYTES, min((task + 1) * _COMPARED_BYTES, len(first))
        differing = broadcast(0, np.uint8, CACHE_LINE)
        for k in range(start, end, CACHE_LINE):
            at = min(k, end - CACHE_LINE)
            differing |= load(first, at, CACHE_LINE) ^ load(second, at, CACHE_LINE)
        differences[task] = (differing != 0).bits() != 0


def same_bits(first: Array, second: Array) -> bool:
    """Whether two arrays have one type, shape and contents. A NaN equals itself, and 0 does not equal -0."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    if first.nbytes < 4 * _COMPARED_BYTES:
        return first.tobytes() == second.tobytes()
    differences = np.empty(-(-first.nbytes // _COMPARED_BYTES), np.uint8)
    launch(_compare, len(differences) // 2, flatten(first).view(np.uint8), flatten(second).view(np.uint8), differences)
    return not differences.any()
