"""The graph isomorphism network, of Xu, Hu, Leskovec and Jegelka."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.nn.pytorch.wide import apply_to_sums
from tilesparse.dgl.ops.kernels import reduce_messages
from tilesparse.dgl.precision import common_type, widened
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["GINConv"]


class GINConv(nn.Module):
    """`apply_func` of a node times `1 + eps`, plus its neighbours' "sum", "max" or "mean"."""

    eps: Tensor

    def __init__(
        self,
        apply_func: Callable[[Tensor], Tensor] | None = None,
        aggregator_type: str = "sum",
        init_eps: float = 0,
        learn_eps: bool = False,
        activation: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__()
        check_choice(aggregator_type, "aggregator_type", ("sum", "max", "mean"))
        self.apply_func, self._aggregator_type, self.activation = apply_func, aggregator_type, activation
        eps = torch.tensor([float(init_eps)])
        if learn_eps:
            self.eps = nn.Parameter(eps)
        else:
            self.register_buffer("eps", eps)

    def forward(self, graph: Any, feat: Any, edge_weight: Tensor | None = None) -> Tensor:
        """`feat` is one tensor, or one for the sources and one for the destinations."""
        dtype = common_type(self.eps, *expand_as_pair(feat))
        src, dst = expand_as_pair(tuple(map(widened, feat)) if isinstance(feat, tuple) else widened(feat), graph)
        weights = None if edge_weight is None else widened(edge_weight)
        h = (1 + widened(self.eps)) * dst + reduce_messages(
            graph._relation(), "mul", self._aggregator_type, src, weights
        )
        h = h.to(dtype) if self.apply_func is None else apply_to_sums(self.apply_func, h, dtype)
        return h if self.activation is None else self.activation(h)
