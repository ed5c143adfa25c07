"""The polynomial, dense, molecular and aggregating layers, and the transformers' parts, give what DGL's do."""

import pytest
import torch
from dgl_filter_layers import FILTERS, NODES, WIDTH, batch, on_edges
from dgl_programs import block, simple, with_gradients

pytestmark = pytest.mark.filterwarnings("ignore:lambda_max")


def trained(layer, call, *inputs):
    """The initial state, the result with its gradients, and the state after the call."""
    before = {name: each.clone() for name, each in layer.state_dict().items()}
    learnt = [each for each in layer.parameters() if each.requires_grad]
    return list(before), before, with_gradients(call, *inputs, parameters=learnt), dict(layer.state_dict())


@pytest.mark.parametrize("name", FILTERS)
def test_a_layer(same, name):
    make, call = FILTERS[name]
    dtype = torch.float64 if name.startswith(("pna", "dgn")) else torch.float32  # Their roots magnify rounding.

    def program(dgl):
        layer, g = make(dgl.nn).to(dtype), batch(dgl, torch.int32 if len(name) % 2 else torch.int64)
        return trained(layer, lambda x: call(layer, g, x), torch.randn(NODES, WIDTH, dtype=dtype))

    same(program)


@pytest.mark.parametrize("name", ["appnp", "tag-narrowing", "tag-weighted", "gine", "cf", "atomic-untyped", "twirls"])
def test_nodes_without_edges(same, name):
    make, call = FILTERS[name]

    def program(dgl):
        layer, g = make(dgl.nn), simple(dgl)
        return trained(layer, lambda x: call(layer, g, x), torch.randn(6, WIDTH))

    same(program)


@pytest.mark.parametrize("name", ["gine", "cf", "weights-both", "weights-right"])
def test_a_block(same, name):
    make, call = FILTERS[name]

    def program(dgl):
        layer = make(dgl.nn)
        return trained(layer, lambda x: call(layer, block(dgl), x), torch.randn(6, WIDTH))

    same(program)


@pytest.mark.parametrize("edge_width", [0, 2])
def test_aggregators_of_nodes_with_few_edges(same, edge_width):
    def program(dgl):
        names = ["mean", "max", "sum", "std", "moment4", "dir1-av", "dir2-dx"]
        layer = dgl.nn.DGNConv(4, 4, names, ["identity", "attenuation"], 1.1, edge_feat_size=edge_width).double()
        g, (x, vectors) = simple(dgl), torch.randn(2, 6, 4, dtype=torch.float64)
        return trained(layer, lambda x: layer(g, x, on_edges(g, x, edge_width), vectors), x)

    same(program)


def test_a_subclass_may_replace_the_messages(same):
    def program(dgl):
        class Squared(dgl.nn.GINEConv):
            def message(self, edges):
                return {"m": super().message(edges)["m"].square()}

        class Still(dgl.nn.EGNNConv):
            def message(self, edges):
                return super().message(edges) | {"msg_x": edges.data["x_diff"] * edges.src["x"]}

        g, x = batch(dgl), torch.randn(NODES, WIDTH)
        found = FILTERS["gine"][1](Squared(), g, x), FILTERS["egnn-edges"][1](Still(4, 5, 3, 2), g, x)
        return found, list(g.ndata), list(g.edata)

    same(program)


@pytest.mark.parametrize("groups", [2, 3])
def test_a_reversible_stack(same, groups):
    def program(dgl):
        g, x = batch(dgl), torch.randn(NODES, 6, requires_grad=True)
        width, edges = 6 // groups, torch.randn(g.num_edges(), 6, requires_grad=True)
        layers = torch.nn.ModuleList(
            dgl.nn.GroupRevRes(dgl.nn.GINEConv(torch.nn.Linear(width, width)), groups) for _ in range(2)
        )
        h = layers[1](g, layers[0](g, x.clone(), edges), edges)
        result = h.detach().clone()
        h.mul(torch.arange(6)).mean().backward()
        return result, x.grad, edges.grad, {name: each.grad for name, each in layers.named_parameters()}

    same(program)


def _masked(layer, x, pairs):
    return layer(x, pairs[..., :2], (pairs[..., 2] > 0.3) & ~torch.eye(5, dtype=torch.bool))


def _padded(layer, x, pairs):
    values = x[:, :, 0].masked_fill(torch.tensor([[0, 0, 0, 1, 1], [0, 0, 0, 0, 0]]) > 0, torch.nan)
    return layer(values, x[:, :, 1])


def _counts(pairs):
    return (pairs * 3).long()


# For each name: from `dgl.nn` to a part, and how to call it with the features of nodes and pairs.
PARTS = {
    "mha": (lambda nn: nn.BiasedMHA(6, 2), _masked),
    "mha-mul": (lambda nn: nn.BiasedMHA(6, 2, False, "mul", 0), _masked),
    "mha-bare": (lambda nn: nn.BiasedMHA(6, 3), lambda layer, x, pairs: layer(x)),
    "mha-shared-bias": (lambda nn: nn.BiasedMHA(6, 3), lambda layer, x, pairs: layer(x, pairs[0, :, :, :1])),
    "graphormer": (lambda nn: nn.GraphormerLayer(6, 7, 2), _masked),
    "graphormer-norm-first": (lambda nn: nn.GraphormerLayer(6, 7, 2, "mul", True), _masked),
    "egt": (
        lambda nn: nn.EGTLayer(6, 4, 2, 1, dropout=0.2),
        lambda layer, x, pairs: layer(x, pairs, (pairs[..., 0] > 1) * -1e9),
    ),
    "egt-fixed-edges": (
        lambda nn: nn.EGTLayer(6, 4, 3, 0, edge_update=False),
        lambda layer, x, pairs: layer(x, pairs),
    ),
    "degree": (lambda nn: nn.DegreeEncoder(3, 4), lambda layer, x, pairs: layer(_counts(x))),
    "degree-in": (lambda nn: nn.DegreeEncoder(3, 4, "in"), lambda layer, x, pairs: layer(_counts(x[0]))),
    "lap-transformer": (lambda nn: nn.LapPosEncoder("Transformer", 2, 5, 4, 2, True, 1), _padded),
    "path": (
        lambda nn: nn.PathEncoder(2, 2, 3),
        lambda layer, x, pairs: layer(_counts(pairs[..., 0]), pairs.unflatten(3, (2, 2))),
    ),
    "spatial": (lambda nn: nn.SpatialEncoder(3, 2), lambda layer, x, pairs: layer(_counts(pairs[..., 0]))),
    "spatial-3d": (lambda nn: nn.SpatialEncoder3d(4, 2), lambda layer, x, pairs: layer(x[..., :3])),
    "spatial-3d-typed": (
        lambda nn: nn.SpatialEncoder3d(4, 2, 3),
        lambda layer, x, pairs: layer(x[..., :3], _counts(x[..., 3]).clamp(-1, 2)),
    ),
}


@pytest.mark.parametrize("name", PARTS)
def test_a_part_of_a_transformer(same, name):
    make, call = PARTS[name]

    def program(dgl):
        layer = make(dgl.nn)
        return trained(layer, lambda *given: call(layer, *given), torch.randn(2, 5, 6), torch.randn(2, 5, 5, 4))

    same(program)


@pytest.mark.parametrize(("depth", "after"), [(1, 0), (2, 2), (4, 3)])
def test_a_deep_set_of_eigenvectors(same, depth, after):
    """Without gradients, which DGL's does not give."""

    def program(dgl):
        layer = dgl.nn.LapPosEncoder("DeepSet", depth, 5, 4, num_post_layer=after)
        return dict(layer.state_dict()), _padded(layer, torch.randn(2, 5, 6), None)

    same(program)
