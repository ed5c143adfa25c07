"""The polynomial, dense, molecular and aggregating layers and the transformers' parts, without DGL."""

import copy
import math
import pickle

import pytest
import torch
from dgl_filter_layers import FILTERS, NODES, WIDTH, batch
from dgl_programs import block, with_gradients
from torch.testing import assert_close

import tilesparse.dgl as dgl
from tilesparse.dgl import nn

pytestmark = pytest.mark.filterwarnings("ignore:lambda_max")
SCALERS = ["identity", "amplification", "attenuation"]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def gradients(layer, call, g, x):
    torch.manual_seed(1)
    learnt = [each for each in layer.parameters() if each.requires_grad]
    return with_gradients(lambda x: call(layer, g, x), x, parameters=learnt)


def first(result):
    return result[0] if isinstance(result, tuple) else result


def ring(count):
    nodes = torch.arange(count)
    return dgl.graph((torch.cat([nodes, (nodes + 1) % count]), torch.cat([(nodes + 1) % count, nodes])))


def test_appnp_by_hand():
    found = nn.APPNPConv(2, 0.5)(ring(3), torch.tensor([8.0, 0, 0]))
    assert_close(found, torch.tensor([5.0, 1.5, 1.5]))


@pytest.mark.parametrize("width", [1, 3])  # Each is computed in its own order.
@pytest.mark.parametrize("lambda_max", [None, [1.6]])
def test_chebyshev_polynomials_of_an_eigenvector_are_cosines(width, lambda_max):
    layer, angle = nn.ChebConv(2, width, 6, None, bias=False), math.tau / 7
    x = torch.stack([(torch.arange(7) * angle).cos(), (torch.arange(7) * angle).sin()], 1).requires_grad_()
    eigenvalue = 2 * (1 - math.cos(angle)) / (lambda_max[0] if lambda_max else 2) - 1
    terms = [x * math.cos(degree * math.acos(eigenvalue)) for degree in range(6)]
    assert_close(layer(ring(7), x, lambda_max), layer.linear(torch.cat(terms, 1)))


def test_a_dense_chebyshev_layer_finds_its_eigenvalue():
    layer, x, adjacency = nn.DenseChebConv(2, 3, 3), torch.randn(3, 2), 1 - torch.eye(3)
    assert_close(layer(adjacency, x), layer(adjacency, x, 1.5))


def test_normalised_weights_by_hand():
    g, weights = dgl.graph(([0, 0, 1], [1, 2, 2])), torch.tensor([1.0, 3, 6])
    assert_close(nn.EdgeWeightNorm("right")(g, weights), torch.tensor([1, 1 / 3, 2 / 3]))
    assert_close(nn.EdgeWeightNorm()(g, weights), torch.tensor([1 / 2, 3 / 6, 6 / 54**0.5]))


def test_an_atomic_filter_ends_at_its_cutoff():
    layer = nn.AtomicConv(torch.tensor([2.0]), torch.tensor([1.0]), torch.tensor([3.0]), torch.tensor([6.0, 8.0]))
    atoms, distances = torch.tensor([[1], [8], [6], [6]]), torch.tensor([[1.0], [0.0], [3.5]])
    assert_close(layer(dgl.graph(([1, 2, 3], [0, 0, 0])), atoms, distances)[0], torch.tensor([math.exp(-3), 0.5]))


@pytest.mark.parametrize("name", FILTERS)
def test_hooks_see_every_part_and_change_nothing(name):
    make, call = FILTERS[name]
    layer, g, x = make(nn).double(), batch(dgl), torch.randn(NODES, WIDTH, dtype=torch.float64)
    hooked, seen = pickle.loads(pickle.dumps(layer)), set()
    maps = {each for each in hooked.modules() if isinstance(each, torch.nn.Linear)}
    for each in maps:
        each.register_forward_hook(lambda module, *_: seen.add(module))
    assert_close(gradients(hooked, call, g, x), gradients(layer, call, g, x))
    assert (seen, dict(g.ndata), dict(g.edata)) == (maps, {}, {})


@pytest.mark.parametrize("name", [name for name in FILTERS if "moments" not in name])
def test_half_types_give_nearly_the_same(name):
    make, call = FILTERS[name]
    layer, g, x = make(nn).half().eval(), batch(dgl), torch.randn(NODES, WIDTH).half()
    wide = copy.deepcopy(layer).float()
    expected = first(call(copy.deepcopy(wide), g, x.float()))
    assert_close(first(call(layer, g, x)), expected.half(), atol=0.02, rtol=0.02)
    with torch.autocast("cpu", torch.bfloat16):
        found, for_inputs = gradients(wide, call, g, x.float())
    assert (first(found) - expected).norm() <= 0.1 * expected.norm()
    assert all(each.isfinite().all() for each in for_inputs)


def test_a_sum_may_leave_the_range_of_float16():
    g, layer = dgl.graph((torch.arange(1, 701), [0] * 700)), nn.GINEConv(torch.nn.Linear(1, 1, bias=False)).half()
    torch.nn.init.constant_(layer.apply_func.weight, 1 / 128)
    assert layer(g, torch.zeros(701, 1).half(), torch.full((700, 1), 128.0).half())[0].item() == 700


@pytest.mark.parametrize("name", ["appnp", "tag-weighted", "cheb-default", "twirls-attention", "gine", "egnn", "dgn"])
def test_a_graph_without_edges(name):
    make, call = FILTERS[name]
    found, for_inputs = gradients(make(nn), call, dgl.graph(([], []), num_nodes=NODES), torch.randn(NODES, WIDTH))
    assert all(each.isfinite().all() for each in (first(found), *for_inputs))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.SGConv(4, 4),
        lambda: nn.TAGConv(4, 4),
        lambda: nn.ChebConv(4, 4, 1),
        lambda: nn.SAGEConv(4, 4, "gcn"),
        lambda: nn.PNAConv(4, 4, ["max"], SCALERS, 1),
    ],
)
def test_a_residual_may_be_added_in_place(make):
    layer, g, x = make(), batch(dgl), torch.randn(NODES, WIDTH)

    def in_place(layer, g, x):
        h = x.clone()
        h += layer(g, h)
        return h

    assert_close(gradients(layer, in_place, g, x), gradients(layer, lambda layer, g, x: x + layer(g, x), g, x))


def test_nodes_of_one_degree_may_share_a_matrix():
    layer = nn.PNAConv(4, 4, ["mean", "max"], SCALERS, 1.2).double()
    g, x = dgl.batch([batch(dgl)] * 8), torch.randn(8 * NODES, WIDTH, dtype=torch.float64)
    shared = gradients(layer, FILTERS["pna"][1], g, x)
    assert "by degree" in g._relation()._kept
    layer.towers[0].U.register_forward_hook(lambda *_: None)
    assert_close(shared, gradients(layer, FILTERS["pna"][1], g, x))


def test_an_odd_moment_of_two_messages_is_zero():
    layer, seen = nn.PNAConv(4, 4, ["moment3", "moment5"], ["identity"], 1), []
    layer.towers[0].U.register_forward_pre_hook(lambda _, given: seen.append(given[0][:, 4:]))
    layer(ring(9), torch.randn(9, 4))
    assert not seen[0].any()


def test_egnn_is_equivariant_and_has_gradients_with_loops():
    layer, g, h = nn.EGNNConv(2, 5, 3), dgl.add_self_loop(ring(4)), torch.randn(4, 2)
    points, (turn, _) = torch.randn(4, 3, requires_grad=True), torch.linalg.qr(torch.randn(3, 3))
    features, moved = layer(g, h, points)
    assert_close(layer(g, h, points @ turn + 1), (features, moved @ turn + 1))
    assert torch.autograd.gradcheck(lambda each: layer.double()(g, h.double(), each), points.double())


def test_twirls_descends_to_the_least_energy():
    x, laplacian = torch.randn(3, 2), 3 * torch.eye(3) - 1
    found = nn.TWIRLSUnfoldingAndAttention(2, 0.5, 0.5, 120)(ring(3), x)
    assert_close(found, torch.linalg.solve(0.5 * torch.eye(3) + 0.5 * laplacian, x))


def test_twirls_leaves_a_node_without_edges_as_it_is():
    x = torch.randn(2, 2)
    assert_close(nn.TWIRLSUnfoldingAndAttention(2, 0, 1, 3)(dgl.graph(([0], [1])), x)[0], x[0])


def test_a_deep_set_ignores_padding_and_learns():
    layer, (values, vectors) = nn.LapPosEncoder("DeepSet", 2, 3, 8), torch.randn(2, 5, 3)
    values[:, 2] = vectors[:, 2] = torch.nan
    found, expected = layer(values, vectors), layer(values[:, :2], vectors[:, :2])
    assert_close(*((each, torch.autograd.grad(each.sum(), layer.parameters())) for each in (found, expected)))


def test_paths_may_be_shorter_than_the_longest():
    layer, paths, lengths = nn.PathEncoder(3, 2, 2), torch.randn(1, 2, 2, 1, 2), torch.ones(1, 2, 2, dtype=torch.int64)
    assert_close(layer(lengths, paths), layer(lengths, torch.nn.functional.pad(paths, (0, 0, 0, 2))))


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda g, x: nn.APPNPConv(1, 0.1)(block(dgl), x[:6]), "homogeneous"),
        (lambda g, x: nn.TAGConv(4, 4)(g, x[1:]), "9 rows"),
        (lambda g, x: nn.SGConv(4, 4)(dgl.graph(([0], [8])), x), "0-in-degree"),
        (lambda g, x: nn.GCN2Conv(4, 1)(g, x, x[:1]), "9 rows"),
        (lambda g, x: nn.ChebConv(4, 4, 2)(g, x, [2.0]), "each of 2 graphs"),
        (lambda g, x: nn.EdgeWeightNorm("left"), "norm must be"),
        (lambda g, x: nn.EdgeWeightNorm()(g, torch.zeros(g.num_edges())), "positive"),
        (lambda g, x: nn.EdgeWeightNorm()(g, torch.ones(g.num_edges(), 2)), "scalar"),
        (lambda g, x: nn.DenseGraphConv(4, 4)(torch.eye(3), x), "adj must be"),
        (lambda g, x: nn.GINEConv()(g, x, x[:1]), "each edge"),
        (lambda g, x: nn.EGNNConv(4, 4, 4, 2)(g, x, x), "edge_feat"),
        (lambda g, x: nn.PNAConv(4, 4, ["dir1-av"], SCALERS, 1), "an aggregator"),
        (lambda g, x: nn.PNAConv(4, 4, ["sum"], SCALERS, 1, num_towers=3), "divide"),
        (lambda g, x: nn.DGNConv(4, 4, ["dir3-dx"], SCALERS, 1)(g, x, eig_vec=x[:, :2]), "3 columns"),
        (lambda g, x: nn.GroupRevRes(nn.GraphConv(1, 1), 3)(g, x), "3 groups"),
        (lambda g, x: nn.BiasedMHA(4, 3), "divide"),
        (lambda g, x: nn.DegreeEncoder(3, 2)(x.long()), "degrees must be"),
        (lambda g, x: nn.SpatialEncoder3d(2, 1, 3)(x[None], torch.full((1, 9), -2)), "node_type"),
    ],
)
def test_misuse_is_refused(misuse, words):
    with pytest.raises(dgl.DGLError, match=words):
        misuse(batch(dgl), torch.randn(NODES, WIDTH))
