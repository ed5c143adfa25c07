"""Each of DGL's layers that reads a graph, with ordinary options. They are made from DGL or from `tilesparse.dgl`."""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Linear, Module, ReLU, Sequential

WIDTH, _HEADS, _EDGE_WIDTH, _NODE_TYPES, _EDGE_TYPES = 64, 4, 16, 3, 8
_HEAD = WIDTH // _HEADS
_NARROW = 16  # for `NNConv`, whose edges each have a matrix
_SCALERS = ["identity", "amplification", "attenuation"]


class Case(NamedTuple):
    make: Callable[[ModuleType], Module]  # from `dgl.nn`
    inputs: tuple[str, ...] = ("x",)  # the arguments after the graph, by their names in `inputs_for`
    is_pooling: bool = False
    consumes_input: bool = False  # whether it frees the tensor that it is given
    dgl_ids: tuple[torch.dtype, ...] = (torch.int32, torch.int64)  # the types of id with which DGL runs it


def inputs_for(nodes: int, edges: int, graphs: int) -> dict[str, Tensor]:
    """The features want gradients, as those of a hidden layer do."""
    draws = torch.Generator().manual_seed(0)
    shapes = {
        "x": (nodes, WIDTH),
        "first x": (nodes, WIDTH),
        "narrow x": (nodes, _NARROW),
        "e": (edges, WIDTH),
        "narrow e": (edges, _EDGE_WIDTH),
    }
    return {name: torch.randn(shape, generator=draws, requires_grad=True) for name, shape in shapes.items()} | {
        "points": torch.randn(nodes, 3, generator=draws),  # DGL's gradient for them is wrong at a loop.
        "offsets": torch.rand(edges, 2, generator=draws),
        "distances": 4 * torch.rand(edges, 1, generator=draws),
        "atoms": torch.randint(6, 9, (nodes, 1), generator=draws).float(),
        "eigenvectors": torch.randn(nodes, 3, generator=draws),
        "node types": torch.randint(_NODE_TYPES, (nodes,), generator=draws),
        "edge types": torch.randint(_EDGE_TYPES, (edges,), generator=draws),
        "lambda_max": torch.full((graphs,), 2.0),
    }


def _perceptron(first: int, hidden: int, last: int) -> Module:
    return Sequential(Linear(first, hidden), ReLU(), Linear(hidden, last))


def _atomic(nn: ModuleType) -> Module:
    cutoffs, means, scaling = torch.full((8,), 5.0), torch.linspace(0, 4, 8), torch.ones(8)
    layer: Module = nn.AtomicConv(cutoffs, means, scaling, torch.tensor([6.0, 7.0, 8.0]))
    return layer


def _sage(aggregator: str) -> Case:
    return Case(lambda nn: nn.SAGEConv(WIDTH, WIDTH, aggregator))


CASES = {
    "GraphConv": Case(lambda nn: nn.GraphConv(WIDTH, WIDTH)),
    "SAGEConv, mean": _sage("mean"),
    "SAGEConv, pool": _sage("pool"),
    "GINConv": Case(lambda nn: nn.GINConv(_perceptron(WIDTH, WIDTH, WIDTH))),
    "GINEConv": Case(lambda nn: nn.GINEConv(_perceptron(WIDTH, WIDTH, WIDTH)), ("x", "e")),
    "APPNPConv": Case(lambda nn: nn.APPNPConv(10, 0.1)),
    "SGConv": Case(lambda nn: nn.SGConv(WIDTH, WIDTH, 2)),
    "TAGConv": Case(lambda nn: nn.TAGConv(WIDTH, WIDTH)),
    "ChebConv": Case(lambda nn: nn.ChebConv(WIDTH, WIDTH, 3), ("x", "lambda_max")),
    "GCN2Conv": Case(lambda nn: nn.GCN2Conv(WIDTH, 1), ("x", "first x")),
    "TWIRLSConv": Case(lambda nn: nn.TWIRLSConv(WIDTH, WIDTH, WIDTH, 8)),
    "GATConv": Case(lambda nn: nn.GATConv(WIDTH, _HEAD, _HEADS)),
    "GATv2Conv": Case(lambda nn: nn.GATv2Conv(WIDTH, _HEAD, _HEADS)),
    "DotGatConv": Case(lambda nn: nn.DotGatConv(WIDTH, _HEAD, _HEADS)),
    "AGNNConv": Case(lambda nn: nn.AGNNConv()),
    "EGATConv": Case(lambda nn: nn.EGATConv(WIDTH, _EDGE_WIDTH, _HEAD, _HEAD, _HEADS), ("x", "narrow e")),
    "EdgeGATConv": Case(lambda nn: nn.EdgeGATConv(WIDTH, _EDGE_WIDTH, _HEAD, _HEADS), ("x", "narrow e")),
    "EdgeConv": Case(lambda nn: nn.EdgeConv(WIDTH, WIDTH)),
    "GatedGraphConv": Case(lambda nn: nn.GatedGraphConv(WIDTH, WIDTH, 2, _EDGE_TYPES), ("x", "edge types")),
    "GatedGCNConv": Case(lambda nn: nn.GatedGCNConv(WIDTH, WIDTH, WIDTH), ("x", "e")),
    "NNConv": Case(
        lambda nn: nn.NNConv(_NARROW, _NARROW, _perceptron(_EDGE_WIDTH, 32, _NARROW**2)), ("narrow x", "narrow e")
    ),
    "GMMConv": Case(lambda nn: nn.GMMConv(WIDTH, WIDTH, 2, 3), ("x", "offsets")),
    "RelGraphConv": Case(lambda nn: nn.RelGraphConv(WIDTH, WIDTH, _EDGE_TYPES), ("x", "edge types")),
    "HGTConv": Case(
        lambda nn: nn.HGTConv(WIDTH, _HEAD, _HEADS, _NODE_TYPES, _EDGE_TYPES, dropout=0),
        ("x", "node types", "edge types"),
    ),
    "PNAConv": Case(lambda nn: nn.PNAConv(WIDTH, WIDTH, ["mean", "max", "min", "std"], _SCALERS, 2.5)),
    "DGNConv": Case(
        lambda nn: nn.DGNConv(WIDTH, WIDTH, ["mean", "dir1-av", "dir1-dx"], _SCALERS, 2.5, edge_feat_size=_EDGE_WIDTH),
        ("x", "narrow e", "eigenvectors"),
    ),
    "CFConv": Case(lambda nn: nn.CFConv(WIDTH, _EDGE_WIDTH, WIDTH, WIDTH), ("x", "narrow e")),
    "AtomicConv": Case(_atomic, ("atoms", "distances")),
    "EGNNConv": Case(lambda nn: nn.EGNNConv(WIDTH, WIDTH, WIDTH), ("x", "points")),
    "GroupRevRes": Case(lambda nn: nn.GroupRevRes(nn.GraphConv(WIDTH // 2, WIDTH // 2)), consumes_input=True),
    "SumPooling": Case(lambda nn: nn.SumPooling(), is_pooling=True),
    "MaxPooling": Case(lambda nn: nn.MaxPooling(), is_pooling=True),
    "SortPooling": Case(lambda nn: nn.SortPooling(10), is_pooling=True),
    "GlobalAttentionPooling": Case(lambda nn: nn.GlobalAttentionPooling(Linear(WIDTH, 1)), is_pooling=True),
    "WeightAndSum": Case(lambda nn: nn.WeightAndSum(WIDTH), is_pooling=True),
    "Set2Set": Case(lambda nn: nn.Set2Set(WIDTH, 3, 1), is_pooling=True),
}
