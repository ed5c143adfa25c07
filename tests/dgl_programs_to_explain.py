"""Graphs in which every edge has its reverse, and classifiers that all explainers can call."""

import torch


def ring(dgl, idtype=torch.int64):
    """Eight nodes in a circle, with two chords."""
    src, dst = [*range(8), 0, 0], [*range(1, 8), 0, 3, 5]
    return dgl.graph((src + dst, dst + src), idtype=idtype)


def typed_ring(dgl):
    """Four items and five users."""
    users, items = [0, 1, 1, 2, 2, 3, 3, 4], [0, 0, 1, 1, 2, 2, 3, 3]
    follows = [0, 4, 1, 3], [4, 0, 3, 1]
    return dgl.heterograph(
        {
            ("user", "rates", "item"): (users, items),
            ("item", "reaches", "user"): (items, users),
            ("user", "follows", "user"): follows,
        }
    )


class Classifier(torch.nn.Module):
    """Three classes from three features: for each node, or if it `pools` for each graph."""

    def __init__(self, dgl, pools):
        super().__init__()
        self.conv = dgl.nn.GraphConv(3, 3, allow_zero_in_degree=True, activation=torch.tanh)
        self.pool = dgl.nn.SumPooling() if pools else None

    def forward(self, graph, feat, eweight=None, edge_weight=None, embed=False, shift=0):
        h = self.conv(graph, feat + shift, edge_weight=edge_weight if eweight is None else eweight)
        return h if embed or self.pool is None else self.pool(graph, h)


class TypedClassifier(torch.nn.Module):
    """The same for a graph with the types of `g`."""

    def __init__(self, dgl, g, pools):
        super().__init__()
        self.conv = dgl.nn.HeteroGraphConv({name: dgl.nn.GraphConv(3, 3, activation=torch.tanh) for name in g.etypes})
        self.pools = pools

    def forward(self, graph, feat, eweight=None, edge_weight=None, embed=False):
        weights = {etype[1]: {"edge_weight": each} for etype, each in (eweight or edge_weight or {}).items()}
        h = self.conv(graph, feat, mod_kwargs=weights)
        return h if embed or not self.pools else sum(each.sum(0, keepdim=True) for each in h.values())
