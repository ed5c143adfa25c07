"""What a program could do around a layer of separate steps, it can do around a fused one."""

import pytest
import torch

import tilesparse as ts
from tilesparse import dgl


@pytest.fixture
def g():
    return dgl.graph(([0, 1, 2, 2], [1, 2, 0, 2]))


@pytest.mark.parametrize("norm", ["both", "right", "none"])
@pytest.mark.parametrize("learns_input", [False, True])
def test_a_residual_may_be_added_in_place(g, norm, learns_input):
    layer, x = dgl.nn.GraphConv(4, 4, norm), torch.rand(3, 4, requires_grad=learns_input)
    [expected] = torch.autograd.grad((x + layer(g, x)).square().sum(), layer.weight)
    h = x.clone()
    h += layer(g, h)
    torch.testing.assert_close(torch.autograd.grad(h.square().sum(), layer.weight)[0], expected)


def test_a_hook_on_all_modules_sees_the_parts(g):
    layer, seen = dgl.nn.SAGEConv(4, 2, "mean", activation=torch.nn.ReLU()), []
    with torch.nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(module)):
        layer(g, torch.rand(3, 4))
    assert {layer.fc_neigh, layer.fc_self, layer.activation} <= set(seen)


def test_what_a_graph_keeps_outlives_a_transform(g):
    layer = dgl.nn.GraphConv(1, 1, bias=False)
    second = torch.func.grad(torch.func.grad(lambda scale: layer(g, scale * torch.ones(3, 1)).square().sum()))
    expected = second(torch.tensor(1.0)), 2 * layer(g, torch.ones(3, 1)).square().sum()
    torch.testing.assert_close((second(torch.tensor(1.0)),) * 2, expected)


@pytest.mark.parametrize("make", [dgl.nn.GraphConv, lambda *sizes: dgl.nn.SAGEConv(*sizes, "mean")])
def test_a_plain_layer_is_fused(g, make, monkeypatch):
    calls, fused = [], ts.graph_conv
    monkeypatch.setattr(ts, "graph_conv", lambda *given, **options: calls.append(options) or fused(*given, **options))
    make(4, 2)(g, torch.rand(3, 4))
    assert len(calls) == 1
