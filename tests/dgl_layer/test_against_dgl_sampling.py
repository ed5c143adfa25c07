"""Samplers under DGL and under ours, where no draw of DGL's own generator decides the result."""

import pytest
import torch


def ring(dgl):
    """Each of 12 nodes leads to the next, and edge `k + 12` is the reverse of edge `k`."""
    nodes = torch.arange(12)
    g = dgl.graph((torch.cat([nodes, nodes.roll(-1)]), torch.cat([nodes.roll(-1), nodes])))
    g.ndata["x"], g.edata["w"] = torch.randn(12, 2), torch.rand(24) + 0.5
    return g


def chain(dgl):
    return dgl.heterograph({("a", "ab", "b"): ([0, 1, 2], [1, 2, 0]), ("b", "ba", "a"): ([1, 2], [1, 2])})


def old_edges(dgl, part):
    """Sorted, since the order of a sample's edges is not promised."""
    src, dst = part.edges()
    return sorted(torch.stack([part.edata[dgl.EID], part.srcdata[dgl.NID][src], part.dstdata[dgl.NID][dst]]).T.tolist())


@pytest.mark.parametrize("restart_prob", [None, 0.0, torch.tensor([0, 0, 0, 1.0])])
def test_walks(same, restart_prob):
    def program(dgl):
        options = {"metapath": ["ab", "ba"] * 2, "restart_prob": restart_prob, "return_eids": True}
        traces, eids, types = dgl.sampling.random_walk(chain(dgl), [0, 1, 2], **options)
        return traces, eids, types, dgl.sampling.pack_traces(traces, types)

    same(program)


def test_pinsage(same):
    def program(dgl):
        found = dgl.sampling.PinSAGESampler(chain(dgl), "a", "b", 3, 0.0, 5, 2)(torch.tensor([1, 2]))
        return found.canonical_etypes, found.num_nodes(), found.edges(), found.edata["weights"]

    same(program)


@pytest.mark.parametrize("exclude", [None, "self", "reverse_id"])
def test_link_prediction(same, exclude):
    """The batch is in order, since DGL sorts it in place to exclude it, and then gathers the wrong features."""

    def program(dgl):
        g, loading = ring(dgl), dgl.dataloading
        sampler = loading.as_edge_prediction_sampler(
            loading.MultiLayerFullNeighborSampler(2),
            exclude=exclude,
            reverse_eids=torch.arange(24).roll(12),
            negative_sampler=loading.negative_sampler.Uniform(2),
        )
        inputs, positive, negative, blocks = sampler.sample(g, torch.tensor([4, 5, 14]))
        pairs = [(each.edges(), dict(each.ndata), dict(each.edata)) for each in (positive, negative)]
        return inputs.sort().values, pairs, [old_edges(dgl, block) for block in blocks]

    same(program)


def test_shadow_and_fused_blocks(same):
    def program(dgl):
        g, seeds = ring(dgl), torch.tensor([7, 1])
        inputs, _, part = dgl.dataloading.ShaDowKHopSampler([-1, -1]).sample(g, seeds, torch.tensor([0, 7]))
        block = dgl.sampling.sample_neighbors_fused(g, seeds, -1, exclude_edges=torch.tensor([0]))
        return inputs[:2], inputs.sort().values, old_edges(dgl, part), old_edges(dgl, block), block.dstdata["x"]

    same(program)


def test_labors_weights(same):
    """The edges are in the order of their destinations, since DGL reads `prob` in that order whatever theirs is."""

    def program(dgl):
        g = ring(dgl)
        g = g.edge_subgraph(g.edges()[1].argsort(stable=True), relabel_nodes=False)
        sample, [weights] = dgl.sampling.sample_labors(g, torch.tensor([3, 8]), 2, prob="w")
        edges, order = sample.edata[dgl.EID].sort()
        return edges, weights[order]

    same(program)
