"""ops-gnn's names for types."""

from torch import Tensor

__all__ = ["OptTensor", "Tensor"]

OptTensor = Tensor | None
