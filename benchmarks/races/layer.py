"""`graph_conv` with a square weight, a bias and ReLU, against each peer's product and PyTorch's dense steps."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from benchmarks.peers import flattened
from benchmarks.races.messages import check_agreement
from benchmarks.settings import Settings
from tilesparse import graph_conv
from tilesparse.cli.bench.dense_products import Product, planned_products, sides_of
from tilesparse.cli.bench.peers import Call, Forms, Peers
from tilesparse.cli.bench.peers.catalog import dense_forms
from tilesparse.cli.bench.problem import load_problem
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import random_array, to_framework


def measure(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """The forward pass at each width."""
    products = planned_products("spmm", load_problem(source, settings.dtype), settings)
    return map(partial(_race, settings, peers), products)


def _race(settings: Settings, peers: Peers, product: Product) -> Race:
    problem, operand, planned, _ = product
    width = operand.shape[1]
    arrays = (
        operand,
        random_array((width, width), settings.dtype, seed=2),
        random_array((width,), settings.dtype, seed=3),
    )
    tensors = [to_framework(array, "torch", settings.dtype) for array in arrays]
    ours: Forms = {
        f"{kind}, {framework}": partial(graph_conv, side, x, weight, bias=bias, activation="relu")
        for kind, side in sides_of(planned).items()
        for framework, (x, weight, bias) in (("numpy", arrays), ("torch", tensors))
    }
    theirs = _peer_forms(product, peers, *tensors)
    calls = ours | flattened(theirs)
    check_agreement(problem.name, {name: partial(lambda call: (call(),), call) for name, call in calls.items()})
    return run_race(problem.name, f"graph_conv, width {width}", Contenders(ours, theirs), settings)


def _peer_forms(product: Product, peers: Peers, x: Tensor, weight: Tensor, bias: Tensor) -> dict[str, Forms]:
    """With the dense product last and, where that has fewer rows, first."""
    mapped = torch.empty_like(x)

    def maps_last(multiply: Call) -> Tensor:
        return torch.addmm(bias, torch.as_tensor(multiply()), weight).relu_()

    def maps_first(multiply: Call) -> Tensor:
        torch.mm(x, weight, out=mapped)
        return torch.as_tensor(multiply()).add_(bias).relu_()

    rows, cols = product.problem.shape
    found: dict[str, Forms] = {}
    for layer, operand in [(maps_last, x), (maps_first, mapped)][: 1 + (cols < rows)]:
        for peer, forms in dense_forms(peers, product.problem, operand).items():
            own = {f"{form}, {layer.__name__}": partial(layer, call) for form, call in forms.items()}
            found.setdefault(peer, {}).update(own)
    return {peer: forms for peer, forms in found.items() if forms}
