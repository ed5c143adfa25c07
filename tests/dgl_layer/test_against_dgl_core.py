"""Partial message passing, traversals, initialisers, views, slices and matrices, under DGL and under ours."""

import networkx
import pytest
import torch
from dgl_programs import simple, typed, with_gradients

IDTYPES = pytest.mark.parametrize("idtype", [torch.int32, torch.int64])


def weighted_message(edges):
    return {"m": edges.src["x"] * edges.data["w"] - edges.dst["x"]}


def ordered_sum(nodes):
    """It depends on the order of the mailbox, and on the nodes' ids."""
    mail = nodes.mailbox["m"]
    return {"h": (mail * torch.arange(1, mail.shape[1] + 1)[:, None]).sum(1) + nodes.nodes()[:, None]}


def shifted(nodes):
    return {"x": nodes.data["h"].tanh() + nodes.data["x"], "id": nodes.nodes()}


FUNCTIONS = {
    "fused": lambda fn: (fn.u_mul_e("x", "w", "m"), fn.mean("m", "h")),
    "two steps": lambda fn: (fn.v_sub_u("x", "x", "m"), fn.sum("m", "h"), shifted),
    "own message": lambda fn: (weighted_message, fn.sum("m", "h")),
    "own reducer": lambda fn: (fn.copy_u("x", "m"), ordered_sum),
    "all own": lambda fn: (weighted_message, ordered_sum, shifted),
}
ROUNDS = {
    "edge ids": lambda g, *functions: g.send_and_recv([4, 1, 8, 2, 2], *functions),
    "edge ends": lambda g, *functions: g.send_and_recv(([3, 1], [0, 3]), *functions),
    "no edges": lambda g, *functions: g.send_and_recv([], *functions),
    "pull": lambda g, *functions: g.pull([4, 2, 0], *functions),
    "pull one": lambda g, *functions: g.pull(3, *functions),
    "push": lambda g, *functions: g.push([3, 0, 5], *functions),
    "prop_nodes": lambda g, *functions: g.prop_nodes([[2], [0, 3], [2, 1]], *functions),
    "prop_edges": lambda g, *functions: g.prop_edges([[1, 2], [5], [0, 7]], *functions),
}


@IDTYPES
@pytest.mark.parametrize("functions", FUNCTIONS)
@pytest.mark.parametrize("round_", ROUNDS)
def test_messages_along_some_edges(same, round_, functions, idtype):
    def program(dgl):
        g = simple(dgl, idtype)

        def run(x, w):
            g.ndata["x"], g.edata["w"], g.ndata["h"] = x, w, x * 2
            ROUNDS[round_](g, *FUNCTIONS[functions](dgl.function))
            return g.ndata["x"], g.ndata["h"]

        return with_gradients(run, g.ndata["x"], g.edata["w"]), g

    same(program)


def test_messages_along_some_edges_of_one_type(same):
    def program(dgl):
        g = typed(dgl)
        g.pull([1, 2], weighted_message, ordered_sum, shifted, etype="rates")
        g.push([1], dgl.function.copy_u("x", "m"), dgl.function.max("m", "h"), etype="reaches")
        return g

    same(program)


def random_graph(dgl, idtype, *, acyclic=False):
    ends = torch.randint(30, (2, 70))
    if acyclic:
        ends = torch.randperm(30)[ends[:, ends[0] != ends[1]].sort(0).values]
    return dgl.graph(tuple(ends), num_nodes=30, idtype=idtype)


@IDTYPES
@pytest.mark.parametrize("reverse", [False, True])
def test_traversals(same, reverse, idtype):
    def program(dgl):
        g, dag = random_graph(dgl, idtype), random_graph(dgl, idtype, acyclic=True)
        labelled = [
            dgl.dfs_labeled_edges_generator(g, [3, 7, 3], reverse, back, others, labels)
            for back in (False, True)
            for others in (False, True)
            for labels in (False, True)
        ]
        return dgl.topological_nodes_generator(dag, reverse), dgl.dfs_edges_generator(g, 5, reverse), labelled

    same(program)


PROPAGATIONS = {
    "topological": lambda dgl, g, *functions: dgl.prop_nodes_topo(g, *functions[:2], apply_node_func=functions[2]),
    "breadth": lambda dgl, g, *functions: dgl.prop_nodes_bfs(g, [0, 1, 2], *functions[:2], True, functions[2]),
    "depth": lambda dgl, g, *functions: dgl.prop_edges_dfs(
        g, [0, 1, 2], *functions[:2], True, True, True, functions[2]
    ),
}


@pytest.mark.parametrize("order", PROPAGATIONS)
def test_propagation(same, order):
    def program(dgl):
        g = random_graph(dgl, torch.int64, acyclic=True)

        def run(x, w):
            g.ndata["x"], g.edata["w"], g.ndata["h"] = x, w, x * 0
            PROPAGATIONS[order](dgl, g, weighted_message, ordered_sum, lambda nodes: {"x": nodes.data["h"].sin()})
            return g.ndata["x"]

        return with_gradients(run, *(torch.rand(rows, 2).double() for rows in (30, g.num_edges())))

    same(program)


def test_initialisers(same):
    def counting(shape, dtype, ctx, id_range):
        return torch.arange(id_range.start, id_range.stop, dtype=dtype, device=ctx)[:, None].expand(shape)

    def program(dgl):
        g = simple(dgl)
        g.set_n_initializer(counting)
        g.set_n_initializer(dgl.init.zero_initializer, "zeros")
        g.set_e_initializer(counting, "w")
        g.add_nodes(2, {"y": torch.ones(2, 2), "zeros": torch.ones(2, 2)})
        g.add_edges([0, 6], [7, 1])
        g.update_all(weighted_message, ordered_sum)
        g.nodes[[1]].data["some"] = torch.ones(1, 2)
        g.pull([4, 2], weighted_message, ordered_sum)
        return g

    same(program)


@IDTYPES
def test_views_of_some_nodes_and_edges(same, idtype):
    def program(dgl):
        g, h = simple(dgl, idtype), typed(dgl)
        g.nodes[[4, 1]].data["x"], g.nodes[2].data["new"] = torch.ones(2, 3), torch.ones(1)
        g.edges[[8, 0]].data["w"], g.edges[[4], [3]].data["w"] = torch.zeros(2, 1), torch.ones(1, 1)
        h.nodes[[2], "item"].data["x"] = torch.ones(1, 3)
        views = g.nodes[[5, 1]], g.nodes[:], g.edges[3], g.edges[2, 0], h.dstnodes[[2, 0], "item"]
        return g, h, [each.data for each in views]

    same(program)


@IDTYPES
def test_slices_of_several_types(same, idtype):
    def program(dgl):
        g = typed(dgl).astype(idtype)
        g.nodes["user"].data["own"] = torch.ones(4)
        twins = dgl.heterograph({("a", "e", "b"): ([0], [1]), ("b", "e", "c"): ([1, 0], [0, 0])})
        return g["user", :, :], g[:, :, "user"], g[:, :, :], twins["e"]

    same(program)


@IDTYPES
def test_matrices(same, idtype):
    def program(dgl):
        g, h = simple(dgl, idtype), typed(dgl)
        dense = [g.inc(kind).to_dense() for kind in ("in", "out", "both")]
        dense += [h.incidence_matrix(kind, etype="rates").to_dense() for kind in ("in", "out")]
        return dense, [g.adj_tensors(form) for form in ("coo", "csr", "csc")], h.adj_tensors("csc", "rates")

    same(program)


@pytest.mark.parametrize("store_ids", [False, True])
def test_slice_batch(same, store_ids):
    def program(dgl):
        g = dgl.batch([typed(dgl), dgl.remove_nodes(typed(dgl), [0], "user"), typed(dgl)])
        return [dgl.slice_batch(g, at, store_ids) for at in range(3)]

    same(program)


@pytest.mark.parametrize("id_name", [None, "number"])
def test_bipartite_from_networkx(same, id_name):
    source = networkx.DiGraph()
    source.add_nodes_from([(name, {"bipartite": 0, "u": torch.ones(2) * name}) for name in (7, 1, 4)])
    source.add_nodes_from([(name, {"bipartite": 1, "v": float(name)}) for name in (5, 2)])
    source.add_edges_from((u, v, {"number": at, "e": u * v}) for at, (u, v) in enumerate([(1, 5), (7, 2), (7, 5)]))
    same(lambda dgl: dgl.bipartite_from_networkx(source, "a", "to", "b", ["u"], ["e"], ["v"], id_name))


@pytest.mark.parametrize("name", ["u_mul_e_sum", "u_add_e_max", "u_mul_e_min", "u_mul_v", "u_add_e"])
def test_operators_on_several_types(same, name):
    def program(dgl):
        g = typed(dgl)

        def run(*tensors):
            nodes, edges = tensors[:2], tensors[2:]
            found = getattr(dgl.ops, name)(g, nodes, nodes if name == "u_mul_v" else edges)
            return tuple(each.masked_fill(each.isinf(), 7) for each in found)

        nodes = [g.nodes[each].data["x"] for each in g.ntypes]
        edges = [torch.rand(g.num_edges(each), 3) for each in g.etypes]
        # DGL's gradient of a maximum over several types is wrong. test_core.py checks ours.
        return run(*nodes, *edges) if name[-3:] in ("max", "min") else with_gradients(run, *nodes, *edges)

    same(program)


def test_built_in_functions_have_dgls_attributes(same):
    def program(dgl):
        fn = dgl.function
        binary, copy, reducer = fn.e_div_v("a", "b", "c"), fn.copy_e("a", "c"), fn.mean("c", "d")
        names = ("name", "binary_op", "lhs", "rhs", "lhs_field", "rhs_field", "target", "in_field", "msg_field")
        kinds = fn.BuiltinFunction, fn.BinaryMessageFunction, fn.CopyMessageFunction
        return (
            [[getattr(each, name, None) for name in names] for each in (binary, copy, reducer)],
            [[isinstance(each, kind) for kind in kinds] for each in (binary, copy, reducer)],
            [each.__name__ for each in (fn.e_div_v, fn.mean, dgl.ops.u_mul_e_max, dgl.ops.copy_e_sum, dgl.ops.v_dot_e)],
        )

    same(program)
