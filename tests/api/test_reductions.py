"""`spmm` with another reduction than the sum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilesparse as ts

# Row 0 has a duplicate, row 1 is empty, and all of row 2's products are negative.
ROW, COL, VALUES, X = [0, 2, 0, 0], [1, 0, 0, 1], [2, -1, 3, -1], [[1, 4], [5, 1]]
EXPECTED = {
    "sum": [[8, 13], [0, 0], [-1, -4]],
    "mean": [[8 / 3, 13 / 3], [0, 0], [-1, -4]],
    "max": [[10, 12], [0, 0], [-1, -4]],
    "min": [[-5, -1], [0, 0], [-1, -4]],
}


@pytest.mark.parametrize("reduce", EXPECTED)
@pytest.mark.parametrize("element", ["float16", "float32", "float64", "int64"])
@pytest.mark.parametrize("form", [ts.asmatrix, ts.plan])
def test_by_hand(reduce, element, form):
    A, dense = form(ts.from_coo(ROW, COL, np.array(VALUES, element))), np.array(X, element)
    expected = np.array(EXPECTED[reduce], "float64" if (element, reduce) == ("int64", "mean") else element)
    assert_array_equal(ts.spmm(A, dense, reduce=reduce), expected, strict=True)
    assert_array_equal(ts.spmm(A, dense[:, 0], reduce=reduce), expected[:, 0], strict=True)
    assert_array_equal(ts.spmm(A, dense[:, None], reduce=reduce), expected[:, None], strict=True)


def test_a_pattern_reduces_the_rows_themselves_and_integers_stay_exact():
    A = ts.from_coo(ROW, COL)
    assert ts.spmm(A, np.float32(X), reduce="max").tolist() == [[5, 4], [0, 0], [1, 4]]
    assert ts.spmm(A, np.array([2**62, 2**62 + 1]), reduce="max").tolist() == [2**62 + 1, 0, 2**62]
    assert ts.spmm(A, np.uint8([250, 253]), reduce="mean").tolist() == [252, 0, 250]


@pytest.mark.parametrize("element", ["float32", "int64"])
@pytest.mark.parametrize("reduce", ["mean", "max"])
def test_nothing_to_reduce_gives_zeros(element, reduce):
    empty = ts.from_coo([], [], np.zeros(0, element), shape=(2, 3))
    assert ts.spmm(empty, np.ones((3, 2), element), reduce=reduce).tolist() == [[0, 0], [0, 0]]
    assert ts.spmm(ts.from_coo(ROW, COL), np.ones((2, 0), element), reduce=reduce).shape == (3, 0)


def test_out_alpha_and_beta_apply_to_the_reduction():
    A, out = ts.from_coo(ROW, COL, np.float32(VALUES)), np.ones((3, 2), np.float32)
    assert ts.spmm(A, np.float32(X), out=out, reduce="min") is out
    assert ts.spmm(A, np.float32(X), out=out, alpha=2, beta=-1, reduce="max").tolist() == [[25, 25], [0, 0], [-1, -4]]


def test_complex_products_have_a_mean_and_no_maximum():
    A = ts.from_coo(ROW, COL, np.array(VALUES) * 1j)
    assert_allclose(ts.spmm(A, X, reduce="mean"), np.array(EXPECTED["mean"]) * 1j)
    with pytest.raises(TypeError, match="reduce='max' needs real numbers"):
        ts.spmm(A, X, reduce="max")
    with pytest.raises(ValueError, match="reduce must be one of"):
        ts.spmm(A, X, reduce="amax")


def test_a_half_types_mean_is_rounded_once():
    A = ts.from_coo(np.zeros(70_000, int), np.zeros(70_000, int), np.ones(70_000, np.float16))
    assert ts.spmm(A, np.float16([100]), reduce="mean").tolist() == [100]


@pytest.mark.parametrize("reduce", ["mean", "max", "min"])
def test_gradients_reach_the_values_and_autocast_lowers_nothing(entries, rng, reduce):
    torch = pytest.importorskip("torch")
    values, dense = (torch.tensor(each, requires_grad=True) for each in (entries.values, rng.normal(size=(9, 3))))
    A = entries.matrix()
    assert torch.autograd.gradcheck(
        lambda v, x: ts.spmm(A.with_values(v), x, reduce=reduce), (values, dense), fast_mode=True
    )
    with torch.autocast("cpu", torch.bfloat16):
        found = ts.spmm(A, dense.float(), reduce=reduce)
    torch.testing.assert_close(found, ts.spmm(A.with_values(values), dense, reduce=reduce).float())
