"""The vector vocabulary against NumPy."""

import operator

import numpy as np
import pytest

from tilesparse.runtime.generator import (
    broadcast,
    concatenate,
    constant,
    fma,
    joined,
    kernel,
    load,
    shuffle,
    store,
    where,
)

COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]
ARITHMETIC = [operator.add, operator.sub, operator.mul, lambda a, b: -a, lambda a, b: 3 - a]
BITWISE = [operator.and_, operator.or_, operator.xor, lambda a, b: ~a, lambda a, b: a >> 3, lambda a, b: a << (b & 7)]


@kernel
def apply_each(x, y, results, *, operations, lanes):
    a, b = (joined([load(each, 0, lanes), load(each, lanes, lanes)]) for each in (x, y))
    for row, operation in enumerate(operations):
        for half, part in enumerate(operation(a, b).astype(results.dtype).parts):
            store(results[row], half * lanes, part)


@pytest.mark.parametrize("lanes", [1, 3, 8, 32])
@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "f4", "f8"])
def test_operators_work_lane_by_lane(dtype, lanes):
    x, y = np.random.default_rng(lanes).integers(-99, 99, (2, 2 * lanes)).astype(dtype)
    y[0] = x[0]
    if x.dtype.kind == "f":
        x[-1] = np.nan
    operations = (*COMPARISONS, *ARITHMETIC, *([operator.truediv] if x.dtype.kind == "f" else BITWISE))
    results = np.empty((len(operations), 2 * lanes), dtype)
    apply_each(x, y, results, operations=operations, lanes=lanes)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(results, np.array([operation(x, y) for operation in operations], dtype))


@kernel
def rearrange(x, number, results):
    a, b = load(x, 0, 4), load(x, 4, 4)
    store(results[0], 0, shuffle(a, b, [7, 0, 0, 4]))
    store(results[1], 0, concatenate([load(x, 7, 1), load(x, 1, 1), load(x, 3, 1)]))
    store(results[2], 0, where(a > 2, b, number))
    store(results[3], 0, fma(number, a, constant([1, 2, 3, 4], x.dtype)))
    store(results[4], 0, (broadcast(number, x.dtype, 4).view(np.int32) + (1 << 23)).view(x.dtype))
    return (b != 6).bits(), b.lane(2), a.view(np.uint16).lane(1)


def test_lanes_are_moved_chosen_and_read():
    results = np.zeros((5, 4), np.float32)
    assert rearrange(np.arange(1, 9, dtype=np.float32), 10, results) == (0b1101, 7.0, 0x3F80)
    assert results.tolist() == [[8, 1, 1, 5], [8, 2, 4, 0], [10, 10, 7, 8], [11, 22, 33, 44], [20] * 4]
