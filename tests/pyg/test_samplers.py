"""The walks and samplers of pyg_lib, torch_cluster and torch_sparse: their layouts, by cases worked by hand."""

from collections import Counter

import pytest

torch = pytest.importorskip("torch")

from tilesparse.pyg.pyg_lib import sampler  # noqa: E402
from tilesparse.pyg.torch_cluster.rw import random_walk  # noqa: E402
from tilesparse.pyg.torch_cluster.sampler import neighbor_sampler  # noqa: E402
from tilesparse.pyg.torch_sparse import samplers  # noqa: E402

T = torch.tensor
OPS = torch.ops.tilesparse
GRAPH = T([0, 2, 3, 5, 5]), T([2, 1, 3, 1, 0])  # 0: 2, 1;  1: 3;  2: 1, 0;  3 has none
FULL = torch.arange(0, 401, 20), torch.arange(20).repeat(20)
# The authors of two papers, and the papers of three authors.
WROTE, BY = ("author", "wrote", "paper"), ("paper", "by", "author")
POINTERS = {"paper__by__author": T([0, 1, 2, 4]), "author__wrote__paper": T([0, 2, 4])}
INDICES = {"paper__by__author": T([1, 0, 0, 1]), "author__wrote__paper": T([2, 1, 0, 2])}
LIBRARY = ["author", "paper", "venue"], [WROTE, BY], POINTERS, INDICES, {"paper": T([0])}


def listed(result):
    if isinstance(result, dict):
        return {key: listed(each) for key, each in result.items()}
    return list(map(listed, result)) if isinstance(result, tuple) else getattr(result, "tolist", lambda: result)()


def by_relation(wrote, by):
    return {"author__wrote__paper": wrote, "paper__by__author": by}


@pytest.mark.parametrize("sample", [sampler.neighbor_sample, OPS.pyg_neighbor_sample])
def test_pyg_lib_gives_rows_columns_nodes_edges_and_counts(sample):
    row, col, rest = [0, 0, 1, 1, 2], [1, 2, 2, 0, 3], [[1, 2, 1], [2, 3]]
    assert listed(sample(*GRAPH, T([0]), [-1, 2])) == [row, col, [0, 2, 1, 3], [0, 1, 3, 4, 2], *rest]
    found = sample(*GRAPH, T([0]), [5, 5], csc=True, return_edge_id=False, temporal_strategy="last")
    assert listed(found) == [col, row, [0, 2, 1, 3], None, *rest]


def test_pyg_lib_pairs_each_node_with_its_seed_and_follows_times_and_weights():
    times = {"edge_time": T([1, 5, 2, 3, 4]), "seed_time": T([4, 9]), "temporal_strategy": "last", "disjoint": True}
    found = sampler.neighbor_sample(*GRAPH, T([0, 0]), [1], **times)
    assert listed(found)[2:4] == [[[0, 0], [1, 0], [0, 2], [1, 1]], [0, 1]]
    found = sampler.neighbor_sample(*GRAPH, T([2]), [2], node_time=T([7, 1, 3, 0]), disjoint=True)
    assert found[3].tolist() == [3]
    weights = T([0.0, 1, 1, 0, 1], requires_grad=True)
    assert sampler.neighbor_sample(*GRAPH, T([0, 2]), [1], edge_weight=weights)[3].tolist() == [1, 4]


def test_pyg_lib_samples_a_graph_with_types_by_rows_or_by_columns():
    row, col, edge_id = by_relation([0, 0], [0, 0, 1]), by_relation([0, 1], [0, 1, 0]), by_relation([0, 1], [2, 3, 1])
    nodes = {"paper": [0, 1], "author": [2, 1], "venue": []}
    counts = {"paper": [1, 0, 1], "author": [0, 2, 0], "venue": [0, 0, 0]}, by_relation([2, 0], [0, 3])
    found = OPS.pyg_hetero_neighbor_sample(*LIBRARY, by_relation([-1, -1], [2, 2]), csc=True)
    assert listed(found) == [col, row, nodes, edge_id, *counts]

    kinds = {WROTE[::-1]: "author__wrote__paper", BY[::-1]: "paper__by__author"}
    pointers, indices, *expected = (
        {kind: each[name] for kind, name in kinds.items()} for each in (POINTERS, INDICES, row, col)
    )
    found = sampler.hetero_neighbor_sample(
        pointers, indices, LIBRARY[4], {kind: [2, 2] for kind in kinds}, disjoint=True
    )
    assert listed(found)[:3] == [*expected, {"paper": [[0, 0], [0, 1]], "author": [[0, 2], [0, 1]]}]


def test_pyg_lib_induces_a_subgraph_in_the_graphs_integer_type():
    found = sampler.subgraph(*(each.int() for each in GRAPH), T([2, 3, 0], dtype=torch.int32))
    assert listed(found) == [[0, 1, 1, 2], [2, 0], [4, 0]]
    assert {each.dtype for each in found} == {torch.int32}
    assert listed(OPS.pyg_subgraph(*GRAPH, T([3]), False)) == [[0, 0], [], None]


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_functions_can_be_scripted_with_their_defaults():
    script = torch.jit.script
    assert script(sampler.neighbor_sample)(*GRAPH, T([0]), [2])[2].tolist() == [0, 2, 1]
    assert listed(script(sampler.subgraph)(*GRAPH, T([1, 3]))) == [[0, 1, 1], [1], [2]]
    assert script(sampler.random_walk)(*GRAPH, T([1]), 1).tolist() == [[1, 3]]
    assert script(neighbor_sampler)(T([2]), GRAPH[0], 1.0).tolist() == [3, 4]


def test_every_walk_stays_at_a_dead_end():
    assert OPS.pyg_random_walk(*GRAPH, T([1]), 2, 0.5, 2.0).tolist() == [[1, 3, 3]]
    assert OPS.torch_sparse_random_walk(*GRAPH, T([1]), 2).tolist() == [[1, 3, 3]]
    assert listed(OPS.torch_cluster_random_walk(*GRAPH, T([1]), 2, 1.0, 1.0)) == [[[1, 3, 3]], [[2, -1]]]


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_torch_cluster_walks_a_list_of_edges_and_numbers_them_as_sorted():
    for walk in random_walk, torch.jit.script(random_walk):
        found = walk(T([2, 0, 1]), T([3, 1, 2]), T([0, 4]), 3, return_edge_indices=True)
        assert listed(found) == [[[0, 1, 2, 3], [4] * 4], [[0, 1, 2], [-1] * 3]]
    with pytest.raises(IndexError, match="row must be from 0 and below 2"):
        random_walk(T([2]), T([0]), T([0]), 1, num_nodes=2)


@pytest.mark.parametrize(("size", "counts"), [(3, [3, 2]), (0.3, [3, 1]), (1, [10, 2])])
def test_torch_cluster_draws_a_number_or_a_share_of_each_row(size, counts):
    found = neighbor_sampler(T([2, 1, 0]), T([0, 2, 2, 12]), size).tolist()
    assert len(set(found)) == len(found)
    assert [2 <= edge < 12 for edge in found] == [True] * counts[0] + [False] * counts[1]


def test_torch_sparse_gives_the_edges_drawn_or_all_between_the_nodes():
    sample = OPS.torch_sparse_neighbor_sample
    assert listed(sample(*GRAPH, T([0]), [-1], False, True)) == [[0, 2, 1], [1, 2], [0, 0], [0, 1]]
    assert listed(sample(*GRAPH, T([0]), [-1], False, False)) == [[0, 2, 1], [1, 2, 2, 0], [0, 0, 1, 1], [0, 1, 3, 4]]
    found = OPS.torch_sparse_hetero_neighbor_sample(*LIBRARY, by_relation([2, 2], [2, 2]), 1, False, False)
    nodes = {"paper": [0], "author": [2, 1], "venue": []}
    assert listed(found) == [
        nodes,
        by_relation([0, 1], [0, 0]),
        by_relation([0, 0], [0, 1]),
        by_relation([0, 1], [2, 1]),
    ]


def test_torch_sparse_leaves_out_later_nodes_in_any_order():
    times = {"paper": T([5, 6]), "author": T([0, 5, 9])}
    found = OPS.torch_sparse_hetero_temporal_neighbor_sample(
        *LIBRARY, by_relation([1, 1], [1, 1]), times, 2, False, True
    )
    assert listed(found)[::3] == [{"paper": [0], "author": [1], "venue": []}, by_relation([1], [1])]


def test_an_ego_graph_has_sorted_nodes_and_all_of_a_short_row():
    found = OPS.torch_sparse_ego_k_hop_sample_adj(*GRAPH, T([2, 1]), 1, 2, True)
    assert listed(found) == [[0, 2, 2, 4, 5, 5], [2, 1, 1, 0, 4], [0, 1, 2, 1, 3], [0, 1, 3, 4, 2], [0, 3, 5], [2, 3]]
    with pytest.raises(IndexError, match=r"start\[0\] is 5"):
        samplers.ego_k_hop_sample_adj(*GRAPH, T([5, 0]), 1, 2, False)


def test_hgt_draws_by_the_square_of_the_budget():
    torch.manual_seed(0)
    counts, start = Counter(), {"paper": T([0, 1])}
    for _ in range(300):  # Author 2 has a budget of 1, and the others of 1/2.
        found = samplers.hgt_sample(POINTERS, INDICES, start, {"paper": [0], "author": [1], "venue": [1]}, 1)
        counts[found[0]["author"].item()] += 1
        if found[0]["author"].item() == 2:
            ends = by_relation([0, 0], [0, 1]), by_relation([0, 1], [0, 0])
            assert listed(found) == [{"paper": [0, 1], "author": [2]}, *ends, by_relation([0, 3], [2, 3])]
    assert 175 < counts[2] < 225
    assert min(counts[0], counts[1]) > 30


def draw_all(_=None):
    start = torch.arange(20).repeat(30)
    return listed((sampler.neighbor_sample(*FULL, start, [15])[3], sampler.random_walk(*FULL, start, 20)))


def test_draws_follow_the_seed_of_pytorch():
    torch.manual_seed(3)
    first, second = draw_all(), draw_all()
    torch.manual_seed(3)
    assert draw_all() == first
    assert first[0] != second[0]
    assert first[1] != second[1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_draw_differently_and_repeatably():
    draw_all()
    loader = torch.utils.data.DataLoader([0, 1], num_workers=2, collate_fn=draw_all, multiprocessing_context="fork")
    torch.manual_seed(0)
    first = list(loader)
    torch.manual_seed(0)
    assert list(loader) == first
    assert first[0] != first[1]
