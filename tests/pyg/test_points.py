"""torch_cluster's and pyg-lib's operators on points, on cases worked by hand."""

import pytest

torch = pytest.importorskip("torch")

from tilesparse.pyg import torch_cluster  # noqa: E402
from tilesparse.pyg.pyg_lib.ops import geometry  # noqa: E402

X, BATCH = torch.tensor([0.0, 1.0, 5.0, 0.5, 3.0]), torch.tensor([0, 0, 0, 2, 2])
Y, PTR = torch.tensor([4.0, 0.6]), torch.tensor([0, 3, 3, 5])


@pytest.fixture(params=["eager", "scripted"])
def run(request):
    def call(function, *args, **options):
        return (torch.jit.script(function) if request.param == "scripted" else function)(*args, **options).tolist()

    return call


def test_a_search_gives_pairs_of_a_query_and_a_point(run):
    assert run(torch_cluster.knn, X, Y, 2) == [[0, 0, 1, 1], [2, 4, 3, 1]]
    assert run(torch_cluster.knn, X, Y, 1, BATCH, torch.tensor([0, 1])) == [[0], [2]]
    assert run(torch_cluster.radius, X, Y, 1.0, max_num_neighbors=2) == [[1, 1], [3, 1]]
    assert run(torch_cluster.knn, X[:0], Y, 2) == run(torch_cluster.radius, X, Y[:0], 2.0) == [[], []]
    assert run(geometry.knn, X, Y, 1, PTR, torch.tensor([0, 1, 1, 2])) == [[0, 1], [2, 3]]
    assert run(geometry.radius, X, X, 0.6, ignore_same_index=True) == [[0, 1, 3, 3], [3, 3, 0, 1]]


def test_a_graphs_edges_follow_the_flow(run):
    assert run(torch_cluster.knn_graph, X, 1, BATCH) == [[1, 0, 1, 4, 3], [0, 1, 2, 3, 4]]
    assert run(torch_cluster.knn_graph, X * 0, 1, flow="target_to_source") == [[0, 1, 2, 3, 4], [1, 0, 0, 0, 0]]
    assert run(torch_cluster.radius_graph, X, 2.0, BATCH) == [[1, 0], [0, 1]]
    assert run(torch_cluster.radius_graph, X[:2], 2.0, loop=True) == [[0, 1, 1, 0], [0, 0, 1, 1]]


def test_nearest_stays_within_a_cloud(run):
    assert run(torch_cluster.nearest, X, Y) == [1, 1, 0, 1, 0]
    assert run(torch_cluster.nearest, X, Y, BATCH, torch.tensor([0, 2])) == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("clouds", [{"batch": BATCH}, {"ptr": PTR}, {"ptr": PTR.tolist()}])
def test_fps_rounds_each_clouds_share_up(run, clouds):
    assert run(torch_cluster.fps, X, random_start=False, **clouds) == [0, 2, 3]
    assert run(torch_cluster.fps, X, ratio=0.7, random_start=False, **clouds) == [0, 2, 1, 3, 4]
    assert run(torch_cluster.fps, X, ratio=torch.tensor([0.1, 1, 1]), random_start=False, **clouds) == [0, 3, 4]


def test_a_grid_takes_integers_exactly(run):
    assert run(torch_cluster.grid_cluster, torch.tensor([0, 1, 2]) + 2**40, torch.tensor([2])) == [0, 0, 1]


def test_graclus_prefers_heavy_edges_and_ignores_negative_ones(run):
    row, col = torch.tensor([2, 0, 1, 1, 3, 2, 4, 5]), torch.tensor([3, 1, 2, 0, 2, 1, 5, 4])
    weight = torch.tensor([3, 2, 1, 2, 3, 1, -1, -1])
    assert run(torch_cluster.graclus_cluster, row, col, weight, 7) == [0, 0, 2, 2, 4, 5, 6]
    assert geometry.graclus_cluster(torch.tensor([0, 1, 1, 2]), torch.tensor([2, 0])).tolist() == [0, 1, 0]


def test_draws_follow_pytorchs_seed():
    points, ring = torch.arange(300.0), torch.arange(300)

    def draw(seed):
        torch.manual_seed(seed)
        return torch_cluster.fps(points).tolist(), torch_cluster.graclus_cluster(ring, ring.roll(1)).tolist()

    assert draw(0) == draw(0)
    assert all(one != other for one, other in zip(draw(0), draw(1), strict=True))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: torch_cluster.knn_graph(X, 1, BATCH.flip(0)), "batch must be sorted"),
        (lambda: torch_cluster.knn_graph(X, 1, BATCH[1:]), "an item for each point"),
        (lambda: torch_cluster.knn_graph(X, 1, BATCH, batch_size=2), "batch must be from 0 to 1"),
        (lambda: torch_cluster.knn_graph(X, 1, flow="up"), "flow must be"),
        (lambda: torch_cluster.nearest(X, Y, BATCH), "must have one in y"),
        (lambda: torch_cluster.fps(X, ratio=1.5), "ratio must be"),
        (lambda: geometry.fps(X, torch.tensor([0, 9])), "indptr must end with 5"),
        (lambda: geometry.graclus_cluster(torch.tensor([0, 1]), torch.tensor([7])), "out of range"),
    ],
)
def test_bad_input_is_an_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
