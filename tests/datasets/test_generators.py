from contextlib import nullcontext

import numpy as np
import pytest
import scipy.sparse as sp

from tilesparse import datasets
from tilesparse.runtime.progress import listening


def to_scipy(pattern):
    return sp.csr_array((np.ones(len(pattern.indices)), pattern.indices, pattern.indptr), shape=pattern.shape)


def inside_share(pattern, community):
    return np.mean(np.repeat(community, np.diff(pattern.indptr)) == community[pattern.indices])


@pytest.mark.parametrize("scale", [1e-9, 3e-4, 0.003])
@pytest.mark.parametrize("name", datasets.NAMES)
def test_every_generator_gives_sorted_rows_without_repeats_down_to_tiny_scales(name, scale):
    matrix = to_scipy(datasets.generate_pattern(name, scale=scale))
    matrix.check_format(full_check=True)
    assert matrix.nnz > 0
    assert matrix.has_canonical_format


@pytest.mark.parametrize("name", ["reddit", "products", "arxiv", "mycielskian15", "hub"])
def test_graphs_are_undirected_and_have_no_loops(name):
    matrix = to_scipy(datasets.generate_pattern(name, scale=0.004))
    assert (matrix != matrix.T).nnz == 0
    assert not matrix.diagonal().any()


@pytest.mark.parametrize("name", ["arxiv", "mycielskian15", "uniform", "hub"])
def test_the_seed_alone_decides_the_graph(name):
    first, again, other = (datasets.generate_pattern(name, scale=0.01, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.indptr, again.indptr)
    assert np.array_equal(first.indices, again.indices)
    assert not np.array_equal(first.indices, other.indices)


@pytest.mark.parametrize(
    ("name", "scale", "rows", "nnz", "communities", "inside"),
    [
        ("arxiv", 1, 169_343, 2_300_000, 40, 0.65),
        ("products", 0.01, 24_490, 1_240_000, 10, 0.81),
        ("reddit", 0.02, 4_659, 542_000, 8, 0.76),
    ],
)
def test_a_stand_in_has_its_size_and_its_share_inside_communities(name, scale, rows, nnz, communities, inside):
    pattern = datasets.generate_pattern(name, scale=scale)
    community = datasets.planted_communities(name, scale=scale)
    assert pattern.shape == (rows, rows)
    assert len(pattern.indices) == pytest.approx(nnz, rel=0.02)
    assert len(np.unique(community)) == communities
    assert inside_share(pattern, community) == pytest.approx(inside, abs=0.02)


def test_a_stand_in_has_shuffled_labels_and_heavy_tailed_degrees():
    degrees = np.diff(datasets.generate_pattern("arxiv", scale=0.2).indptr)
    community = datasets.planted_communities("arxiv", scale=0.2)
    by_chance = np.sum((np.bincount(community) / len(community)) ** 2)
    assert np.mean(community[1:] == community[:-1]) == pytest.approx(by_chance, abs=0.02)
    assert degrees.max() > 15 * degrees.mean()


def test_a_scale_above_one_adds_communities():
    assert datasets.planted_communities("arxiv", scale=2).max() == 79


def test_a_share_of_one_leaves_no_edge_between_communities():
    pattern = datasets.community_graph(2000, 20_000, communities=5, inside=1, seed=3)
    assert inside_share(pattern, datasets.community_labels(2000, communities=5, seed=3)) == 1


def test_the_third_mycielski_graph_is_the_five_cycle():
    pattern = datasets.mycielskian(3, shuffle=False)
    assert pattern.indices.reshape(5, 2).tolist() == [[1, 3], [0, 2], [1, 4], [0, 4], [2, 3]]


def test_a_mycielski_graph_has_the_known_size_and_no_triangle():
    matrix = to_scipy(datasets.generate_pattern("mycielskian10"))
    assert (matrix.shape[0], matrix.nnz) == (767, 44_392)
    assert (matrix @ matrix).multiply(matrix).sum() == 0


def test_halving_a_mycielski_graph_takes_one_step_back():
    assert datasets.generate_pattern("mycielskian5", scale=0.5).shape == (11, 11)


def test_every_uniform_row_has_exactly_its_entries():
    matrix = to_scipy(datasets.uniform(20, per_row=16))
    assert (np.count_nonzero(matrix.toarray(), axis=1) == 16).all()


def test_the_stencil_is_the_kronecker_cube_of_a_path():
    path = np.eye(4) + np.eye(4, k=1) + np.eye(4, k=-1)
    assert np.array_equal(to_scipy(datasets.stencil(4)).toarray(), np.kron(path, np.kron(path, path)))


def test_the_hub_is_joined_to_every_other_node():
    degrees = np.sort(np.diff(datasets.hub_graph(5000).indptr))
    assert degrees[-1] == 4999
    assert degrees[:-1].mean() == pytest.approx(9, abs=0.1)


def test_generating_reports_its_progress():
    totals, done = {}, []

    def listener(label, total):
        totals[label] = total
        return nullcontext(done.append)

    with listening(listener):
        datasets.generate_pattern("arxiv", scale=0.3)
    assert sum(done) == totals["Drawing edges"] > 300_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: datasets.generate_pattern("redit"), "no generator called 'redit'.*reddit"),
        (lambda: datasets.generate_pattern("arxiv", scale=0), "scale must be above 0"),
        (lambda: datasets.generate_pattern("arxiv", scale=float("nan")), "scale must be above 0"),
        (lambda: datasets.generate_pattern("arxiv", seed=-1), "seed must be at least 0"),
        (lambda: datasets.generate_pattern("reddit", scale=9000), "cannot fit"),
        (lambda: datasets.generate_pattern("uniform", scale=1e6), "the limit is"),
        (lambda: datasets.generate_pattern("mycielskian30"), "cannot fit"),
        (lambda: datasets.generate_pattern("mycielskian99999999"), "at most 31"),
        (lambda: datasets.generate_pattern("mycielskian1"), "at least 2"),
        (lambda: datasets.planted_communities("stencil"), "no planted communities"),
        (lambda: datasets.community_graph(10, 1000, communities=2, inside=0.5), "too dense"),
        (lambda: datasets.community_graph(10, 10, communities=2, inside=2), "inside must be a share"),
    ],
)
def test_an_impossible_request_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_named_matrix_is_a_pattern_with_the_generated_entries():
    matrix = datasets.generate("arxiv", scale=0.01, seed=4)
    pattern = datasets.generate_pattern("arxiv", scale=0.01, seed=4)
    assert matrix.is_pattern
    assert (matrix.to_scipy() != to_scipy(pattern)).nnz == 0


def test_finite_elements_are_dense_blocks_between_the_nodes_of_each_tetrahedron():
    dense = to_scipy(datasets.fem(3, unknowns=2)).toarray()
    nodes = dense[::2, ::2]
    np.testing.assert_array_equal(dense, np.kron(nodes.T, np.ones((2, 2))))
    assert (nodes[13].sum(), np.flatnonzero(nodes[0]).tolist()) == (15, [0, 1, 3, 4, 9, 10, 12, 13])
    assert np.flatnonzero(nodes[2]).tolist() == [1, 2, 5, 11, 14]
