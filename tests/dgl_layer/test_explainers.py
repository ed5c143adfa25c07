"""The explainers find what a model that was built by hand rests on."""

import itertools

import pytest
import torch
from dgl_programs_to_explain import Classifier, TypedClassifier, ring, typed_ring
from torch.testing import assert_close

import tilesparse.dgl as dgl
from tilesparse.dgl import nn


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


class _Votes(torch.nn.Module):
    """Each edge carries its source's features, as votes for the classes, to its destination or to the whole graph."""

    def __init__(self, pools):
        super().__init__()
        self.pools, self.scale = pools, torch.nn.Parameter(torch.ones(()))

    def forward(self, graph, feat, eweight=None, edge_weight=None, embed=False):
        weights = next(each for each in (eweight, edge_weight, torch.ones(graph.num_edges())) if each is not None)
        votes = dgl.ops.u_mul_e_sum(graph, feat * self.scale, weights)
        return feat if embed else votes.sum(0, keepdim=True) if self.pools else votes


def _star():
    """Node 1 votes for class 1, and the other leaves a little for class 0."""
    return dgl.graph(([1, 2, 3, 0, 0, 0], [0, 0, 0, 1, 2, 3])), torch.tensor([[0.0, 0], [0, 4], [1, 0], [1, 0]])


def test_gnnexplainer_keeps_the_deciding_edge_and_column_and_leaves_the_model_alone(capsys):
    model, (g, x) = _Votes(False), _star()
    explainer = nn.GNNExplainer(model, 1, lr=0.2, num_epochs=40, alpha2=0, beta1=0.1)
    centre, subgraph, columns, edges = explainer.explain_node(0, g, x)
    by_edge = dict(zip(subgraph.edata[dgl.EID].tolist(), edges.tolist(), strict=True))
    assert subgraph.ndata[dgl.NID][centre].tolist() == [0]
    assert [edge for edge, weight in by_edge.items() if weight > 0.5] == [0]
    assert (columns > 0.5).tolist() == [False, True]
    assert model.scale.grad is None
    assert model.scale.requires_grad
    assert "Explaining" in capsys.readouterr().err


def test_gnnexplainer_explains_a_node_without_edges():
    g = dgl.graph(([0], [1]))
    _, _, columns, edges = nn.GNNExplainer(Classifier(dgl, False), 1, num_epochs=2).explain_node(0, g, torch.ones(2, 3))
    assert columns.isfinite().all()
    assert edges.shape == (0,)


@pytest.mark.parametrize("pools", [False, True])
def test_pgexplainer_learns_from_the_prediction(pools):
    model, (g, x) = _Votes(pools), _star()
    explainer = nn.PGExplainer(model, 2, num_hops=1, explain_graph=pools)
    optimizer = torch.optim.Adam(explainer.parameters(), lr=0.02)
    for _ in range(40):
        optimizer.zero_grad()
        (explainer.train_step(g, x, 2.0) if pools else explainer.train_step_node(0, g, x, 2.0)).backward()
        optimizer.step()
    _, mask, subgraph = (*explainer.explain_graph(g, x), g) if pools else explainer.explain_node(0, g, x)[:3]
    assert (mask > 0.5).equal(sum(subgraph.edges()) == 1)  # the edges between nodes 0 and 1
    assert model.scale.grad is None


@pytest.mark.parametrize("hooked", [False, True])
def test_pgexplainer_scores_both_ends_and_the_node_of_a_later_type(monkeypatch, hooked):
    monkeypatch.setattr(nn.explain.pgexplainer, "_EDGES_TO_FUSE", 0)
    g = typed_ring(dgl)
    x, model = {ntype: torch.randn(g.num_nodes(ntype), 3) for ntype in g.ntypes}, TypedClassifier(dgl, g, False)
    explainer = nn.HeteroPGExplainer(model, 3, num_hops=2, explain_graph=False)
    if hooked:
        explainer.elayers[1].register_forward_hook(lambda layer, inputs, output: output.sin())
    _, masks, subgraph, centres = explainer.explain_node({"user": [2], "item": [0]}, g, x)
    masks = {etype: each[: subgraph.batch_num_edges(etype)[0]] for etype, each in masks.items()}
    subgraph = dgl.unbatch(subgraph)[0]
    h, (src, dst) = model(subgraph, subgraph.ndata["feat"], embed=True), subgraph.edges(etype="rates")
    users, items, centre = h["user"][src], h["item"][dst], h["user"][centres["user"]].expand(len(src), -1)
    both_ways = [
        explainer.elayers(torch.cat([*ends, centre], 1)).sigmoid() for ends in ((users, items), (items, users))
    ]
    assert_close(masks["user", "rates", "item"], sum(both_ways).flatten() / 2)
    assert not g.nodes["user"].data


class _Counts(torch.nn.Module):
    """Class 1 grows with the sum of all features."""

    def forward(self, graph, feat):
        total = sum(each.sum() for each in feat.values()) if isinstance(feat, dict) else feat.sum()
        return torch.stack([0 * total, total])[None]


def test_subgraphx_finds_the_nodes_that_count():
    x = torch.tensor([0.0, 0, 0, 0, 0, 1, 1, 0])[:, None]
    found = nn.SubgraphX(_Counts(), 2, node_min=2, shapley_steps=5).explain_graph(ring(dgl, torch.int32), x, 1)
    assert (found.tolist(), found.dtype) == ([5, 6], torch.int32)


def test_hetero_subgraphx_finds_the_nodes_that_count_and_not_the_opposite():
    x = {"item": torch.tensor([[0.0], [0], [1], [-1]]), "user": torch.tensor([[-1.0], [0], [1], [0], [0]])}
    found = nn.HeteroSubgraphX(_Counts(), 1, node_min=2).explain_graph(typed_ring(dgl), x, 1)
    assert {ntype: ids.tolist() for ntype, ids in found.items()} == {"item": [2], "user": [2]}


def test_the_shapley_value_is_the_mean_over_the_orders_of_the_neighbours():
    g, x = dgl.graph(([0, 1, 2], [1, 2, 3])), torch.tensor([2.0, 1, 3, -1])
    explainer = nn.SubgraphX(_Counts(), 2, num_rollouts=1, shapley_steps=4000)
    explainer.explain_graph(g, x, 1)
    # Nodes 0 and 2 are players beside node 1. Node 3 is too far, and always present.
    before = torch.stack([x[3] + x[list(order[: order.index(1)])].sum() for order in itertools.permutations(range(3))])
    expected = ((before + x[1]).sigmoid() - before.sigmoid()).mean()
    assert explainer.shapley(torch.tensor([1])) == pytest.approx(float(expected), abs=0.01)


MISUSES = {
    "no-reverse": lambda g, x: nn.PGExplainer(_Votes(True), 2).explain_graph(dgl.remove_edges(g, [0]), x),
    "made-for-graphs": lambda g, x: nn.PGExplainer(_Votes(False), 2, 1).explain_node(0, g, x),
    "no-hops": lambda g, x: nn.PGExplainer(_Votes(False), 2, explain_graph=False).explain_node(0, g, x),
    "no-nodes": lambda g, x: nn.PGExplainer(_Votes(False), 2, 1, False).explain_node([], g, x),
    "other-width": lambda g, x: nn.PGExplainer(_Votes(True), 3).explain_graph(g, x),
    "other-features": lambda g, x: nn.GNNExplainer(_Votes(False), 1).explain_node(0, g, x[:3]),
    "small-graph": lambda g, x: nn.SubgraphX(_Counts(), 1, node_min=4).explain_graph(g, x, 0),
    "several-types": lambda g, x: nn.SubgraphX(_Counts(), 1).explain_graph(typed_ring(dgl), x, 0),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_refused(name):
    with pytest.raises(dgl.DGLError):
        MISUSES[name](*_star())
