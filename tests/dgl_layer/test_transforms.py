"""Transforms against plain references, on the paths that large graphs take and where DGL differs."""

import itertools
import math
import pickle

import pytest
import torch
from dgl_programs import assert_same, block, plain, simple, typed

import tilesparse.dgl as dgl
from tilesparse.dgl.base import DGLWarning
from tilesparse.dgl.transforms import diffusion, points, walks


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random_graph(nodes, edges):
    return dgl.graph((torch.randint(nodes, (edges,)), torch.randint(nodes, (edges,))), num_nodes=nodes)


def ring(size, chords=0):
    ids = torch.arange(size)
    return dgl.to_bidirected(dgl.merge([dgl.graph((ids, ids.roll(1))), random_graph(size, chords)]))


def dense(g, name=None):
    """Rows are sources."""
    weights = torch.ones(g.num_edges()) if name is None else g.edata[name]
    return torch.zeros(g.num_nodes(), g.num_nodes()).double().index_put(g.edges(), weights.double(), accumulate=True)


def laplacian(g):
    factors = g.in_degrees().double().clamp(min=1).rsqrt()
    return torch.eye(g.num_nodes()) - factors[:, None] * dense(g) * factors


def pairs(g):
    return list(zip(*(ids.tolist() for ids in g.edges()), strict=True))


@pytest.mark.parametrize("backtracking", [False, True])
def test_a_line_graph_joins_consecutive_edges(backtracking):
    g = random_graph(8, 40)
    expected = [
        (i, j)
        for (i, (u, v)), (j, (start, w)) in itertools.product(enumerate(pairs(g)), repeat=2)
        if i != j and v == start and (backtracking or u != w)
    ]
    assert pairs(dgl.line_graph(g, backtracking)) == expected


def test_khop_subgraphs_hold_what_is_within_reach():
    g = random_graph(60, 80)
    near = torch.linalg.matrix_power(dense(g) + torch.eye(60), 3)
    for subgraph, reach in ((dgl.khop_out_subgraph, near), (dgl.khop_in_subgraph, near.T)):
        made, seeds = subgraph(g, [9, 4, 9], 3)
        assert made.ndata[dgl.NID].tolist() == reach[[4, 9]].sum(0).nonzero()[:, 0].tolist()
        assert made.ndata[dgl.NID][seeds].tolist() == [9, 4, 9]


def test_a_khop_graph_does_not_list_dead_ends():
    layers = torch.arange(40).repeat_interleave(4)  # 4**40 paths, none of them long enough
    g = dgl.graph((torch.cat([layers, torch.tensor([41])]), torch.cat([layers + 1, torch.tensor([41])])))
    assert pairs(dgl.khop_graph(g, 41)) == [(41, 41)]


@pytest.mark.parametrize("nodes", [10, 100_000])
def test_compacted_nodes_come_by_first_appearance(nodes):
    made = dgl.compact_graphs(dgl.graph(([7, 2, 7], [9, 7, 4]), num_nodes=nodes), [4, 4, 0], copy_ndata=False)
    assert (made.ndata[dgl.NID].tolist(), pairs(made)) == ([4, 0, 7, 2, 9], [(2, 4), (3, 2), (2, 0)])


def test_edges_that_are_not_reversed_get_their_ids_too():
    made = dgl.add_reverse_edges(typed(dgl), copy_edata=True, ignore_bipartite=True)
    assert made.edges["rates"].data[dgl.EID].tolist() == [0, 1, 2, 3]


def test_counts_of_paths_are_exact_beyond_float32():
    g = dgl.graph(([0] * 3, [0] * 3))
    assert dgl.khop_adj(g, 30).item() == torch.tensor(float(3**30)).item()


def test_shortest_paths_are_paths_of_that_length():
    g = random_graph(25, 50)
    distances, paths = dgl.shortest_dist(g, return_paths=True)
    within = torch.stack([torch.linalg.matrix_power(dense(g) + torch.eye(25), k) > 0 for k in range(25)])
    assert distances.equal(torch.where(within[-1], (~within).sum(0), -1))
    for start, end in (distances > 0).nonzero().tolist():
        src, dst = g.find_edges(paths[start, end, : distances[start, end]])
        assert [*src.tolist(), end] == [start, *dst.tolist()]
    assert (paths >= 0).sum(-1).equal(distances.clamp(min=0))


def test_a_path_to_one_end_of_a_link_avoids_the_other():
    g = dgl.graph(([0, 1, 2, 2, 3], [1, 4, 0, 3, 1]), num_nodes=6)  # Node 4 hangs on 1, and 5 is alone.
    assert dgl.double_radius_node_labeling(g, 0, 1).tolist() == [1, 1, 3, 3, 0, 0]


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, math.inf])
@pytest.mark.parametrize("self_loop", [False, True])
def test_radius_graphs_by_search_and_by_blocks(monkeypatch, p, self_loop):
    monkeypatch.setattr(points, "_PAIRS_AT_ONCE", 20_000)
    monkeypatch.setattr(points, "_POINTS_TO_SCAN", 0)
    x = torch.randint(9, (300, 3)).float()
    is_near = torch.cdist(x, x, p, "donot_use_mm_for_euclid_dist") <= 2
    expected = is_near.fill_diagonal_(self_loop).nonzero().T
    assert torch.stack(dgl.radius_graph(x, 2, p, self_loop).edges()).equal(expected)


@pytest.mark.parametrize("exclude_self", [False, True])
def test_ties_among_neighbours_go_to_the_lowest_id_by_ranking_and_by_search(exclude_self):
    x = torch.randint(3, (40, 2)).float()
    alone, batched = (dgl.knn_graph(each, 6, exclude_self=exclude_self) for each in (x, x.expand(2, 40, 2)))
    assert pairs(alone) == pairs(batched)[:240]


def test_the_smallest_cloud_limits_k_but_an_empty_one_does_not():
    x = torch.tensor([[0.0], [1.0], [5.0], [6.0], [9.0]])
    with pytest.warns(DGLWarning, match="k becomes 1"):
        g = dgl.segmented_knn_graph(x, 2, [2, 0, 3], exclude_self=True)
    assert pairs(g) == [(1, 0), (0, 1), (3, 2), (2, 3), (3, 4)]
    assert g.batch_num_edges().tolist() == [2, 0, 3]


def test_the_cosine_takes_a_zero_vector():
    x = torch.tensor([[0.0, 0.0], [1.0, 0.0], [9.0, 1.0], [0.0, 1.0], [1.0, 9.0]])
    assert pairs(dgl.knn_graph(x, 1, "nn-descent", "cosine", exclude_self=True))[1:] == [(2, 1), (1, 2), (4, 3), (3, 4)]


@pytest.mark.parametrize("sizes", [[300], [250, 40, 3], [30] * 9, [20]], ids=str)
def test_lap_pe_finds_the_lowest_eigenvectors_of_all_components(sizes):
    g = dgl.add_nodes(dgl.batch([ring(size, size) for size in sizes]), 2)
    vectors, values = (each.double() for each in dgl.lap_pe(g, 5, return_eigval=True))
    close = {"atol": 1e-5, "rtol": 0}
    torch.testing.assert_close(values, torch.linalg.eigvalsh(laplacian(g))[1:6], **close)
    torch.testing.assert_close(laplacian(g) @ vectors, vectors * values, **close)
    torch.testing.assert_close(vectors.T @ vectors, torch.eye(5).double(), **close)


def test_the_largest_eigenvalues_of_tiny_and_of_looped_graphs():
    loops = dgl.graph((torch.arange(300), torch.arange(300)))
    graphs = [dgl.graph(([], []), num_nodes=1), dgl.graph(([0, 1], [1, 0])), ring(3), loops, ring(300)]
    assert dgl.laplacian_lambda_max(dgl.batch(graphs)) == pytest.approx([1, 2, 1.5, 0, 2], abs=1e-6)


def test_svd_pe_factors_the_best_approximation_of_a_large_graph():
    g = random_graph(260, 1500)
    left, right = dgl.svd_pe(g, 3, random_flip=False).double().chunk(2, 1)
    u, values, v = torch.linalg.svd(dense(g))
    torch.testing.assert_close(left @ right.T, u[:, :3] * values[:3] @ v[:3], atol=1e-4, rtol=0)


@pytest.mark.parametrize("steps", [1, 4, 5])
@pytest.mark.parametrize(("nodes", "edges"), [(12, 40), (420, 680)])
def test_random_walks_add_the_weights_of_parallel_edges(monkeypatch, nodes, edges, steps):
    monkeypatch.setattr(walks, "_ENTRIES_AT_ONCE", 1000)
    g = dgl.add_reverse_edges(random_graph(nodes, edges // 2), exclude_self=False)
    g.edata["w"] = torch.rand(g.num_edges())
    transition = torch.nn.functional.normalize(dense(g, "w"), p=1)
    expected = torch.stack([torch.linalg.matrix_power(transition, k + 1).diagonal() for k in range(steps)], 1)
    torch.testing.assert_close(dgl.random_walk_pe(g, steps, "w"), expected.float())


@pytest.mark.parametrize("is_normalised", [False, True])
@pytest.mark.parametrize("options", [{"eps": 0.02}, {"avg_degree": 3}])
@pytest.mark.parametrize("name", ["PPR", "HeatKernel", "GDC"])
def test_a_diffusion_by_series_is_the_dense_one_with_its_gradient(monkeypatch, name, options, is_normalised):
    g = random_graph(70, 300)
    weights = torch.rand(300, dtype=torch.float64, requires_grad=True)
    g.edata["w"] = weights
    g = dgl.GCNNorm()(g) if is_normalised else g
    transform, results = getattr(dgl, name)(*([[0.5, 0.3, -0.2]] if name == "GDC" else []), **options), []
    for limit in (0, 100):
        monkeypatch.setattr(diffusion, "_DENSE_NODES", limit)
        made = transform(g)
        results.append([plain(made), torch.autograd.grad(made.edata["w"].square().sum(), weights, retain_graph=True)])
    assert_same(*results)


def test_a_diffusion_makes_no_edges_of_weight_zero_to_reach_its_degree():
    made = dgl.GDC([1, 0.5], avg_degree=3)(dgl.graph(([0, 0], [1, 1]), num_nodes=4))
    assert pairs(made) == [(0, 0), (0, 1), (1, 1), (2, 2), (3, 3)]
    assert made.edata["w"].tolist() == [1] * 5


def communities(count, size):
    """Dense groups with few edges between them, under shuffled ids."""
    g = dgl.merge([dgl.batch([ring(size, 3 * size) for _ in range(count)]), random_graph(count * size, 2 * count)])
    return dgl.reorder_graph(g, "custom", permute_config={"nodes_perm": torch.randperm(count * size)})


def test_parts_are_equal_and_cut_few_edges():
    g = communities(12, 50)
    parts = dgl.metis_partition_assignment(g, 4)
    assert parts.bincount().tolist() == [150] * 4
    assert dgl.edge_homophily(g, parts) > 0.95
    assert parts[dgl.reorder_graph(g, "metis", permute_config={"k": 4}).ndata[dgl.NID]].equal(parts.sort().values)


def test_parts_balance_labels_and_edges():
    g = dgl.batch([ring(300), ring(100, 900)])
    labels = (torch.arange(400) < 40).long()
    parts = dgl.metis_partition_assignment(g, 4, balance_ntypes=labels)
    assert (parts * 2 + labels).bincount().tolist() == [90, 10] * 4
    loads = dgl.metis_partition_assignment(g, 4, balance_edges=True).bincount(g.in_degrees() + 1)
    assert loads.max() - loads.min() <= 2 * (g.in_degrees().max() + 1)


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64], ids=str)
def test_reshuffled_parts_lead_back_to_the_graph(idtype):
    g, inner_nodes, inner_edges = communities(3, 20).astype(idtype), [], []
    for part in dgl.metis_partition(g, 3, 2, reshuffle=True).values():
        assert g.find_edges(part.edata["orig_id"])[0].equal(part.ndata["orig_id"][part.edges()[0]])
        assert g.find_edges(part.edata["orig_id"])[1].equal(part.ndata["orig_id"][part.edges()[1]])
        inner_nodes += part.ndata[dgl.NID][part.ndata["inner_node"].bool()].tolist()
        inner_edges += part.edata[dgl.EID][part.edata["inner_edge"].bool()].tolist()
    assert (inner_nodes, inner_edges) == (list(range(60)), list(range(g.num_edges())))


def test_an_order_by_tag_keeps_edge_ids_and_survives_copies():
    g = dgl.graph(([0, 1, 0, 0], [1, 0, 2, 0]))
    made = dgl.sort_csr_by_tag(g, torch.tensor([1, 1, 0]))
    assert pairs(made) == pairs(g)
    assert made.ndata["_TAG_OFFSET"].tolist() == [[0, 1, 3], [0, 0, 1], [0, 0, 0]]
    assert "_TAG_OFFSET" not in g.ndata
    for copy in (made, made.int(), pickle.loads(pickle.dumps(made)), dgl.sort_csc_by_tag(made, [0, 0, 0])):
        assert copy._relation().orders["out"].tolist() == [2, 0, 3, 1]
    assert made.reverse()._relation().orders["in"].tolist() == [2, 0, 3, 1]


def test_a_matching_takes_the_heavy_edges_and_no_loop():
    g = dgl.graph(([0, 1, 1, 2, 2, 3, 4], [1, 0, 2, 1, 3, 2, 4]), idtype=torch.int32)
    weights = torch.tensor([5.0, 5, 1, 1, 4, 4, 9])
    assert dgl.geometry.neighbor_matching(g, weights, relabel_idx=False).tolist() == [0, 0, 2, 2, 4]
    assert dgl.geometry.neighbor_matching(g, weights[:, None]).tolist() == [0, 0, 1, 1, 2]
    assert not g.edata


@pytest.mark.parametrize("transform", [dgl.FeatMask(1, ["x"]), dgl.RowFeatNormalizer(False, ["x"])], ids=repr)
def test_a_feature_is_replaced_and_not_overwritten(transform):
    g = simple(dgl)
    g.ndata["x"] = given = torch.ones(6, 3)
    assert transform(g) is g
    assert (g.ndata["x"] < 1).all()
    assert (given == 1).all()


def test_half_weights_are_summed_in_float32():
    g = dgl.graph(([0] * 4, [0] * 4))
    g.edata["w"] = torch.full((4,), 60_000.0).half()
    assert dgl.GCNNorm()(g).edata["w"].equal(torch.full((4,), 0.25).half())


def test_merge_keeps_a_feature_that_only_a_later_graph_has():
    later = dgl.graph(([2], [0]))
    later.edata["w"] = torch.ones(1)
    assert dgl.merge([dgl.graph(([0], [1])), later]).edata["w"].tolist() == [0, 1]


@pytest.mark.parametrize("measure", [dgl.edge_label_informativeness, dgl.node_label_informativeness])
def test_an_unused_class_changes_no_informativeness(measure):
    g, labels = ring(30, 5), torch.arange(30) // 10
    assert measure(g, 2 * labels) == pytest.approx(measure(g, labels), abs=1e-4)


@pytest.mark.parametrize("nodes", [0, 3, 250])
@pytest.mark.parametrize(
    "transform",
    [
        *(dgl.KHopGraph(3), dgl.AddReverse(), dgl.GCNNorm(), dgl.DropEdge(), dgl.AddEdge(), dgl.NodeShuffle()),
        *(dgl.RandomWalkPE(3), dgl.LapPE(3, padding=True), dgl.SVDPE(3, padding=True), dgl.PPR(), dgl.HeatKernel()),
        *(dgl.ToLevi(), dgl.AddMetaPaths({"twice": ["_E", "_E"]})),
    ],
    ids=repr,
)
def test_a_graph_without_edges_keeps_its_nodes(transform, nodes):
    made = transform(dgl.graph(([], []), num_nodes=nodes, idtype=torch.int32))
    assert (made.num_nodes(), made.idtype) == (nodes, torch.int32)


X = torch.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (lambda g: dgl.knn_graph(X, 0), "k must be"),
        (lambda g: dgl.knn_graph(X, 1, "ball-tree"), "algorithm"),
        (lambda g: dgl.knn_graph(X / 0, 1), "finite"),
        (lambda g: dgl.segmented_knn_graph(X, 1, [2, 1]), "add up"),
        (lambda g: dgl.knn(1, X, [4, 0], X, [2, 2]), "must have points"),
        (lambda g: dgl.radius_graph(X, 0), "positive"),
        (lambda g: dgl.radius_graph(X / 0, 1), "finite"),
        (lambda g: dgl.geometry.farthest_point_sampler(X[None], 5), "npoints"),
        (lambda g: dgl.geometry.farthest_point_sampler(X[None], 2, 4), "start_idx"),
        (lambda g: dgl.line_graph(typed(dgl)), "homogeneous"),
        (lambda g: dgl.khop_graph(g, -1), "k must be"),
        (lambda g: dgl.khop_in_subgraph(g, 6, 1), "below 6"),
        (lambda g: dgl.shortest_dist(g, 6), "below 6"),
        (lambda g: dgl.lap_pe(g, 6), "padding"),
        (lambda g: dgl.svd_pe(g, 7), "padding"),
        (lambda g: dgl.metapath_reachable_graph(typed(dgl), ["rates", "rates"]), "metapath"),
        (lambda g: dgl.adj_product_graph(g, ring(3), "w"), "as many destinations"),
        (lambda g: dgl.adj_sum_graph([g, g], "absent"), "no feature"),
        (lambda g: dgl.compact_graphs([g, ring(3)]), "numbers of nodes"),
        (lambda g: dgl.compact_graphs(block(dgl)), "blocks"),
        (lambda g: dgl.merge([g, typed(dgl)]), "same types"),
        (lambda g: dgl.to_heterogeneous(dgl.to_homogeneous(typed(dgl)), ["a"], ["b"]), "below 1"),
        (lambda g: dgl.sort_csr_by_tag(g, [0, 1]), "6 items"),
        (lambda g: dgl.sort_csc_by_tag(g, [-1] * 6), "negative"),
        (lambda g: dgl.reorder_graph(g, "metis"), "'k'"),
        (lambda g: dgl.AddReverse()(dgl.AddMetaPaths({"rev_rates": ["reaches"]})(typed(dgl))), "already"),
        (lambda g: dgl.DropEdge(1.5), "from 0 to 1"),
        (lambda g: dgl.node_homophily(g, torch.zeros(5)), "6 nodes"),
    ],
)
def test_misuse_is_refused_in_dgls_words(program, words):
    with pytest.raises(dgl.DGLError, match=words):
        program(simple(dgl))


def test_shuffled_features_do_not_follow_a_later_write_to_the_given_ones():
    g = dgl.graph(([0], [3]))
    g.ndata["x"] = torch.arange(4)
    made = dgl.NodeShuffle()(g)
    assert g.ndata["x"].tolist() == [0, 1, 2, 3]
    g.ndata["x"].zero_()
    assert sorted(made.ndata["x"].tolist()) == [0, 1, 2, 3]
