"""Making, asking and changing graphs: the same programs under DGL and under ours."""

import copy
import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from dgl_programs import block, simple, typed


def ids(*numbers):
    return torch.tensor(numbers)


def batched(dgl):
    empty = dgl.graph(([], []), num_nodes=2)
    empty.ndata["x"] = torch.randn(2, 3)
    return dgl.batch([simple(dgl), empty, simple(dgl)])


def counts(g):
    return (
        g,
        g.batch_size,
        [g.batch_num_nodes(each) for each in g.ntypes],
        [*map(g.batch_num_edges, g.canonical_etypes)],
    )


def through_networkx(dgl):
    made = dgl.to_networkx(simple(dgl), ["x"], ["w"])
    mixed = typed(dgl).to_networkx(["x"])
    lists = [[*each.nodes(data=True), *each.edges(data=True)] for each in (made, mixed)]
    return (
        lists,
        dgl.from_networkx(made, ["x"], ["w"], "id"),
        dgl.from_networkx(nx.Graph([("c", "a"), ("b", "c"), ("b", "b")])),
    )


def scoped(dgl):
    g = simple(dgl)
    with g.local_scope():
        g.ndata["x"], g.edata["more"] = g.ndata.pop("x") + 1, torch.ones(9)
        inside = dict(g.ndata), dict(g.edata)
    other = g.local_var()
    del other.ndata["x"]
    return inside, g, other


def sliced(dgl):
    g = typed(dgl)
    g["rates"].srcdata["y"], g.edges["follows"].data["z"] = torch.ones(4), torch.ones(4)
    return g, g["follows"], g["user", :, "item"], g.ndata["y"], g.edata["z"], g.srctypes, g["rates"].dsttypes


def edited(dgl):
    g = dgl.DGLGraph()
    g.add_nodes(3, {"x": torch.randn(3, 2)})
    g.add_edges([0, 4, 2], 1, {"w": torch.randn(3)})
    g.add_edges(2, [0, 3])
    first = g.clone()
    g.remove_nodes(ids(3), store_ids=True)
    g.remove_edges([1])
    return first, g


def asked(dgl, idtype):
    g = simple(dgl, idtype)
    some = torch.tensor([2, 5, 0], dtype=idtype)
    return {
        "degrees": [g.in_degrees(), g.out_degrees(), g.in_degrees(2), g.out_degrees(some), g.in_degrees([1, 1])],
        "edges": [g.edges(), g.edges("all"), g.edges(form="eid"), g.nodes(), g.find_edges(some), g.find_edges(3)],
        "incident": [
            g.in_edges(some, "all"),
            g.out_edges(some),
            g.in_edges(2, form="eid"),
            g.predecessors(0),
            g.successors(3),
        ],
        "ids": [
            g.edge_ids(3, 1),
            g.edge_ids([1, 2], [3, 2]),
            g.edge_ids(1, [2, 3]),
            g.edge_ids([0, 4], [2, 3], return_uv=True),
        ],
        "has": [g.has_nodes(5), g.has_nodes([0, 6]), g.has_edges_between(0, 2), g.has_edges_between([0, 2], [2, 1])],
        "kind": [g.is_multigraph, g.is_homogeneous, g.number_of_nodes(), g.num_src_nodes(), repr(g), str(g.device)],
    }


def in_formats(dgl):
    g = simple(dgl)
    only = g.formats(["csc", "csr"])
    found = [g.formats(), only.formats(), only.in_degrees(), g.int(), g.int().long(), g.to("cpu")]
    g.create_formats_()
    return found, g.formats()


def every_neighbour(dgl):
    """DGL promises no order of the edges."""
    g, fanouts = simple(dgl), {"follows": -1, "reaches": 0, "rates": 1}
    parts = [g.sample_neighbors([3, 2], -1), dgl.sampling.sample_neighbors(g, [0], 5, "out", copy_ndata=False)]
    parts.append(typed(dgl).sample_neighbors({"user": [2]}, fanouts)["follows"])
    return [each.edge_subgraph(each.edata[dgl.EID].argsort(), relabel_nodes=False, store_ids=False) for each in parts]


SCIPY = sp.csr_matrix(np.array([[0, 2.0, 3], [0, 0, 0], [4, 0, 5]]))
PROGRAMS = {
    "pairs": lambda dgl: [dgl.graph([(0, 1), (3, 1)]), dgl.graph((np.array([1]), np.array([0]))), dgl.graph(([], []))],
    "compressed": lambda dgl: [
        dgl.graph((form, ([0, 2, 2, 3], [1, 0, 1], eids))) for form in ("csr", "csc") for eids in ([], [2, 0, 1])
    ],
    "idtypes": lambda dgl: [dgl.graph((ids(0).int(), ids(2).int())), dgl.graph((ids(0), ids(2)), idtype=torch.int32)],
    "types": lambda dgl: [
        g := typed(dgl),
        repr(g),
        g.etypes,
        g.num_nodes(),
        g.num_edges(),
        g.to_canonical_etype("rates"),
        g.get_ntype_id("user"),
        g.in_degrees(etype="rates"),
        sorted(g.metagraph().edges),
    ],
    "blocks": lambda dgl: [
        b := block(dgl),
        repr(b),
        b.num_nodes(),
        b.dstnodes(),
        dgl.create_block({("a", "e", "a"): ([0], [2]), ("b", "f", "a"): ([1], [0])}),
    ],
    "scipy": lambda dgl: [
        dgl.from_scipy(SCIPY, "w"),
        dgl.bipartite_from_scipy(SCIPY[:2].tocoo(), "a", "e", "b", idtype=torch.int32),
    ],
    "adjacency": lambda dgl: [
        (g := simple(dgl)).adj_external().to_dense(),
        g.adj_external(True, scipy_fmt="csr").toarray().tolist(),
    ],
    "networkx": through_networkx,
    "other inputs": lambda dgl: [
        dgl.from_networkx(nx.karate_club_graph()),
        dgl.DGLGraph(nx.path_graph(3)),
        dgl.DGLGraph(SCIPY),
        dgl.graph((np.array([2.0]), np.array([0.0]))),
        dgl.graph((torch.ones(1), torch.zeros(1)), idtype=torch.int32),
    ],
    "one of each": lambda dgl: dgl.to_simple(simple(dgl), copy_edata=True),
    "scopes": scoped,
    "slices": sliced,
    "edits": edited,
    "int64": lambda dgl: asked(dgl, torch.int64),
    "int32": lambda dgl: asked(dgl, torch.int32),
    "formats": in_formats,
    "pickles": lambda dgl: [
        pickle.loads(pickle.dumps([simple(dgl).subgraph([2, 0]), block(dgl)])),
        counts(copy.deepcopy(batched(dgl))),
    ],
    "node_subgraph": lambda dgl: [
        (g := simple(dgl)).subgraph([3, 2, 0]),
        dgl.node_subgraph(g, torch.arange(6) > 0, store_ids=False),
        g.subgraph([3, 0], relabel_nodes=False),
        typed(dgl).subgraph({"user": [3, 1, 2]}),
    ],
    "edge_subgraph": lambda dgl: [
        (g := simple(dgl)).edge_subgraph([7, 1, 6]),
        g.edge_subgraph(torch.arange(9) < 3, relabel_nodes=False),
        typed(dgl).edge_subgraph({"rates": [3, 0], "reaches": [1]}),
    ],
    "other_subgraphs": lambda dgl: [
        (g := simple(dgl)).in_subgraph([3, 0]),
        g.out_subgraph([1]),
        (h := typed(dgl)).edge_type_subgraph(["rates"]),
        h.node_type_subgraph(["user"]),
    ],
    "loops": lambda dgl: [
        (g := simple(dgl)).add_self_loop(),
        dgl.add_self_loop(g, fill_data="sum"),
        dgl.add_self_loop(typed(dgl), fill_data=2.0, etype="follows"),
        counts(dgl.remove_self_loop(batched(dgl))),
        counts(batched(dgl).add_self_loop()),
        dgl.AddSelfLoop()(g),
    ],
    "reverse": lambda dgl: [
        dgl.reverse(g := simple(dgl)),
        g.reverse(False, True),
        dgl.reverse(typed(dgl), copy_edata=True),
        dgl.add_reverse_edges(g, copy_edata=True),
        dgl.to_bidirected(g, copy_ndata=True),
    ],
    "to_simple": lambda dgl: dgl.to_simple(simple(dgl), writeback_mapping=True, copy_edata=True, aggregator="sum"),
    "to_homogeneous": lambda dgl: [
        dgl.to_homogeneous(g := typed(dgl), ["x"], ["w"]),
        dgl.to_homogeneous(g, store_type=False, return_count=True),
    ],
    "reorder": lambda dgl: [
        dgl.reorder_graph(g := dgl.to_simple(simple(dgl)), "rcmk"),
        dgl.reorder_graph(
            g,
            "custom",
            "custom",
            permute_config={"nodes_perm": [5, 3, 1, 0, 2, 4], "edges_perm": [7, 0, 1, 6, 2, 5, 3, 4]},
        ),
    ],
    "batch": lambda dgl: [
        counts(g := batched(dgl)),
        counts(dgl.batch([g, simple(dgl)], edata=None)),
        counts(h := dgl.batch([typed(dgl), typed(dgl)], ["x"])),
        dgl.unbatch(h),
        dgl.unbatch(g)[::2],
        dgl.unbatch(g, ids(8, 6), ids(9, 9)),
    ],
    "readouts": lambda dgl: [
        [
            getattr(dgl, f"{op}_{members}")(g, name)
            for op in ("sum", "mean", "max", "softmax")
            for members, name in (("nodes", "x"), ("edges", "w"))
        ]
        for g in [batched(dgl)]
    ],
    "more_readouts": lambda dgl: [
        dgl.readout_nodes(g := batched(dgl), "x", "x", op="min"),
        dgl.broadcast_edges(g, torch.randn(3, 2)),
        dgl.broadcast_nodes(simple(dgl), torch.randn(2)),
        dgl.topk_nodes(g, "x", 2),
        dgl.topk_nodes(g, "x", 3, descending=False, sortby=-1)[0],
        dgl.sum_nodes(dgl.batch([typed(dgl)] * 2), "x", ntype="item"),
    ],
    "pooling": lambda dgl: [
        pool()(g, g.ndata["x"])
        for g in [batched(dgl)]
        for pool in (dgl.nn.SumPooling, dgl.nn.AvgPooling, dgl.nn.MaxPooling)
    ],
    "bfs": lambda dgl: [
        search(simple(dgl), source, way)
        for search in (dgl.bfs_nodes_generator, dgl.bfs_edges_generator)
        for source, way in ((4, False), ([2, 5], True))
    ],
    "topk": lambda dgl: [
        dgl.sampling.select_topk(g := simple(dgl), 2, "w"),
        dgl.sampling.select_topk(g, 1, "w", [3, 0], "out", ascending=True),
    ],
    "every_neighbour": every_neighbour,
    "to_block": lambda dgl: [
        dgl.to_block(g := simple(dgl).in_subgraph([2, 0]), ids(2, 5, 0)),
        dgl.to_block(g),
        dgl.to_block(g, include_dst_in_src=False),
        dgl.to_block(typed(dgl).in_subgraph({"user": [2]}), {"user": ids(2)}),
    ],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_same_result(same, name):
    same(PROGRAMS[name])


MISUSES = {
    "too few nodes": lambda dgl: dgl.graph(([0], [4]), num_nodes=3),
    "two id types": lambda dgl: dgl.graph((ids(0), ids(1).int())),
    "rows of a feature": lambda dgl: simple(dgl).ndata.update(y=torch.ones(5)),
    "no such edge type": lambda dgl: typed(dgl).edges["likes"],
    "ids of another type": lambda dgl: simple(dgl).in_degrees(ids(0).int()),
    "no such node": lambda dgl: simple(dgl).out_edges([6]),
    "no such edge": lambda dgl: simple(dgl).edge_ids(5, 0),
    "no such edge id": lambda dgl: simple(dgl).find_edges([9]),
    "which type": lambda dgl: typed(dgl).edges(),
    "no such type": lambda dgl: typed(dgl).num_nodes("shop"),
    "subgraph of a block": lambda dgl: block(dgl).subgraph([0]),
    "loops between types": lambda dgl: dgl.add_self_loop(typed(dgl), etype="rates"),
    "an empty batch": lambda dgl: dgl.batch([]),
    "unlike features": lambda dgl: dgl.batch([simple(dgl), dgl.graph(([0], [0]))]),
    "not square": lambda dgl: dgl.from_scipy(SCIPY[:2]),
    "no such weight": lambda dgl: dgl.sampling.select_topk(simple(dgl), 1, "v"),
    "a fanout for some types": lambda dgl: typed(dgl).sample_neighbors({"user": [0]}, {"rates": 1}),
    "unreached nodes": lambda dgl: dgl.nn.GraphConv(3, 2)(simple(dgl), torch.ones(6, 3)),
    "unlike types": lambda dgl: dgl.ops.u_mul_e_sum(simple(dgl), torch.ones(6), torch.ones(9).double()),
    "no broadcast": lambda dgl: dgl.ops.u_add_v(simple(dgl), torch.ones(6, 2), torch.ones(6, 3)),
}


@pytest.mark.parametrize("name", MISUSES)
def test_the_same_refusal(both_refuse, name):
    both_refuse(MISUSES[name])
