"""Stock layers after `install`, against the same layers without it. `layer.forward` is always PyG's own path."""

import copy
import gc
import weakref

import pytest

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402
from torch_geometric import nn  # noqa: E402

import tilesparse.pyg  # noqa: E402
from tilesparse.pyg import adjacency, memo  # noqa: E402
from tilesparse.pyg.layers import groups, products, small_graphs, stand_in  # noqa: E402

NODES, EDGES, WIDTH = 23, 140, 6
WEIGHTED = {
    "gcn": lambda: nn.GCNConv(WIDTH, 4),
    "gcn-widens": lambda: nn.GCNConv(WIDTH, 9, improved=True, bias=False),
    "gcn-plain": lambda: nn.GCNConv(WIDTH, 4, normalize=False, add_self_loops=False),
    "gcn-cached": lambda: nn.GCNConv(WIDTH, 4, cached=True),
    "graph": lambda: nn.GraphConv(WIDTH, 4),
    "graph-mean": lambda: nn.GraphConv(WIDTH, 4, aggr="mean"),
    "lg": lambda: nn.LGConv(),
    "appnp": lambda: nn.APPNP(3, 0.2, dropout=0.25),
    "sg": lambda: nn.SGConv(WIDTH, 4, K=2),
    "ssg": lambda: nn.SSGConv(WIDTH, 4, 0.1, K=2),
    "tag": lambda: nn.TAGConv(WIDTH, 4),
    "cheb": lambda: nn.ChebConv(WIDTH, 4, 3),
    "gcn2": lambda: nn.GCN2Conv(WIDTH, 0.1, 0.5, 1),
    "arma": lambda: nn.ARMAConv(WIDTH, 4, num_stacks=2, num_layers=2),
    "mixhop": lambda: nn.MixHopConv(WIDTH, 4),
    "gated": lambda: nn.GatedGraphConv(WIDTH, 2),
}
BIPARTITE = {
    "sage": lambda: nn.SAGEConv(WIDTH, 4),
    "sage-sum": lambda: nn.SAGEConv(WIDTH, 9, aggr="sum", normalize=True, root_weight=False),
    "sage-max": lambda: nn.SAGEConv(WIDTH, 4, aggr="max", project=True),
    "gin": lambda: nn.GINConv(torch.nn.Linear(WIDTH, 4), train_eps=True),
    "gat": lambda: nn.GATConv(WIDTH, 4, heads=3),
    "gat-dropout": lambda: nn.GATConv(WIDTH, 4, heads=2, concat=False, dropout=0.5, add_self_loops=False),
    "gatv2": lambda: nn.GATv2Conv(WIDTH, 5, heads=2, dropout=0.25),
    "transformer": lambda: nn.TransformerConv(WIDTH, 4, heads=2, beta=True),
    "transformer-dropout": lambda: nn.TransformerConv(WIDTH, 4, heads=2, dropout=0.5),
}
LAYERS = WEIGHTED | BIPARTITE


@pytest.fixture(autouse=True)
def however_small(installed, monkeypatch):
    monkeypatch.setattr(stand_in, "_FEWEST_NUMBERS", 0)
    monkeypatch.setattr(stand_in, "_NUMBERS_ON_CPU", 0)
    monkeypatch.setattr(small_graphs, "_MOST_NUMBERS", 0)
    monkeypatch.setattr(groups, "_NUMBERS", 1 << 60)
    torch.manual_seed(0)


@pytest.fixture
def edges():
    """With duplicates and loops, and a last node that no edge reaches."""
    return torch.randint(NODES - 1, (2, EDGES))


def features(rows=NODES, width=WIDTH):
    return torch.randn(rows, width, dtype=torch.float64, requires_grad=True)


def arguments(layer, x, *rest):
    return (x, x, *rest) if isinstance(layer, nn.GCN2Conv) else (x, *rest)


class Widest(TorchDispatchMode):
    """The most numbers in any dense result with a row for each edge."""

    numbers = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.layout == torch.strided and result.is_floating_point():
            self.numbers = max([self.numbers, *[result.numel() // size for size in result.shape if size >= EDGES - 20]])
        return result


def outcome(layer, call, args, kwargs):
    torch.manual_seed(1)
    result = call(*args, **kwargs)
    flat = torch.utils._pytree.tree_leaves((args, kwargs))
    leaves = [*layer.parameters(), *(each for each in flat if isinstance(each, torch.Tensor) and each.requires_grad)]
    output = result[0] if isinstance(result, tuple) else result
    return result, torch.autograd.grad(output.sin().sum(), leaves, allow_unused=True)


def check(layer, *args, is_fused=True, **kwargs):
    layer = layer.double()
    twin, calls = copy.deepcopy(layer), []
    expected = outcome(twin, twin.forward, args, kwargs)
    with pytest.MonkeyPatch.context() as patch:
        operand = adjacency.Adjacency.operand
        patch.setattr(adjacency.Adjacency, "operand", lambda *given: calls.append(1) or operand(*given))
        patch.setattr(
            products, "reduce_over_edges", lambda *given: calls.append(1) or small_graphs.reduce_over_edges(*given)
        )
        torch.testing.assert_close(outcome(layer, layer, args, kwargs), expected)
    assert bool(calls) == is_fused


@pytest.mark.parametrize("name", LAYERS)
def test_outputs_and_gradients_are_pygs(name, edges):
    layer = LAYERS[name]()
    check(layer, *arguments(layer, features(), edges))


@pytest.mark.parametrize("is_learnt", [False, True])
@pytest.mark.parametrize("name", sorted(WEIGHTED.keys() - {"gcn-cached"}))
def test_with_weights(name, edges, is_learnt):
    layer = WEIGHTED[name]()
    check(layer, *arguments(layer, features(), edges, torch.rand(EDGES, dtype=torch.float64).requires_grad_(is_learnt)))


@pytest.mark.parametrize("name", BIPARTITE)
def test_bipartite_graphs(name, edges):
    check(BIPARTITE[name](), (features(), features(9)), edges % torch.tensor([[NODES], [8]]))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", ["SparseTensor", "weighted SparseTensor", "csr", "coo", "EdgeIndex"])
@pytest.mark.parametrize("name", sorted(LAYERS.keys() - {"cheb", "appnp", "arma", "sage-max"}))
def test_other_forms_of_a_graph(name, edges, form):
    from torch_sparse import SparseTensor

    edges = pyg.utils.coalesce(edges)
    values = torch.rand(edges.shape[1], dtype=torch.float64)
    graph = {
        "SparseTensor": lambda: SparseTensor.from_edge_index(edges, None, (NODES, NODES)),
        "weighted SparseTensor": lambda: SparseTensor.from_edge_index(edges, values, (NODES, NODES)),
        "csr": lambda: pyg.utils.to_torch_csr_tensor(edges, values, NODES),
        "coo": lambda: pyg.utils.to_torch_coo_tensor(edges, values, NODES),
        "EdgeIndex": lambda: pyg.EdgeIndex(edges, sparse_size=(NODES, NODES), sort_order="row"),
    }[form]()
    layer = LAYERS[name]()
    check(layer, *arguments(layer, features(), graph))


@pytest.mark.parametrize("name", LAYERS)
def test_no_array_has_a_row_of_features_for_each_edge(name, edges):
    layer = LAYERS[name]().double()
    with Widest() as ours:
        layer(*arguments(layer, features(), edges)).sum().backward()
    with Widest() as theirs:
        layer.forward(*arguments(layer, features(), edges)).sum().backward()
    assert ours.numbers <= getattr(layer, "heads", 2) < theirs.numbers


@pytest.mark.parametrize("aggr", ["max", "min"])
def test_a_tie_shares_its_gradient(aggr, edges, monkeypatch):
    x = torch.randint(-1, 2, (NODES, WIDTH)).double().requires_grad_()
    check(nn.SAGEConv(WIDTH, 4, aggr=aggr), x, edges)
    layer = nn.SimpleConv(aggr)
    expected = outcome(layer, layer, (x, edges), {})
    monkeypatch.setattr(groups, "_NUMBERS", 0)
    torch.testing.assert_close(outcome(layer, layer, (x, edges), {}), expected)


@pytest.mark.parametrize("options", [{}, {"num_bases": 2}, {"num_blocks": 2}, {"aggr": "max", "root_weight": False}])
def test_relations(options, edges):
    check(nn.RGCNConv(WIDTH, 4, 5, **options), features(), edges, torch.randint(4, (EDGES,)))


def test_relations_between_nodes_without_features(edges):
    check(nn.RGCNConv(NODES, 4, 3, num_bases=2), None, edges, torch.randint(3, (EDGES,)))
    check(nn.RGCNConv(5, 4, 3), torch.randint(5, (NODES,)), edges, torch.randint(3, (EDGES,)))


@pytest.mark.parametrize("name", ["gcn", "graph-mean", "appnp", "cheb", "gcn2", "sage", "gin"])
def test_a_small_graph_needs_no_matrix(name, edges, monkeypatch):
    monkeypatch.setattr(small_graphs, "_MOST_NUMBERS", 1 << 20)
    monkeypatch.setattr(adjacency.Adjacency, "__init__", None)
    layer = LAYERS[name]()
    if name in WEIGHTED:
        check(layer, *arguments(layer, features(), edges, torch.rand(EDGES, dtype=torch.float64)))
    else:
        check(layer, (features(), features(9)), edges % torch.tensor([[NODES], [8]]))
    layer.flow = "target_to_source"
    check(layer, *arguments(layer, features(), edges.t().contiguous().t()))
    edges[1, 0] = NODES
    with pytest.raises((IndexError, RuntimeError)):
        layer(*arguments(layer, features(), edges))


def test_options(edges):
    check(nn.GCNConv(WIDTH, 4, flow="target_to_source"), features(), edges)
    check(nn.GCNConv(WIDTH, 4), features(2 * NODES).view(2, NODES, WIDTH), edges.int().long().t().contiguous().t())
    check(nn.SAGEConv(WIDTH, 4), (features(), None), edges, size=(NODES, 30))
    check(nn.GATConv(WIDTH, 4, heads=2, edge_dim=3), features(), edges, features(EDGES, 3))
    check(nn.ChebConv(WIDTH, 4, 3, normalization="rw"), features(), edges, lambda_max=1.5)
    for name in ("gat", "gatv2", "transformer"):
        check(BIPARTITE[name](), features(), edges, return_attention_weights=True)


def test_what_cannot_be_fused_takes_pygs_path(edges):
    class Doubling(nn.GCNConv):
        def message(self, x_j, edge_weight):
            return 2 * x_j

    hooked, patched = nn.GCNConv(WIDTH, 4), nn.SAGEConv(WIDTH, 4)
    hooked.register_message_forward_hook(lambda layer, inputs, output: output + 1)
    patched.update = torch.sin
    for layer in (Doubling(WIDTH, 4), hooked, nn.SAGEConv(WIDTH, 4, aggr="std")):
        check(layer, features(), edges, is_fused=False)
    check(nn.TransformerConv(WIDTH, 4, edge_dim=3), features(), edges, features(EDGES, 3), is_fused=False)
    check(nn.GraphConv(WIDTH, 4, aggr="max"), features(), edges, torch.rand(EDGES).double(), is_fused=False)
    check(patched, features(), edges, is_fused=False)


def test_an_explainer_masks_the_edges(edges):
    layer, x = nn.GCNConv(WIDTH, 4).double(), features()
    pyg.explain.algorithm.utils.set_masks(layer, torch.full((EDGES,), -99.0), edges)
    torch.testing.assert_close(layer(x, edges), layer.forward(x, edges))
    pyg.explain.algorithm.utils.clear_masks(layer)
    check(layer, x, edges)


@pytest.mark.parametrize("name", ["gcn", "graph", "cheb"])
def test_edits_through_numpy_are_seen(name, edges):
    layer, x, weights = WEIGHTED[name](), features(), torch.rand(EDGES, dtype=torch.float64)
    check(layer, x, edges, weights)
    edges.numpy()[1, :9] = NODES - 1
    check(layer, x, edges, weights)
    weights.numpy()[:9] = 7
    check(layer, x, edges, weights)


@pytest.mark.parametrize("name", ["gcn", "sage", "gat"])
def test_a_matrix_is_made_once_and_freed_with_its_graph(name, monkeypatch):
    made, start = [], adjacency.Adjacency.__init__
    monkeypatch.setattr(
        adjacency.Adjacency, "__init__", lambda self, A: made.append(weakref.ref(self)) or start(self, A)
    )
    layer, edges = LAYERS[name]().double(), torch.randint(NODES, (2, EDGES))
    gc.disable()
    try:
        for _ in range(3):
            layer(features(), edges).sum().backward()
        assert [each() is None for each in made] == [False]
        del edges
        assert made[0]() is None
    finally:
        gc.enable()


def test_a_graph_in_a_training_loop_is_planned(edges, monkeypatch):
    monkeypatch.setattr(adjacency, "_WORK_TO_PLAN", 0)
    monkeypatch.setattr(adjacency, "_DEGREE_TO_PLAN", 0)
    plans, plan = [], tilesparse.plan
    monkeypatch.setattr(tilesparse, "plan", lambda *args, **options: plans.append(1) or plan(*args, **options))
    layer = nn.GCNConv(WIDTH, 4)
    for _ in range(adjacency._USES_TO_PLAN + 2):
        check(layer, features(), edges)
    assert plans == [1]


@pytest.mark.parametrize("name", ["gcn", "sage", "gat", "transformer"])
@pytest.mark.parametrize("node", [-1, NODES])
def test_a_node_out_of_range_is_pygs_error(name, edges, node):
    edges[0, 5] = node
    with pytest.raises((IndexError, RuntimeError)):
        LAYERS[name]().double()(features(), edges)


@pytest.mark.parametrize("name", ["gcn", "sage", "gin", "gat", "gatv2", "transformer"])
def test_autocast_and_inference(name, edges):
    layer, x = LAYERS[name]().eval(), features().float().detach()
    with torch.inference_mode():
        torch.testing.assert_close(layer(x, edges), layer.forward(x, edges))
    with torch.autocast("cpu"):
        found = layer(x, edges)
        torch.testing.assert_close(found, layer.forward(x, edges), atol=0.1, rtol=0.05)
    found.sum().backward()


@pytest.mark.parametrize("name", ["gcn", "sage-max", "gat", "gatv2"])
def test_second_derivatives(name, edges):
    layer, x = LAYERS[name]().double().eval(), features()

    def curvature(call):
        [slope] = torch.autograd.grad(call(x, edges).sin().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), [x, *layer.parameters()])

    torch.testing.assert_close(curvature(layer), curvature(layer.forward))


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_scatter_and_softmax(reduce, monkeypatch):
    x, index = features(3 * EDGES).view(3, EDGES, WIDTH), torch.randint(NODES, (EDGES,))

    def results():
        found = pyg.utils.scatter(x, index, -2, NODES + 1, reduce), pyg.utils.softmax(x, index, dim=1)
        return found, torch.autograd.grad(sum(each.sin().sum() for each in found), x)

    expected, calls, scatter = results(), [], tilesparse.scatter
    monkeypatch.setattr(groups, "_NUMBERS", 0)
    monkeypatch.setattr(tilesparse, "scatter", lambda *args, **options: calls.append(1) or scatter(*args, **options))
    torch.testing.assert_close(results(), expected)
    assert len(calls) >= 2
    with pytest.raises(RuntimeError, match="out of bounds"):
        pyg.utils.scatter(x, index, 1, 2, reduce)


def test_a_small_graph_gets_a_matrix_once_it_has_come_often(edges, monkeypatch):
    monkeypatch.setattr(stand_in, "_NUMBERS_ON_CPU", 1 << 18)
    monkeypatch.setattr(stand_in, "_NUMBERS_TO_REUSE", 0)
    for use in range(1, 10):
        check(BIPARTITE["gat"](), features(), edges, is_fused=use >= stand_in._USES)


def test_to_hetero_traces_a_layer_as_one_step(edges):
    kinds = [("a", "to", "b"), ("b", "to", "a")]
    model = nn.to_hetero(nn.GraphSAGE(WIDTH, 4, 1), (["a", "b"], kinds)).double()
    x = {"a": features(), "b": features()}
    expected = model.convs[0]["a__to__b"].forward((x["a"], x["b"]), edges)
    torch.testing.assert_close(model(x, dict.fromkeys(kinds, edges))["b"], expected)


@pytest.mark.parametrize("path", [("GCNConv",), ("GCNConv", "aggr_module")])
def test_pygs_profiler_sees_the_calls_and_leaves_the_layer_fused(edges, path):
    from torch_geometric.profile.profiler import Profiler

    layer = nn.GCNConv(WIDTH, 4).double()
    with Profiler(layer, paths=[path]) as profiler:
        layer(features(), edges)
    assert list(profiler.trace_profile_events) == [path]
    check(layer, features(), edges)


def test_a_replaced_normalisation_holds_for_as_long_as_it_is_there(edges, monkeypatch):
    layer, cheb = nn.GCNConv(WIDTH, 4), WEIGHTED["cheb"]()
    weights = torch.ones(EDGES, dtype=torch.float64)
    cheb.__norm__ = lambda graph, *args, **kwargs: (graph, weights.clone())
    for _ in range(2):
        weights += 1
        check(layer, features(), edges)
        with monkeypatch.context() as patch:
            patch.setattr(nn.conv.gcn_conv, "gcn_norm", cheb.__norm__)
            check(layer, features(), edges)
        check(cheb, features(), edges)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_sparse_matrix_is_reduced_as_aggr_says(edges):
    layer = nn.SAGEConv(WIDTH, 4)
    layer.aggr = "sum"
    check(layer, features(), pyg.utils.to_torch_csr_tensor(edges, size=NODES).double(), is_fused=False)


def check_with_checkpoints(layer, *graph):
    """The backward pass runs each call again, after the graph has had more uses."""
    layer, x = layer.double(), features()

    def gradient(call):
        hidden = x
        for _ in range(stand_in._USES):
            hidden = call(hidden, *graph).tanh()
        return torch.autograd.grad(hidden.sum(), x)

    found = gradient(lambda *given: checkpoint(layer, *given, use_reentrant=False))
    torch.testing.assert_close(found, gradient(layer.forward))


def test_a_checkpoint_is_recomputed_by_the_path_that_it_took(edges, monkeypatch):
    monkeypatch.setattr(stand_in, "_NUMBERS_ON_CPU", 1 << 18)
    monkeypatch.setattr(stand_in, "_NUMBERS_TO_REUSE", 0)
    check_with_checkpoints(nn.GATConv(WIDTH, WIDTH), edges)


@pytest.mark.parametrize("layer", [nn.GCNConv, nn.SAGEConv, nn.GraphConv, nn.GATConv])
def test_a_checkpoint_outlasts_the_planning_of_its_graph(layer, edges, monkeypatch):
    for name, value in {"_WORK_TO_PLAN": 0, "_DEGREE_TO_PLAN": 0, "_USES_TO_PLAN": 4}.items():
        monkeypatch.setattr(adjacency, name, value)
    weights = [torch.rand(EDGES, dtype=torch.float64)] if layer is nn.GraphConv else []
    check_with_checkpoints(layer(WIDTH, WIDTH), edges, *weights)


def test_a_lazy_layer_starts_with_pygs_weights_and_in_a_checkpoint(edges):
    for make, graph in (
        (lambda: nn.SAGEConv(-1, WIDTH), [edges]),
        (lambda: nn.GATConv(-1, WIDTH, edge_dim=-1), [edges, features(EDGES, 3)]),
    ):
        check_with_checkpoints(make(), *graph)
        x, ours = features(), make().double()
        theirs = copy.deepcopy(ours)
        torch.manual_seed(1)
        found = ours(x, *graph)
        torch.manual_seed(1)
        torch.testing.assert_close(found, theirs.forward(x, *graph))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.GATConv(WIDTH, 3, heads=2, bias=False),
        lambda: nn.TransformerConv(WIDTH, 3, heads=2, root_weight=False),
    ],
)
def test_a_result_may_be_edited_in_place(make, edges):
    layer, x = make().double(), features()
    ours, theirs = (outcome(layer, lambda call=call: call(x, edges).relu_(), (), {}) for call in (layer, layer.forward))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.SAGEConv(WIDTH, WIDTH, root_weight=False),
        lambda: nn.GINConv(torch.nn.Identity(), aggr="max"),
        nn.LGConv,
    ],
)
def test_a_result_may_be_added_to_its_input_in_place(make, edges):
    layer = make().double()
    weights = [torch.rand(EDGES, dtype=torch.float64, requires_grad=True)] if make is nn.LGConv else []

    def residual(call, x, *weights):
        hidden = x.clone()
        hidden += call(hidden, edges, *weights)
        return hidden

    x = features()
    ours, theirs = (outcome(layer, residual, (call, x, *weights), {}) for call in (layer, layer.forward))
    torch.testing.assert_close(ours, theirs)


def test_a_softmax_may_be_edited_in_place(monkeypatch):
    import torch_scatter

    monkeypatch.setattr(groups, "_NUMBERS", 0)
    x, index = features(5), torch.tensor([0, 0, 1, 1, 1])
    expected = torch.autograd.grad(torch.cat([x[:2].softmax(0), x[2:].softmax(0)]).mul(2).sin().sum(), x)
    for found in (
        pyg.utils.softmax(x, index),
        pyg.utils.softmax(x, ptr=torch.tensor([0, 2, 5])),
        torch_scatter.scatter_softmax(x, index, 0),
    ):
        torch.testing.assert_close(torch.autograd.grad(found.mul_(2).sin().sum(), x), expected)


def test_an_option_that_changes_at_every_call_does_not_pile_up_matrices(edges, monkeypatch):
    alive, start = weakref.WeakSet(), adjacency.Adjacency.__init__
    monkeypatch.setattr(adjacency.Adjacency, "__init__", lambda self, A: alive.add(self) or start(self, A))
    layer = nn.ChebConv(WIDTH, 4, 2).double()
    for step in range(2 * memo._MOST_VALUES):
        layer(features(), edges, lambda_max=2.0 + step)
    assert len(alive) == memo._MOST_VALUES
    check(layer, features(), edges, batch=torch.arange(NODES) % 2, lambda_max=[2.0, 3.0])


@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize("node", [-1, NODES])
def test_a_relation_with_a_node_out_of_range_is_pygs_error(edges, end, node):
    edges[end, 5] = node
    with pytest.raises((IndexError, RuntimeError, ValueError)):
        nn.RGCNConv(WIDTH, 4, 3).double()(features(), edges, torch.ones(EDGES, dtype=torch.int64))
