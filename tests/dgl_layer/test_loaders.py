"""Mini-batches, here and in workers."""

import pytest
import torch
from dgl_programs import typed

import tilesparse.dgl as dgl
from tilesparse.dgl.dataloading import DataLoader, GraphDataLoader, NeighborSampler
from tilesparse.dgl.frames import Rows


@pytest.fixture
def g():
    dgl.seed(0)
    made = dgl.rand_graph(40, 400)
    made.ndata["x"], made.ndata["y"] = torch.randn(40, 2), torch.arange(40)
    return made


def check_batch(g, inputs, outputs, blocks, fanouts):
    assert (inputs.tolist(), outputs.tolist()) == (
        blocks[0].srcdata[dgl.NID].tolist(),
        blocks[-1].dstdata["y"].tolist(),
    )
    assert blocks[0].dstdata[dgl.NID].equal(blocks[1].srcdata[dgl.NID])
    for block, fanout in zip(blocks, fanouts, strict=True):
        (src, dst), ids = block.edges(), block.edata[dgl.EID]
        assert torch.stack(g.find_edges(ids)).equal(
            torch.stack([block.srcdata[dgl.NID][src], block.dstdata[dgl.NID][dst]])
        )
        assert block.in_degrees().equal(g.in_degrees(block.dstdata[dgl.NID]).clamp(max=fanout))
        assert block.srcdata["x"].equal(g.ndata["x"][block.srcdata[dgl.NID]])
        assert all(block.edata[name].equal(feature[ids]) for name, feature in g.edata.items())


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("replace", [True, False])
def test_a_samplers_block_is_that_of_sample_neighbors_and_to_block(g, fused, replace):
    seeds = torch.tensor([7, 2, 11])
    dgl.seed(3)
    [block] = NeighborSampler([3], replace=replace, fused=fused).sample_blocks(g, seeds)[2]
    dgl.seed(3)
    expected = dgl.to_block(frontier := g.sample_neighbors(seeds, 3, replace=replace), seeds)
    assert torch.stack(block.edges()).equal(torch.stack(expected.edges()))
    assert block.srcdata[dgl.NID].equal(expected.srcdata[dgl.NID])
    assert block.edata[dgl.EID].equal(frontier.edata[dgl.EID][expected.edata[dgl.EID]])


@pytest.mark.parametrize("options", [{}, {"fused": False}, {"prob": "p"}, {"prefetch_edge_feats": ["p"]}])
@pytest.mark.parametrize("workers", [0, 2])
def test_every_seed_comes_once_with_its_sampled_blocks(g, workers, options):
    if options:
        g.edata["p"] = torch.rand(400) + 0.1
    loader = DataLoader(
        g, torch.arange(25), NeighborSampler([3, 2], **options), batch_size=10, shuffle=True, num_workers=workers
    )
    batches = list(loader)
    assert (len(loader), [len(batch[1]) for batch in batches]) == (3, [10, 10, 5])
    assert torch.cat([batch[1] for batch in batches]).sort().values.tolist() == list(range(25))
    for batch in batches:
        check_batch(g, *batch, [3, 2])


def test_workers_draw_apart_in_every_epoch_and_only_prefetched_features_are_gathered(g):
    loader = DataLoader(g, [7, 7], NeighborSampler([3, 3], prefetch_labels=["y"]), num_workers=2)
    blocks = [batch[2] for _ in range(2) for batch in loader]
    assert len({tuple(each[0].edata[dgl.EID].tolist()) for each in blocks}) == 4
    assert blocks[0][0].srcdata.columns["x"].source is g.ndata["x"]
    assert not isinstance(blocks[0][1].dstdata.columns["y"], Rows)


def test_a_seed_fixes_an_epoch_and_the_short_batch_can_be_dropped(g):
    def epoch():
        torch.manual_seed(1)
        dgl.seed(1)
        return [
            batch[0].tolist()
            for batch in DataLoader(g, range(25), NeighborSampler([2]), batch_size=10, shuffle=True, drop_last=True)
        ]

    assert epoch() == epoch()
    assert len(epoch()) == 2


def test_seeds_of_several_types_in_a_worker():
    g = typed(dgl)
    [(inputs, outputs, [block])] = DataLoader(
        g, {"item": [1], "user": [2]}, NeighborSampler([1]), batch_size=2, num_workers=1
    )
    assert ({name: ids.tolist() for name, ids in outputs.items()}, block.num_edges()) == ({"item": [1], "user": [2]}, 3)
    assert block.srcdata["x"]["user"].equal(g.ndata["x"]["user"][inputs["user"]])


def test_processes_share_the_items_out(g, monkeypatch):
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    graphs, nodes, labels = [(g.subgraph([k]), k) for k in range(5)], [], []
    for rank in (0, 1):
        monkeypatch.setattr(torch.distributed, "get_rank", lambda rank=rank: rank)
        loaders = [
            DataLoader(g, range(5), NeighborSampler([1]), use_ddp=True, shuffle=True),
            GraphDataLoader(graphs, use_ddp=True, shuffle=True),
        ]
        for loader, seen in zip(loaders, (nodes, labels), strict=True):
            loader.set_epoch(3)
            seen += [batch[1].item() for batch in loader]
    assert [(len(seen), set(seen)) for seen in (nodes, labels)] == [(6, set(range(5)))] * 2


def test_small_graphs_are_batched_in_a_worker(g):
    [(batch, labels)] = GraphDataLoader([(g.subgraph([k, 9]), k) for k in range(3)], batch_size=3, num_workers=1)
    assert (batch.batch_size, batch.ndata["y"].tolist(), labels.tolist()) == (3, [0, 9, 1, 9, 2, 9], [0, 1, 2])


def test_workers_give_the_graphs_features_of_the_moment_even_if_it_is_part_of_another(g):
    part = g.subgraph(torch.arange(39, 29, -1))
    part.ndata["same"] = part.ndata["also"] = torch.arange(10)
    loader = DataLoader(part, range(10), NeighborSampler([2]), batch_size=3, num_workers=1, persistent_workers=True)
    for _ in range(2):
        for _, outputs, [block] in loader:
            assert block.dstdata["y"].equal(39 - outputs)
            assert {name: each.tolist() for name, each in block.dstdata.items() if name != dgl.NID} == {
                name: each[outputs].tolist() for name, each in part.ndata.items() if name != dgl.NID
            }
        part.ndata["also"] = part.ndata["also"] + 100
        part.ndata.pop("x", None)


class Bare(dgl.dataloading.Sampler):
    """Its sample has ids and no features."""

    def sample(self, g, indices):
        del g
        part = dgl.graph(([], []), num_nodes=len(indices))
        part.ndata[dgl.NID] = indices
        dgl.dataloading.set_node_lazy_features(part, ["h"])
        return [part]


@pytest.mark.parametrize(
    "sampler",
    [
        NeighborSampler([2], prefetch_node_feats=["h"]),
        dgl.dataloading.LaborSampler([2], prefetch_node_feats=["h"]),
        dgl.dataloading.SAINTSampler("node", 9, prefetch_ndata=["h"]),
        dgl.dataloading.as_edge_prediction_sampler(
            dgl.dataloading.ShaDowKHopSampler([2], prefetch_node_feats=["h"]), exclude="self"
        ),
        Bare(),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_what_is_prefetched_through_lasting_workers_is_up_to_date_and_has_a_gradient(g, sampler):
    loader = DataLoader(g, range(4), sampler, batch_size=4, num_workers=1, persistent_workers=True, timeout=60)
    for width in (2, 3):  # as in inference layer by layer
        h = g.ndata["h"] = torch.randn(40, width, requires_grad=True)
        [part] = loader
        while isinstance(part, (list, tuple)):
            part = part[-1]
        rows, ids = part.srcdata.columns["h"], part.srcdata[dgl.NID]
        assert rows.equal(h[ids])
        rows.sum().backward()
        assert h.grad[:, 0].equal(ids.bincount(minlength=40).float())


def test_small_graphs_may_come_one_by_one(g):
    assert [(each.num_nodes(), label) for each, label in GraphDataLoader([(g, 7)], batch_size=None)] == [(40, 7)]


class Echo(dgl.dataloading.Sampler):
    def sample(self, g, indices):
        del g
        return indices


def test_a_sampler_of_ones_own_gets_batches_of_rows_and_the_dataset_counts_batches(g):
    pairs = torch.tensor([[0, 1], [1, 2], [3, 4]])
    for given in (pairs, pairs.numpy()):
        loader = DataLoader(g, given, Echo(), batch_size=2, sampler=None)
        assert ([batch.tolist() for batch in loader], len(loader.dataset)) == ([[[0, 1], [1, 2]], [[3, 4]]], 2)
    assert not list(DataLoader(g, {}, Echo()))
    with pytest.raises(dgl.DGLError, match="must be a vector"):
        list(DataLoader(g, pairs, NeighborSampler([1])))


@pytest.mark.parametrize(("name", "value"), [("batch_size", None), ("collate_fn", list), ("sampler", [0])])
def test_an_option_that_a_loader_cannot_follow_is_named(g, name, value):
    with pytest.raises(dgl.DGLError, match=name):
        DataLoader(g, [0], Echo(), **{name: value})


@pytest.mark.parametrize("fanout", [-2, 1.5])
def test_an_error_names_the_argument_and_no_inner_function(g, fanout):
    with pytest.raises(dgl.DGLError, match=r"^fanout must be"):
        list(DataLoader(g, [0], NeighborSampler([fanout])))
