"""What the layers share."""

from typing import Any

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.nn.pytorch.wide import is_plain, run
from tilesparse.dgl.ops.kernels import reduce_messages
from tilesparse.dgl.precision import autocast_type, widened
from tilesparse.dgl.relation import NORMS, Relation
from tilesparse.dgl.torch_private import is_view

RELU_GAIN = nn.init.calculate_gain("relu")


class NeedsEdges(nn.Module):
    """A layer whose result means nothing for a node without incoming edges."""

    _allow_zero_in_degree: bool

    def set_allow_zero_in_degree(self, set_value: bool) -> None:
        self._allow_zero_in_degree = set_value

    def _relation_of(self, graph: Any) -> Relation:
        relation: Relation = graph._relation()
        if not self._allow_zero_in_degree and relation.has_unreached_nodes:
            raise DGLError(
                "there are 0-in-degree nodes in the graph, whose output would ignore their features: add loops with "
                "dgl.add_self_loop, or make the layer with allow_zero_in_degree=True"
            )
        return relation


@translated
def neighbour_sum(relation: Relation, features: Tensor, norm: str, edge_weight: Tensor | None) -> Tensor:
    """Each destination's sum of wide features under one of `NORMS`, which counts edges and not their weights."""
    if features.shape[:1] != (relation.num_src,):
        raise DGLError(
            f"the features must have a row for each of {relation.num_src} sources, got {tuple(features.shape)}"
        )
    if edge_weight is None:
        return relation.product(features, norm)
    before, after = NORMS[norm]
    summed = reduce_messages(relation, "mul", "sum", relation.scale(features, "out", before), widened(edge_weight))
    return relation.scale(summed, "in", after)


def can_fuse(relation: Relation, features: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Whether to give these wide features to `Relation.convolve`.

    On other devices and under autocast, PyTorch's settings choose the precision of the dense products.
    """
    is_alike = all(each is None or widened(each).dtype == features.dtype for each in (weight, bias))
    is_shaped = weight.ndim == 2 and features.shape == (relation.num_src, weight.shape[0])
    is_shaped = is_shaped and (bias is None or bias.shape == weight.shape[1:])
    return is_alike and is_shaped and features.is_cpu and autocast_type(features) is None


def is_relu(activation: object) -> bool:
    """Whether it is PyTorch's ReLU, with nothing attached."""
    if isinstance(activation, nn.Module):
        return is_plain(activation, nn.ReLU)
    return activation is torch.relu or activation is nn.functional.relu


def dropped(dropout: nn.Module, feat: Any) -> Any:
    """One tensor or a pair, widened and after dropout."""
    return (
        tuple(run(dropout, widened(each)) for each in feat) if isinstance(feat, tuple) else run(dropout, widened(feat))
    )


def plus(fresh: Tensor, other: Tensor) -> Tensor:
    """The sum, in the place of a tensor that nothing else has seen, where that can hold it."""
    return fresh.add_(other) if fresh.dtype == other.dtype and not is_view(fresh) else fresh + other
