"""Elementwise addition of two arrays."""

import numpy as np

from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.simd.halves import converts_float16
from tilesparse.backends.cpu.simd.lanes import add
from tilesparse.backends.cpu.simd.vectors import load, make_strip, store
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_CHUNK = 1 << 15  # elements in a task
_LANES = 32  # LLVM splits a vector this long into the processor's native ones.


@hot
def _add_chunk(task: int, worker: int, like: Array, first: Array, second: Array, result: Array) -> None:
    wide, single = make_strip(like, _LANES, 1, 0), make_strip(like, 1, 1, 0)
    start, end = task * _CHUNK, min((task + 1) * _CHUNK, len(result))
    whole = end - end % _LANES
    for at in range(start, whole, _LANES):
        store(wide, result, at, add(load(wide, first, at), load(wide, second, at)))
    for at in range(whole, end):
        store(single, result, at, add(load(single, first, at), load(single, second, at)))


_add_chunks = parallel(_add_chunk)


@kernel
def _add(team: Team, like: Array, first: Array, second: Array, result: Array) -> None:
    _add_chunks(team, -(-len(result) // _CHUNK), (like, first, second, result))


def add_sample(first: Array, second: Array) -> Array:
    if first.dtype == np.uint16 and not converts_float16():
        return np.add(first.view(np.float16), second.view(np.float16)).view(np.uint16)
    result, like = (
        memory.empty(first.shape, first.dtype),
        np.empty(0, np.float32 if first.itemsize == 2 else first.dtype),
    )
    launch(_add, len(result) // (2 * _CHUNK), like, flatten(first), flatten(second), result)
    return result
