"""The dense parts of a layer's backward pass: the gradients of its weights and bias, and the way back through ReLU."""

import numpy as np

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.dense.blocks import BLOCK_ROWS, add_terms, block_strip, strip_start
from tilesparse.backends.cpu.operands import contiguous, scratch_rows
from tilesparse.backends.cpu.simd.strips import Strip, host_strip
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fill, inline, kernel, parallel, prefetch, where
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.launch import launch

_CHUNK_ROWS = 48  # of both operands, which stay in cache while every block of the result takes its share of them
# The rows are cut into parts, each with sums of its own, by their number alone. So threads do not change the result.
_FEWEST_PART_ROWS, _MOST_PARTS, _MOST_PARTIAL_BYTES = 10 * _CHUNK_ROWS, 64, 32 << 20
_TASK_ROWS = 256


@inline
def _prefetch_lines(array: Array, first: int, count: int) -> None:
    for line in range(first, first + count):
        prefetch(array, line * (CACHE_LINE // array.itemsize), 2)


@inline
def _add_chunk(strip: Strip, x: Array, g: Array, panel: Array, sums: Array, inner: int) -> None:
    """Add `x.T @ g`, and in a last row the sums of `g`, to `sums` of (strips, rows, span). Prefetch the next chunk."""
    packed, blocks, steps = strip.packed, -(-inner // BLOCK_ROWS), strip.count * -(-inner // BLOCK_ROWS)
    lines = [_CHUNK_ROWS * width * x.itemsize // CACHE_LINE // max(steps, 1) + 1 for width in (inner, strip.width)]
    for number in range(strip.count):
        own, total = sums[number].reshape(-1), strip.zeros()
        for row in range(len(g)):
            numbers = strip.load(g[row], strip_start(strip, number))
            packed.store(panel, row * strip.span, numbers)
            total += numbers
        last = blocks * BLOCK_ROWS * strip.span
        packed.store(own, last, packed.load(own, last) + total)
        for block in range(blocks):
            for array, count in zip((x, g), lines, strict=True):
                _prefetch_lines(array[len(array) :], (number * blocks + block) * count, count)
            places = [block * BLOCK_ROWS + r for r in range(BLOCK_ROWS)]
            lefts = [x.reshape(-1)[min(place, inner - 1) :] for place in places]
            added = add_terms(packed, [strip.zeros()] * BLOCK_ROWS, lefts, inner, panel, None, (0, len(g)))
            for place, numbers in zip(places, added, strict=True):
                packed.store(own, place * strip.span, packed.load(own, place * strip.span) + numbers)


@kernel
def _outer(team: Team, x: Array, g: Array, partials: Array, result: Array, *, inner: int, strip: Strip) -> None:
    panels, parts = scratch_rows(team.threads, _CHUNK_ROWS * strip.span, g.dtype), len(partials)
    for part, worker in parallel(team, parts):
        fill(partials[part].reshape(-1), 0)
        end = len(g) * (part + 1) // parts
        for first in range(len(g) * part // parts, end, _CHUNK_ROWS):
            last = min(first + _CHUNK_ROWS, end)
            _add_chunk(strip, x[first:last], g[first:last], panels[worker], partials[part], inner)
    for number, _ in parallel(team, strip.count):
        for row in range(inner + 1):
            total, place = strip.zeros(), row if row < inner else partials.shape[2] - 1
            for part in range(parts):
                total += strip.packed.load(partials[part, number, place], 0)
            strip.store(result[row], strip_start(strip, number), total)


def weight_gradient(x: Array, g: Array) -> tuple[Array, Array]:
    """`x.T @ g`, and the sum of the rows of `g`."""
    inner, strip = x.shape[1], block_strip(g.shape[1], g.dtype)
    shape = strip.count, -(-inner // BLOCK_ROWS) * BLOCK_ROWS + 1, strip.span
    parts = min(len(g) // _FEWEST_PART_ROWS, _MOST_PARTS, _MOST_PARTIAL_BYTES // (inner * g[0].nbytes + 1))
    partials, result = memory.empty((max(parts, 1), *shape), g.dtype), np.empty((inner + 1, strip.width), g.dtype)
    threads = 1 + g.size * (inner + 1) // traffic.WORK_PER_THREAD
    launch(_outer, threads, contiguous(x), contiguous(g), partials, result, inner=inner, strip=strip)
    return result[:-1], result[-1].copy()


@kernel
def _pass_back(
    team: Team, g: Array, output: Array | None, divisors: Array | None, result: Array, *, strip: Strip
) -> None:
    for task, _ in parallel(team, -(-len(g) // _TASK_ROWS)):
        for row in range(task * _TASK_ROWS, min((task + 1) * _TASK_ROWS, len(g))):
            for start in strip.starts():
                numbers = strip.load(g[row], start)
                if output is not None:
                    numbers = where(strip.load(output[row], start) <= 0, numbers.filled(0), numbers)
                strip.store(result[row], start, numbers if divisors is None else numbers / divisors[row])


def passed_back(g: Array, *, output: Array | None = None, divisors: Array | None = None) -> Array:
    """A gradient from before the ReLU that gave `output`, or from before each row's division. Either may be None."""
    if output is None and divisors is None:
        return contiguous(g)
    result, threads = memory.empty(g.shape, g.dtype), 1 + 8 * g.size // traffic.WORK_PER_THREAD
    output = None if output is None else contiguous(output)
    launch(_pass_back, threads, contiguous(g), output, divisors, result, strip=host_strip(g.shape[1], g.dtype))
    return result
