import importlib
from pathlib import Path

import pytest

import tilesparse as ts

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning", "ignore:.*torch.jit.script")


@pytest.fixture
def example(monkeypatch):
    pytest.importorskip("torch_geometric")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module("pyg_layer")


@pytest.mark.parametrize("aggr", ["sum", "mean", "max", "min"])
def test_the_layer_goes_through_the_plan_and_agrees_with_pygs_own(example, monkeypatch, aggr):
    torch, sides, spmm = example.torch, [], ts.spmm
    monkeypatch.setattr(ts, "spmm", lambda A, *args, **options: sides.append(A) or spmm(A, *args, **options))
    torch.manual_seed(0)
    x, edge_index = torch.randn(9, 6, requires_grad=True), torch.randint(8, (2, 40))
    ours, theirs = example.PlannedSage(6, 2, aggr), importlib.import_module("torch_geometric.nn").SAGEConv(6, 2, aggr)
    ours.neighbours, ours.own, graph = theirs.lin_l, theirs.lin_r, example.prepare(edge_index, 9, 6)
    results = ours(x, *graph), theirs(x, edge_index)
    torch.testing.assert_close(*((y, torch.autograd.grad(y.square().sum(), x)) for y in results))
    assert sides == [graph[1]]


@pytest.mark.parametrize("aggr", ["sum", "mean", "max", "min"])
def test_a_weighted_adjacency_weighs_the_neighbours_as_in_pygs_own(example, aggr):
    torch = example.torch
    torch.manual_seed(0)
    x, edge_index = torch.randn(9, 6), (torch.rand(8, 8) < 0.4).nonzero().T
    adjacency, plan = example.prepare(edge_index, 9, 6, torch.randn(edge_index.shape[1]))
    ours, theirs = example.PlannedSage(6, 2, aggr), importlib.import_module("torch_geometric.nn").SAGEConv(6, 2, aggr)
    ours.neighbours, ours.own = theirs.lin_l, theirs.lin_r
    torch.testing.assert_close((ours(x, adjacency, plan), ours(x, adjacency)), (theirs(x, adjacency),) * 2)


def test_the_example_learns(example, capsys):
    example.main()
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert losses[-1] < losses[0] / 1000
