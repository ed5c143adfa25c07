"""Training with `tilesparse.dgl` on the CPU, against DGL and PyG."""

import importlib
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import ModuleType
from typing import TypeVar

import torch
from torch import Tensor

from benchmarks.memory import resident_growth
from benchmarks.peers import flattened
from benchmarks.peers.models import CLASSES, MODELS, WIDTH, dgl_layers, in_dgl, in_pyg, pyg_layers, trainer
from benchmarks.settings import Settings
from tilesparse import dgl as ours
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.dgl.relation import USES_TO_PLAN
from tilesparse.runtime.progress import step

_FANOUTS, _SEEDS = (10, 10), 1024
_GRAPHS, _NODES, _EDGES = 128, 30, 64  # in a batch of small graphs, and in each of them beside its loops
_AGREEMENT = 1e-3

Step = Callable[[], Tensor]  # trains on one batch, and returns the loss
Result = TypeVar("Result")


def measure(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """A step of each model on the whole graph, with loops added; an epoch of sampling; and a batch of small graphs."""
    edges, nodes = with_loops(source, "train")
    if not {"dgl", "torch_geometric"} & set(peers.versions):
        raise ValueError(f"--op train has no peer here: {peers.absent}")
    draws = torch.Generator().manual_seed(0)
    data = edges, torch.randn(nodes, WIDTH, generator=draws), torch.randint(CLASSES, (nodes,), generator=draws)
    real = importlib.import_module("dgl") if "dgl" in peers.versions else None
    has_pyg = "torch_geometric" in peers.versions

    for model in MODELS:
        with step(f"{source.name}, {model}"):
            own = {name: _whole(ours, model, *data, is_new=name == "at first") for name in ("at first", "planned")}
            theirs = _in_real_dgl(real, _whole, model, *data)
            theirs |= {"torch_geometric": _whole_in_pyg(model, *data)} if has_pyg else {}
            _check(source.name, own, theirs)
            for _ in range(USES_TO_PLAN):
                own["planned"]()
            found = run_race(source.name, model, Contenders(own, theirs), settings)
            lightest = min(resident_growth(theirs[peer][form]) for peer, form in found.peer_forms.items())
            yield replace(found, sizes={"our memory": resident_growth(own["planned"]), "least of a peer": lightest})
    if real:
        with step(f"{source.name}, sampling"):
            epoch, epochs = _epoch(ours, *data), _in_real_dgl(real, _epoch, *data)
            for call in (epoch, *epochs["dgl"].values()):
                call()
            yield run_race(source.name, "sampled epoch", Contenders({"at first": epoch}, epochs), settings)
    small = [(small_edges(draws), torch.randn(_NODES, WIDTH, generator=draws)) for _ in range(_GRAPHS)]
    labels = torch.randint(CLASSES, (_GRAPHS,), generator=draws)
    own, theirs = {"at first": _batched(ours, small, labels)}, _in_real_dgl(real, _batched, small, labels)
    theirs |= {"torch_geometric": {"Batch": _batched_in_pyg(small, labels)}} if has_pyg else {}
    _check("small graphs", own, theirs)
    yield run_race("small graphs", "batch", Contenders(own, theirs), settings)


def with_loops(source: Source, op: str) -> tuple[Tensor, int]:
    """A square matrix's edges, from column to row, then a loop at each node; and the number of nodes."""
    matrix = source.matrix()
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"--op {op} needs a square matrix, and {source.name} is {matrix.shape}")
    loops = torch.arange(matrix.shape[0])
    return torch.stack([torch.cat([torch.from_numpy(ids).long(), loops]) for ids in matrix.coo()[::-1]]), len(loops)


def _in_real_dgl(real: ModuleType | None, make: Callable[..., Result], *args: object) -> dict[str, dict[str, Result]]:
    """DGL as a peer, with each type of id, if it is here."""
    return {"dgl": {str(kind): make(real, *args, kind) for kind in (torch.int32, torch.int64)}} if real else {}


def _whole(
    dgl: ModuleType,
    model: str,
    edges: Tensor,
    x: Tensor,
    labels: Tensor,
    idtype: torch.dtype | None = None,
    *,
    is_new: bool = False,
) -> Step:
    g, layers = dgl.graph(tuple(edges), idtype=idtype), dgl_layers(dgl, model)
    if is_new:  # It stays as a graph is before it has been planned.
        g._relation()._uses = -sys.maxsize
    train = trainer(layers)
    return lambda: train(in_dgl(layers, (g, g), x), labels)


def _whole_in_pyg(model: str, edges: Tensor, x: Tensor, labels: Tensor) -> dict[str, Step]:
    from torch_geometric.utils import sort_edge_index, to_torch_csr_tensor

    def form(graph: Tensor) -> Step:
        train = trainer(layers := pyg_layers(model, dgl_layers(ours, model), cached=True))
        return lambda: train(in_pyg(layers, graph, x), labels)

    forms = {"edge_index": form(sort_edge_index(edges, sort_by_row=False))}
    if model != "GAT" and len(edges.unique(dim=1).T) == len(edges.T):  # It would merge duplicates.
        with warnings.catch_warnings(action="ignore"):
            forms["csr"] = form(to_torch_csr_tensor(edges.flip(0), size=(len(x), len(x))))
    return forms


def _epoch(
    dgl: ModuleType, edges: Tensor, x: Tensor, labels: Tensor, idtype: torch.dtype | None = None
) -> Callable[[], None]:
    g, layers = dgl.graph(tuple(edges), idtype=idtype), dgl_layers(dgl, "GraphSAGE")
    g.ndata["x"], g.ndata["label"], train = x, labels, trainer(layers)
    # With int32 ids, DGL's fused sampler makes blocks whose backward pass aborts the process.
    sampler = dgl.dataloading.NeighborSampler(_FANOUTS, fused=idtype != torch.int32)
    seeds = torch.arange(len(x) // 2, dtype=g.idtype)
    loader = dgl.dataloading.DataLoader(g, seeds, sampler, batch_size=_SEEDS, shuffle=True)

    def call() -> None:
        with warnings.catch_warnings(action="ignore"):  # DGL advises pinning workers to cores, and there are none.
            for *_, blocks in loader:
                train(in_dgl(layers, blocks, blocks[0].srcdata["x"]), blocks[1].dstdata["label"])

    return call


def small_edges(draws: torch.Generator) -> Tensor:
    """Those of a random graph of a molecule's size, both ways and with loops."""
    pairs = torch.randint(_NODES, (2, _EDGES // 2), generator=draws)
    return torch.cat([pairs, pairs.flip(0), torch.arange(_NODES).expand(2, -1)], 1)


def _batched(
    dgl: ModuleType, small: list[tuple[Tensor, Tensor]], labels: Tensor, idtype: torch.dtype | None = None
) -> Step:
    graphs = [dgl.graph(tuple(edges), idtype=idtype) for edges, _ in small]
    layers, pool = dgl_layers(dgl, "GCN"), dgl.nn.AvgPooling()
    for g, (_, x) in zip(graphs, small, strict=True):
        g.ndata["x"] = x
    train = trainer(layers)
    return lambda: train(pool(g := dgl.batch(graphs), in_dgl(layers, (g, g), g.ndata["x"])), labels)


def _batched_in_pyg(small: list[tuple[Tensor, Tensor]], labels: Tensor) -> Step:
    from torch_geometric.data import Batch, Data
    from torch_geometric.nn import global_mean_pool

    graphs, layers = [Data(x, edges) for edges, x in small], pyg_layers("GCN", dgl_layers(ours, "GCN"), cached=False)
    train = trainer(layers)

    def call() -> Tensor:
        g = Batch.from_data_list(graphs)
        return train(global_mean_pool(in_pyg(layers, g.edge_index, g.x), g.batch, len(graphs)), labels)

    return call


def _check(name: str, own: dict[str, Step], theirs: dict[str, dict[str, Step]]) -> None:
    """The losses of two steps must agree, and so the gradients of the first. This warms everything up too."""
    calls = own | flattened(theirs)
    losses = {key: torch.stack([call(), call()]) for key, call in calls.items()}
    for key, found in losses.items():
        if not torch.allclose(found, losses["at first"], rtol=_AGREEMENT):
            raise WrongResultError(f"{name}: the losses of {key} and of ours differ")
