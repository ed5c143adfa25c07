"""The operators on points, and matching. Coordinates are small integers, so distances are exact and ties are many."""

import itertools

import numpy as np
import pytest
from reference import as_numbers
from reference_geometry import farthest, matching, neighbours

import tilesparse as ts
from tilesparse.api.checks.arguments import key_of

INDPTR, QUERY_INDPTR = [0, 70, 70, 71, 90, 95], [0, 18, 20, 22, 25, 25]
no_triton = pytest.mark.rigs(where=lambda rig: rig.backend != "triton")


def listed(ids):
    return as_numbers(ids).astype(int).tolist()


def rows_of(A):
    indptr, cols = map(listed, A.csr()[:2])
    return [cols[first:end] for first, end in itertools.pairwise(indptr)]


def test_knn_ranks_the_points_of_a_querys_cloud_by_distance_and_id(rig, rng, dtype):
    points, queries = rng.integers(-4, 5, (95, 3)), rng.integers(-4, 5, (25, 3))
    batches = {"indptr": INDPTR, "query_indptr": QUERY_INDPTR}
    A = ts.knn(rig.array(points, dtype), rig.array(queries, dtype), 5, **batches)
    assert (A.shape, A.is_pattern, type(A.coo()[0])) == ((25, 95), True, type(rig.integers([0])))
    assert rows_of(A) == neighbours(points, queries, 5, **batches)


@pytest.mark.parametrize(("k", "dims"), [(1, 1), (35, 2), (10**12, 9)])
def test_a_query_may_pass_over_its_own_point_but_not_over_duplicates(rig, rng, k, dims):
    points, indptr = rng.integers(0, 3, (44, dims)), [0, 1, 5, 44]
    array = rig.array(points)
    A = ts.knn(array, array, k, indptr=rig.integers(indptr), exclude_self=True)
    assert rows_of(A) == neighbours(points, points, k, indptr=indptr, exclude_self=True)


@pytest.mark.parametrize(("r", "most"), [(2, None), (3, 4), (1e-30, None), (1e30, 3), (0, None), (2, 0)])
def test_radius_keeps_the_nearest_of_the_points_that_are_closer_than_r(rig, rng, r, most):
    points, queries = rng.integers(0, 6, (95, 2)), rng.integers(-1, 8, (25, 2))
    batches = {"indptr": INDPTR, "query_indptr": QUERY_INDPTR}
    A = ts.radius(rig.array(points), rig.array(queries), r, max_neighbors=most, **batches)
    assert rows_of(A) == neighbours(points, queries, most, r, **batches)


def test_the_cosine_metric_ignores_lengths(rig):
    points, queries = rig.array([[0, 1], [50, 50], [-1, 0], [0.1, 0]]), rig.array([[3, 0]])
    A = ts.knn(points, queries, 4, metric="cosine", distances=True)
    assert rows_of(A) == [[3, 1, 0, 2]]
    assert np.allclose(as_numbers(A.values), [0, 1 - 0.5**0.5, 1, 2], atol=1e-6)
    assert rows_of(ts.radius(points, queries, 1.1, metric="cosine")) == [[3, 1, 0]]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_distances_have_gradients(check, dtype, metric):
    def reference(points, queries):
        if metric == "euclidean":
            return np.linalg.norm(queries[:, None] - points, axis=2).ravel()
        lengths = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(points, axis=1))
        return (1 - queries @ points.T / lengths).ravel()

    def ours(points, queries):
        return ts.knn(points, queries, 3, metric=metric, distances=True).values

    points, queries = np.array([[1, 0.5], [0.5, 2], [-3, 1]]), np.array([[1, -0.5], [1.5, 0.25]])  # in order for both
    check(ours, reference, points, queries, dtype=dtype)


@pytest.mark.rigs(where=lambda rig: rig.framework != "numpy")
def test_a_distance_of_zero_passes_no_gradient(rig):
    points = rig.array([[0, 0], [3, 4]])
    [found] = rig.gradients(lambda own: ts.knn(own, own, 2, distances=True).values, [points], rig.array([1] * 4))
    assert np.allclose(found, [[-1.2, -1.6], [1.2, 1.6]])


@pytest.mark.parametrize(("count", "rows"), [(0, 2), (2, 0), (2, 2)])
def test_a_search_may_find_nothing(rig, count, rows):
    A = ts.radius(rig.array(np.zeros((count, 3))), rig.array(np.ones((rows, 3))), 1, distances=True)
    assert (A.shape, A.nnz, tuple(A.values.shape)) == ((rows, count), 0, (0,))


def test_farthest_points_are_distinct_and_ties_go_to_the_lowest_id(rig, rng, dtype):
    points, indptr = rng.integers(0, 3, (170, 2)), [0, 150, 150, 151, 165, 170]
    counts, starts = [11, 0, 1, 14, 0], [140, 0, 0, 3, 0]
    found = ts.farthest_points(rig.array(points, dtype), rig.integers(counts), indptr=indptr, start=starts)
    clouds = zip(itertools.pairwise(indptr), counts, starts, strict=True)
    assert listed(found) == [first + k for (first, end), *own in clouds for k in farthest(points[first:end], *own)]
    assert found.dtype == rig.integers([0]).dtype


@no_triton
def test_a_seed_fixes_the_starts_and_any_point_may_be_one(rig):
    points, indptr = rig.array(np.zeros((300, 1))), list(range(0, 301, 3))
    first, again, other = (listed(ts.farthest_points(points, 1, indptr=indptr, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert set(np.subtract(first, indptr[:-1])) == {0, 1, 2}


def test_cells_are_numbered_with_the_first_axis_fastest(rig, dtype):
    points = rig.array([[1, 1], [8, 2], [3, 5], [2.5, 3.5]], dtype)
    assert listed(ts.grid_cluster(points, [2, 3])) == [0, 3, 5, 0]
    assert listed(ts.grid_cluster(points, 2, start=0, end=rig.array([10, 10]))) == [0, 10, 13, 7]
    assert listed(ts.grid_cluster(points, 1, start=2, end=3)) == [0, 1, 3, 2]  # The outer cells take what is beyond.


@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf, 1e30])
def test_a_coordinate_that_has_no_finite_distance_is_named(rig, number):
    numbers = np.ones((40, 3))
    numbers[21, 2] = number
    bad, good = rig.array(numbers), rig.array(np.ones((2, 3)))
    for call in (lambda: ts.knn(bad, good, 1), lambda: ts.farthest_points(bad, 2), lambda: ts.grid_cluster(bad, 1)):
        with pytest.raises(ValueError, match=r"points\[21, 2\] is"):
            call()
    with pytest.raises(ValueError, match=r"queries\[21, 2\] is"):
        ts.radius(good, bad, 1)


@no_triton
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("entries", [0, 1, 40, 400])
def test_graclus_matches_the_nodes_in_their_random_order(rig, rng, entries, is_weighted):
    (row, col), weights = rng.integers(0, 30, (2, entries)), rng.integers(-2, 3, entries) * is_weighted
    A = ts.from_coo(rig.integers(row), rig.integers(col), shape=(30, 30))
    for side, ends in ((A, (row, col)), (A.T, (col, row))):
        found = ts.graclus(side, weights=rig.array(weights) if is_weighted else None, seed=7)
        assert listed(found) == matching(*ends, weights, np.random.default_rng(key_of(7)).permutation(30))
