"""A forward and a backward pass of each of DGL's layers that reads a graph, against DGL."""

import importlib
import warnings
from collections.abc import Callable, Iterator
from types import ModuleType

import torch
from torch import Tensor

from benchmarks.peers.dgl_layers import CASES, Case, inputs_for
from benchmarks.races.training import small_edges, with_loops
from benchmarks.settings import Settings
from tilesparse import dgl as ours
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.runtime.progress import step

_GRAPHS = 128
_AGREEMENT = 1e-2  # of a gradient's norm. A maximum's gradient moves whole where rounding picks another edge.

Graphs = Callable[[ModuleType, torch.dtype], Callable[[], object]]  # for a library and a type of id, each step's graph
Step = Callable[[], list[Tensor]]  # gives the results and the inputs' gradients


def measure(source: Source, settings: Settings) -> Iterator[Race]:
    """On the whole graph, with loops added. Poolings are left out, since they are for batches."""
    edges, nodes = with_loops(source, "layers")

    def graphs(dgl: ModuleType, idtype: torch.dtype) -> Callable[[], object]:
        g = dgl.graph(tuple(edges), idtype=idtype)
        return lambda: g

    cases = {name: case for name, case in CASES.items() if not case.is_pooling}
    return _races(source.name, cases, graphs, inputs_for(nodes, edges.shape[1], 1), settings)


def measure_batches(settings: Settings) -> Iterator[Race]:
    """On small graphs, which every step joins into a new batch."""
    draws = torch.Generator().manual_seed(0)
    small = [small_edges(draws) for _ in range(_GRAPHS)]

    def graphs(dgl: ModuleType, idtype: torch.dtype) -> Callable[[], object]:
        members = [dgl.graph(tuple(edges), idtype=idtype) for edges in small]
        return lambda: dgl.batch(members)

    batch = ours.batch([ours.graph(tuple(edges)) for edges in small])
    return _races("small graphs", CASES, graphs, inputs_for(batch.num_nodes(), batch.num_edges(), _GRAPHS), settings)


def _races(
    where: str, cases: dict[str, Case], graphs: Graphs, inputs: dict[str, Tensor], settings: Settings
) -> Iterator[Race]:
    real = importlib.import_module("dgl")
    for name, case in cases.items():
        with step(label := f"{where}, {name}"), warnings.catch_warnings(action="ignore"):
            arguments = [inputs[each] for each in case.inputs]
            own = _step(ours, case, graphs(ours, torch.int64), arguments)
            theirs = {str(kind): _step(real, case, graphs(real, kind), arguments) for kind in case.dgl_ids}
            expected = own()
            if not all(_agree(call(), expected) for call in theirs.values()):
                raise WrongResultError(f"{label}: DGL's results and ours differ")
            yield run_race(name, where, Contenders({"ours": own}, {"dgl": theirs}), settings)


def _step(dgl: ModuleType, case: Case, graph: Callable[[], object], arguments: list[Tensor]) -> Step:
    torch.manual_seed(0)
    layer = case.make(dgl.nn)

    def call() -> list[Tensor]:
        given = [each.detach().requires_grad_(each.requires_grad) for each in arguments]
        layer.zero_grad()
        found = layer(graph(), *(each.clone() if case.consumes_input else each for each in given))
        results = list(found) if isinstance(found, tuple) else [found]
        slopes = [each.detach().clone() if case.consumes_input else each.detach() for each in results]
        torch.autograd.backward(results, slopes)  # as for half the sum of squares
        return slopes + [each.grad for each in given if each.grad is not None]

    return call


def _agree(found: list[Tensor], expected: list[Tensor]) -> bool:
    return all((a - b).norm() <= _AGREEMENT * b.norm() for a, b in zip(found, expected, strict=True))
