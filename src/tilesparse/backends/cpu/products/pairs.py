"""Tiles by bfloat16 dot products, in which one instruction adds two columns to a row.

The instruction needs values that are bfloat16 too, and takes subnormal numbers for zero. So it is used only where both
operands show that neither changes the result beyond rounding.
"""

import weakref
from collections.abc import Sequence

import numpy as np

from tilesparse.backends.cpu.products.gathering import Operand
from tilesparse.backends.cpu.simd.halves import BFLOAT16
from tilesparse.backends.cpu.traffic import Traffic
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Vector, broadcast, dot_pairs, kernel, load, shuffle
from tilesparse.runtime.host import cpu_features, describe_host

# The bits of 2 ** -56. A product of two such numbers, and so any sum of them, is a multiple of the least normal number.
_SMALLEST = 127 - 56 << 7
_LANES = 32

_checked: dict[int, bool] = {}  # by the id of each array of values that is still alive


def has_dot_products() -> bool:
    """Whether the processor's are twice as quick as its FMAs. That has been measured only for AMD's."""
    return "avx512bf16" in cpu_features() and describe_host().cpu.startswith("znver")


@kernel
def _are_ordinary(halves: Array, *, are_float32: bool) -> bool:
    """Whether every number is a bfloat16, and either zero or at least `_SMALLEST`."""
    faults = broadcast(0, np.uint16, _LANES) != 0
    for start in range(0, len(halves), _LANES):
        bits = load(halves, min(start, len(halves) - _LANES), _LANES)
        faults |= (bits & 0x7FFF) - 1 < _SMALLEST - 1
        if are_float32:
            faults |= (bits.view(np.uint32) & 0xFFFF).view(np.uint16) != 0
    return not faults.bits()


def suits_dot_products(values: Array, x: Array, traffic: Traffic) -> bool:
    """For a contiguous `x`, and values in a plan's order, which nothing ever changes."""
    if not (x.dtype == BFLOAT16 and traffic.turn and min(len(values), x.size) >= _LANES and has_dot_products()):
        return False
    if id(values) not in _checked:
        _checked[id(values)] = _are_ordinary(values.view(np.uint16), are_float32=True)
        weakref.finalize(values, _checked.pop, id(values), None)
    return _checked[id(values)] and _are_ordinary(x.reshape(-1).view(np.uint16), are_float32=False)


def add_pair(
    sums: Sequence[Sequence[Vector]], columns: Array, values: Array, x: Operand, k: int, part: range, ahead: int
) -> tuple[tuple[Vector, ...], ...]:
    """Add columns `k` and `k + 1` of a group to each row of `sums`, in the lane order of a turned strip."""
    lanes, rows = x.strip.lanes, len(sums)
    for column in (k, k + 1) if ahead else ():
        x.prefetch(columns[column + ahead], part)
    bits = [broadcast(values[k * rows + r], np.float32, lanes).view(np.uint32) for r in range(2 * rows)]
    factors, added = [bits[r] >> 16 | bits[rows + r] for r in range(rows)], []
    for at, i in enumerate(part):
        first, second = (load(x.row(columns[column]), x.strip.offsets[i - i % 2], 2 * lanes) for column in (k, k + 1))
        pairs = shuffle(first, second, (lane // 2 * 2 + i % 2 + lane % 2 * 2 * lanes for lane in range(2 * lanes)))
        added.append([dot_pairs(factors[r], pairs, sums[r][at]) for r in range(rows)])
    return tuple(zip(*added, strict=True))
