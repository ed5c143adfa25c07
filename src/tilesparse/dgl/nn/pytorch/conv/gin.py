"""The graph isomorphism network, of Xu, Hu, Leskovec and Jegelka."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.ops.kernels import reduce_messages
from tilesparse.dgl.utils import expand_as_pair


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
        src, dst = expand_as_pair(feat, graph)
        h: Tensor = (1 + self.eps) * dst + reduce_messages(
            graph._relation(), "mul", self._aggregator_type, src, edge_weight
        )
        h = h if self.apply_func is None else self.apply_func(h)
        return h if self.activation is None else self.activation(h)
