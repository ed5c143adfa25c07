import numpy as np
import pytest
import scipy.sparse as sp

from tilesparse.cli.harness import reference
from tilesparse.cli.harness.operands import random_array
from tilesparse.cli.harness.reference import WrongResultError, check, reference_blocks


def judge(matrix, operand, result, dtype=None, **options):
    blocks = reference_blocks(matrix.indptr, matrix.indices, matrix.data, operand, threads=2)
    return check(blocks, np.asarray(result), dtype or operand.dtype.name, **options)


def one_row(values, dtype):
    return sp.csr_array((np.array(values, dtype), np.arange(len(values)), [0, len(values)]))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(reference, "_BLOCK_ENTRIES", 500)


@pytest.fixture
def matrix():
    return sp.csr_array(random_array((90, 70), "float32", 0) * (random_array((90, 70), "float32", 1) > 0.5))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_a_right_result_passes_well_inside_its_bound(matrix, dtype):
    operand = random_array((70, 41), dtype, 2)
    assert judge(matrix, operand, matrix.toarray() @ operand, random_operand=True) < 0.5


@pytest.mark.parametrize(("row", "column"), [(0, 0), (45, 33), (89, 40)])
@pytest.mark.parametrize("error", [1e-3, np.nan, np.inf])
def test_one_wrong_element_fails_and_is_named(matrix, row, column, error):
    operand = random_array((70, 41), "float32", 2)
    result = matrix @ operand
    result[row, column] += error
    with pytest.raises(WrongResultError, match=f"row {row}, column {column} "):
        judge(matrix, operand, result)


def test_single_precision_work_fails_as_a_double_precision_result(matrix):
    operand = random_array((70, 4), "float64", 2)
    with pytest.raises(WrongResultError):
        judge(matrix, operand, (matrix @ operand).astype(np.float32))


def test_a_column_of_small_numbers_is_held_to_its_own_scale(matrix):
    operand = random_array((70, 2), "float32", 2) * np.float32([1e12, 1e-12])
    assert judge(matrix, operand, matrix @ operand) < 1
    with pytest.raises(WrongResultError, match="column 1"):
        judge(matrix, operand, matrix @ operand * [1, 0])


def test_an_unwritten_hub_row_fails():
    operand = random_array((200_000, 8), "float32", 2)
    hub = one_row(np.ones(200_000), np.float32)
    assert judge(hub, operand, hub @ operand, random_operand=True) < 1
    with pytest.raises(WrongResultError):
        judge(hub, operand, np.zeros((1, 8), np.float32), random_operand=True)


def test_the_drift_of_a_long_sum_of_equal_terms_passes():
    hub, operand = one_row(np.ones(200_000), np.float32), np.full((200_000, 2), 0.1, np.float32)
    assert abs((hub @ operand)[0, 0] - 20_000) > 1
    assert judge(hub, operand, hub @ operand) < 1


def test_a_half_precision_sum_that_stalls_fails():
    ones, operand = one_row(np.ones(4096), np.float32), np.ones((4096, 1), np.float16)
    assert judge(ones, operand, np.float16([[4096]])) == 0
    with pytest.raises(WrongResultError):
        judge(ones, operand, np.float16([[2048]]))


def test_infinities_and_nan_must_be_where_the_reference_has_them():
    both = one_row([1, 1], np.float32)
    operand = np.float32([[np.inf, np.inf, np.nan, 1], [1, -np.inf, 1, 2]])
    right = [np.inf, np.nan, np.nan, 3]
    assert judge(both, operand, [right]) == 0
    for column, wrong in [(0, -np.inf), (0, np.nan), (0, 1), (1, np.inf), (2, 0), (3, np.nan), (3, 3.01)]:
        with pytest.raises(WrongResultError, match=f"column {column}"):
            judge(both, operand, [[*right[:column], wrong, *right[column + 1 :]]])


def test_a_sum_too_large_for_its_type_may_be_infinite():
    both, operand = one_row([1, 1], np.float32), np.float16([[60_000], [60_000]])
    assert judge(both, operand, np.float16([[np.inf]])) == 0
    with pytest.raises(WrongResultError):
        judge(both, operand, np.float16([[-np.inf]]))


def test_integers_must_be_exact():
    row, operand = one_row([2**60, 1], np.int64), np.array([[1], [1]])
    assert judge(row, operand, [[2**60 + 1]]) == 0
    with pytest.raises(WrongResultError):
        judge(row, operand, [[2**60]])


def test_integers_that_wrap_around_fail_although_the_reference_wraps_alike():
    row = one_row([2**62, 2**62], np.int64)
    assert judge(row, np.array([[1], [-1]]), [[0]]) == 0
    with pytest.raises(OverflowError, match=r"row 0 .*1\.84e\+19, which does not fit in int64"):
        judge(row, np.array([[2], [2]]), [[0]])


@pytest.mark.parametrize(("rows", "cols", "width"), [(0, 3, 2), (3, 0, 2), (3, 3, 0), (3, 3, 2)])
def test_empty_shapes_pass(rows, cols, width):
    assert judge(sp.csr_array((rows, cols)), np.ones((cols, width)), np.zeros((rows, width))) == 0
