"""The same two-layer models for DGL, for `tilesparse.dgl` and for PyG."""

from collections.abc import Callable, Sequence
from types import ModuleType

import torch
from torch import Tensor, nn

WIDTH, HEADS, CLASSES = 64, 8, 16
MODELS = ("GCN", "GraphSAGE", "GAT")

# For each of PyG's parameters, DGL's name.
_NAMES = {
    "GCN": {"lin.weight": "weight", "bias": "bias"},
    "GraphSAGE": {"lin_l.weight": "fc_neigh.weight", "lin_l.bias": "fc_self.bias", "lin_r.weight": "fc_self.weight"},
    "GAT": {"lin.weight": "fc.weight", "att_src": "attn_l", "att_dst": "attn_r", "bias": "bias"},
}


def dgl_layers(dgl: ModuleType, model: str) -> nn.ModuleList:
    """The model's layers from the module `dgl`, with the parameters that seed 0 gives."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        if model == "GAT":
            return nn.ModuleList([dgl.nn.GATConv(WIDTH, WIDTH // HEADS, HEADS), dgl.nn.GATConv(WIDTH, CLASSES, 1)])
        if model == "GCN":
            return nn.ModuleList(dgl.nn.GraphConv(WIDTH, size) for size in (WIDTH, CLASSES))
        return nn.ModuleList(dgl.nn.SAGEConv(WIDTH, size, "mean") for size in (WIDTH, CLASSES))


def pyg_layers(model: str, like: nn.ModuleList, *, cached: bool) -> nn.ModuleList:
    """With the parameters of DGL's layers, for a graph that has its loops already."""
    from torch_geometric.nn import GATConv, GCNConv, SAGEConv

    if model == "GAT":
        layers = [GATConv(WIDTH, *size, add_self_loops=False) for size in ((WIDTH // HEADS, HEADS), (CLASSES, 1))]
    elif model == "GCN":
        layers = [GCNConv(WIDTH, size, cached=cached, add_self_loops=False) for size in (WIDTH, CLASSES)]
    else:
        layers = [SAGEConv(WIDTH, size) for size in (WIDTH, CLASSES)]
    for layer, given in zip(layers, (each.state_dict() for each in like), strict=True):
        layer.load_state_dict(
            {own: given[name].T if name == "weight" else given[name] for own, name in _NAMES[model].items()}
        )
    return nn.ModuleList(layers)


def in_dgl(layers: nn.ModuleList, graphs: Sequence[object], x: Tensor) -> Tensor:
    """The scores of the classes, with a graph or a block for each layer."""
    return layers[1](graphs[1], layers[0](graphs[0], x).flatten(1).relu()).flatten(1)


def in_pyg(layers: nn.ModuleList, edges: Tensor, x: Tensor) -> Tensor:
    """The scores of the classes, from an edge list or a sparse tensor."""
    return layers[1](layers[0](x, edges).relu(), edges)


def trainer(layers: nn.ModuleList) -> Callable[[Tensor, Tensor], Tensor]:
    """A function of scores and labels, which takes a step of Adam and returns the loss before it."""
    optimiser = torch.optim.Adam(layers.parameters())

    def step(scores: Tensor, labels: Tensor) -> Tensor:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(scores, labels)
        torch.autograd.backward(loss)
        optimiser.step()
        return loss.detach()

    return step
