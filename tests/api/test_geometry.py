"""The arguments of the operators on points, and of matching."""

import numpy as np
import pytest

import tilesparse as ts

X, A = np.arange(8.0).reshape(4, 2), ts.from_coo([0, 1], [1, 0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ts.knn(X[0], X, 1), ValueError, r"points must have shape \(n, dims > 0\)"),
        (lambda: ts.knn(X, X[:, :1], 1), ValueError, r"queries must have shape \(n, 2\)"),
        (lambda: ts.knn(X, None, 1), TypeError, "queries must be an array"),
        (lambda: ts.knn(X * 1j, X, 1), TypeError, "points must be one of"),
        (lambda: ts.knn(X, X, -1), ValueError, "k must be at least 0"),
        (lambda: ts.knn(X, X, 1, metric="l1"), ValueError, "metric must be one of"),
        (lambda: ts.knn(X, X * 0, 1, metric="cosine"), ValueError, r"queries\[0\] is 0"),
        (lambda: ts.knn(X, X, 1, indptr=[0, 5]), ValueError, "indptr must end with 4"),
        (lambda: ts.knn(X, X, 1, indptr=[0, 9, 4]), ValueError, "indptr must not fall"),
        (lambda: ts.knn(X, X[:2], 1, indptr=[0, 1, 4]), ValueError, "query_indptr must end with 2"),
        (lambda: ts.knn(X, X, 1, query_indptr=[0, 1, 4]), ValueError, "query_indptr must have 2 items"),
        (lambda: ts.radius(X, X, np.nan), ValueError, "r must be a real number"),
        (lambda: ts.radius(X, X, 1, max_neighbors=1.5), TypeError, "max_neighbors must be an integer"),
        (lambda: ts.farthest_points(X, 0.5), TypeError, "count must be an integer"),
        (lambda: ts.farthest_points(X, 2, indptr=[0, 3, 4]), ValueError, "1 points of cloud 1, got 2"),
        (lambda: ts.farthest_points(X, [1, 1]), ValueError, "count must be an integer or have 1 items"),
        (lambda: ts.farthest_points(X, 1, start=4), IndexError, "start is 4"),
        (lambda: ts.farthest_points(X, 1, start=[-1]), IndexError, "start is -1"),
        (lambda: ts.farthest_points(X, 1, start=0, seed=0), ValueError, "either start or seed"),
        (lambda: ts.grid_cluster(X, [1, 0]), ValueError, "size must be positive"),
        (lambda: ts.grid_cluster(X, [1, 1, 1]), ValueError, r"size must be a number or have shape \(2,\)"),
        (lambda: ts.grid_cluster(X, 1e-10), ValueError, r"at most 2\*\*62 cells"),
        (lambda: ts.grid_cluster(X, 1, start=np.inf), ValueError, "start must be finite"),
        (lambda: ts.grid_cluster(X, 1, start=2, end=1), ValueError, "end must not be below start"),
        (lambda: ts.graclus(ts.from_coo([0], [1])), ValueError, "A must be square"),
        (lambda: ts.graclus(A, weights=[1, np.nan]), ValueError, r"weights\[1\] is nan"),
        (lambda: ts.graclus(A, weights=[1]), ValueError, r"weights must have shape \(2,\)"),
    ],
)
def test_a_bad_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("points", [X.tolist(), X.astype(np.int16), X.astype(">f4"), np.asfortranarray(X)])
def test_points_may_have_any_real_type_and_layout(points):
    assert ts.knn(points, X[::-1], 1).coo()[1].tolist() == [3, 2, 1, 0]
    assert ts.farthest_points(points, 2, start=1).tolist() == [1, 3]
    assert ts.grid_cluster(points, 4).tolist() == [0, 0, 3, 3]


def test_no_points_give_empty_results():
    assert ts.knn(X[:0], X[:0], 3, indptr=[0]).shape == (0, 0)
    assert ts.farthest_points(X[:0], 0).shape == ts.grid_cluster(X[:0], 1).shape == (0,)
    assert ts.graclus(ts.from_coo([], [], shape=(0, 0))).shape == (0,)


def test_a_result_that_cannot_fit_is_refused_before_the_search():
    points = np.broadcast_to(np.float32(0), (10**7, 1))
    with pytest.raises(MemoryError, match="the neighbours needs"):
        ts.knn(points, points, 10**7)
