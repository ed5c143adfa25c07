"""Transforms, graphs of points and measures, under DGL and under ours."""

import importlib

import numpy as np
import pytest
import torch
from dgl_programs import block, simple, typed, with_gradients

ID_TYPES = pytest.mark.parametrize("idtype", [torch.int32, torch.int64], ids=str)


def undirected(dgl, size, extra):
    """A ring with so many random chords."""
    ring = torch.arange(size)
    src, dst = (
        torch.cat([ring, torch.randint(size, (extra,))]),
        torch.cat([ring.roll(1), torch.randint(size, (extra,))]),
    )
    return dgl.to_bidirected(dgl.graph((src, dst)))


def in_order(g):
    """A graph's edges and their features, where DGL leaves their order open."""
    src, dst = g.edges()
    order = (src.long() * g.num_dst_nodes() + dst).argsort(stable=True)
    edges = src[order], dst[order], {name: each[order] for name, each in g.edata.items()}
    return g.canonical_etypes, {ntype: (g.num_nodes(ntype), dict(g.nodes[ntype].data)) for ntype in g.ntypes}, edges


def weighted(dgl, idtype=torch.int64):
    g = dgl.to_simple(simple(dgl, idtype), return_counts=None)
    g.edata["w"] = torch.rand(g.num_edges()) / 2
    return g


STRUCTURES = {
    "line": lambda dgl, g: dgl.line_graph(g, shared=True),
    "line-forward": lambda dgl, g: g.line_graph(backtracking=False),
    "line-class": lambda dgl, g: dgl.LineGraph()(g),
    "khop-adj": lambda dgl, g: [dgl.khop_adj(g, k) for k in range(5)],
    "khop-graph": lambda dgl, g: [in_order(dgl.KHopGraph(k)(g)) for k in range(5)],
    "khop-in": lambda dgl, g: [dgl.khop_in_subgraph(g, [3, 5], k) for k in range(3)],
    "khop-out": lambda dgl, g: [g.khop_out_subgraph(4, 2), g.khop_out_subgraph([1], 1, relabel_nodes=False)],
    "compact": lambda dgl, g: dgl.compact_graphs(g.edge_subgraph([6, 4], relabel_nodes=False)),
    "compact-two": lambda dgl, g: dgl.compact_graphs([dgl.in_subgraph(g, 3), dgl.in_subgraph(g, 0)], [5], True, False),
    "merge": lambda dgl, g: dgl.merge([g, dgl.remove_nodes(g, [0, 5]), dgl.remove_nodes(g, [0, 1, 2])]),
    "norm": lambda dgl, g: dgl.norm_by_dst(g),
    "casts": lambda dgl, g: [dgl.to_half(g), dgl.to_float(dgl.to_bfloat16(g)), dgl.to_double(g), g],
    "distances": lambda dgl, g: [dgl.shortest_dist(g, root) for root in (None, 4)],
    "paths": lambda dgl, g: [dgl.shortest_dist(dgl.remove_edges(g, [3]), root, True) for root in (None, 4)],
    "labels": lambda dgl, g: [dgl.double_radius_node_labeling(g, *link) for link in ((0, 2), (4, 1), (3, 5))],
    "walks": lambda dgl, g: dgl.RandomWalkPE(6)(g),
    "tags": lambda dgl, g: dgl.sort_csr_by_tag(g, torch.tensor([1, 0, 2, 1, 0, 0])).ndata["_TAG_OFFSET"],
    "edge-tags": lambda dgl, g: dgl.sort_csc_by_tag(g, torch.arange(9) % 4, "at", "edge").ndata["at"],
    "levi": lambda dgl, g: dgl.ToLevi()(dgl.remove_nodes(g, [5])),
    "simple": lambda dgl, g: dgl.ToSimple(aggregator="sum")(g),
}


@ID_TYPES
@pytest.mark.parametrize("name", STRUCTURES)
def test_a_transform_of_one_type(same, name, idtype):
    same(lambda dgl: STRUCTURES[name](dgl, simple(dgl, idtype)))


METAPATH = [("user", "rates", "item"), ("item", "reaches", "user")]
CLASSES = {
    "loops": lambda dgl: dgl.AddSelfLoop(new_etypes=True),
    "reverse": lambda dgl: dgl.AddReverse(),
    "reverse-copied": lambda dgl: dgl.AddReverse(copy_edata=True),
    "reverse-typed": lambda dgl: dgl.AddReverse(copy_edata=True, sym_new_etype=True),
    "gcn": lambda dgl: dgl.Compose([dgl.GCNNorm(), dgl.GCNNorm("new")]),
    "rows": lambda dgl: dgl.RowFeatNormalizer(True, ["x"], ["w"]),
    "mask": lambda dgl: dgl.FeatMask(0.5, ["x"], ["w"]),
    "shuffle": lambda dgl: dgl.NodeShuffle(),
    "drop-node": lambda dgl: dgl.DropNode(0.3),
    "drop-edge": lambda dgl: dgl.DropEdge(0.4),
    "add-edge": lambda dgl: dgl.AddEdge(0.7),
}


@pytest.mark.parametrize("make", [simple, typed])
@pytest.mark.parametrize("name", CLASSES)
def test_a_class_gives_the_same_graph_from_one_seed(same, name, make):
    same(lambda dgl: (CLASSES[name](dgl)(make(dgl)), repr(CLASSES[name](dgl))))


@pytest.mark.parametrize(
    "program",
    [
        lambda dgl, g: dgl.khop_in_subgraph(g, {"item": [0]}, 2),
        lambda dgl, g: dgl.khop_out_subgraph(g, {"user": [3, 1], "item": []}, 1, store_ids=False),
        lambda dgl, g: dgl.compact_graphs([dgl.in_subgraph(g, {"user": [2]}), g], {"item": [2]}),
        lambda dgl, g: [in_order(dgl.metapath_reachable_graph(g, path)) for path in (METAPATH, ["follows", "rates"])],
        lambda dgl, g: [dgl.AddMetaPaths({"via": METAPATH}, keep)(g) for keep in (False, True)],
        lambda dgl, g: dgl.merge([g, typed(dgl)]),
        lambda dgl, g: dgl.to_heterogeneous(dgl.to_homogeneous(g, ["x"], ["w"]), g.ntypes, g.etypes),
        lambda dgl, g: dgl.to_heterogeneous(dgl.to_homogeneous(g), g.ntypes, g.etypes, metagraph=g.metagraph()),
        lambda dgl, g: dgl.block_to_graph(dgl.to_block(dgl.in_subgraph(g, {"item": [0]}))),
        lambda dgl, g: dgl.block_to_graph(block(dgl)),
    ],
)
def test_a_transform_of_several_types(same, program):
    same(lambda dgl: program(dgl, typed(dgl)))


@ID_TYPES
def test_interleaved_types_are_sorted_out(same, idtype):
    def program(dgl):
        g = simple(dgl, idtype)
        g.ndata["kind"], g.edata["kind"] = torch.tensor([2, 0, 2, 0, 0, 2]), torch.arange(9) % 2
        return dgl.to_heterogeneous(g, ["z", "unused", "a"], ["y", "b"], "kind", "kind")

    same(program)


@ID_TYPES
@pytest.mark.parametrize("name", ["adj_product_graph", "adj_sum_graph"])
def test_products_and_sums_of_graphs_with_gradients(same, name, idtype):
    def program(dgl):
        A = weighted(dgl, idtype)
        B = dgl.reverse(A)

        def combined(a, b):
            A.edata["w"], B.edata["w"] = a, b
            C = dgl.adj_product_graph(A, B, "w") if name == "adj_product_graph" else dgl.adj_sum_graph([A, B], "w")
            structure.append(in_order(C))
            return structure[0][2][2]["w"]

        structure = []
        return with_gradients(combined, torch.rand(A.num_edges()), torch.rand(A.num_edges())), structure

    same(program)


@pytest.mark.parametrize("dist", ["euclidean", "cosine"])
@pytest.mark.parametrize("exclude_self", [False, True])
def test_nearest_neighbours(same, dist, exclude_self):
    def program(dgl):
        x, options = torch.randn(24, 3), {"dist": dist, "exclude_self": exclude_self}
        graphs = [dgl.knn_graph(points, 4, **options) for points in (x, x.reshape(3, 8, 3))]
        graphs.append(dgl.segmented_knn_graph(x, 3, [5, 12, 7], **options))
        pairs = dgl.transforms.functional.knn if hasattr(dgl.transforms, "functional") else dgl.knn
        queried = pairs(2, x, [10, 14], torch.randn(5, 3), [4, 1], dist=dist).reshape(2, 5, 2).sort().values
        return [(g, g.batch_num_nodes(), g.batch_num_edges()) for g in graphs], queried

    same(program)


@pytest.mark.parametrize("count", [20, 520])
@pytest.mark.parametrize(("p", "dims"), [(2, 3), (1, 3), (3, 2), (float("inf"), 3), (1, 6)])
def test_radius_graphs_include_the_radius_itself(same, count, p, dims):
    def program(dgl):
        lattice = torch.randint(7 if dims < 6 else 3, (count, dims)).float()
        lengths = with_gradients(
            lambda x: dgl.radius_graph(x, 1.7, p, True, get_distances=True)[1], lattice.double().normal_()
        )
        return dgl.radius_graph(lattice, 2, p, self_loop=count > 100), lengths

    same(program)


def test_farthest_points(same):
    def program(dgl):
        geometry = importlib.import_module(f"{dgl.__name__}.geometry")
        return [geometry.farthest_point_sampler(torch.rand(3, 50, 3), 9, start) for start in (None, 49)]

    same(program)


def test_the_largest_eigenvalue_of_each_graph_of_a_batch(same):
    def program(dgl):
        graphs = [undirected(dgl, 7, 3), undirected(dgl, 300, 200), undirected(dgl, 30, 9)]
        return torch.tensor(dgl.laplacian_lambda_max(dgl.batch(graphs)))

    same(lambda dgl: program(dgl).float())


def test_positional_encodings_up_to_their_signs(same):
    def program(dgl):
        g = undirected(dgl, 9, 5)
        g.edata["w"] = torch.rand(g.num_edges(), 1)
        vectors, values = dgl.lap_pe(g, 11, padding=True, return_eigval=True)
        singular = dgl.svd_pe(g, 11, padding=True, random_flip=False), dgl.svd_pe(undirected(dgl, 250, 500), 3).abs()
        walks = dgl.random_walk_pe(g, 5, "w"), dgl.random_walk_pe(undirected(dgl, 900, 50), 7)
        return vectors.abs(), values.nan_to_num(-1), singular[0], singular[1].round(decimals=1).mean(), walks

    same(program)


@pytest.mark.parametrize("options", [{"eps": 0.01}, {"avg_degree": 2}])
@pytest.mark.parametrize("name", ["PPR", "HeatKernel", "GDC"])
def test_diffused_graphs(same, name, options):
    first = [[0.5, 0.3, 0.2]] if name == "GDC" else []
    same(lambda dgl: getattr(dgl, name)(*first, **options)(weighted(dgl)))


@pytest.mark.parametrize("eweight_name", [None, "w"])
@pytest.mark.parametrize("op", ["raw", "rw", "gcn", "ppr"])
def test_diffused_features(same, op, eweight_name):
    same(lambda dgl: dgl.SIGNDiffusion(3, "x", "out", eweight_name, op)(weighted(dgl).add_self_loop()))


@pytest.mark.parametrize("hops", [0, 1, 3])
def test_parts_with_their_halos(same, hops):
    def program(dgl):
        g = dgl.graph((torch.randint(40, (70,)), torch.randint(40, (70,))), num_nodes=40)
        return dgl.partition_graph_with_halo(g, torch.arange(40) * 7 % 3, hops)

    same(program)


@pytest.mark.parametrize(
    "name",
    [
        *("node_homophily", "edge_homophily", "linkx_homophily", "adjusted_homophily"),
        *("edge_label_informativeness", "node_label_informativeness"),
    ],
)
def test_measures(same, name):
    def program(dgl):
        g = dgl.graph((src := torch.randint(60, (150,)), (src + torch.randint(9, (150,))) % 60), num_nodes=63)
        return torch.tensor(np.float32(getattr(dgl, name)(g, torch.arange(63) // 16)))

    same(program)
