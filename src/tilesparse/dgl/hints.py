"""The types of the arguments that many of DGL's functions share."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

T = TypeVar("T")

Canonical = tuple[str, str, str]  # source type, edge type, destination type
EType = str | Canonical | None  # None if the graph has only one
ByEType = Mapping[str, T] | Mapping[Canonical, T] | Mapping[str | Canonical, T]
Ids = Tensor | int | Sequence[int] | NDArray[np.integer]
Device = torch.device | str | int | None

Features = Tensor | tuple[Tensor, Tensor]  # of all nodes, or of the sources and the destinations
Widths = int | tuple[int, int]  # of such features
Activation = Callable[[Tensor], Tensor] | None
