"""Elementwise addition of two arrays."""

import numpy as np

from tilesparse.backends.cpu.operands import flatten, sum_type
from tilesparse.backends.cpu.simd.halves import converts_float16
from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, in_vectors, kernel, parallel
from tilesparse.runtime.launch import launch

_CHUNK = 1 << 15  # elements in a task
_LANES = 32  # LLVM splits a vector this long into the processor's native ones.


@kernel
def _add(team: Team, first: Array, second: Array, result: Array) -> None:
    for task, _ in parallel(team, -(-len(result) // _CHUNK)):
        start = task * _CHUNK
        for lanes, places in in_vectors(min(_CHUNK, len(result) - start), _LANES):
            strip = Strip(sum_type(result), lanes, 1, lanes)
            for at in places:
                strip.store(result, start + at, strip.load(first, start + at) + strip.load(second, start + at))


def add_sample(first: Array, second: Array) -> Array:
    if first.dtype == np.uint16 and not converts_float16():
        return np.add(first.view(np.float16), second.view(np.float16)).view(np.uint16)
    result = memory.empty(first.shape, first.dtype)
    launch(_add, len(result) // (2 * _CHUNK), flatten(first), flatten(second), result)
    return result
