"""Graphs and layers for programs that take the module `dgl` as an argument, and how their results are compared."""

import torch

# A loop, parallel edges, a node without incoming edges and one without any.
SRC, DST = [3, 0, 1, 0, 2, 2, 4, 3, 1], [1, 2, 2, 2, 2, 0, 3, 0, 3]


def simple(dgl, idtype=torch.int64):
    g = dgl.graph((SRC, DST), num_nodes=6, idtype=idtype)
    g.ndata["x"], g.edata["w"] = torch.randn(6, 3), torch.rand(9, 1) + 0.5
    return g


def typed(dgl):
    edges = {
        ("user", "rates", "item"): ([2, 0, 0, 3], [1, 1, 0, 1]),
        ("user", "follows", "user"): ([0, 1, 1, 3], [1, 2, 1, 2]),
        ("item", "reaches", "user"): ([1, 0, 1], [0, 2, 2]),
    }
    g = dgl.heterograph(edges, {"user": 4, "item": 3})
    g.ndata["x"] = {"user": torch.randn(4, 3), "item": torch.randn(3, 3)}
    g.edata["w"] = {etype: torch.rand(len(ends[0]), 1) + 0.5 for etype, ends in edges.items()}
    return g


def block(dgl):
    return dgl.create_block(([3, 0, 1, 4, 2, 5, 5], [1, 2, 2, 0, 2, 0, 1]), 6, 3)


def looped(dgl):
    return dgl.graph((SRC + list(range(6)), DST + list(range(6))))


def with_gradients(function, *inputs, parameters=()):
    """The result, and its gradients for the inputs and any parameters."""
    inputs = [each.clone().requires_grad_() for each in inputs]
    found = function(*inputs)
    outputs = (
        [found[key] for key in sorted(found)]
        if isinstance(found, dict)
        else found
        if isinstance(found, tuple)
        else [found]
    )
    loss = sum(
        (each.nan_to_num(0, 0, 0) * torch.arange(each.numel()).sin().reshape(each.shape)).sum() for each in outputs
    )
    return found, torch.autograd.grad(loss, [*inputs, *parameters], allow_unused=True, materialize_grads=True)


def _plain(layer, g, x):
    return layer(g, x)


def _weighted(layer, g, x):
    return layer(g, x, edge_weight=torch.linspace(0.5, 2, g.num_edges()))


def _paired(layer, g, x):
    return layer(g, (x, x[: g.num_dst_nodes(), :2] * 2))


def _attended(layer, g, x):
    return layer(g, x, get_attention=True)


def _altered(nn):
    layer = nn.GATConv(4, 3, 2)
    layer.leaky_relu, layer.attn_drop = torch.nn.Tanh(), torch.nn.Identity()
    return layer


def _types(count, kinds, rising):
    return torch.arange(count) * kinds // count if rising else torch.arange(count) * 2 % kinds


def _related(rising):
    return lambda layer, g, x: layer(
        g, x, _types(g.num_edges(), 3, rising), torch.linspace(1, 2, g.num_edges())[:, None], presorted=rising
    )


def _transformed(rising):
    return lambda layer, g, x: layer(g, x, _types(6, 3, rising), _types(g.num_edges(), 3, rising), presorted=rising)


# For each name: from `dgl.nn` to a layer that takes 4 features, and how to call it.
LAYERS = {
    **{
        f"gcn-{norm}": (lambda nn, norm=norm: nn.GraphConv(4, 3, norm), _plain)
        for norm in ("both", "left", "right", "none")
    },
    "gcn-wide": (lambda nn: nn.GraphConv(4, 6, activation=torch.tanh), _weighted),
    "gcn-bare": (lambda nn: nn.GraphConv(4, 2, weight=False, bias=False), lambda layer, g, x: layer(g, x, x[:4, :2])),
    "gcn-deep": (lambda nn: nn.GraphConv(2, 3), lambda layer, g, x: layer(g, x.reshape(6, 2, 2))),
    **{
        f"sage-{kind}-{width}": (lambda nn, kind=kind, width=width: nn.SAGEConv(4, width, kind), call)
        for kind in ("mean", "gcn", "pool", "lstm")
        for width, call in ((3, _plain), (5, _weighted))
    },
    "sage-pair": (lambda nn: nn.SAGEConv((4, 2), 3, "mean", bias=False, norm=torch.sin, activation=torch.exp), _paired),
    "gin-sum": (lambda nn: nn.GINConv(torch.nn.Linear(4, 2), init_eps=0.3, learn_eps=True), _weighted),
    "gin-max": (lambda nn: nn.GINConv(None, "max", 0.2, activation=torch.tanh), _plain),
    "gin-mean": (lambda nn: nn.GINConv(None, "mean"), _plain),
    "gat": (lambda nn: nn.GATConv(4, 3, 2, attn_drop=0.5, negative_slope=0.1), _plain),
    "gat-constant": (lambda nn: nn.GATConv(4, 3, 2), lambda layer, g, x: layer(g, x.detach())),
    "gat-identity": (lambda nn: nn.GATConv(4, 2, 2, residual=True, activation=torch.tanh), _attended),
    "gat-weighted": (lambda nn: nn.GATConv(4, 3, 2, residual=True), _weighted),
    "gat-pair": (lambda nn: nn.GATConv((4, 2), 3, 2, residual=True, bias=False), _paired),
    "gat-deep": (lambda nn: nn.GATConv(2, 3, 2), lambda layer, g, x: _attended(layer, g, x.reshape(6, 2, 2))),
    "gatv2": (lambda nn: nn.GATv2Conv(4, 3, 2, residual=True), _attended),
    "gatv2-shared": (lambda nn: nn.GATv2Conv(4, 2, 2, residual=True, share_weights=True), _plain),
    "gatv2-in-place": (lambda nn: nn.GATv2Conv(4, 3, 2, activation=torch.relu_), _plain),
    "gat-altered": (_altered, _plain),
    "gcn-integers": (lambda nn: nn.GraphConv(4, 3), lambda layer, g, x: layer(g, (x > 0).long())),
    "gatv2-pair": (lambda nn: nn.GATv2Conv((4, 2), 3, 2, bias=False), _paired),
    "rgcn": (lambda nn: nn.RelGraphConv(4, 6, 3, layer_norm=True, activation=torch.tanh), _related(False)),
    "rgcn-basis": (lambda nn: nn.RelGraphConv(4, 6, 3, "basis", 2), _related(True)),
    "rgcn-bdd": (lambda nn: nn.RelGraphConv(4, 6, 3, "bdd", 2, bias=False, self_loop=False), _related(False)),
    "hgt": (lambda nn: nn.HGTConv(4, 3, 2, 3, 3, use_norm=True), _transformed(False)),
    "hgt-sorted": (lambda nn: nn.HGTConv(4, 2, 2, 3, 3), _transformed(True)),
    "typed": (lambda nn: nn.TypedLinear(4, 2, 3, "basis", 2), lambda layer, g, x: layer(x, _types(6, 3, False))),
}


def plain(found):
    """A program's result as lists, dictionaries and tensors."""
    if hasattr(found, "canonical_etypes"):
        sides = (found.srctypes, found.srcnodes), (found.dsttypes, found.dstnodes)
        return {
            "kind": [str(each) for each in (found.ntypes, found.idtype, found.is_block, found.is_unibipartite)],
            "nodes": [[(name, len(nodes(name)), plain(nodes[name].data)) for name in names] for names, nodes in sides],
            "edges": [
                (name, found.edges(etype=name), plain(found.edges[name].data)) for name in found.canonical_etypes
            ],
        }
    if hasattr(found, "items"):
        return {key: plain(found[key]) for key in found}
    return [plain(each) for each in found] if isinstance(found, (list, tuple)) else found


def assert_same(found, expected, where="the result"):
    if isinstance(expected, dict):
        assert set(found) == set(expected), where
        for key in expected:
            assert_same(found[key], expected[key], f"{where}[{key!r}]")
    elif isinstance(expected, (list, tuple)):
        assert len(found) == len(expected), where
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where}[{at}]")
    elif isinstance(expected, torch.Tensor):
        tolerance = {"rtol": 1e-4, "atol": 1e-5} if expected.dtype == torch.float32 else {}
        torch.testing.assert_close(
            found, expected, **tolerance, msg=lambda text: f"{where}: {text}\n{found}\n{expected}"
        )
    else:
        assert (found, isinstance(found, torch.Tensor)) == (expected, False), where
