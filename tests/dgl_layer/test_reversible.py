"""`GroupRevRes` has the gradients of its plain definition, and keeps the features of one layer."""

import copy
import gc

import pytest
import torch
from dgl_programs import looped
from torch.testing import assert_close

import tilesparse.dgl as dgl


class Noisy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.drop, self.conv = torch.nn.BatchNorm1d(2), torch.nn.Dropout(0.3), dgl.nn.GraphConv(2, 2)

    def forward(self, g, x):
        return self.conv(g, self.drop(self.norm(x)))


def stack(depth):
    torch.manual_seed(0)
    return torch.nn.ModuleList(dgl.nn.GroupRevRes(Noisy(), 3) for _ in range(depth)).double()


def by_definition(layer, g, x):
    a, b, c = x.chunk(3, 1)
    a = a + layer.gnn_modules[0](g, b + c)
    b = b + layer.gnn_modules[1](g, a)
    return torch.cat([a, b, c + layer.gnn_modules[2](g, b)], 1)


def chained(call, x):
    return call(2, call(1, call(0, x)))


def with_unused_layers(call, x):
    call(2, call(1, h := call(0, x)))
    return h


def branched(call, x):
    h = call(0, x)
    return call(1, h) * call(2, h) + h


def changed_in_place(call, x):
    return call(2, call(1, call(0, x).relu_()).mul_(2))


@pytest.mark.parametrize("model", [chained, with_unused_layers, branched, changed_in_place])
def test_gradients_state_and_later_draws_are_those_of_the_definition(model):
    def train(layers, forward):
        torch.manual_seed(1)
        g, x = looped(dgl), torch.randn(6, 6, dtype=torch.float64, requires_grad=True)
        result = model(lambda at, h: forward(layers[at], g, h), x)
        result.sin().sum().backward(retain_graph=True)
        result.cos().sum().backward()
        return x, result, x.grad, [each.grad for each in layers.parameters()], layers.state_dict(), torch.rand(1)

    layers = stack(3)
    assert_close(train(copy.deepcopy(layers), dgl.nn.GroupRevRes.__call__), train(layers, by_definition))


def test_memory_does_not_grow_with_depth():
    def kept(depth):
        g, h = dgl.graph((range(37), range(37))), torch.randn(37, 6, dtype=torch.float64)
        for layer in stack(depth):
            h = layer(g, h)
        return sum(type(each) is torch.Tensor and each.ndim == 2 and len(each) == 37 for each in gc.get_objects())

    assert kept(1) == kept(6) > 0


def test_a_step_between_the_passes_is_refused():
    [layer] = stack(1)
    result = layer(looped(dgl), torch.randn(6, 6, dtype=torch.float64))
    layer.gnn_modules[0].conv.reset_parameters()
    with pytest.raises(RuntimeError, match="inplace"):
        result.sum().backward()
