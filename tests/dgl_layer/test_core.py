"""The graph itself, by hand: partial messages, traversals, operators on several types, shared memory and errors."""

import copy
import gc
import pickle
import uuid

import networkx
import pytest
import torch
from dgl_programs import assert_same, block, plain, simple, typed, with_gradients

import tilesparse.dgl as dgl
from tilesparse.dgl import function as fn
from tilesparse.dgl import ops, sparse
from tilesparse.dgl.ops import edgewise

COPY_SUM = fn.copy_u("x", "m"), fn.sum("m", "x")


def lists(frontiers):
    return [each.tolist() for each in frontiers]


def numbered(src, dst):
    g = dgl.graph((src, dst))
    g.ndata["x"] = 10.0 ** torch.arange(g.num_nodes())
    return g


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (lambda g: g.send_and_recv([1], *COPY_SUM), [1, 10, 10, 1000]),
        (lambda g: g.send_and_recv(([0, 2], [2, 3]), *COPY_SUM), [1, 10, 1, 100]),
        (lambda g: g.pull([0, 2], *COPY_SUM), [0, 10, 11, 1000]),
        (lambda g: g.pull([0, 2], fn.copy_u("x", "m"), fn.max("m", "x")), [0, 10, 10, 1000]),
        (lambda g: g.push([0, 2], *COPY_SUM), [1, 10, 1, 100]),
        (lambda g: g.prop_nodes([[2], [3]], *COPY_SUM), [1, 10, 11, 11]),
        (lambda g: dgl.prop_edges(g, [[1], [2]], *COPY_SUM), [1, 10, 10, 10]),
        (lambda g: dgl.prop_edges_dfs(g, 0, *COPY_SUM), [1, 10, 1, 1]),
        (lambda g: dgl.prop_edges_dfs(g, 3, *COPY_SUM), [1, 10, 100, 1000]),
    ],
)
def test_only_the_nodes_that_receive_change(run, expected):
    g = numbered([0, 1, 2], [2, 2, 3])
    before = g.ndata["x"]
    run(g)
    assert (g.ndata["x"].tolist(), before.tolist()) == (expected, [1, 10, 100, 1000])


def test_a_tree_is_summed_from_its_leaves_which_only_apply():
    g = numbered([1, 2, 3, 4], [0, 0, 2, 2])
    g.ndata["below"] = torch.zeros(5)
    dgl.prop_nodes_topo(
        g,
        fn.copy_u("x", "m"),
        lambda nodes: {"below": nodes.mailbox["m"].sum(1)},
        apply_node_func=lambda nodes: {"x": nodes.data["x"] + nodes.data["below"]},
    )
    assert g.ndata["x"].tolist() == [11111, 10, 11100, 1000, 10000]


def test_a_message_function_of_some_edges_sees_the_graphs_own_ids():
    g, seen = simple(dgl), []
    g.pull([3], lambda edges: seen.append(lists(edges.edges())) or {"m": edges.src["x"]}, fn.sum("m", "h"))
    assert seen == [[[4, 1], [3, 3], [6, 8]]]


def test_a_block_pulls_into_its_destinations():
    g = block(dgl)
    g.srcdata["x"] = torch.arange(6.0)
    g.pull([1], *COPY_SUM)
    assert (g.srcdata["x"].tolist(), g.dstdata["x"].tolist()) == ([0, 1, 2, 3, 4, 5], [0, 8, 0])


@pytest.mark.parametrize("seed", range(5))
def test_a_topological_level_is_the_longest_path_to_a_node(seed):
    torch.manual_seed(seed)
    ends = torch.randint(40, (2, 120))
    src, dst = torch.randperm(40)[ends[:, ends[0] != ends[1]].sort(0).values].tolist()
    reference = networkx.MultiDiGraph(list(zip(src, dst, strict=True)))
    reference.add_nodes_from(range(40))
    found = dgl.topological_nodes_generator(dgl.graph((src, dst), num_nodes=40))
    assert [*map(sorted, lists(found))] == [*map(sorted, networkx.topological_generations(reference))]


def test_depth_first_steps_and_their_labels():
    g = dgl.graph(([0, 0, 1, 1, 3], [1, 2, 2, 0, 2]))
    edges, labels = dgl.dfs_labeled_edges_generator(g, [0, 3], has_reverse_edge=True, has_nontree_edge=True)
    assert lists(edges) == [[0, 4], [2, 4], [2], [3], [0], [1]]
    assert lists(labels) == [[0, 0], [0, 1], [1], [2], [1], [2]]
    assert lists(dgl.dfs_edges_generator(g, 2, reverse=True)) == [[1], [3], [4]]


def test_a_long_path_needs_no_recursion_and_an_empty_graph_has_no_levels():
    path = dgl.graph((torch.arange(3000), torch.arange(1, 3001)))
    assert len(dgl.dfs_edges_generator(path, 0)) == 3000
    assert dgl.topological_nodes_generator(dgl.graph(([], []))) == dgl.dfs_edges_generator(path, []) == ()


def sevens(shape, dtype, ctx, id_range):
    return torch.full(shape, 7, dtype=dtype, device=ctx)


def test_an_initialiser_goes_with_copies_and_ends_with_a_scope():
    g = numbered([0], [1])
    with g.local_scope():
        g.set_n_initializer(sevens, "x")
        copies = g.clone(), pickle.loads(pickle.dumps(g)), copy.deepcopy(g), g.subgraph([0, 1], store_ids=False)
    assert [dgl.add_nodes(each, 1).ndata["x"][2] for each in (g, *copies)] == [0, 7, 7, 7, 7]


def test_a_view_of_some_rows_keeps_its_ids_and_passes_gradients():
    g, ids, rows = numbered([0], [2]), torch.tensor([2, 0]), torch.ones(2, requires_grad=True)
    view = g.nodes[ids].data
    ids.zero_()
    view["x"] = rows * torch.tensor([3, 4])
    assert g.ndata["x"].tolist() == [4, 10, 3]
    assert torch.autograd.grad(view["x"].sum(), rows)[0].tolist() == [3, 4]


def test_a_slice_of_several_types_of_a_block_is_a_block():
    g = dgl.create_block({("a", "x", "a"): ([2], [0]), ("b", "y", "a"): ([0], [1])})[:, :, "a"]
    assert (g.is_block, g.canonical_etypes, lists(g.edges())) == (True, [("a+b", "x+y", "a")], [[2, 3], [0, 1]])


@pytest.mark.parametrize("reducer", fn.REDUCERS)
def test_gspmm_on_several_types_is_gspmm_on_their_union(reducer):
    g = typed(dgl)
    union = g[:, :, :]
    edges = [g.edges[each].data["w"] for each in g.etypes]

    def by_type(item, user, *weights):
        return torch.cat(ops.gspmm(g, "mul", reducer, {"item": item, "user": user}, weights))

    def at_once(item, user, *weights):
        return ops.gspmm(union, "mul", reducer, torch.cat([item, user]), torch.cat(weights))

    inputs = g.nodes["item"].data["x"], g.nodes["user"].data["x"], *edges
    assert_same(with_gradients(by_type, *inputs), with_gradients(at_once, *inputs))


def test_a_type_without_an_operand_takes_no_part():
    g = typed(dgl)
    assert [each if each is None else each.tolist() for each in ops.copy_e_sum(g, {"rates": torch.ones(4)})] == [
        [1, 3, 0],
        None,
    ]
    copies = ops.copy_u(g, {"item": torch.arange(3.0)})
    assert (copies[0].tolist(), copies[1:]) == ([1, 0, 1], (None, None))


def test_the_top_level_operators_take_a_type():
    g, users, items = typed(dgl), torch.arange(4.0), torch.tensor([10.0, 20, 30])
    assert edgewise.copy_v(g, items, "rates").tolist() == [20, 20, 10, 20]
    assert edgewise.u_sub_v(g, users, items, etype="rates").tolist() == [-18, -20, -10, -17]


def test_generated_functions_pickle_and_have_help():
    functions = fn.u_mul_e, fn.max, ops.copy_u_sum, ops.u_dot_v, edgewise.u_add_v
    assert all(pickle.loads(pickle.dumps(each)) is each and each.__doc__ for each in functions)
    for made in (fn.u_mul_e("x", "w", "m"), fn.copy_e("w", "m"), fn.sum("m", "h")):
        assert vars(pickle.loads(pickle.dumps(made))) == vars(made)
        assert copy.deepcopy(made) == made


@pytest.mark.parametrize("make", [simple, typed, block, lambda dgl: dgl.graph(([], []), idtype=torch.int32)])
def test_a_shared_graph_has_the_edges_alone_and_its_name_ends_with_it(make):
    name, g = f"../{uuid.uuid4()}", make(dgl)
    shared = g.shared_memory(name)
    opened = dgl.hetero_from_shared_memory(name)
    del shared
    gc.collect()
    for frame in (*g._node_frames, *g._edge_frames):
        frame.clear()
    assert_same(plain(opened), plain(g))
    with pytest.raises(dgl.DGLError, match="no graph is shared under the name"):
        dgl.hetero_from_shared_memory(name)


def test_another_process_opens_a_shared_graph_and_leaves_its_name(fresh_python):
    name = str(uuid.uuid4())
    replaced = simple(dgl).shared_memory(name)
    shared = typed(dgl).shared_memory(name)
    del replaced
    script = f"import tilesparse.dgl as dgl; print(dgl.hetero_from_shared_memory({name!r}).num_edges())"
    assert int(fresh_python(script)) == dgl.hetero_from_shared_memory(name).num_edges() == shared.num_edges() == 11


def test_hints_change_no_result():
    g = simple(dgl).subgraph([2, 0])
    expected = plain(g.clone())
    assert [g.is_pinned(), g.pin_memory_().is_pinned(), g.to("meta").is_pinned()] == [False, True, False]
    assert not g.materialize_data().record_stream(None).unpin_memory_().is_pinned()
    assert all(isinstance(each, torch.Tensor) for each in g.ndata.columns.values())
    assert_same(plain(g), expected)
    with pytest.warns(UserWarning, match="multigraph can be left out"):
        assert dgl.DGLGraph(multigraph=True).num_nodes() == 0
    with pytest.raises(dgl.DGLError, match="number of nodes"):
        dgl.create_block(([5], [0]), 2, 2, node_count_check=False)


def test_compact_puts_the_leading_indices_first_and_keeps_the_order_of_the_others():
    A = sparse.from_coo(torch.tensor([4, 0, 2]), torch.tensor([1, 1, 0]), torch.tensor([1.0, 2, 3]), (6, 3))
    rows, kept = A.compact(0, torch.tensor([5, 2]))
    assert (kept.tolist(), rows.to_dense().tolist()) == ([5, 2, 0, 4], A.to_dense()[kept].tolist())
    cols, kept = A.compact(1)
    assert (kept.tolist(), cols.to_dense().tolist()) == ([0, 1], A.to_dense()[:, :2].tolist())


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype)


def with_initializer(g, initializer):
    g.set_n_initializer(initializer)
    g.add_nodes(1)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda g: ops.copy_u_sum(g, ones(5, 2)), r"6 rows, one for each source node, got shape \(5, 2\)"),
        (lambda g: ops.u_mul_e_sum(g, ones(6), ones(8)), "9 rows, one for each edge"),
        (lambda g: ops.u_add_v(g, ones(6), ones(7)), "6 rows, one for each destination node"),
        (lambda g: ops.u_mul_e_max(g, ones(6, 2), ones(9, 3)), "must broadcast"),
        (lambda g: ops.u_mul_v(g, ones(6, 2), ones(6, 3)), "must broadcast"),
        (lambda g: ops.u_dot_v(g, ones(6), ones(6).double()), "one type, got torch.float"),
        (lambda g: ops.copy_u_sum(g, ones(6, dtype=torch.int32)), "float64, got torch.int32"),
        (lambda g: ops.copy_u_sum(g, ones(6, 2).to_sparse()), "dense tensor"),
        (lambda g: ops.copy_u_sum(g, ones(6).numpy()), "got ndarray"),
        (lambda g: ops.gspmm(g, "mul", "sum", ones(6), None), "needs lhs_data and rhs_data"),
        (lambda g: ops.edge_softmax(g, ones(8)), "9 rows, one for each edge"),
        (lambda g: ops.edge_softmax(typed(dgl), ones(11)), "logits must be a dictionary"),
        (lambda g: ops.copy_u_sum(typed(dgl), ones(7)), "a sequence of 2 in the order of ntypes"),
        (lambda g: ops.copy_u_sum(typed(dgl), [ones(3, 1), ones(4, 2)]), "messages to 'user' must have one shape"),
        (lambda g: ops.segment_reduce(torch.tensor([4, -1]), ones(3)), "seglen must not be negative"),
        (lambda g: ops.segment_mm(ones(3, 2), ones(2, 2, 2), torch.tensor([3])), "each of b's 2 matrices"),
        (lambda g: ops.gather_mm(ones(1, 3), ones(2, 2, 2), idx_b=torch.tensor([0])), "a and b must have shapes"),
        (lambda g: g.in_edges([6]), "v must be below 6"),
        (lambda g: g.push([-1], *COPY_SUM), "u must not be negative"),
        (lambda g: g.send_and_recv([9], *COPY_SUM), "edges must be below 9"),
        (lambda g: g.send_and_recv(([5], [0]), *COPY_SUM), "no edge from 5 to 0"),
        (lambda g: g.update_all(*COPY_SUM[::-1]), "copy_u cannot serve as the reduce function"),
        (lambda g: g.filter_nodes(lambda nodes: nodes.data["x"] > 0), "predicate must return a tensor of 6"),
        (lambda g: g.nodes[[6]], "node ids must be below 6"),
        (lambda g: g.edges[1:3], "only slice"),
        (lambda g: typed(dgl).edges[[0]], "etype must name"),
        (lambda g: typed(dgl)["item", :, "item"], "matches none"),
        (lambda g: typed(dgl).inc("both", etype="rates"), "same nodes at both ends"),
        (lambda g: with_initializer(g, lambda *_: ones(2)), r"initializer of 'x' must return a tensor of shape \(1, 3"),
        (lambda g: dgl.topological_nodes_generator(g), "has a cycle"),
        (lambda g: dgl.dfs_edges_generator(g, 6), "source must be below 6"),
        (lambda g: dgl.slice_batch(g, 1), "gid must be below"),
        (lambda g: dgl.batch([g], ndata="x"), "list of names"),
        (lambda g: dgl.graph(g.adj_external(scipy_fmt="coo")), "see from_scipy"),
        (lambda g: dgl.bipartite_from_networkx(networkx.DiGraph([(0, 1)]), "a", "e", "b"), "attribute 'bipartite'"),
        (lambda g: g.shared_memory(""), "name of shared memory"),
        (lambda g: g.adj() + 1, "B must be a SparseMatrix"),
        (lambda g: g.adj() @ sparse.identity((5, 5)), "as many columns as B has rows"),
        (lambda g: sparse.sddmm(g.adj(), ones(5, 2), ones(2, 6)), r"A's shape \(6, 6\)"),
        (lambda g: g.adj().compact(1, [6]), "leading_indices holds 6"),
    ],
)
def test_misuse_is_told_in_dgls_words(misuse, message):
    with pytest.raises(dgl.DGLError, match=message) as caught:
        misuse(simple(dgl))
    assert caught.value.__cause__ is None  # It is no translation of one of tilesparse's.


def test_a_message_function_finds_its_batch_of_graphs():
    g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 1], [1, 0]))])
    g.apply_edges(lambda edges: {"graph": dgl.broadcast_edges(edges._graph, torch.tensor([[7], [8]]))})
    assert g.edata["graph"].tolist() == [[7], [8], [8]]
