from functools import partial

import numpy as np
import pytest
import reference_messages as reference
from reference import as_numbers

import tilesparse as ts
from tilesparse import ops_gnn

INDPTR = [0, 0, 3, 4, 4, 41, 41]
REDUCTIONS = pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])


def numbers(array):
    return (array.cpu() if hasattr(array, "cpu") else array).tolist()


def long_pointers(rig):
    length = 8300 if rig.backend == "cpu" else 300
    return [0, 1, 1, length, length + 2]


@REDUCTIONS
def test_segments_in_every_type(rig, check, reduce, dtype):
    ours = partial(ts.segment_reduce, indptr=rig.integers(INDPTR, "int32"), reduce=reduce)
    distinct = np.random.default_rng(0).permutation(246).reshape(41, 2, 3) - 200.0
    check(ours, partial(reference.segment_reduce, indptr=INDPTR, reduce=reduce), distinct, dtype=dtype)


@REDUCTIONS
def test_a_long_segment(rig, check, rng, reduce):
    indptr = long_pointers(rig)
    ours = partial(ts.segment_reduce, indptr=rig.integers(indptr), reduce=reduce)
    distinct = rng.permutation(indptr[-1] * 6).reshape(-1, 6) / 1024
    check(ours, partial(reference.segment_reduce, indptr=indptr, reduce=reduce), distinct)


@pytest.mark.parametrize(
    ("element", "values", "expected"),
    [
        ("int64", [2**62 + 1, 2**62 - 2, -(2**63)], {"sum": 2**63 - 1, "max": 2**62 + 1, "min": 2**62 - 2}),
        ("int16", [-7, -2, -(2**15)], {"sum": -9, "max": -2, "min": -7, "mean": -4.5}),
        ("uint8", [200, 100, 255], {"sum": 300, "max": 200, "min": 100, "mean": 150}),
    ],
)
def test_integers_are_exact(rig, element, values, expected):
    array = rig.integers(values, element)
    for reduce, first in expected.items():
        found = ts.segment_reduce(array, [0, 2, 2, 3], reduce=reduce)
        keeps_type = reduce in ("max", "min") or (reduce, element) == ("sum", "int64")
        assert (numbers(found), found.dtype == array.dtype) == ([first, 0, values[2]], keeps_type)


def test_known_faults(rig):
    assert numbers(ts.segment_reduce(rig.array([-7, -2, -5]), rig.integers([0, 2, 3]), reduce="max")) == [-2, -5]
    summed = partial(ts.segment_reduce, indptr=rig.integers([0, 2, 3, 3]))
    assert numbers(summed(rig.array([1, 2, 4]))) == [3, 4, 0]
    if rig.framework != "numpy":
        assert rig.gradients(summed, [rig.array([1, 2, 4])], rig.array([5, 7, 9]))[0].tolist() == [5, 5, 7]


@pytest.mark.parametrize("indptr", [[0], [0, 0, 0]])
def test_nothing_to_reduce_or_multiply(rig, indptr):
    nothing, groups = rig.array(np.ones((0, 2))), len(indptr) - 1
    assert as_numbers(ts.segment_reduce(nothing, rig.integers(indptr), reduce="max")).tolist() == [[0, 0]] * groups
    W = rig.array(np.ones((groups, 2, 3)))
    assert (
        tuple(ts.segment_mm(nothing, W, rig.integers(indptr)).shape)
        == tuple(ts.gather_mm(nothing, W, []).shape)
        == (0, 3)
    )


def test_rows_times_their_matrices_in_every_type(rig, check, rng, dtype):
    ours = partial(ts.segment_mm, indptr=rig.integers(INDPTR))
    check(ours, partial(reference.segment_mm, indptr=INDPTR), (41, 5), (6, 5, 7), dtype=dtype)
    index = rng.choice([0, 2, 3], 41)
    ours = partial(ts.gather_mm, index=rig.integers(index, "int32"))
    check(ours, partial(reference.gather_mm, index=index), (41, 5), (5, 5, 7), dtype=dtype)


def test_wide_matrices_and_a_long_group(rig, check, rng):
    indptr = long_pointers(rig)
    index = rng.permutation(np.repeat(np.arange(4), np.diff(indptr)))
    ours = partial(ts.gather_mm, index=rig.integers(index))
    check(ours, partial(reference.gather_mm, index=index), (len(index), 35), (4, 35, 70))


def test_each_head_has_its_own_matrices(rig, check, rng):
    ours = partial(ts.segment_mm, indptr=rig.integers(INDPTR))
    check(ours, partial(reference.segment_mm, indptr=INDPTR), (41, 3, 5), (6, 3, 5, 7))
    index = rng.permutation(np.repeat(np.arange(4), np.diff(long_pointers(rig))))
    ours = partial(ts.gather_mm, index=rig.integers(index))
    check(ours, partial(reference.gather_mm, index=index), (len(index), 2, 35), (4, 2, 35, 3))


def test_an_infinity_stays_within_its_group(rig, check):
    X, W = np.ones((3, 5)), np.ones((2, 5, 7))
    X[0, 0] = W[0, 1, 1] = np.inf
    ours = partial(ts.segment_mm, indptr=[0, 1, 3])
    check(ours, partial(reference.segment_mm, indptr=[0, 1, 3]), X, W, gradients=False)
    if rig.framework != "numpy":
        for_x, for_w = rig.gradients(ours, [rig.array(X), rig.array(W)], rig.array(np.ones((3, 7))))
        assert (for_x[1:] == 7).all()
        assert (for_w[0, 0].tolist(), (for_w[1] == 2).all()) == ([np.inf] * 7, True)


@pytest.mark.parametrize(
    ("function", "ids", "message"),
    [
        (ts.segment_mm, [0, 4, 3], r"indptr must not fall, but indptr\[1\] is 4"),
        (ts.segment_mm, [0, 2, 4], "indptr must end with 3, the number of rows, got 4"),
        (ts.segment_mm, [1, 2, 3], "indptr must start with 0, got 1"),
        (ts.gather_mm, [0, 2, 1], r"index\[1\] is 2, which is out of range"),
        (ts.gather_mm, [0, 1, -1], r"index\[2\] is -1, which is out of range"),
    ],
)
def test_bad_groups_are_refused(rig, function, ids, message):
    with pytest.raises(ValueError, match=message):
        function(rig.array(np.ones((3, 5))), rig.array(np.ones((2, 5, 7))), rig.integers(ids))


def test_add_sample_in_every_type(rig, check, dtype):
    check(ops_gnn.add_sample, np.add, (3, 401), (3, 401), dtype=dtype)


@pytest.mark.parametrize(("element", "large", "expected"), [("uint8", 200, 144), ("int16", 20000, -25536)])
def test_add_sample_wraps(rig, element, large, expected):
    array = rig.integers([large, 1], element)
    found = ops_gnn.add_sample(array, array)
    assert (numbers(found), found.dtype) == ([expected, 2], array.dtype)


def test_segment_max_csr(rig):
    rows = np.arange(1, 9).reshape(4, 2)
    assert numbers(ops_gnn.segment_max_csr(rig.array(rows), rig.integers([0, 2, 4]))) == [[3, 4], [7, 8]]
    found = ops_gnn.segment_max_csr(rig.integers(rows.T, "int16"), rig.integers([[0, 0, 3], [1, 2, 4]], "int32"))
    assert numbers(found) == [[-(2**15), 5], [4, 8]]
    seeds = rig.array([[-np.inf, 9], [0, 0]], "float16")
    found = ops_gnn.segment_max_csr(rig.array(rows.T, "float16"), rig.integers([[0, 0, 3]]), seeds)
    assert (numbers(found), numbers(seeds)) == ([[-np.inf, 9], [0, 6]], [[-np.inf, 9], [0, 0]])


def test_an_empty_segment_of_segment_max_csr_is_finite_in_every_type(rig, dtype):
    lowest, found = as_numbers(ops_gnn.segment_max_csr(rig.array([3], dtype), [0, 0, 1]))
    assert (-np.inf < lowest <= -65504, found) == (True, 3)
