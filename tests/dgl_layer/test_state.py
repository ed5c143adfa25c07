"""Batches, type ids, shared features and what is derived from the edges stay right as graphs are made and changed."""

import copy
import pickle

import pytest
import torch
from dgl_programs import assert_same, plain, simple, typed

import tilesparse.dgl as dgl

COPIES = {
    "pickle": lambda g: pickle.loads(pickle.dumps(g)),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "clone": lambda g: g.clone(),
    "int": lambda g: g.int(),
    "formats": lambda g: g.formats("csr"),
}
OF_TYPES = {
    "node types": lambda g: g.node_type_subgraph(["user"]),
    "edge types": lambda g: g.edge_type_subgraph(["rates", "follows"]),
    "a slice": lambda g: g["follows"],
    "reverse": lambda g: g.reverse(),
    "to_simple": lambda g: g.to_simple(),
    "no more nodes": lambda g: dgl.add_nodes(g, 0, ntype="user"),
    "no more edges": lambda g: dgl.add_edges(g, [], [], etype="rates"),
    **COPIES,
}
OF_ONE_TYPE = {
    "to_bidirected": lambda g: dgl.to_bidirected(g, copy_ndata=True),
    "remove_self_loop": dgl.remove_self_loop,
    "reorder_graph": lambda g: dgl.reorder_graph(g, edge_permute_algo="dst", store_ids=False),
    "a mask of edges": lambda g: g.edge_subgraph(g.edata["w"][:, 0] > 1, relabel_nodes=False, store_ids=False),
}


@pytest.mark.parametrize("name", OF_TYPES | OF_ONE_TYPE)
def test_a_transform_of_a_batch_is_the_batch_of_the_transforms(name):
    torch.manual_seed(0)
    transform = (OF_TYPES | OF_ONE_TYPE)[name]
    if name in OF_TYPES:
        graphs = [typed(dgl), dgl.remove_nodes(typed(dgl), [0], "user")]
    else:
        graphs = [simple(dgl), dgl.remove_nodes(simple(dgl), [4])]
    assert_same(plain(dgl.unbatch(transform(dgl.batch(graphs)))), plain([*map(transform, graphs)]))


def test_a_graph_whose_edges_do_not_come_graph_by_graph_is_no_batch():
    g = dgl.batch([simple(dgl), simple(dgl)])
    swapped = dgl.reorder_graph(g, "custom", permute_config={"nodes_perm": [*range(6, 12), *range(6)]})
    others = swapped, g.edge_subgraph([10, 0], relabel_nodes=False), dgl.add_self_loop(g)
    assert [each.batch_size for each in (dgl.to_homogeneous(g), *others)] == [2, 1, 1, 1]


@pytest.mark.parametrize(
    "transform",
    [*COPIES.values(), dgl.to_simple, lambda g: g.to("meta"), lambda g: dgl.unbatch(dgl.batch([g, g]))[1]],
)
def test_types_keep_their_ids(transform):
    g = dgl.reverse(dgl.heterograph({("item", "bought_by", "user"): ([0], [1]), ("user", "buys", "item"): ([1], [0])}))
    assert [transform(g).get_etype_id(name) for name in ("bought_by", "buys")] == [0, 1]


SHARERS = {
    **{name: each for name, each in OF_TYPES.items() if not name.startswith("no more")},
    "long": lambda g: g.int().long(),
    "local_var": lambda g: g.local_var(),
    "cpu": lambda g: g.cpu(),
    "a subgraph": lambda g: g.edge_subgraph({"follows": [0, 1, 2, 3]}, relabel_nodes=False),
}


@pytest.mark.parametrize("name", SHARERS)
def test_features_are_shared_where_dgl_shares_them(same, name):
    def program(module):
        g = typed(module)
        other = SHARERS[name](g)
        g.nodes["user"].data["x"], g.edges["follows"].data["later"] = torch.ones(4), torch.ones(4)
        other.nodes["user"].data["back"] = torch.ones(4)
        return other.nodes["user"].data["x"], "later" in other.edges["follows"].data, "back" in g.nodes["user"].data

    same(program)


def test_a_change_of_one_type_leaves_the_others_shared_and_every_sharer_whole():
    g = typed(dgl)
    follows, rates, narrow = g["follows"], g["rates"], g.int()
    g.remove_edges([0], "rates")
    g.add_nodes(1, ntype="item")
    g.nodes["user"].data["y"] = torch.ones(4)
    assert "y" in follows.ndata
    assert (rates.num_edges(), len(rates.edata["w"]), len(narrow.nodes["item"].data["x"])) == (4, 4, 3)


EDITS = {
    "remove_edges": lambda g: g.remove_edges([0, 4]),
    "remove_nodes": lambda g: g.remove_nodes([1]),
    "add_nodes": lambda g: g.add_nodes(2, {"x": torch.ones(2, 3)}),
    "add_edges": lambda g: g.add_edges([7], [0], {"w": torch.ones(1, 1)}),
}


@pytest.mark.parametrize("name", EDITS)
def test_a_change_of_structure_outlasts_local_scopes_with_the_outer_features(name):
    g = dgl.batch([simple(dgl), simple(dgl)])
    expected = g.clone()
    EDITS[name](expected)
    with g.local_scope():
        g.ndata["own"] = torch.ones(12)
        with g.local_scope():
            EDITS[name](g.clone())
            EDITS[name](g)
        assert len(g.ndata["own"]) == g.num_nodes()
    assert_same(plain([g, g.batch_num_edges()]), plain([expected, expected.batch_num_edges()]))


def test_what_an_edit_stores_inside_a_scope_ends_with_it():
    g = simple(dgl)
    with g.local_scope():
        g.ndata["x"] = torch.ones(6)
        g.add_nodes(1, {"x": torch.ones(1), "own": torch.ones(1)})
        g.remove_edges([0], store_ids=True)
    assert (list(g.ndata), list(g.edata), g.ndata["x"][6].tolist()) == (["x"], ["w"], [0, 0, 0])


def test_a_view_of_features_follows_its_graph(same):
    def program(module):
        g, h = simple(module), typed(module)
        views = g.ndata, g.srcdata, g.edata, h.ndata, h.nodes["user"].data, h.edges["rates"].data
        with g.local_scope():
            views[0]["own"] = torch.ones(6)
            inside = "own" in g.ndata, g.ndata
        g.add_edges([6], [0])
        h.add_edges([4], [0], etype="rates")
        views[0]["later"] = torch.ones(7)
        return views, inside, g

    same(program)


@pytest.mark.parametrize("store_ids", [False, True])
def test_removing_nothing_keeps_the_order_of_edges(store_ids):
    g = dgl.graph(([2, 1, 0], [0, 0, 1]))
    for remove in (dgl.remove_nodes, dgl.remove_edges):
        assert remove(g, [], store_ids=store_ids).edges()[0].tolist() == [2, 1, 0]


def test_what_follows_from_the_edges_follows_a_change():
    g, layer = dgl.graph(([0, 1], [1, 0])), dgl.nn.GraphConv(1, 1, "left", weight=False, bias=False)
    assert layer(g, torch.ones(2, 1)).tolist() == [[1], [1]]
    g.add_edges(0, 0)
    assert (layer(g, torch.ones(2, 1)).tolist(), g.in_degrees().tolist()) == ([[1.5], [0.5]], [2, 1])


def test_writing_to_ids_does_not_change_a_graph():
    src, dst, chosen = torch.tensor([0, 1]), torch.tensor([1, 2]), torch.tensor([2, 1])
    g = dgl.graph((src, dst))
    g.ndata["x"] = torch.arange(3)
    part, A = g.subgraph(chosen), g.adj()
    for ids in (src, dst, chosen, *g.edges(), *A.coo()):
        ids.zero_()
    g.apply_edges(lambda edges: {"zero": edges.edges()[0].zero_()})
    assert torch.stack(g.edges()).tolist() == A.indices().tolist() == [[0, 1], [1, 2]]
    assert part.ndata["x"].tolist() == [2, 1]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_feature_that_is_first_read_without_gradients_still_has_them(mode):
    g = simple(dgl)
    x = g.ndata["x"].requires_grad_()
    part = g.subgraph([1])
    with mode():
        part.ndata["x"]
    assert torch.autograd.grad(part.ndata["x"].sum(), x)[0][:, 0].tolist() == [0, 1, 0, 0, 0, 0]


def test_a_device_that_is_named_by_text_gives_a_graph_with_features_of_its_own():
    g = dgl.batch([simple(dgl), simple(dgl)])
    g.ndata["feat"] = torch.ones(g.num_nodes())
    for _ in range(2):  # A training loop may take the feature off the moved graph in every epoch.
        moved = g.to("cpu")
        assert (moved.ndata.pop("feat").all(), moved.batch_size) == (True, 2)
    assert g.to(g.device) is g.cpu() is g
