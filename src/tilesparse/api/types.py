"""The types in public signatures. `MatrixLike` is beside `asmatrix`, which defines it."""

from collections.abc import Sequence
from typing import Protocol

from numpy.typing import DTypeLike

from tilesparse.formats.tensor import Tensor


class FrameworkDType(Protocol):
    """A type of PyTorch or MindSpore, such as `torch.float32`."""

    @property
    def itemsize(self) -> int: ...


class FrameworkDevice(Protocol):
    """A `torch.device`."""

    @property
    def type(self) -> str: ...


DType = DTypeLike | FrameworkDType
Device = str | FrameworkDevice
Ids = Tensor | Sequence[int]  # a vector of integers
Selection = Ids | int | slice  # of rows, columns or entries
Numbers = Tensor | Sequence[complex]  # a vector with a number for each entry
Scalar = complex | Tensor  # a number, or an array of no axes
