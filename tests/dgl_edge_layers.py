"""Layers whose messages depend on the edge or on both ends, for programs that take the module `dgl` as an argument."""

import torch
from torch.nn import Linear, Sequential, Tanh


def crowded(dgl, idtype=torch.int64):
    """Six nodes with seven incoming edges each."""
    edges = torch.arange(42)
    return dgl.graph(((edges * edges + edges // 5) % 6, edges % 6), idtype=idtype)


def edge_data(g, x, *shape):
    """Features of the edges that follow from the nodes', so that their gradient is compared too."""
    size = g.num_edges() * torch.Size(shape).numel()
    return (torch.arange(size).cos().to(x.dtype) + x.flatten()[torch.arange(size) % x.numel()]).reshape(-1, *shape)


def edge_types(g, count):
    return torch.arange(g.num_edges()) // 2 % count


def pair(g, x, width=2):
    return x, x[: g.num_dst_nodes(), :width] * 2


def _plain(layer, g, x):
    return layer(g, x)


def _with_edges(layer, g, x):
    return layer(g, x, edge_data(g, x, 3))


def _paired_with_edges(layer, g, x):
    return layer(g, pair(g, x), edge_data(g, x, 3))


def _egat(layer, g, x):
    weight = torch.linspace(0.5, 2, g.num_edges()).to(x.dtype)
    return layer(g, pair(g, x), edge_data(g, x, 3), edge_weight=weight, get_attention=True)


def _typed(layer, g, x):
    return layer(g, x, edge_types(g, 3))


def _transformed(layer, g, x):
    return layer(g, x, torch.arange(6) % 2, edge_types(g, 3))


def _changed(layer, **parts):
    for name, part in parts.items():
        setattr(layer, name, part)
    return layer


def _normed_edge_conv(nn, **options):
    """Some scales are negative, which turns a maximum into a minimum."""
    layer = _changed(nn.EdgeConv(4, 3, batch_norm=True), bn=torch.nn.BatchNorm1d(3, **options))
    for parameter in layer.bn.parameters():
        parameter.data = torch.tensor([0.5, -2, 1])
    return layer


def _squaring_rgcn(nn):
    class Squaring(nn.RelGraphConv):
        def message(self, edges):
            return {"m": super().message(edges)["m"].square()}

    return Squaring(4, 3, 3)


def _doubling_hgt(nn):
    class Doubling(nn.HGTConv):
        def message(self, edges):
            return {name: 2 * each for name, each in super().message(edges).items()}

    return Doubling(4, 3, 2, 2, 3, dropout=0)


def _hgt_with_priors(nn):
    layer = nn.HGTConv(4, 3, 2, 2, 3, dropout=0)
    for prior in layer.relation_pri:
        torch.nn.init.normal_(prior)
    return layer


# For each name: from `dgl.nn` to a layer that takes 4 features, and how to call it.
ANY_GRAPH = {
    "egat-pair": (lambda nn: nn.EGATConv((4, 2), 3, 3, 5, 2), _egat),
    "edgegat": (lambda nn: nn.EdgeGATConv(4, 3, 5, 2, activation=torch.tanh), _with_edges),
    "edgegat-bare": (
        lambda nn: nn.EdgeGATConv(4, 3, 1, 3, negative_slope=0.1, residual=False, bias=False),
        lambda layer, g, x: layer(g, x, edge_data(g, x, 3), get_attention=True),
    ),
    "edgegat-pair": (lambda nn: nn.EdgeGATConv((4, 2), 3, 3, 1), _paired_with_edges),
    "edgegat-deep": (
        lambda nn: nn.EdgeGATConv(2, 3, 3, 2),
        lambda layer, g, x: layer(g, x.reshape(6, 2, 2), edge_data(g, x, 2, 3), get_attention=True),
    ),
    "edgegat-altered": (lambda nn: _changed(nn.EdgeGATConv(4, 3, 3, 2), fc_edge=Linear(3, 6)), _with_edges),
    "dotgat": (lambda nn: nn.DotGatConv(4, 3, 2), _plain),
    "dotgat-weights": (lambda nn: nn.DotGatConv(4, 3, 2), lambda layer, g, x: layer(g, x, get_attention=True)),
    "agnn": (lambda nn: nn.AGNNConv(1.5), _plain),
    "agnn-deep": (lambda nn: nn.AGNNConv(-2, learn_beta=False), lambda layer, g, x: layer(g, x.reshape(6, 2, 2))),
    "edgeconv": (lambda nn: nn.EdgeConv(4, 3), _plain),
    "edgeconv-normed": (_normed_edge_conv, _plain),
    "edgeconv-averaged": (lambda nn: _normed_edge_conv(nn, momentum=None), _plain),
    "edgeconv-untracked": (lambda nn: _normed_edge_conv(nn, track_running_stats=False), _plain),
    "edgeconv-altered": (lambda nn: _changed(nn.EdgeConv(4, 3), theta=Sequential(Linear(4, 3), Tanh())), _plain),
    **{
        f"nn-{reducer}": (
            lambda nn, reducer=reducer: nn.NNConv(4, 3, Sequential(Linear(3, 5), Tanh(), Linear(5, 12)), reducer),
            _with_edges,
        )
        for reducer in ("sum", "mean", "max")
    },
    "nn-identity": (lambda nn: nn.NNConv(4, 4, Linear(3, 16, bias=False), residual=True, bias=False), _with_edges),
    "nn-pair": (lambda nn: nn.NNConv((4, 2), 3, Sequential(Linear(3, 12), Tanh()), residual=True), _paired_with_edges),
    **{
        f"gmm-{reducer}-{width}": (
            lambda nn, reducer=reducer, width=width: nn.GMMConv(4, width, 3, 2, reducer, residual=True),
            _with_edges,
        )
        for reducer, width in (("sum", 3), ("sum", 4), ("mean", 5), ("max", 5))
    },
    "gmm-pair": (lambda nn: nn.GMMConv((4, 2), 3, 3, 1, residual=True, bias=False), _paired_with_edges),
    "gatv2-altered": (lambda nn: _changed(nn.GATv2Conv(4, 3, 2), leaky_relu=Tanh()), _plain),
    "gatv2-unshared": (
        lambda nn: nn.GATv2Conv((4, 2), 3, 2, share_weights=True),
        lambda layer, g, x: layer(g, pair(g, x)),
    ),
    "rgcn": (lambda nn: nn.RelGraphConv(4, 6, 4, "bdd", 2), _typed),
    "rgcn-wide-norm": (
        lambda nn: nn.RelGraphConv(4, 3, 3),
        lambda layer, g, x: layer(g, x, edge_types(g, 3), edge_data(g, x, 3)),
    ),
    "rgcn-learned-norm": (
        lambda nn: nn.RelGraphConv(4, 3, 3),
        lambda layer, g, x: layer(g, x, edge_types(g, 3), edge_data(g, x, 1)),
    ),
    "rgcn-subclass": (_squaring_rgcn, _typed),
    "hgt": (_hgt_with_priors, _transformed),
    "hgt-subclass": (_doubling_hgt, _transformed),
}

# DGL runs these only where the sources are the destinations.
HOMOGENEOUS = {
    "egat": (lambda nn: nn.EGATConv(4, 3, 5, 2, 3), _with_edges),
    "ggnn": (lambda nn: nn.GatedGraphConv(4, 5, 2, 4), _typed),
    "ggnn-one-type": (lambda nn: nn.GatedGraphConv(4, 4, 3, 1, bias=False), _plain),
    "gatedgcn": (lambda nn: nn.GatedGCNConv(4, 4, 4), lambda layer, g, x: layer(g, x, edge_data(g, x, 4))),
    "gatedgcn-bare": (lambda nn: nn.GatedGCNConv(4, 3, 5, batch_norm=False, activation=None), _with_edges),
}

# DGL runs these rightly only where they are not.
BIPARTITE = {
    "dotgat-pair": (lambda nn: nn.DotGatConv((4, 2), 3, 2), lambda layer, g, x: layer(g, pair(g, x))),
    "agnn-pair": (lambda nn: nn.AGNNConv(), lambda layer, g, x: layer(g, (x, x[: g.num_dst_nodes()].cos()))),
    "edgeconv-pair": (lambda nn: nn.EdgeConv(4, 3), lambda layer, g, x: layer(g, pair(g, x, 4))),
}

LAYERS = ANY_GRAPH | HOMOGENEOUS | BIPARTITE
