"""Linear maps of features that DGL's layers join end to end, taken without joining them.

A `Linear` of `[a, b]` is one block of its weight times `a`, plus another times `b`. All here take and give wide
features. A part that is not a plain `Linear` or `Sequential`, or that has hooks, is called as it would be in DGL.
"""

import functools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.nn.pytorch.conv.parts.common import plus
from tilesparse.dgl.nn.pytorch.wide import is_plain, run
from tilesparse.dgl.precision import autocast_type, widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.torch_private import is_view


def unshared(features: Tensor) -> Tensor:
    """Features that a product may save. DGL saves a joined copy, so its callers may overwrite theirs."""
    return features.clone() if torch.is_grad_enabled() else features


def blocks_of(linear: nn.Linear, widths: int | list[int]) -> tuple[Sequence[Tensor], Tensor | None]:
    """For each part of the input, its block of the weight as `(in, out)`, and then the bias."""
    return widened(linear.weight).T.split(widths), None if linear.bias is None else widened(linear.bias)


def add_product(total: Tensor | None, features: Tensor, weight: Tensor) -> Tensor:
    """`total + features @ weight`. A `total` of the result's shape is overwritten, so nothing else may have seen it."""
    if total is not None and features.ndim == 2 and autocast_type(features) is None:
        return (total.addmm if total.ndim == 1 or is_view(total) else total.addmm_)(features, weight)
    product = widened(features @ weight)
    return product if total is None else plus(product, total)


def sum_of_products(parts: Iterable[Tensor], weights: Iterable[Tensor], start: Tensor | None) -> Tensor:
    """Each part times its weight, added as by `add_product` to a bias or another `start`."""
    for part, weight in zip(parts, weights, strict=True):
        start = add_product(start, part, weight)
    assert start is not None
    return start


def run_joined(layers: nn.Module, *parts: Tensor) -> Tensor:
    """A module, or each of a `Sequential` in turn, of the parts joined along their last axis."""
    first, *others = steps_of(layers)
    if len(parts) == 1:
        h = run(first, parts[0])
    elif isinstance(first, nn.Linear) and is_plain(first, nn.Linear):
        h = sum_of_products(parts, *blocks_of(first, [each.shape[-1] for each in parts]))
    else:
        h = run(first, torch.cat(parts, -1))
    return run_steps(others, h)


def steps_of(layers: nn.Module) -> list[nn.Module]:
    """The members of a plain `Sequential`, or else the module itself."""
    return list(layers) if isinstance(layers, nn.Sequential) and is_plain(layers, nn.Sequential) else [layers]


def run_steps(steps: Iterable[nn.Module], features: Tensor) -> Tensor:
    """One after another."""
    return functools.reduce(lambda h, step: run(step, h), steps, features)


def edge_features(relation: Relation, given: Tensor | None, width: int) -> Tensor:
    """The `edge_feat` of a layer that was made with an `edge_feat_size`, checked and widened."""
    if given is None or given.shape != (relation.num_edges, width):
        got = None if given is None else tuple(given.shape)
        raise DGLError(f"edge_feat must have shape ({relation.num_edges}, {width}) for this layer, got {got}")
    return unshared(widened(given))
