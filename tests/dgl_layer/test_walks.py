"""Random walks, and the samplers that are made of them."""

import pickle
from collections import Counter

import pytest
import torch

import tilesparse.dgl as dgl
from tilesparse.dgl.sampling import (
    PinSAGESampler,
    RandomWalkNeighborSampler,
    node2vec_random_walk,
    pack_traces,
    random_walk,
)

IDTYPES = pytest.mark.parametrize("idtype", [torch.int32, torch.int64])


@pytest.fixture(autouse=True)
def seeded():
    dgl.seed(0)


def shop(idtype=torch.int64):
    """User 0 bought items 0 and 1, user 1 item 1, and user 2 nothing. Only user 2 follows anyone."""
    edges = {
        ("user", "bought", "item"): ([0, 0, 1], [0, 1, 1]),
        ("item", "sold to", "user"): ([1, 0, 1], [1, 0, 0]),
        ("user", "follows", "user"): ([2], [0]),
    }
    return dgl.heterograph(edges, idtype=idtype)


def shares(rows):
    return {row: count / len(rows) for row, count in Counter(map(tuple, rows.tolist())).items()}


@IDTYPES
def test_a_walk_is_padded_after_a_dead_end(idtype):
    g = dgl.graph(([1, 0], [2, 1]), idtype=idtype)
    traces, eids, types = random_walk(g, [0, 2, 0], length=3, return_eids=True)
    assert traces.tolist() == [[0, 1, 2, -1], [2, -1, -1, -1], [0, 1, 2, -1]]
    assert (eids.tolist(), types.tolist()) == ([[1, 0, -1], [-1, -1, -1], [1, 0, -1]], [0] * 4)
    assert {traces.dtype, eids.dtype, types.dtype} == {idtype}
    assert [each.tolist() for each in node2vec_random_walk(g, [0, 2, 0], 2, 3, 3, return_eids=True)] == [
        traces.tolist(),
        eids.tolist(),
    ]
    packed = pack_traces(traces, torch.tensor([5, 6, 7, 8]))
    assert [each.tolist() for each in packed] == [[0, 1, 2, 2, 0, 1, 2], [5, 6, 7, 5, 5, 6, 7], [3, 1, 3], [0, 3, 4]]


def test_no_walks_and_no_steps():
    g = dgl.graph(([0], [1]))
    assert [each.shape for each in random_walk(g, [], length=2, restart_prob=0.5, return_eids=True)] == [
        (0, 3),
        (0, 2),
        (3,),
    ]
    assert random_walk(g, [1, 0], length=0)[0].tolist() == [[1], [0]]
    assert random_walk(dgl.graph(([], []), num_nodes=1), [0], length=1)[0].tolist() == [[0, -1]]


@IDTYPES
def test_a_metapath_has_each_steps_chances(idtype):
    g = shop(idtype)
    g.edges["bought"].data["p"] = torch.tensor([1.0, 3.0, 1.0])
    traces, types = random_walk(g, [2] * 4000, metapath=["follows", "bought", "sold to"], prob="p")
    assert [g.ntypes[at] for at in types] == ["user", "user", "item", "user"]
    assert shares(traces) == pytest.approx({(2, 0, 0, 0): 1 / 4, (2, 0, 1, 0): 3 / 8, (2, 0, 1, 1): 3 / 8}, abs=0.04)


def test_a_walk_that_ended_does_not_go_on_by_a_later_type():
    assert random_walk(shop(), [0], metapath=["follows", "bought"])[0].tolist() == [[0, -1, -1]]


@pytest.mark.parametrize(
    ("restart_prob", "expected"),
    [
        (0.5, {(0, -1, -1, -1): 1 / 2, (0, 1, -1, -1): 1 / 4, (0, 1, 0, -1): 1 / 8, (0, 1, 0, 1): 1 / 8}),
        (torch.tensor([0, 0.25, 1]), {(0, 1, -1, -1): 1 / 4, (0, 1, 0, -1): 3 / 4}),
        (0, {(0, 1, 0, 1): 1}),
        (1.0, {(0, -1, -1, -1): 1}),
    ],
)
def test_a_restart_ends_a_walk_before_a_step(restart_prob, expected):
    g = dgl.graph(([0, 1], [1, 0]))
    traces, eids, _ = random_walk(g, [0] * 4000, length=3, restart_prob=restart_prob, return_eids=True)
    assert shares(traces) == pytest.approx(expected, abs=0.04)
    assert eids.equal(torch.where(traces[:, 1:] < 0, -1, traces[:, :-1]))


def test_node2vec_weighs_the_way_back_and_the_way_out():
    g = dgl.graph(([0, 1, 1, 1, 2], [1, 0, 2, 3, 0]))
    g.edata["w"] = torch.tensor([1.0, 1.0, 3.0, 1.0, 1.0])
    found = shares(node2vec_random_walk(g, [0] * 4000, 0.25, 2, 2, prob="w"))
    assert found == pytest.approx({(0, 1, 0): 4 / 7.5, (0, 1, 2): 3 / 7.5, (0, 1, 3): 0.5 / 7.5}, abs=0.04)


@IDTYPES
def test_pinsage_counts_visits(idtype):
    # From item 0 a traversal reaches each item half the time. From item 1 it reaches item 0 a quarter of the time.
    sampler = pickle.loads(pickle.dumps(PinSAGESampler(shop(idtype), "item", "user", 2, 0.5, 4000, 2, "n")))
    found = sampler([0, 1, 0])
    assert (found.ntypes, found.num_nodes(), found.idtype, found.edata["n"].dtype) == (["item"], 2, idtype, idtype)
    assert [each.tolist() for each in found.edges()] == [[1, 0, 1, 0, 1, 0], [0, 0, 1, 1, 0, 0]]
    of_0, of_1 = [1 / 2 + 5 / 16, 1 / 2 + 3 / 16], [3 / 4 + 11 / 32, 1 / 4 + 5 / 32]
    assert (found.edata["n"] / 4000).tolist() == pytest.approx(of_0 + of_1 + of_0, abs=0.06)


def test_only_the_most_visited_are_neighbours_and_a_tie_goes_to_the_lowest():
    sampler = RandomWalkNeighborSampler(dgl.graph(([0, 3, 2], [3, 2, 1])), 5, 0.0, 7, 2)
    found = sampler([0, 1])
    assert [each.tolist() for each in (*found.edges(), found.edata["weights"])] == [[1, 2], [0, 0], [7, 7]]
    assert sampler([]).num_edges() == sampler([1]).num_edges() == 0


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda g: random_walk(g, [0], length=2), "needs a metapath"),
        (lambda g: random_walk(g["follows"], [0]), "length must be"),
        (lambda g: random_walk(g, [0], metapath=["bought", "follows"]), "cannot go on"),
        (lambda g: random_walk(g, [2], metapath=["sold to"]), "nodes must be below 2"),
        (lambda g: random_walk(g, [0], metapath=["bought"], prob="q"), "prob must name"),
        (lambda g: random_walk(g, [0], metapath=["bought"], prob="p"), "not negative"),
        (lambda g: random_walk(g, [0], metapath=["bought"], restart_prob=1.5), "from 0 to 1"),
        (lambda g: random_walk(g, [0], metapath=["bought"], restart_prob=torch.zeros(2)), "each of 1 steps"),
        (lambda g: node2vec_random_walk(g, [0], 1, 1, 2), "needs a homogeneous graph"),
        (lambda g: node2vec_random_walk(g["follows"], [0], 0, 1, 2), "p must be positive"),
        (lambda g: pack_traces(torch.zeros(2, 3).long(), torch.zeros(2).long()), "a column for each"),
        (lambda g: PinSAGESampler(g, "item", "item", 1, 0.5, 1, 1), "no type of edge"),
        (lambda g: RandomWalkNeighborSampler(g, 1, 0.5, 1, 1, ["bought"]), "must end at"),
    ],
)
def test_misuse(misuse, message):
    g = shop()
    g.edges["bought"].data["p"] = torch.tensor([1.0, -1.0, 1.0])
    with pytest.raises(dgl.DGLError, match=message):
        misuse(g)
