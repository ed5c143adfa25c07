"""Whether an array still holds what a copy of it does."""

import numpy as np

from tilesparse.backends.cpu.operands import flatten
from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_CHUNK = 1 << 17  # bytes in a task


@hot
def _compare_chunk(task: int, worker: int, first: Array, second: Array, differences: Array) -> None:
    first, second = first[task * _CHUNK : (task + 1) * _CHUNK], second[task * _CHUNK :]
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
    if first.nbytes < 4 * _CHUNK:
        return first.tobytes() == second.tobytes()
    differences = np.empty(-(-first.nbytes // _CHUNK), np.uint8)
    launch(_compare, len(differences) // 2, flatten(first).view(np.uint8), flatten(second).view(np.uint8), differences)
    return not differences.any()
