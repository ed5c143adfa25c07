import numpy as np
import pytest
import reference


def test_a_rectangular_product_worked_by_hand():
    # [[1, 0, 2], [0, 3, 0]], given out of order.
    Y = reference.spmm((2, 3), [1, 0, 0], [1, 2, 0], [3.0, 2.0, 1.0], [[1, 2], [3, 4], [5, 6]])
    assert (Y.tolist(), Y.dtype) == ([[11, 14], [9, 12]], np.float64)


def test_duplicates_add_and_an_empty_row_is_zero():
    assert reference.spmm((3, 2), [2, 2, 2], [1, 0, 1], [1, 2, 4], [10, 100]).tolist() == [0, 0, 520]


def test_a_pattern_counts_each_entry_once():
    Y = reference.spmm((1, 2), [0, 0, 0], [0, 1, 1], None, np.array([[1], [100]], np.int8))
    assert (Y.tolist(), Y.dtype) == ([[201]], np.int64)


def test_complex_numbers_are_not_conjugated():
    Y = reference.spmm((1, 1), [0], [0], np.array([1 + 2j], np.complex64), [3 + 4j])
    assert (Y.tolist(), Y.dtype) == ([-5 + 10j], np.complex128)


def test_only_stored_entries_meet_an_infinity():
    Y = reference.spmm((3, 2), [0, 1, 2], [0, 1, 1], [1, 1, 0], [1, np.inf])
    np.testing.assert_array_equal(Y, [1, np.inf, np.nan])


def test_half_precision_is_summed_in_double():
    assert reference.spmm((1, 1), [0] * 4096, [0] * 4096, None, np.ones(1, np.float16)).tolist() == [4096]


def test_trailing_axes_are_kept():
    assert reference.spmm((1, 2), [0], [1], [2], np.arange(8).reshape(2, 2, 2)).tolist() == [[[8, 10], [12, 14]]]
    assert reference.spmm((2, 1), [0], [0], [2], np.ones((1, 0))).shape == (2, 0)


def test_a_wrong_height_is_refused():
    with pytest.raises(ValueError, match="3 rows"):
        reference.spmm((1, 2), [0], [0], None, np.ones(3))


ONE_ROW = ((1, 2), [0, 0], [0, 1], [1.0, 2.0])


def test_the_comparison_allows_rounding():
    reference.assert_product(np.array([0.5], np.float32), ONE_ROW, [0.1, 0.2])


@pytest.mark.parametrize("wrong", [[0.50001], [np.nan], [np.inf], [[0.5]]])
def test_the_comparison_catches_a_wrong_answer(wrong):
    with pytest.raises(AssertionError):
        reference.assert_product(np.array(wrong, np.float32), ONE_ROW, [0.1, 0.2])


def test_the_comparison_tells_an_infinity_from_nan():
    with pytest.raises(AssertionError):
        reference.assert_product(np.array([np.nan]), ONE_ROW, [np.inf, 1])


def test_a_sparse_product_sums_duplicates_and_keeps_what_cancels():
    left = (2, 2), [1, 0, 0, 1], [0, 1, 0, 0], [1, 2, 3, 4]  # [[3, 2], [5, 0]]
    right = (2, 3), [0, 1, 1], [2, 2, 0], [2, -3, 7]  # [[0, 0, 2], [7, 0, -3]]
    shape, *arrays = reference.spgemm(left, right)
    assert (shape, *(each.tolist() for each in arrays)) == ((2, 3), [0, 0, 1], [0, 2, 2], [14, 0, 10])
