"""The layers whose messages depend on the edge or on both ends give DGL's parameters, results and gradients."""

import pytest
import torch
from dgl_edge_layers import ANY_GRAPH, BIPARTITE, HOMOGENEOUS, LAYERS, crowded
from dgl_programs import block, looped, simple, with_gradients


def trained(dgl, name, g):
    """The first parameters in their order, a step in each mode, and the state that those leave."""
    make, call = LAYERS[name]
    layer, x = make(dgl.nn), torch.randn(6, 4)
    first = [(key, each.clone()) for key, each in layer.state_dict().items()]
    if hasattr(layer, "set_allow_zero_in_degree"):
        layer.set_allow_zero_in_degree(True)
    steps = [
        with_gradients(lambda x, mode=mode: call(layer.train(mode), g, x), x, parameters=layer.parameters())
        for mode in (True, False)
    ]
    return first, steps, layer.state_dict()


@pytest.mark.parametrize("name", ANY_GRAPH | HOMOGENEOUS)
def test_on_a_crowded_graph(same, name):
    same(lambda dgl: trained(dgl, name, crowded(dgl)))


@pytest.mark.parametrize("name", [name for name in ANY_GRAPH | HOMOGENEOUS if not name.startswith(("egat", "dotgat"))])
def test_with_unreached_nodes_and_int32(same, name):
    same(lambda dgl: trained(dgl, name, simple(dgl, torch.int32)))


@pytest.mark.parametrize("name", ANY_GRAPH | BIPARTITE)
def test_on_a_block(same, name):
    same(lambda dgl: trained(dgl, name, block(dgl)))


@pytest.mark.parametrize("name", ["egat", "edgegat", "dotgat", "agnn", "edgeconv", "gmm-sum-3"])
def test_unreached_nodes_are_refused(both_refuse, name):
    make, call = LAYERS[name]
    both_refuse(lambda dgl: call(make(dgl.nn), simple(dgl), torch.ones(6, 4)))


def test_a_type_without_edges_gets_no_gradient(same):
    def program(dgl):
        make, call = LAYERS["ggnn"]
        layer = make(dgl.nn)
        call(layer, looped(dgl), torch.ones(6, 4)).sum().backward()
        return [each.grad is None for each in layer.parameters()]

    same(program)
