"""The reference itself, by cases worked by hand."""

import numpy as np
import pytest
import reference_messages as reference


@pytest.fixture
def A(entries):
    """Entries 0 and 2 are in row 0, entry 1 is in row 2, and row 1 is empty."""
    return entries._make([(3, 2), [0, 2, 0], [1, 1, 0], None])


X, E = np.array([3.0, -8]), np.array([2.0, 4, -1])


@pytest.mark.parametrize(
    ("operands", "op", "reduce", "expected"),
    [
        ((X, E), "mul", "sum", [-19, 0, -32]),
        ((X, E), "sub", "mean", [-3, 0, -12]),
        ((X, E), "div", "max", [-3, 0, -2]),
        ((X, E), "add", "min", [-6, 0, -4]),
        ((X, None), "sub", "max", [3, 0, -8]),
        ((None, E), "sub", "sum", [1, 0, 4]),
    ],
)
def test_aggregate(A, operands, op, reduce, expected):
    assert reference.aggregate(A, *operands, op=op, reduce=reduce).tolist() == expected


def test_sddmm(A):
    left, right = np.array([[1.0, 2], [0, 0], [3, 4]]), np.array([[5.0, 6], [7, 8]])
    assert reference.sddmm(A, left, right).tolist() == [23, 53, 17]
    assert reference.sddmm(A, left, X, op="sub").tolist() == [[9, 10], [11, 12], [-2, -1]]


def test_edge_softmax(A):
    scores = np.log([1, 4, 3])
    np.testing.assert_allclose(reference.edge_softmax(A, scores), [0.25, 1, 0.75])
    np.testing.assert_allclose(reference.edge_softmax(A, scores, over="col"), [0.2, 0.8, 1])


def test_attention(A):
    value, log3 = X.reshape(2, 1, 1), np.log(3)
    dot = reference.attention(A, np.ones((3, 1, 4)), np.array([log3 / 2, 0]).repeat(4).reshape(2, 1, 4), value)
    additive = reference.attention(A, np.zeros((3, 1)), np.array([[0], [-5 * log3]]), value, score="additive")
    np.testing.assert_allclose([dot.ravel(), additive.ravel()], [[0.25, 0, -8]] * 2)


def test_segments():
    assert reference.segment_reduce(np.array([-7, -2, -5]), [0, 2, 2, 3], reduce="max").tolist() == [-2, 0, -5]
    rows, W = np.array([[1, 2], [3, 4]]), np.array([[[1], [10]], [[0], [0]], [[100], [1]]])
    assert reference.gather_mm(rows, W, [2, 0]).tolist() == [[102], [43]]
    assert reference.segment_mm(rows, W, [0, 1, 1, 2]).tolist() == [[21], [304]]


def test_the_comparisons_can_fail():
    with pytest.raises(AssertionError):
        reference.assert_close(np.array([1.0001, np.inf]), [1, np.inf])
    with pytest.raises(AssertionError):
        reference.assert_close(np.array([1, np.nan]), [1, np.inf])
    reference.assert_gradients([2 * X], np.square, [X], np.ones(2))
    with pytest.raises(AssertionError):
        reference.assert_gradients([2.01 * X], np.square, [X], np.ones(2))


def test_graph_conv(A):
    x, weight = X[:, None], np.array([[1.0, -2]])
    assert reference.graph_conv(A, x, weight, values=E).tolist() == [[-19, 38], [0, 0], [-32, 64]]
    wide = (1, 2), [0, 0], [1, 0], None
    found = reference.graph_conv(wide, x, weight, weight, np.array([1, 0.5]), activation="relu", reduce="mean")
    assert found.tolist() == [[1.5, 0]]
