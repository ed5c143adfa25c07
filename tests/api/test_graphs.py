import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilesparse as ts


def test_self_loops_come_last_even_where_there_was_one():
    A = ts.add_self_loops(ts.from_coo([1, 0], [1, 1], np.array([5, 7], np.int8)))
    assert [part.tolist() for part in (*A.coo(), A.values)] == [[1, 0, 0, 1], [1, 1, 0, 1], [5, 7, 1, 1]]
    assert A.dtype == np.int8


def test_a_pattern_with_self_loops_is_a_pattern():
    A = ts.add_self_loops(ts.from_coo([0], [1], shape=(2, 2)).with_labels(["a", "b"]).T)
    assert (A.is_pattern, A.to_dense().tolist(), A.labels.tolist()) == (True, [[1, 0], [1, 1]], ["a", "b"])


@pytest.mark.parametrize(("kind", "by_row", "by_col"), [("sym", 0.5, 0.5), ("row", 1, 0), ("col", 0, 1)])
def test_normalizing_divides_each_entry_by_its_sums(entries, kind, by_row, by_col):
    dense, A = entries.dense(), ts.normalize(entries.matrix(), kind)
    assert_array_equal(A.coo(), [entries.row, entries.col])
    assert_allclose(
        A.values, entries.values / dense.sum(1)[entries.row] ** by_row / dense.sum(0)[entries.col] ** by_col
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["sym", "row"])
def test_a_row_that_sums_to_zero_becomes_zeros(kind):
    A = ts.from_coo([0, 0, 1], [0, 0, 0], [1.0, -1, 4], shape=(3, 1))
    assert ts.normalize(A, kind).values.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("given", "result"),
    [(None, "float32"), ("bool", "float64"), ("int8", "float64"), ("float16", "float16"), ("complex64", "complex64")],
)
def test_normalizing_gives_floating_point_values(given, result):
    A = ts.normalize(ts.from_coo([0] * 4096, [0] * 4096, given and np.ones(4096, given)))
    assert (A.dtype.name, set(A.values.tolist())) == (result, {2**-12})


def test_bad_input_is_refused_by_name(entries):
    with pytest.raises(ValueError, match=r"A must be square.*\(13, 9\)"):
        ts.add_self_loops(entries.matrix())
    with pytest.raises(ValueError, match=r"kind must be one of 'sym', 'row', 'col', got 'both'"):
        ts.normalize(entries.matrix(), "both")
    with pytest.raises(ValueError, match="row 1 sums to -2"):
        ts.normalize(ts.from_coo([0, 1], [0, 1], [1.0, -2]))


def test_reordering_gives_two_permutations(entries):
    row_order, col_order = ts.reorder(entries.matrix())
    assert (sorted(row_order), sorted(col_order)) == (list(range(13)), list(range(9)))


@pytest.mark.parametrize("kind", ["row", "col", "sym"])
@pytest.mark.parametrize("value", [np.float32(2**-140), np.float64(49)])
def test_a_lone_entry_normalises_to_one(kind, value):
    assert ts.normalize(ts.from_coo([0], [0], np.array([value])), kind).values.tolist() == [1]
