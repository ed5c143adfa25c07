"""The types in public signatures. `MatrixLike` is in `matrix/construct.py`, because it needs `SparseMatrix`."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from tilesparse.formats.tensor import Tensor


class FrameworkDType(Protocol):
    """A data type of PyTorch or MindSpore, such as `torch.float32`."""

    @property
    def itemsize(self) -> int: ...


class FrameworkDevice(Protocol):
    """A `torch.device`."""

    @property
    def type(self) -> str: ...


DType = DTypeLike | FrameworkDType
Device = str | FrameworkDevice
Id = int | np.integer[Any]  # one row, column or entry, which may have been read from an array
Ids = Tensor | Sequence[Id]  # a vector of integers
Selection = Ids | Id | slice  # of rows, columns or entries
Numbers = Tensor | Sequence[complex]  # a vector with a number for each entry
Scalar = complex | np.number[Any] | Tensor  # a number, or a 0-D array
