"""Array helpers for the CPU's kernels: flattening and aligning operands, and parallel copy, gather and comparison."""

from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_CHUNK = 1 << 15  # items in a task
_FLOAT32 = np.dtype(np.float32)
_COMPARED_BYTES = 1 << 17  # in one task


def sum_type(array: Array) -> np.dtype[Any]:
    """The accumulation type for an array: float32 for half types, and otherwise its own."""
    return _FLOAT32 if array.itemsize == 2 else array.dtype


def flatten(array: Array) -> Array:
    """A flat, read-only view, or a copy if the array is strided or unaligned. One array type means one compilation."""
    flat = (array if array.flags.c_contiguous and array.flags.aligned else realigned(array)).reshape(-1)
    flat.setflags(write=False)
    return flat


def is_aligned(array: Array) -> bool:
    """Whether the array starts on a cache line."""
    return bool(array.ctypes.data % CACHE_LINE == 0)


@hot
def _copy_chunk(task: int, worker: int, source: Array, target: Array) -> None:
    source, target = source[task * _CHUNK : (task + 1) * _CHUNK], target[task * _CHUNK :]
    for k in range(len(source)):
        target[k] = source[k]


_copy_chunks = parallel(_copy_chunk)


@kernel
def _copy(team: Team, source: Array, target: Array) -> None:
    _copy_chunks(team, -(-len(source) // _CHUNK), (source, target))


def realigned(array: Array) -> Array:
    """A contiguous copy that starts on a cache line unless it is tiny, and lies in huge pages if it is large."""
    return copied(array, memory.empty(array.shape, array.dtype))


def copied(array: Array, copy: Array) -> Array:
    """Fill and return `copy`, which is contiguous and may be of another type. Large arrays are copied in parallel."""
    if array.size >= 4 * _CHUNK and array.flags.c_contiguous and array.flags.aligned:
        launch(_copy, array.size // (2 * _CHUNK), flatten(array), copy.reshape(-1))
    else:
        copy[...] = array
    return copy


@hot
def _gather_chunk(task: int, worker: int, source: Array, ids: Array, target: Array) -> None:
    for k in range(task * _CHUNK, min((task + 1) * _CHUNK, len(ids))):
        target[k] = source[ids[k]]


_gather_chunks = parallel(_gather_chunk)


@kernel
def _gather(team: Team, source: Array, ids: Array, target: Array) -> None:
    _gather_chunks(team, -(-len(ids) // _CHUNK), (source, ids, target))


def gather(source: Array, ids: Array | None) -> Array:
    """`source[ids]` for a vector, where None stands for every id in order."""
    if ids is None:
        return source
    if len(ids) < 4 * _CHUNK:
        return source.take(ids)
    target = np.empty(len(ids), source.dtype)
    launch(_gather, len(ids) // (2 * _CHUNK), flatten(source), ids, target)
    return target


@hot
def _compare_chunk(task: int, worker: int, first: Array, second: Array, differences: Array) -> None:
    first, second = first[task * _COMPARED_BYTES : (task + 1) * _COMPARED_BYTES], second[task * _COMPARED_BYTES :]
    differs = np.uint8(0)
    for k in range(len(first)):
        differs = np.uint8(differs | (first[k] ^ second[k]))
    differences[task] = differs


_compare_chunks = parallel(_compare_chunk)


@kernel
def _compare(team: Team, first: Array, second: Array, differences: Array) -> None:
    _compare_chunks(team, len(differences), (first, second, differences))


def same_bits(first: Array, second: Array) -> bool:
    """Whether two arrays have one type, shape and contents. A NaN equals itself, and 0 does not equal -0."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    if first.nbytes < 4 * _COMPARED_BYTES:
        return first.tobytes() == second.tobytes()
    differences = np.empty(-(-first.nbytes // _COMPARED_BYTES), np.uint8)
    launch(_compare, len(differences) // 2, flatten(first).view(np.uint8), flatten(second).view(np.uint8), differences)
    return not differences.any()
