"""Searches of points, against a scan of every pair."""

import math

import pytest

torch = pytest.importorskip("torch")

from tilesparse import ops_gnn  # noqa: E402

pytestmark = pytest.mark.usefixtures("backend")
T = torch.tensor


def scanned(x, y, r, batch_x, batch_y, most, ignore_same_index):
    pairs = []
    for i, query in enumerate(y):
        near = (((x - query).double().square().sum(1) <= r * r) & (batch_x == batch_y[i])).nonzero().flatten()
        pairs += [[i, j] for j in near.tolist() if not (ignore_same_index and i == j)][:most]
    return pairs


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize(("r", "most"), [(0, 2), (1, 1000), (2, 1), (3, 5), (math.inf, 3)])
def test_a_radius_includes_its_boundary_and_keeps_the_lowest_ids(r, most, dtype):
    x, y = torch.randint(8, (200, 2)).to(dtype), torch.randint(8, (40, 2)).to(dtype)  # Many lie on a boundary.
    x[:, 0] = x[:, 0].sort().values  # A query's neighbours are then close in order too.
    batch_x, batch_y = T([0, 2, 3]).repeat_interleave(T([150, 49, 1])), T([0, 1, 2, 4]).repeat_interleave(10)
    found = ops_gnn.radius(x, y, r, batch_x, batch_y, most)
    assert found.T.tolist() == scanned(x, y, r, batch_x, batch_y, most, False)
    found = ops_gnn.radius_graph(x, r, max_num_neighbors=most)
    assert found.flip(0).T.tolist() == scanned(x, x, r, batch_x * 0, batch_x * 0, most, True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_point_just_outside_the_radius_is_left_out(dtype):
    x = T([0.75, 0.75 + torch.finfo(dtype).eps * 2], dtype=dtype)
    assert ops_gnn.radius(x, x.new_zeros(1), 0.75).tolist() == [[0], [0]]


def test_a_graph_has_the_loops_and_the_direction_asked_for():
    x = T([0.0, 1.0, 3.0])
    assert ops_gnn.radius_graph(x, 2, None, True, 2, "target_to_source").tolist() == [
        [0, 0, 1, 1, 2, 2],
        [0, 1, 0, 1, 1, 2],
    ]
    assert ops_gnn.knn_graph(x, 1).tolist() == [[1, 0, 1], [0, 1, 2]]
    assert ops_gnn.knn(x, T([2.5]), 2).tolist() == [[0, 0], [2, 1]]


def test_no_points_give_no_pairs():
    none, some = torch.zeros(0, 2), torch.ones(3, 2)
    for x, y in ((none, some), (some, none)):
        assert ops_gnn.radius(x, y, 1.0).shape == ops_gnn.knn(x, y, 1, cosine=True).shape == (2, 0)
    assert ops_gnn.radius_graph(none, 1.0).shape == ops_gnn.knn_graph(none, 1, cosine=True).shape == (2, 0)


def test_a_zero_vector_is_at_a_right_angle_to_every_other():
    x = T([[-1.0, 0.0], [0.0, 0.0], [2.0, 1.0], [0.0, 0.0]])
    assert ops_gnn.knn(x, T([[3.0, 0.0]]), 4, cosine=True)[1].tolist() == [2, 1, 3, 0]
    assert ops_gnn.knn(x[:2], x[3:], 2, cosine=True)[1].tolist() == [0, 1]
    assert ops_gnn.knn_graph(x, 1, T([0, 0, 1, 1]), cosine=True).tolist() == [[1, 0, 3, 2], [0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"r": -1.0}, "r must be a real number of at least 0"),
        ({"r": 1.0, "max_num_neighbors": -1}, "max_num_neighbors must be at least 1"),
        ({"r": 1.0, "batch": T([1, 0])}, "must be sorted"),
        ({"r": 1.0, "batch": T([0, 2]), "batch_size": 2}, "must be from 0 to 1"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ops_gnn.radius_graph(torch.ones(2, 3), **options)
