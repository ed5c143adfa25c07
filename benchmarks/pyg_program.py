"""An ordinary PyG program, which runs on PyG alone, with its real extensions, or after `tilesparse.pyg.install()`.

It is given one of `SIDES`, a graph's file and the seconds to spend on a case. It prints each case's figures as JSON.
"""

import importlib
import itertools
import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.memory import resident_growth

SIDES = "tilesparse", "PyG alone", "PyG with extensions"
EXTENSIONS = "torch_scatter", "torch_sparse", "torch_cluster", "pyg_lib"
MODELS = "GCN", "SAGE", "GIN", "GAT", "Transformer"
_WIDTH, _HEADS, _CLASSES = 64, 8, 40
_STEPS_TO_PLAN = 18  # of two layers
_BATCHES = {"sampled batches": (8_000, 40_000), "batches of molecules": (800, 1_700)}  # nodes and edges


def _layers(model: str) -> torch.nn.ModuleList:
    from torch_geometric import nn

    def layer(outputs: int) -> Any:
        heads = _HEADS if outputs == _WIDTH else 1
        if model == "GIN":
            return nn.GINConv(nn.MLP([_WIDTH, _WIDTH, outputs], norm=None))
        if model in ("GAT", "Transformer"):
            return getattr(nn, f"{model}Conv")(_WIDTH, outputs // heads, heads=heads)
        return getattr(nn, f"{model}Conv")(_WIDTH, outputs)

    return torch.nn.ModuleList([layer(_WIDTH), layer(_CLASSES)])


def _train(model: str, nodes: int, graphs: Iterator[object], steps_first: int, seconds: float) -> dict[str, object]:
    """The first two losses, the median step after `steps_first`, and the growth of memory from the first step on."""
    torch.manual_seed(0)
    layers, x, labels = _layers(model), torch.randn(nodes, _WIDTH), torch.randint(_CLASSES, (nodes,))
    optimiser, losses, times = torch.optim.Adam(layers.parameters(), lr=1e-3), [], list[float]()

    def train() -> None:
        while len(times) < steps_first + 5 or sum(times[steps_first:]) < seconds:
            graph, start = next(graphs), time.perf_counter()
            optimiser.zero_grad()
            loss = torch.nn.functional.cross_entropy(layers[1](layers[0](x, graph).relu(), graph), labels)
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
            times.append(time.perf_counter() - start)

    memory = resident_growth(train)
    early, late = statistics.median(times[1:6]), statistics.median(times[steps_first:])
    return {"losses": losses[:2], "at first": early, "later": late, "memory": memory}


def _fresh(nodes: int, edges: int) -> Iterator[Tensor]:
    draws = torch.Generator().manual_seed(0)
    return (torch.randint(nodes, (2, edges), generator=draws) for _ in itertools.count())


def _cases(side: str, edges: Tensor, nodes: int) -> Iterator[tuple[str, int, Callable[[], Iterator[object]]]]:
    yield "edge_index", nodes, lambda: itertools.repeat(edges.clone())
    if side != "PyG alone":
        sparse = importlib.import_module("torch_sparse").SparseTensor
        yield (
            "SparseTensor",
            nodes,
            lambda: itertools.repeat(sparse.from_edge_index(edges.flip(0), None, (nodes, nodes))),
        )
    for name, sizes in _BATCHES.items():
        yield name, sizes[0], lambda sizes=sizes: _fresh(*sizes)  # type: ignore[misc]


def main(side: str, path: str, seconds: str) -> None:
    warnings.simplefilter("ignore")
    if side == "tilesparse":
        importlib.import_module("tilesparse.pyg").install()
    elif side == "PyG alone":
        sys.modules.update(dict.fromkeys(EXTENSIONS))  # type: ignore[arg-type]  # None makes an import fail.
    with np.load(path) as stored:
        edges, count = torch.from_numpy(stored["edges"]), int(stored["nodes"])
    steps_first, found = _STEPS_TO_PLAN if side == "tilesparse" else 1, {}
    for model in MODELS:
        _train(model, 2000, _fresh(2000, 20_000), 1, 0)  # What is loaded or compiled once is no step's memory.
    for name, nodes, graphs in _cases(side, edges, count):
        found[name] = {model: _train(model, nodes, graphs(), steps_first, float(seconds)) for model in MODELS}
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
