"""For each entry (i, j), the dot product of X[i] and Y[j]. It is the gradient of a product's values."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.halves import converts_float16
from tilesparse.backends.cpu.operands import flatten, sum_type
from tilesparse.backends.cpu.strips import host_cover
from tilesparse.backends.cpu.vectors import fma, item, load, make_strip, span, total, zeros
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_CHUNK = 2048  # entries in a task


@hot
def _dot_chunk(
    task: int,
    worker: int,
    strips: Any,
    csr: Csr,
    first_rows: Array,
    x: Array,
    y: Array,
    width: int,
    dots: Array,
) -> None:
    # Overlapping vectors would count lanes twice, so what is left of a row goes one number at a time.
    vector, single = strips
    whole = width - width % span(vector)
    row = first_rows[task]
    for position in range(task * _CHUNK, min((task + 1) * _CHUNK, len(csr.indices))):
        while item(csr.indptr, row + 1) <= position:
            row += 1
        left, right = row * width, item(csr.indices, position) * width
        sums, rest = zeros(vector), zeros(single)
        for column in range(0, whole, span(vector)):
            sums = fma(load(vector, x, left + column), load(vector, y, right + column), sums)
        for column in range(whole, width):
            rest = fma(load(single, x, left + column), load(single, y, right + column), rest)
        dots[position] = total(sums) + total(rest)


_dot_chunks = parallel(_dot_chunk)


@functools.cache
def _specialised(lanes: int) -> Callable[..., None]:
    @kernel
    def dot(team: Team, csr: Csr, first_rows: Array, x: Array, y: Array, width: int, dots: Array) -> None:
        strips = make_strip(dots, lanes, 1, 0), make_strip(dots, 1, 1, 0)
        _dot_chunks(team, len(first_rows), (strips, csr, first_rows, x, y, width, dots))

    return dot


def sddmm(csr: Csr, x: Array, y: Array) -> Array:
    """The dot products by position, in the type that sums `x` and `y`."""
    if x.dtype == np.uint16 and not converts_float16():
        return sddmm(csr, *(operand.view(np.float16).astype(np.float32) for operand in (x, y)))
    width, dots = x.shape[1], memory.empty((csr.nnz,), sum_type(x))
    first_rows = np.searchsorted(csr.indptr, np.arange(0, csr.nnz, _CHUNK), side="right") - 1
    dot = _specialised(host_cover(max(width, 1), dots.itemsize).lanes)
    launch(dot, len(first_rows) // 2, csr, first_rows, flatten(x), flatten(y), width, dots)
    return dots
