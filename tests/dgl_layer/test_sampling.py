"""Neighbours by tag, by type and by LABOR; absent edges; `choice`."""

import itertools
from collections import Counter

import pytest
import torch

import tilesparse.dgl as dgl
from tilesparse.dgl import EID, NID
from tilesparse.dgl.sampling import (
    EidExcluder,
    global_uniform_negative_sampling,
    sample_etype_neighbors,
    sample_labors,
    sample_neighbors_biased,
    sample_neighbors_fused,
)

IDTYPES = pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
DRAWS = 4000


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    dgl.seed(0)


def shares(outcomes):
    counts = Counter(outcomes)
    return {key: count / counts.total() for key, count in counts.items()}


def chances_of_pairs(weights, replace):
    """Of each unordered pair, when two items are drawn one after the other."""
    total, chances = sum(weights), Counter()
    for first, second in itertools.product([k for k, weight in enumerate(weights) if weight], repeat=2):
        if replace or first != second:
            left = total if replace else total - weights[first]
            chances[min(first, second), max(first, second)] += weights[first] / total * weights[second] / left
    return dict(chances)


def pairs_of(src, dst):
    return list(zip(src.tolist(), dst.tolist(), strict=True))


@IDTYPES
@pytest.mark.parametrize("many", [1, 600], ids=["sorted", "hashed"])
def test_a_fused_sample_gives_each_copy_of_a_seed_its_edges(idtype, many):
    g = dgl.graph(([3, 0, 1, 4], [1, 1, 0, 0]), idtype=idtype)
    block = sample_neighbors_fused(g, [1, 1, 0] * many, -1)
    assert (block.dstdata[NID].tolist(), block.idtype) == ([1, 1, 0] * many, idtype)
    assert block.srcdata[NID].tolist() == [1, 1, 0] * many + [3, 4]
    src, dst = block.edges()
    assert src.tolist() == [3 * many, 2, 3 * many, 2, 0, 3 * many + 1] * many
    assert dst.tolist() == [seed for seed in range(3 * many) for _ in range(2)]
    assert block.edata[EID].tolist() == [0, 1, 0, 1, 2, 3] * many


def test_a_fused_sample_of_edges_out_has_every_node_on_both_sides():
    block = dgl.graph(([2, 2, 1], [0, 3, 2])).sample_neighbors_fused([2], -1, "out")
    assert block.srcdata[NID].tolist() == block.dstdata[NID].tolist() == [2, 0, 3]
    assert pairs_of(*block.edges()) == [(0, 1), (0, 2)]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(("edge_dir", "idtype"), [("in", torch.int64), ("out", torch.int32)])
def test_tags_bias_the_draw(edge_dir, idtype, replace):
    others, hubs, tags, bias = [3, 1, 2, 5, 4, 1], [6, 6, 6, 6, 6, 0], [0, 2, 0, 3, 2, 3, 0], [0, 9, 1, 3.0]
    g = dgl.graph((others, hubs) if edge_dir == "in" else (hubs, others), idtype=idtype)
    g = (dgl.sort_csc_by_tag if edge_dir == "in" else dgl.sort_csr_by_tag)(g, torch.tensor(tags))
    drawn = sample_neighbors_biased(g, [6] * DRAWS, 2, bias, edge_dir, replace=replace).edata[EID].reshape(-1, 2)
    expected = chances_of_pairs([bias[tags[node]] for node in others[:5]], replace)
    assert shares(map(tuple, drawn.sort().values.tolist())) == pytest.approx(expected, abs=0.03)
    for fanout in (-1, 5, 100):
        every = sample_neighbors_biased(g, [0, 3, 6], fanout, bias, edge_dir).edata[EID].tolist()
        assert (every[0], sorted(every[1:])) == (5, [0, 1, 3, 4])
    for seeds, fanout in (([], 2), ([6], 0), ([3], 2), ([], -1)):
        assert g.sample_neighbors_biased(seeds, fanout, bias, edge_dir, replace=replace).num_edges() == 0


def test_each_old_type_has_its_own_fanout():
    g = dgl.graph(([1, 2, 3, 4, 5, 6, 0], [0, 0, 0, 0, 0, 0, 1]))
    prob = [None, None, torch.tensor([0.0, 1, 1, 1])]
    found = sample_etype_neighbors(g, [0] * 50, [0, 3, 3, 7], torch.tensor([1, 9, -1]), prob=prob, exclude_edges=[1, 5])
    ids = found.edata[EID].tolist()
    assert (set(ids[:50]), ids[50:]) == ({0, 2}, [4] * 50)
    assert sample_etype_neighbors(g, [0], [0, 3, 7], [1, 1], "out").edata[EID].tolist() == [6]


def complete_bipartite(sources, destinations):
    """Edge `k` is from `k % sources` to `k // sources`."""
    edges = torch.arange(sources * destinations)
    return dgl.heterograph({("u", "to", "v"): (edges % sources, edges // sources)})


def test_labor_takes_the_fanout_on_average_and_seeds_share_their_neighbours():
    g = complete_bipartite(4000, 3)
    sample, [weights] = sample_labors(g, {"v": [0, 2]}, 1000)
    first, second = (sample.in_edges([node])[0] for node in (0, 2))
    assert (first.tolist(), len(weights)) == (second.tolist(), 0)
    assert len(first) == pytest.approx(1000, abs=120)
    assert [sample_labors(g, {"v": [1]}, fanout)[0].num_edges() for fanout in (0, -1, 4000)] == [0, 4000, 4000]


def test_labors_random_numbers_follow_from_the_seeds():
    g = complete_bipartite(4000, 1)

    def taken(*seeds, share=0):
        options = {"random_seed": torch.tensor(seeds), "seed2_contribution": share}
        return set(g.sample_labors({"v": [0]}, 1000, **options)[0].edata[EID].tolist())

    assert taken(5) == taken(5, 6)
    assert len(taken(5) & taken(6)) == pytest.approx(250, abs=80)
    assert len(taken(5, 6, share=0.5)) == pytest.approx(1000, abs=120)
    assert len(taken(5, 6, share=0.1) & taken(5)) > 800 < len(taken(5, 6, share=0.9) & taken(6))


def test_weighted_labor_has_the_variance_of_neighbour_sampling():
    # The shares are 0.7 and three of 0.1. The first is certain, and 3 * 0.01 * (1 / p - 1) == 1/3 - 1/4 gives 9/34.
    edges = torch.arange(5 * DRAWS)
    g = dgl.heterograph({("u", "to", "v"): (edges, edges // 5)})
    g.edata["w"] = torch.tensor([7, 1, 0, 1, 1], dtype=torch.float16).repeat(DRAWS)
    sample, [weights] = sample_labors(g, {"v": range(DRAWS)}, 3, prob="w")
    kinds = sample.edata[EID] % 5
    assert (kinds.bincount() / DRAWS).tolist() == pytest.approx([1, 9 / 34, 0, 9 / 34, 9 / 34], abs=0.025)
    of_pairs = weights[sample.in_degrees()[sample.edges()[1]] == 2].reshape(-1, 2)
    assert torch.allclose(of_pairs, torch.tensor([126 / 97, 68 / 97]))  # 0.7 and 0.1 * 34/9, scaled to a mean of 1


def test_importance_sampling_reaches_fewer_nodes_and_keeps_the_mean():
    g = dgl.graph(((torch.rand(12_000) ** 2 * 2000).long(), (torch.rand(12_000) ** 2 * 300).long()), num_nodes=2000)
    x, reached = torch.arange(2000.0), {}
    for rounds in (0, 1, -1):
        samples = [sample_labors(g, range(300), 5, importance_sampling=rounds) for _ in range(10)]
        reached[rounds] = sum(len(sample.edges()[0].unique()) for sample, _ in samples)
    assert reached[0] > reached[1] > reached[-1]
    means = [(x[sample.edges()[0]] * weights).mean() for sample, [weights] in samples]
    assert float(sum(means)) / 10 == pytest.approx(float(x[g.edges()[0]].mean()), rel=0.15)


@pytest.mark.parametrize("options", [{}, {"prob": "w"}, {"importance_sampling": -1}])
def test_labor_excludes_before_the_draw_and_may_find_nothing(options):
    g = dgl.graph(([0, 0, 0], [1, 2, 3]), idtype=torch.int32)
    g.edata["w"] = torch.tensor([3e38, 3e38, 3e38])
    assert sample_labors(g, [0, 0], 2, "out", exclude_edges=[1], **options)[0].edata[EID].tolist() == [0, 2, 0, 2]
    assert [sample_labors(g, seeds, 2, **options)[0].num_edges() for seeds in ([], [0])] == [0, 0]


@pytest.mark.parametrize("count", [1, 3], ids=["by rejection", "from all"])
@pytest.mark.parametrize("replace", [False, True])
def test_every_absent_edge_is_as_likely(count, replace):
    g = dgl.graph(([0, 0, 1], [1, 1, 2]))
    found = [pairs_of(*global_uniform_negative_sampling(g, count, replace=replace)) for _ in range(500)]
    expected = dict.fromkeys([(0, 2), (1, 0), (2, 0), (2, 1)], 0.25)
    assert shares(pairs[0] for pairs in found) == pytest.approx(expected, abs=0.09)
    assert {len(pairs if replace else set(pairs)) for pairs in found} == {count}


@IDTYPES
def test_absent_edges_are_as_many_as_asked_or_as_exist(idtype):
    g = dgl.rand_graph(40, 800, idtype)
    for count in (0, 300, 5000):
        src, dst = g.global_uniform_negative_sampling(count, exclude_self_loops=False)
        assert (len(set(pairs_of(src, dst))), len(src), src.dtype) == (min(count, 800), min(count, 800), idtype)
        assert not g.has_edges_between(src, dst).any()
    two_sides = dgl.heterograph({("u", "to", "v"): ([0], [1])})
    assert pairs_of(*global_uniform_negative_sampling(two_sides, 9)) == [(0, 0)]
    for full in (dgl.graph(([0, 1], [1, 0])), dgl.graph(([], []))):
        assert pairs_of(*global_uniform_negative_sampling(full, 9, replace=True)) == []


def test_an_excluder_goes_by_the_old_ids_and_takes_the_weights_along():
    g = dgl.heterograph({("u", "a", "u"): ([0, 1, 2, 3], [1, 2, 3, 0]), ("u", "b", "u"): ([0], [1])})
    sample = g.edge_subgraph({"a": [3, 1, 0], "b": [0]}, relabel_nodes=False)
    rest, weights = EidExcluder({"a": torch.tensor([1, 2])})(sample, [torch.tensor([7, 8, 9]), torch.empty(0)])
    assert [ids.tolist() for ids in rest.edata[EID].values()] == [[3, 0], [0]]
    assert (pairs_of(*rest.edges(etype="a")), [each.tolist() for each in weights]) == ([(3, 0), (0, 1)], [[7, 9], []])


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("weights", [None, [1, 0, 2, 5]])
def test_choice_draws_in_proportion(weights, replace):
    prob = weights and torch.tensor(weights, dtype=torch.float32)
    found = (tuple(sorted(dgl.random.choice(4, 2, replace, prob).tolist())) for _ in range(1500))
    assert shares(found) == pytest.approx(chances_of_pairs(weights or [1] * 4, replace), abs=0.055)


def test_choice_takes_rows_shapes_and_huge_populations():
    assert dgl.random.choice(torch.tensor([[1.0, 2.0]]), (2, 1)).tolist() == [[[1, 2]], [[1, 2]]]
    assert dgl.random.choice(1e18, 3, replace=False).min() > 2**32
    assert dgl.random.choice(0, 0).shape == (0,)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda g: g.sample_neighbors_biased([1], 1, [1.0]), "must come from sort_csc_by_tag"),
        (lambda g: dgl.sort_csc_by_tag(g, [0, 1, 1]).sample_neighbors_biased([1], 1, [1.0]), "each of 2 tags"),
        (lambda g: dgl.sort_csc_by_tag(g, [0, 1, 1]).sample_neighbors_biased([1], 1, [1, -1]), "not negative"),
        (lambda g: dgl.sort_csc_by_tag(g, [0, 1, 1]).sample_neighbors_biased([3], 1, [1, 1]), "below 3"),
        (lambda g: sample_etype_neighbors(g, [1], [0, 1], [1]), "rise from 0 to 2"),
        (lambda g: sample_etype_neighbors(g, [1], [0, 2], [1, 1]), "each of 1 types"),
        (lambda g: g.sample_labors([1], -2), "-1 for all"),
        (lambda g: g.sample_labors([1], 1, prob="w"), "finite and not negative"),
        (lambda g: g.sample_labors([1], 1, random_seed=[1, 2, 3]), "one or two"),
        (lambda g: g.sample_neighbors([1], 1, exclude_edges=[2]), "edges to exclude must be below 2"),
        (lambda g: g.global_uniform_negative_sampling(-1), "num_samples"),
        (lambda g: EidExcluder(torch.tensor([0]))(g), "old ids"),
        (lambda g: dgl.random.choice(3, 2, False, torch.tensor([1.0, 0, 0])), "cannot draw 2 items from 1"),
        (lambda g: dgl.random.choice(2, 1, prob=g.edata["w"]), "prob must hold"),
    ],
)
def test_misuse(misuse, message):
    g = dgl.graph(([0, 2], [1, 1]))
    g.edata["w"] = torch.tensor([1, torch.nan])
    with pytest.raises(dgl.DGLError, match=message):
        misuse(g)
