"""Scatter, sampling, walks and searches, against PyG and those of its compiled extensions that are installed."""

import importlib
import itertools
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

import tilesparse as ts
from benchmarks.races import extensions_points, extensions_sampling
from benchmarks.races.extensions_points import Case
from benchmarks.races.messages import check_agreement
from benchmarks.settings import Settings
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import Source

Scatter = Callable[[Tensor], Tensor]


def measure_scatter(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """A row of values for each entry, in a random order, reduced to the entry's row."""
    matrix, draws = source.matrix(), torch.Generator().manual_seed(0)
    index = torch.from_numpy(matrix.coo()[0].astype("int64"))[torch.randperm(matrix.nnz, generator=draws)]
    for width, reduce in itertools.product(settings.widths, ("sum", "mean", "max", "softmax")):
        values = torch.randn(matrix.nnz, width, generator=draws).squeeze(1)
        sides = _scatters(index, matrix.shape[0], reduce, peers)
        check_agreement(
            source.name, {name: partial(lambda call, x: (call(x),), call, values) for name, call in sides.items()}
        )
        for name, run in (("scatter", _forward), ("scatter and its gradient", _both_passes)):
            calls = {side: {"ours" if side == "ours" else "index": run(call, values)} for side, call in sides.items()}
            for forms in calls.values():
                next(iter(forms.values()))()
            yield run_race(
                f"{source.name}, {reduce}, width {width}", name, Contenders(calls.pop("ours"), calls), settings
            )


def _scatters(index: Tensor, size: int, reduce: str, peers: Peers) -> dict[str, Scatter]:
    found: dict[str, Scatter] = {"ours": partial(ts.scatter, index=index, size=size, reduce=reduce)}
    if "torch_geometric" in peers.versions:
        utils = importlib.import_module("torch_geometric.utils")
        softmax, scatter = partial(utils.softmax, num_nodes=size), partial(utils.scatter, dim_size=size, reduce=reduce)
        found["torch_geometric"] = partial(softmax if reduce == "softmax" else scatter, index=index)
    if "torch_scatter" in peers.versions:
        real = importlib.import_module("torch_scatter")
        function = real.scatter_softmax if reduce == "softmax" else partial(real.scatter, reduce=reduce)
        found["torch_scatter"] = partial(function, index=index, dim=0, dim_size=size)
    return found


def _forward(scatter: Scatter, values: Tensor) -> Callable[[], object]:
    return partial(scatter, values)


def _both_passes(scatter: Scatter, values: Tensor) -> Callable[[], object]:
    leaf, upstream = values.detach().requires_grad_(), torch.ones_like(scatter(values))
    return lambda: torch.autograd.grad(scatter(leaf), leaf, upstream)


def measure_others(settings: Settings) -> dict[str, list[Race]]:
    """The results are random, or break ties differently, so here they are not compared."""

    def race(family: str, case: Case) -> Race:
        name, ours, theirs = case
        for call in (ours, *theirs.values()):
            call()
        return run_race(
            name, family, Contenders({"ours": ours}, {peer: {"": call} for peer, call in theirs.items()}), settings
        )

    families = {"sampling and walks": extensions_sampling, "points": extensions_points}
    return {name: [race(name, case) for case in module.cases()] for name, module in families.items()}
