import math
from functools import partial

import numpy as np
import pytest
import reference_messages as reference
from reference import as_numbers

import tilesparse as ts

INDEX, INDPTR = [3, 0, 3, 1, 0, 3, 3, 0, 3], [0, 3, 4, 4, 9, 9]
REDUCTIONS = ["sum", "mean", "mul", "max", "min", "std", "softmax", "log_softmax", "logsumexp"]
WORKED = {  # for the values 1, 2 and 3 in the groups 2, 0 and 2
    "sum": [2, 0, 4],
    "mean": [2, 0, 2],
    "mul": [2, 0, 3],
    "max": [2, 0, 3],
    "min": [2, 0, 1],
    "std": [0, 0, math.sqrt(2)],
    "softmax": [1 / (1 + math.e**2), 1, 1 / (1 + math.e**-2)],
    "log_softmax": [-math.log(1 + math.e**2), 0, -math.log(1 + math.e**-2)],
    "logsumexp": [2, 0, math.log(math.e + math.e**3)],
}


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_the_reference_by_hand(reduce):
    assert reference.scatter(np.array([1.0, 2, 3]), [2, 0, 2], 3, reduce=reduce) == pytest.approx(WORKED[reduce])


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_unsorted_and_sorted_groups_in_every_type(rig, check, rng, reduce, dtype):
    distinct = (rng.permutation(9 * 14).reshape(9, 2, 7) - 60.5) / 32
    ours = partial(ts.scatter, index=rig.integers(INDEX), size=5, reduce=reduce)
    check(ours, partial(reference.scatter, index=INDEX, size=5, reduce=reduce), distinct, dtype=dtype)
    ours = partial(ts.segment_reduce, indptr=rig.integers(INDPTR), reduce=reduce)
    check(ours, partial(reference.scatter, index=sorted(INDEX), size=5, reduce=reduce), distinct, dtype=dtype)


def test_gathers_in_every_type(rig, check, dtype):
    check(partial(ts.gather, index=rig.integers(INDEX, "int32")), lambda x: x[INDEX], (5, 19), dtype=dtype)
    check(partial(ts.segment_gather, indptr=rig.integers(INDPTR)), lambda x: x[sorted(INDEX)], (5,), dtype=dtype)


def test_integers_are_exact(rig):
    values, index = rig.integers([2**62 + 1, 3, -1]), rig.integers([2, 0, 2])
    assert ts.scatter(values, index, reduce="mul").tolist() == [3, 0, -(2**62) - 1]
    assert ts.gather(values, index).tolist() == [-1, 2**62 + 1, -1]
    assert ts.scatter(rig.integers([200, 1, 200], "uint8"), index).tolist() == [1, 0, 400]


def test_positions_name_the_first_extreme_or_nan(rig):
    values = rig.array([[5, -np.inf], [1, 2], [5, -np.inf], [1, np.nan], [0, np.nan]])
    found = ts.scatter(values, rig.integers([0, 2, 0, 2, 2]), 4, reduce="max", return_positions=True)
    np.testing.assert_equal(as_numbers(found.values), [[5, -np.inf], [0, 0], [1, np.nan], [0, 0]])
    assert found.positions.tolist() == [[0, 0], [-1, -1], [1, 3], [-1, -1]]
    nothing = ts.segment_reduce(rig.array([]), [0, 0], reduce="min", return_positions=True)
    assert (nothing.values.tolist(), nothing.positions.tolist()) == ([0], [-1])


def test_a_product_with_zeros_has_its_gradient(rig, check):
    index = [0, 0, 0, 1, 1, 1, 2, 2, 2, 3]
    ours = partial(ts.scatter, index=rig.integers(index), reduce="mul")
    check(
        ours, partial(reference.scatter, index=index, size=4, reduce="mul"), np.array([2, 0, 3, 0, 0, 4, 0, 0, 0, 0.0])
    )


def test_a_long_product(rig, check, rng, hubs):
    ours = partial(ts.scatter, index=rig.integers(hubs.row), size=5, reduce="mul")
    factors = rng.choice([-1.0, 1.0], (len(hubs.row), 2))
    factors[:8] *= 2
    check(ours, partial(reference.scatter, index=hubs.row, size=5, reduce="mul"), factors, gradients=False)


def test_exponentials_are_shifted_within_each_group(rig):
    values, index = rig.array([-900, -900, 900, -np.inf, -np.inf, np.inf, 1]), rig.integers([0, 0, 1, 1, 2, 3, 3])
    found = as_numbers(ts.scatter(values, index, 5, reduce="logsumexp"))
    assert found == pytest.approx([-900 + math.log(2), 900, -np.inf, np.inf, 0])


def test_a_deviation_is_not_lost_in_the_mean(rig):
    found = ts.scatter(rig.array([1e4, 1e4 + 2, 7]), rig.integers([0, 0, 1]), reduce="std", correction=0)
    assert found.tolist() == [1, 0]


@pytest.mark.rigs(where=lambda rig: rig[:2] == ("cpu", "numpy"))
@pytest.mark.parametrize("reduce", REDUCTIONS[:5])
@pytest.mark.parametrize(("count", "size", "width"), [(300_000, 50, 1), (40_000, 9, 23), (40_000, 30_000, 40)])
def test_parts_and_threads_change_nothing(rig, rng, reduce, count, size, width):
    index, threads = rng.integers(1, size, count), ts.get_num_threads()
    values = rng.choice([-1.0, 1.0], (count, width)) if reduce == "mul" else rng.integers(-999, 999, (count, width)) / 1
    order, indptr = np.argsort(index, kind="stable"), np.r_[0, np.bincount(index, minlength=size).cumsum()]
    expected = ts.segment_reduce(values[order], indptr, reduce=reduce)
    np.testing.assert_allclose(ts.scatter(values, index, size, reduce=reduce), expected, rtol=1e-14)
    np.testing.assert_array_equal(ts.gather(expected, index), expected[index])
    if reduce == "max":
        positions = ts.segment_reduce(values[order], indptr, reduce=reduce, return_positions=True).positions
        found = ts.scatter(values, index, size, reduce=reduce, return_positions=True).positions
        np.testing.assert_array_equal(found, np.where(positions < 0, -1, order[positions]))
    inexact = np.float32(values / 3)
    together = ts.scatter(inexact, index, size, reduce=reduce)
    try:
        ts.set_num_threads(1)
        np.testing.assert_array_equal(ts.scatter(inexact, index, size, reduce=reduce), together)
    finally:
        ts.set_num_threads(threads)


@pytest.mark.parametrize(("count", "bad"), [(3, -1), (3, 4), (300_001, -1), (300_001, 2**32)])
def test_an_index_out_of_range_is_refused(rig, count, bad):
    index = rig.integers(np.r_[np.zeros(count - 1, int), bad])
    with pytest.raises(ValueError, match=rf"index\[{count - 1}\] is {bad}, which is out of range"):
        ts.scatter(rig.array(np.ones(count)), index, 4)
    with pytest.raises(ValueError, match="out of range"):
        ts.gather(rig.array(np.ones(4)), index)


@pytest.mark.parametrize(("heads", "depth"), [(3, 5), (2, 150)])
def test_gatv2_scores_in_every_type(rig, check, entries, dtype, heads, depth):
    A, (rows, cols) = entries.matrix(), entries.shape
    query = np.resize([0.75, -0.25, 1.25], (rows, heads, depth))
    key = np.resize([-1.0, 0.5, 1.0, -2.0, 2.0, -0.5, 0.0], (cols, heads, depth))  # No sum is near the kink.
    check(
        partial(ts.gatv2_scores, A), partial(reference.gatv2_scores, entries), query, key, (heads, depth), dtype=dtype
    )


def test_gatv2_scores_of_hubs(rig, check, hubs):
    query, key = np.resize([0.75, -0.25, 1.25], (5, 2, 4)), np.resize([-1.0, 0.5, 1.0, -2.0, 2.0], (5, 2, 4))
    check(partial(ts.gatv2_scores, hubs.matrix()), partial(reference.gatv2_scores, hubs), query, key, (2, 4))
