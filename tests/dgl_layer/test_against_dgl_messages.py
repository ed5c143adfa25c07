"""Message passing and layers, with their gradients: the same programs under DGL and under ours."""

import itertools

import pytest
import torch
from dgl_programs import LAYERS, block, looped, simple, typed, with_gradients

ROWS = {"u": 6, "v": 3, "e": 7}  # of `block`


def operand(target, *shape):
    return torch.rand(ROWS[target], *shape) + 0.5


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "min"])
def test_gspmm(same, reducer):
    def program(dgl):
        g, found = block(dgl), {}
        for op, shapes in itertools.product(
            ("add", "sub", "mul", "div"), (((2, 3), (2, 1)), ((), ()), ((), (1,)), ((2, 3), (3,)))
        ):
            function = getattr(dgl.ops, f"u_{op}_e_{reducer}")
            found[op, shapes] = with_gradients(
                lambda x, e, f=function: f(g, x, e), operand("u", *shapes[0]), operand("e", *shapes[1])
            )
        for target in "ue":
            found[target] = with_gradients(
                lambda x, t=target: getattr(dgl.ops, f"copy_{t}_{reducer}")(g, x), operand(target, 2)
            )
        empty = dgl.graph(([], []), num_nodes=6)
        return found, [dgl.ops.gspmm(each, "copy_lhs", reducer, operand("u", 2), None) for each in (simple(dgl), empty)]

    same(program)


@pytest.mark.parametrize("op", ["add", "sub", "mul", "div", "dot"])
def test_gsddmm(same, op):
    def program(dgl):
        g, found = block(dgl), {}
        for (a, b), shapes in itertools.product(
            itertools.product("uve", repeat=2), (((2, 3), (1, 3)), ((), ()), ((3,), (2, 3)))
        ):
            operands = operand(a, *shapes[0]), operand(b, *shapes[1])
            found[a, b, shapes] = with_gradients(lambda x, y, a=a, b=b: dgl.ops.gsddmm(g, op, x, y, a, b), *operands)
        return (
            found,
            getattr(dgl.ops, f"e_{op}_v")(g, operand("e", 2), operand("v", 2)),
            dgl.ops.copy_v(g, operand("v")),
        )

    same(program)


def test_softmax_and_segments(same):
    def program(dgl):
        g, h, lengths = simple(dgl), typed(dgl), torch.tensor([2, 0, 4])
        return [
            [
                with_gradients(lambda s, by=by: dgl.ops.edge_softmax(g, s, norm_by=by), torch.randn(9, 2, 1))
                for by in ("dst", "src")
            ],
            dgl.nn.functional.edge_softmax(g, torch.randn(3), torch.tensor([4, 0, 1])),
            dgl.ops.edge_softmax(h, h.edata["w"]),
            [
                with_gradients(lambda x, r=r: dgl.ops.segment_reduce(lengths, x, r), torch.randn(6, 2))
                for r in ("sum", "mean")
            ],
            dgl.ops.segment_reduce(lengths, torch.randn(6, 2), "max"),
            dgl.ops.segment_softmax(lengths, torch.randn(6, 2)),
            with_gradients(lambda a, b: dgl.ops.segment_mm(a, b, lengths), torch.randn(6, 2), torch.randn(3, 2, 4)),
            with_gradients(
                lambda a, b: dgl.ops.gather_mm(a, b, idx_b=lengths // 2), torch.randn(3, 2), torch.randn(3, 2, 4)
            ),
        ]

    same(program)


def _message(edges):
    return {"m": edges.src["x"] * edges.data["w"] - edges.dst["x"], "id": edges.edges()[2].float()}


def _reduce(nodes):
    weights = torch.arange(1.0, nodes.mailbox["m"].shape[1] + 1)[:, None]  # The order of messages shows.
    return {"h": (nodes.mailbox["m"] * weights).sum(1) + nodes.data["x"], "own": nodes.nodes() + len(nodes)}


def _apply(nodes):
    return {"h": nodes.data["h"].tanh() + nodes.data["x"]}


def functions(fn):
    builtin = [
        fn.copy_u("x", "m"),
        fn.copy_e("w", "m"),
        fn.u_mul_e("x", "w", "m"),
        fn.e_sub_u("w", "x", "m"),
        fn.u_dot_v("x", "x", "m"),
    ]
    return [*builtin, _message], [fn.sum("m", "h"), fn.mean("m", "h"), fn.max("m", "h"), _reduce]


def test_update_all_with_every_kind_of_function(same):
    def program(dgl):
        found = []
        for message, reducer in itertools.product(*functions(dgl.function)):
            g = simple(dgl)

            def run(x, w, g=g, message=message, reducer=reducer):
                g.ndata["x"], g.edata["w"] = x, w
                # After a maximum, DGL's apply function would see infinities.
                g.update_all(message, reducer, None if getattr(reducer, "name", "") == "max" else _apply)
                return g.ndata["h"]

            found.append([with_gradients(run, g.ndata["x"], g.edata["w"]), g])
        return found

    same(program)


def test_apply_and_filter(same):
    def program(dgl):
        g, h, fn = simple(dgl), typed(dgl), dgl.function
        g.apply_edges(_message)
        g.apply_edges(fn.v_div_u("x", "x", "some"), [7, 2])
        g.apply_edges(fn.u_add_e("x", "w", "m"), ([3, 1], [1, 3]))
        g.apply_nodes(lambda nodes: {"x": -nodes.data["x"], "y": nodes.nodes()}, [4, 1])
        h.apply_edges(fn.u_dot_v("x", "x", "s"))
        h.apply_edges(_message, etype="rates")
        return (
            g,
            h,
            g.filter_nodes(lambda nodes: nodes.data["x"][:, 0] > 0),
            g.filter_edges(lambda edges: edges.data["w"][:, 0] > 1),
        )

    same(program)


@pytest.mark.parametrize("cross", ["sum", "max", "min", "mean", "stack", lambda parts: parts[0] - parts[-1]])
def test_several_types(same, cross):
    def program(dgl):
        g, fn = typed(dgl), dgl.function
        own = {
            "follows": (_message, lambda nodes: {"h": _reduce(nodes)["h"]}, _apply),
            "reaches": (fn.copy_u("x", "m"), fn.mean("m", "h")),
            "rates": (_message, fn.sum("m", "h")),
        }
        if cross in ("max", "stack"):
            g.multi_update_all(dict.fromkeys(["follows", "reaches"], (fn.copy_u("x", "m"), fn.max("m", "top"))), cross)
        g.multi_update_all(own, cross, lambda nodes: {"twice": 2 * nodes.data["h"]})
        g.update_all(fn.copy_u("x", "m"), fn.mean("m", "one"), etype="rates")
        if cross in ("sum", "max", "min"):
            g.update_all(fn.u_mul_e("x", "w", "m"), getattr(fn, cross)("m", "all"))
        return g

    same(program)


@pytest.mark.parametrize("make_graph", [looped, block])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_loads_dgls_checkpoint_and_gives_its_outputs_and_gradients(same, real, name, make_graph):
    make, call = LAYERS[name]
    checkpoint = {key: torch.randn_like(each) for key, each in make(real.nn).state_dict().items()}

    def program(dgl):
        layer, g = make(dgl.nn.pytorch).eval(), make_graph(dgl)
        initial = {key: each.clone() for key, each in layer.state_dict().items()}  # One seed gives the same start.
        layer.load_state_dict(checkpoint)
        named = dict(layer.named_parameters())
        found = with_gradients(lambda x: call(layer, g, x), torch.randn(6, 4), parameters=named.values())
        return initial, list(named), found, dict(g.srcdata), dict(g.edata)

    same(program)


@pytest.mark.parametrize("norm", ["both", "right"])
def test_a_dense_graph_is_normalised_alike(same, norm):
    ends = tuple(torch.randint(20, (2, 1000), generator=torch.Generator().manual_seed(0)))
    same(lambda dgl: with_gradients(lambda x: dgl.nn.GraphConv(4, 3, norm)(dgl.graph(ends), x), torch.randn(20, 4)))


@pytest.mark.parametrize("aggregate", ["sum", "max", "stack", lambda parts, ntype: parts[0] * len(ntype)])
def test_a_layer_for_each_type(same, aggregate):
    def program(dgl):
        g, nn = typed(dgl), dgl.nn
        layers = {
            "rates": nn.GraphConv(3, 2),
            ("user", "follows", "user"): nn.SAGEConv(3, 2, "gcn"),
            "reaches": nn.GraphConv(3, 2),
        }
        layer, weights = nn.HeteroGraphConv(layers, aggregate), {"rates": {"edge_weight": g.edges["rates"].data["w"]}}
        part = dgl.to_block(g.in_subgraph({"user": [2, 1]}), {"user": torch.tensor([2, 1])})
        whole = with_gradients(
            lambda a, b: layer(g, {"user": a, "item": b}, mod_kwargs=weights), torch.randn(4, 3), torch.randn(3, 3)
        )
        return whole, layer(part, torch.nn.ParameterDict(part.srcdata["x"])), layer.state_dict()

    same(program)


def test_a_full_neighbourhood_gives_the_same_batches(same):
    def program(dgl):
        g, h, found = simple(dgl), typed(dgl), []
        layers = [dgl.nn.SAGEConv(3, 3, "mean") for _ in range(2)]
        sampler = dgl.dataloading.MultiLayerFullNeighborSampler(2)
        for inputs, outputs, blocks in dgl.dataloading.DataLoader(g, torch.tensor([3, 5, 2]), sampler, batch_size=2):
            x = layers[1](blocks[1], layers[0](blocks[0], blocks[0].srcdata["x"]))
            found.append([inputs.sort().values, outputs, x, [each.edata[dgl.EID].sort().values for each in blocks]])
        seeds = {"user": torch.tensor([2]), "item": torch.tensor([1, 0])}
        for _, outputs, blocks in dgl.dataloading.DataLoader(h, seeds, sampler, batch_size=2):
            found.append(
                [outputs, blocks[1].dstdata["x"], [[each.num_edges(etype) for etype in h.etypes] for each in blocks]]
            )
        torch.manual_seed(1)
        items = [(simple(dgl), {"label": k}) for k in range(3)]
        return found, list(dgl.dataloading.GraphDataLoader(items, batch_size=2))

    same(program)
