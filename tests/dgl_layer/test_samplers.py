"""The loader's samplers of links, blocks and subgraphs."""

import pickle

import pytest
import torch

import tilesparse.dgl as dgl
from tilesparse.dgl import EID, NID
from tilesparse.dgl.dataloading import (
    CappedNeighborSampler,
    ClusterGCNSampler,
    DataLoader,
    GraphCollator,
    LaborSampler,
    NeighborSampler,
    SAINTSampler,
    Sampler,
    ShaDowKHopSampler,
    SpotTarget,
    as_edge_prediction_sampler,
    find_exclude_eids,
    negative_sampler,
    set_edge_lazy_features,
    set_node_lazy_features,
)
from tilesparse.dgl.frames import Rows

REVERSE = torch.arange(200).roll(100)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    dgl.seed(0)


@pytest.fixture
def g():
    """Edge `k + 100` is the reverse of edge `k`."""
    src, dst = dgl.rand_graph(30, 100).edges()
    made = dgl.graph((torch.cat([src, dst]), torch.cat([dst, src])), num_nodes=30)
    made.ndata["x"], made.edata["w"] = torch.randn(30, 2), torch.rand(200) + 0.1
    return made


def shop():
    users, items = [0, 0, 1, 2], [0, 1, 1, 1]
    return dgl.heterograph({("user", "buys", "item"): (users, items), ("item", "sold", "user"): (items, users)})


def old_ends(part):
    src, dst = part.edges()
    return torch.stack([part.srcdata[NID][src], part.dstdata[NID][dst]])


def check_part(g, part):
    """A block or a subgraph has the graph's edges and features."""
    assert old_ends(part).equal(torch.stack(g.find_edges(part.edata[EID])))
    assert part.srcdata["x"].equal(g.ndata["x"][part.srcdata[NID]])
    assert part.edata["w"].equal(g.edata["w"][part.edata[EID]])


def listed(by_type):
    return {kind if isinstance(kind, str) else kind[1]: ids.tolist() for kind, ids in by_type.items()}


@pytest.mark.parametrize(
    ("inner", "negatives", "idtype", "workers"),
    [
        (NeighborSampler([4, 4]), negative_sampler.Uniform(2), torch.int64, 1),
        (NeighborSampler([-1], prob="w"), negative_sampler.GlobalUniform(2), torch.int32, 0),
        (LaborSampler([4, 4], importance_sampling=1), negative_sampler.GlobalUniform(2), torch.int64, 1),
        (ShaDowKHopSampler([4]), negative_sampler.Uniform(2), torch.int32, 0),
    ],
)
def test_a_batch_of_links_is_hidden_from_its_blocks(g, inner, negatives, idtype, workers):
    g = g.astype(idtype)
    sampler = as_edge_prediction_sampler(inner, "reverse_id", REVERSE, None, negatives, ["w"])
    loader = DataLoader(g, range(40), pickle.loads(pickle.dumps(sampler)), batch_size=10, num_workers=workers)
    for number, (inputs, positive, negative, blocks) in enumerate(loader):
        blocks, edges = blocks if isinstance(blocks, list) else [blocks], torch.arange(10) + 10 * number
        assert not isinstance(positive.edata.columns["w"], Rows)
        assert (positive.edata[EID].tolist(), negative.num_edges(), negative.idtype) == (edges.tolist(), 20, idtype)
        assert positive.ndata[NID].equal(negative.ndata[NID])
        assert positive.ndata[NID].equal(blocks[-1].dstdata[NID][: positive.num_nodes()])
        assert inputs.equal(blocks[0].srcdata[NID])
        for part in (positive, *blocks):
            check_part(g, part)
        assert not any(torch.isin(block.edata[EID] % 100, edges).any() for block in blocks)
        if isinstance(negatives, negative_sampler.GlobalUniform):
            assert not g.has_edges_between(*old_ends(negative)).any()
        else:
            assert old_ends(negative)[0].equal(old_ends(positive)[0].repeat_interleave(2))
    assert number == 3


def test_exclusion_leaves_a_node_its_whole_fanout(g):
    _, _, [block] = as_edge_prediction_sampler(NeighborSampler([3]), "self").sample(g, torch.arange(100))
    left = dgl.remove_edges(g, torch.arange(100))
    assert block.in_degrees().equal(left.in_degrees(block.dstdata[NID]).clamp(max=3))


def test_every_kind_of_exclusion():
    g, one, both = shop(), dgl.graph(([0, 1, 1], [1, 0, 1])), {"buys": "sold", "sold": "buys"}
    batch = {"buys": torch.tensor([0, 3]), "sold": torch.tensor([1])}
    assert find_exclude_eids(g, batch, None) is None
    assert find_exclude_eids(g, batch, "self") is batch
    assert listed(find_exclude_eids(g, batch, lambda ids: {"sold": ids["buys"]})) == {"sold": [0, 3]}
    assert listed(find_exclude_eids(g, batch, {"sold": torch.tensor([2])}, output_device="cpu")) == {"sold": [2]}
    assert listed(find_exclude_eids(g, batch, "reverse_types", None, both)) == {"buys": [0, 1, 3], "sold": [0, 1, 3]}
    assert listed(find_exclude_eids(g, batch, "reverse_types", None, {"sold": "buys"})) == {
        "buys": [0, 1, 3],
        "sold": [1],
    }
    maps = {"buys": torch.tensor([1, 0, 3, 2]), ("item", "sold", "user"): torch.arange(4)}
    assert listed(find_exclude_eids(g, batch, "reverse_id", maps)) == {"buys": [0, 3, 1, 2], "sold": [1, 1]}
    assert find_exclude_eids(one, torch.tensor([0]), "reverse_id", torch.tensor([1, 0, 2])).tolist() == [0, 1]
    assert SpotTarget(one, "reverse_id", 2, torch.tensor([1, 0, 2]))(torch.tensor([2, 1])).tolist() == [1, 0]
    assert listed(SpotTarget(g, "self", 2)({"buys": torch.arange(4)})) == {"buys": [0, 2, 3]}


def test_links_of_one_type_among_several_with_a_negative_sampler_of_ones_own():
    def negatives(g, edges):
        return {etype: (torch.tensor([2]), torch.tensor([0])) for etype in edges}

    sampler = as_edge_prediction_sampler(NeighborSampler([-1]), "reverse_types", None, {"buys": "sold"}, negatives)
    [(_, positive, negative, [block])] = DataLoader(shop().int(), {"buys": [1]}, sampler)
    assert listed(positive.ndata[NID]) == listed(block.dstdata[NID]) == {"item": [1, 0], "user": [0, 2]}
    assert [ids.tolist() for ids in negative.edges(etype="buys")] == [[1], [1]]
    assert (negative.num_edges(), listed(block.edata[EID])) == (1, {"buys": [2, 3, 0], "sold": [0, 3]})


def test_uniform_negatives_reach_every_destination():
    src, dst = negative_sampler.Uniform(2000)(shop(), {"sold": torch.tensor([1])})["item", "sold", "user"]
    assert (set(src.tolist()), (dst.bincount() / 2000).tolist()) == ({1}, pytest.approx([1 / 3] * 3, abs=0.06))


@pytest.mark.parametrize("kind", [NeighborSampler, LaborSampler])
def test_edges_out_give_the_blocks_of_the_reversed_graph(g, kind):
    g, seeds = g.edge_subgraph(range(100), relabel_nodes=False, store_ids=False), torch.tensor([4, 9])
    found = kind([-1, -1], edge_dir="out").sample(g, seeds)[2]
    for block, expected in zip(found, NeighborSampler([-1, -1]).sample(dgl.reverse(g), seeds)[2], strict=True):
        assert old_ends(block).equal(old_ends(expected))
        assert block.edata[EID].equal(expected.edata[EID])
    [block] = kind([-1], edge_dir="out").sample(shop()["buys"], {"user": [0]})[2]
    assert (block.canonical_etypes, block.num_src_nodes("item"), block.num_edges()) == (
        [("item", "buys", "user")],
        2,
        2,
    )


@pytest.mark.parametrize("sampler", [NeighborSampler([-1, -1]), LaborSampler([-1, -1]), ShaDowKHopSampler([-1, -1])])
def test_repeated_seeds_get_the_result_of_the_whole_graph(g, sampler):
    seeds = torch.tensor([7, 2, 7, 7, 11, 2])
    inputs, outputs, blocks = sampler.sample(g, seeds)
    found, expected = g.ndata["x"][inputs], g.ndata["x"]
    for part in blocks if isinstance(blocks, list) else [blocks] * 2:
        check_part(g, part)
        found, expected = dgl.ops.copy_u_sum(part, found), dgl.ops.copy_u_sum(g, expected)
    assert outputs is seeds
    assert torch.allclose(found[:6], expected[seeds], atol=1e-5)


def test_labors_random_numbers_last_as_long_as_asked():
    star = dgl.graph((torch.arange(1, 2001), torch.zeros(2000).long()))

    def neighbours(sampler):
        return [set(block.edata[EID].tolist()) for block in sampler.sample(star, torch.tensor([0]))[2]]

    def overlap(sampler):
        return len(neighbours(sampler)[0] & neighbours(sampler)[0])

    assert overlap(LaborSampler([500])) < 200 < 400 < overlap(LaborSampler([500], batch_dependency=20))
    fixed, twin = LaborSampler([500, 500], layer_dependency=True, batch_dependency=0), LaborSampler([500, 500])
    assert neighbours(fixed) == neighbours(fixed)[::-1]
    other = LaborSampler([500, 500])
    twin.set_seed(3), other.set_seed(3)
    assert (layers := neighbours(twin)) == neighbours(other) != layers[::-1]
    loader = DataLoader(star, [0, 0], twin, num_workers=2)
    assert len({tuple(batch[0].tolist()) for _ in range(2) for batch in loader}) == 4


def test_labors_blocks_have_weights_of_each_type():
    [block] = LaborSampler([2], importance_sampling=1).sample(shop(), {"item": [0], "user": [0]})[2]
    assert listed(block.edata["edge_weights"]) == {"buys": [1], "sold": [1, 1]}


@pytest.mark.parametrize(("upsample", "expected"), [(False, [2, 18]), (True, [5, 15])])
def test_a_capped_hop_is_shared_among_the_types(upsample, expected):
    g = dgl.heterograph({(name, name, "hub"): (range(size), [0] * size) for name, size in (("a", 10), ("b", 90))})
    inputs, _, part = CappedNeighborSampler([-1, -1], 20, upsample).sample(g, {"hub": torch.tensor([0])})
    assert [part.num_nodes(name) for name in "ab"] == [part.num_edges(name) for name in "ab"] == expected
    assert listed(inputs) == listed(part.ndata[NID])


@pytest.mark.parametrize(
    ("mode", "budget", "expected"),
    [
        ("node", 1, {(0,): 2 / 5, (1,): 1 / 5, (2,): 1 / 5, (3,): 1 / 5}),
        ("edge", 1, {(0, 1): 3 / 8, (0, 2): 2 / 8, (2, 3): 3 / 8}),
        ("walk", (1, 1), {(0, 1): 1 / 8, (0, 2): 1 / 8, (1,): 1 / 4, (2,): 1 / 4, (2, 3): 1 / 4}),
    ],
)
def test_graphsaint_draws_by_degree(g, mode, budget, expected):
    small, sampler = dgl.graph(([0, 0, 3], [1, 2, 2]), idtype=torch.int32), SAINTSampler(mode, budget)
    check_part(g, next(iter(DataLoader(g, [0], pickle.loads(pickle.dumps(sampler)), num_workers=1))))
    check_part(g, sampler.sample(g, None))
    found = [tuple(sampler.sample(small, None).ndata[NID].tolist()) for _ in range(400)]
    assert {key: found.count(key) / 400 for key in found} == pytest.approx(expected, abs=0.1)


def test_clusters_are_communities_and_no_file_is_touched(tmp_path):
    cache, names = tmp_path / "parts.pkl", torch.randperm(80)
    cache.write_bytes(b"not a pickle")
    src, dst = torch.block_diag(*[torch.ones(20, 20)] * 4).nonzero(as_tuple=True)
    g = dgl.graph((names[src], names[dst]))
    parts = list(DataLoader(g, range(4), ClusterGCNSampler(g, 4, cache), batch_size=3))
    assert [(part.num_nodes(), part.num_edges()) for part in parts] == [(60, 1200), (20, 400)]
    assert sorted(torch.cat([part.ndata[NID] for part in parts]).tolist()) == list(range(80))
    assert cache.read_bytes() == b"not a pickle"


class Bare(Sampler):
    """Its samples have no features of their own."""

    def sample(self, g, indices):
        part = dgl.graph(g.edges()).subgraph(indices)
        set_node_lazy_features(part, ["x"])
        set_edge_lazy_features(part, {"_E": ["w"]})
        return part


@pytest.mark.parametrize("workers", [0, 1])
def test_features_that_a_sample_lacks_come_from_the_loaders_graph(g, workers):
    [part] = DataLoader(g, range(20, 5, -1), Bare(), batch_size=15, num_workers=workers)
    check_part(g, part)


def test_hints_about_speed_change_nothing(g):
    hints = {"use_uva": True, "use_prefetch_thread": True, "use_alternate_streams": True, "pin_prefetcher": True}
    loader = DataLoader(g, [3], NeighborSampler([-1]), "cpu", gpu_cache={"node": {"x": 9}}, **hints)
    with loader.enable_cpu_affinity(loader_cores=[0], verbose=False):
        [(_, _, [block])] = loader
    assert block.edata[EID].equal(g.in_edges(3, "eid"))


def test_the_collator_batches_graphs_inside_containers(g):
    found = GraphCollator().collate([{"graph": g, "label": k} for k in range(2)])
    assert (found["graph"].batch_size, found["label"].tolist()) == (2, [0, 1])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda g: as_edge_prediction_sampler(Bare()), "must take the edges to exclude"),
        (lambda g: as_edge_prediction_sampler(NeighborSampler([1]), "reverse"), "exclude must be one of"),
        (lambda g: as_edge_prediction_sampler(NeighborSampler([1]), "reverse_id"), "needs reverse_eids"),
        (lambda g: SpotTarget(g, "reverse_types"), "needs reverse_etypes"),
        (lambda g: find_exclude_eids(g, [150], "reverse_id", REVERSE[:100]), "none for the edge 150"),
        (
            lambda g: as_edge_prediction_sampler(NeighborSampler([1]), "reverse_id", REVERSE + 200).sample(g, [0]),
            "below 200",
        ),
        (
            lambda g: as_edge_prediction_sampler(NeighborSampler([1]), negative_sampler=lambda *_: ([0], [30])).sample(
                g, [0]
            ),
            "below 30",
        ),
        (lambda g: negative_sampler.Uniform(-1), "k must be"),
        (lambda g: NeighborSampler([1], edge_dir="both"), "edge_dir must be"),
        (lambda g: Bare().sample(g, [0]), "no feature 'x'"),
        (lambda g: list(DataLoader(g, [0], NeighborSampler([1], prefetch_labels=["y"]))), "no feature 'y'"),
        (lambda g: SAINTSampler("walk", 5), "a number of roots"),
        (lambda g: SAINTSampler("node", 5).sample(shop(), None), "homogeneous"),
        (lambda g: ClusterGCNSampler(g, 2).sample(g, [2]), "below 2"),
        (lambda g: ClusterGCNSampler(g, 2).sample(g.subgraph([0]), [0]), "graph with 30 nodes"),
    ],
)
def test_misuse(g, misuse, message):
    with pytest.raises(dgl.DGLError, match=message):
        misuse(g)


def test_an_edge_may_have_no_reverse_to_exclude():
    g = dgl.graph(([0, 1, 1, 0], [1, 0, 2, 2]))
    sampler = as_edge_prediction_sampler(NeighborSampler([-1]), "reverse_id", torch.tensor([1, 0, -1, -1]))
    [block] = sampler.sample(g, torch.tensor([0, 2]))[-1]
    assert block.edata[dgl.EID].tolist() == [3]
