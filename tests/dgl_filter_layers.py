"""The polynomial, dense, molecular and aggregating layers, for programs that take the module `dgl`."""

import torch

NODES, WIDTH = 9, 4
_SCALERS = ["identity", "amplification", "attenuation"]


def batch(dgl, idtype=torch.int64):
    """Two directed graphs, in which every node has edges from at least three different others."""

    def one(count, extra):
        pairs = [((v + step) % count, v) for step in (1, 2, 3) for v in range(count)] + extra
        return dgl.graph(tuple(map(list, zip(*pairs, strict=True))), idtype=idtype)

    return dgl.batch([one(5, [(4, 0), (0, 1), (1, 0)]), one(4, [(2, 1)])])


def _wave(like, *shape):
    return (torch.arange(torch.Size(shape).numel()) * 1.7).sin().reshape(shape).to(like)


def on_edges(g, x, *shape):
    """Positive numbers that depend on `x`, so that their gradient is seen too."""
    return (1.5 + _wave(x, g.num_edges(), *shape)) * (1 + x[0, 0].square() / 8)


def _plain(layer, g, x):
    return layer(g, x)


def _constant(layer, g, x):
    return layer(g, x.detach())


def _weighted(layer, g, x):
    return layer(g, x, edge_weight=on_edges(g, x))


def _with_edges(width):
    return lambda layer, g, x: layer(g, x, on_edges(g, x, width) - 1.5)


def _dense(layer, g, x, *more):
    src, dst = g.edges()
    adjacency = x.new_zeros(NODES, NODES).index_put((dst.long(), src.long()), on_edges(g, x), accumulate=True)
    return layer(adjacency, x, *more)


def _directed(width):
    return lambda layer, g, x: layer(g, x, on_edges(g, x, width), _wave(x, NODES, 3) + x[:, :3] / 4)


def _atomic(nn, types):
    return nn.AtomicConv(torch.tensor([2.0, 3.0, 9.0]), torch.tensor([0.5, 1.0, 2.0]), torch.tensor([1.0, 2, 3]), types)


def _atoms(layer, g, x):
    return layer(g, (6 + torch.arange(NODES)[:, None] % 3).to(x), on_edges(g, x, 1))


# For each name: from `dgl.nn` to a layer, and how to call it on a graph and its nodes' features.
FILTERS = {
    "appnp": (lambda nn: nn.APPNPConv(3, 0.2), _plain),
    "appnp-deep": (lambda nn: nn.APPNPConv(2, 0.2), lambda layer, g, x: layer(g, x.reshape(NODES, 2, 2))),
    "appnp-weighted": (lambda nn: nn.APPNPConv(3, 0.2), _weighted),
    "appnp-dropped": (lambda nn: nn.APPNPConv(3, 0.2, 0.4), _plain),
    "appnp-weighted-dropped": (lambda nn: nn.APPNPConv(3, 0.2, 0.4), _weighted),
    "sg-narrowing": (lambda nn: nn.SGConv(4, 2, 2), _plain),
    "sg-constant": (lambda nn: nn.SGConv(4, 3, 2, cached=True, bias=False), _constant),
    "sg-weighted": (lambda nn: nn.SGConv(4, 5, 3, norm=torch.tanh), _weighted),
    "tag-narrowing": (lambda nn: nn.TAGConv(4, 2, 3), _plain),
    "tag-weighted": (lambda nn: nn.TAGConv(4, 5, bias=False, activation=torch.tanh), _weighted),
    "tag-deep": (lambda nn: nn.TAGConv(2, 3), lambda layer, g, x: layer(g, x.reshape(NODES, 2, 2))),
    "tag-no-steps": (lambda nn: nn.TAGConv(4, 2, 0), _plain),
    **{
        f"cheb-{k}-{width}": (
            lambda nn, k=k, width=width: nn.ChebConv(4, width, k),
            lambda layer, g, x: layer(g, x, [1.5, 1.8]),
        )
        for k, width in ((1, 2), (2, 2), (5, 2), (4, 5))
    },
    "cheb-default": (lambda nn: nn.ChebConv(4, 3, 3, None, bias=False), _plain),
    "cheb-learnt": (lambda nn: nn.ChebConv(4, 4, 3), lambda layer, g, x: layer(g, x, 1.5 + x[:2, :1].sigmoid())),
    "gcn2": (lambda nn: nn.GCN2Conv(4, 2, 0.3, activation=torch.tanh), lambda layer, g, x: layer(g, x, x.sin())),
    "gcn2-two-weights": (
        lambda nn: nn.GCN2Conv(4, 3, 0.2, 0.5, project_initial_features=False, bias=False),
        lambda layer, g, x: layer(g, x, x.sin(), on_edges(g, x)),
    ),
    **{
        f"weights-{norm}": (
            lambda nn, norm=norm: nn.EdgeWeightNorm(norm, 0.1),
            lambda layer, g, x: layer(g, on_edges(g, x)),
        )
        for norm in ("both", "right", "none")
    },
    **{
        f"dense-gcn-{norm}": (lambda nn, norm=norm, width=width: nn.DenseGraphConv(4, width, norm), _dense)
        for norm, width in (("both", 2), ("right", 5), ("none", 4))
    },
    "dense-sage-narrowing": (lambda nn: nn.DenseSAGEConv(4, 2, 0.3, norm=torch.sin, activation=torch.tanh), _dense),
    "dense-sage": (lambda nn: nn.DenseSAGEConv(4, 5, bias=False), _dense),
    "dense-cheb-narrowing": (lambda nn: nn.DenseChebConv(4, 2, 4), lambda layer, g, x: _dense(layer, g, x, 1.7)),
    "dense-cheb": (lambda nn: nn.DenseChebConv(4, 5, 3, bias=False), lambda layer, g, x: _dense(layer, g, x, 2)),
    "twirls": (lambda nn: nn.TWIRLSConv(4, 2, 5, 4, lam=0.7), _plain),
    "twirls-deep": (
        lambda nn: nn.TWIRLSConv(4, 2, 5, 3, 3, 2, "layer", False, 0.3, 2, dropout=0.2, inp_dropout=0.2),
        _plain,
    ),
    "twirls-cached": (lambda nn: nn.TWIRLSConv(4, 2, 5, 3, 0, 2, "batch"), _constant),
    "twirls-attention": (
        lambda nn: nn.TWIRLSConv(4, 2, 5, 4, attention=True, use_eta=True, attn_bef=True, attn_dropout=0.2),
        _plain,
    ),
    "twirls-truncated": (
        lambda nn: nn.TWIRLSConv(4, 3, 5, 4, 1, 0, precond=False, attention=True, tau=0.5, T=1.2, p=0.5),
        _plain,
    ),
    "unfolding": (lambda nn: nn.TWIRLSUnfoldingAndAttention(4, 0.4, 1, 3, 1), _plain),
    "gine": (lambda nn: nn.GINEConv(torch.nn.Linear(4, 2), 0.3, learn_eps=True), _with_edges(4)),
    "gine-broadcast": (lambda nn: nn.GINEConv(), _with_edges(1)),
    "cf": (lambda nn: nn.CFConv(4, 3, 5, 2), _with_edges(3)),
    "atomic": (lambda nn: _atomic(nn, torch.tensor([6.0, 8.0])), _atoms),
    "atomic-untyped": (lambda nn: _atomic(nn, None), lambda layer, g, x: layer(g, x[:, :2], on_edges(g, x, 1))),
    "egnn": (lambda nn: nn.EGNNConv(4, 5, 3), lambda layer, g, x: layer(g, x, x[:, :3].sin())),
    "egnn-edges": (
        lambda nn: nn.EGNNConv(4, 5, 3, 2),
        lambda layer, g, x: layer(g, x, x[:, :3].sin(), on_edges(g, x, 2)),
    ),
    "pna": (lambda nn: nn.PNAConv(4, 4, ["mean", "max", "min", "sum", "std", "var"], _SCALERS, 1.3, 0.2, 2), _plain),
    "pna-moments": (lambda nn: nn.PNAConv(4, 3, ["moment3", "moment4", "moment5"], ["attenuation"], 1.3), _plain),
    "pna-edges": (
        lambda nn: nn.PNAConv(4, 4, ["max", "sum", "std", "moment4"], _SCALERS, 2, edge_feat_size=2, residual=False),
        _with_edges(2),
    ),
    "dgn": (lambda nn: nn.DGNConv(4, 4, ["dir1-av", "min", "dir3-dx"], _SCALERS, 1.3, num_towers=2), _directed(1)),
    "dgn-edges": (
        lambda nn: nn.DGNConv(4, 3, ["dir2-av", "dir1-dx"], ["amplification"], 1.3, edge_feat_size=2),
        _directed(2),
    ),
}
