"""One row for each graph of a batch."""

from typing import Any

from torch import Tensor, nn

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.ops.segment import segment_reduce

__getattr__ = refuse_other_names(__name__)
__all__ = ["AvgPooling", "MaxPooling", "SumPooling"]


class _Pooling(nn.Module):
    _reducer: str

    def forward(self, graph: Any, feat: Tensor) -> Tensor:
        return segment_reduce(graph.batch_num_nodes(), feat, self._reducer)


class SumPooling(_Pooling):
    """The sum of its nodes."""

    _reducer = "sum"


class AvgPooling(_Pooling):
    """The mean of its nodes."""

    _reducer = "mean"


class MaxPooling(_Pooling):
    """The maximum of its nodes."""

    _reducer = "max"
