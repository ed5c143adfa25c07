"""The CPU's trees and scans, at sizes that reach each of their paths."""

import itertools

import numpy as np
import pytest
from reference_geometry import farthest, neighbours

import tilesparse as ts
from tilesparse.backends.cpu.geometry import search
from tilesparse.backends.cpu.geometry.ordering import kd_order
from tilesparse.formats.clouds import Clouds

SHAPES = {
    "uniform": lambda rng, n: rng.integers(0, 200, (n, 3)),
    "few places": lambda rng, n: rng.integers(0, 3, (n, 3)),
    "one place": lambda rng, n: np.ones((n, 3)),
    "a line": lambda rng, n: rng.permutation(n)[:, None] // 64 * np.array([0, 1, 0]),
    "clusters": lambda rng, n: rng.integers(0, 2, (n, 1)) * 2000 + rng.integers(0, 20, (n, 3)),
    "a plane in 10 dimensions": lambda rng, n: rng.integers(0, 100, (n, 2)) @ rng.integers(-2, 3, (2, 10)),
    "10 dimensions": lambda rng, n: rng.integers(0, 50, (n, 10)),
}
every_shape = pytest.mark.parametrize("shape", SHAPES)


def rows_of(A):
    indptr, cols = A.csr()[:2]
    return [cols[first:end].tolist() for first, end in itertools.pairwise(indptr)]


@every_shape
@pytest.mark.parametrize(("most", "r"), [(17, np.inf), (600, np.inf), (9, 8), (200, 8), (None, 25)])
def test_a_search_of_a_tree_is_exact(rng, shape, most, r):
    points, indptr = SHAPES[shape](rng, 2600).astype(np.float32), [0, 2300, 2300, 2301, 2600]
    found = ts.radius(points, points, r, max_neighbors=most, indptr=indptr, exclude_self=True).csr()
    for query in (*range(0, 2600, 97), 2300):
        own = (0, 2300) if query < 2300 else (2300, 2301) if query == 2300 else (2301, 2600)
        [expected] = neighbours(points[slice(*own)], points[[query]], None, r)
        expected = [k + own[0] for k in expected if k + own[0] != query][:most]
        assert found[1][found[0][query] : found[0][query + 1]].tolist() == expected


@pytest.mark.parametrize("threads", [1, 3])
def test_queries_of_their_own_find_their_rows_in_a_deep_tree(rng, threads, monkeypatch):
    monkeypatch.setattr("tilesparse.runtime.launch._launcher.threads", threads)
    points, queries = rng.integers(0, 300, (70_000, 2)).astype(float), rng.integers(-50, 350, (400, 2)).astype(float)
    assert rows_of(ts.knn(points[::-1], queries, 6))[::20] == neighbours(points[::-1], queries[::20], 6)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "10 dimensions"])
def test_a_query_visits_few_nodes_whatever_the_clouds_shape(rng, shape, monkeypatch):
    points, launch, visits = SHAPES[shape](rng, 40_000).astype(np.float32), search.launch, []

    def recording(kernel, threads, *args):
        launch(kernel, threads, *args)
        assert kernel is search._search_trees
        visits.append(args[-1].mean())

    monkeypatch.setattr(search, "launch", recording)
    ts.knn(points, points, 8)
    assert visits[-1] < 25  # of 2,500 leaves


@pytest.mark.parametrize("scale", [1e-100, 1.0, 1e100])
def test_the_order_separates_points_at_any_scale_and_offset(rng, scale):
    ranks = rng.permutation(1000)
    order = kd_order(Clouds(((ranks + 1e12) * scale)[:, None], np.array([0, 1000])))
    assert (ranks[order] // 16 == np.arange(1000) // 16).all()


@every_shape
def test_farthest_points_on_a_tree_are_exact(rng, shape):
    points = SHAPES[shape](rng, 4500).astype(np.float32)
    assert ts.farthest_points(points, 150, start=77).tolist() == farthest(points, 150, 77)


def test_the_grid_covers_points_from_every_task(rng):
    points = rng.integers(-50, 50, (40_003, 3)).astype(np.float32)
    points[-1], points[20_000] = [-60, 0, 70], [0, -80, 0]
    steps = ((points - points.min(0)) // 4).astype(int)
    assert (ts.grid_cluster(points, 4) == np.ravel_multi_index(steps.T, steps.max(0) + 1, order="F")).all()
