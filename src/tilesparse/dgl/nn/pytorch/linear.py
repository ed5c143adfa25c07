"""A linear map for each type."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice, translated
from tilesparse.dgl.ids import extent
from tilesparse.dgl.nn.pytorch.wide import output_type, wide_products
from tilesparse.dgl.precision import widened

__all__ = ["TypedLinear"]


class TypedLinear(nn.Module):
    """The matrices are free, or mixtures of `num_bases` shared ones ("basis"), or so many diagonal blocks ("bdd")."""

    def __init__(
        self, in_size: int, out_size: int, num_types: int, regularizer: str | None = None, num_bases: int | None = None
    ) -> None:
        super().__init__()
        check_choice(regularizer, "regularizer", (None, "basis", "bdd"))
        if regularizer is not None and (num_bases is None or num_bases < 1):
            raise DGLError(f"the regularizer {regularizer!r} needs a positive num_bases, got {num_bases}")
        self.in_size, self.out_size, self.num_types, self.regularizer = in_size, out_size, num_types, regularizer
        self.num_bases = bases = num_bases or 1
        self._blocks = bases if regularizer == "bdd" else 1
        if in_size % self._blocks or out_size % self._blocks:
            raise DGLError(f"num_bases must divide both sizes for 'bdd', got {bases} for {in_size} and {out_size}")
        shapes = {
            None: (num_types, in_size, out_size),
            "basis": (bases, in_size, out_size),
            "bdd": (num_types, in_size * out_size // bases),
        }
        self.W = nn.Parameter(torch.empty(shapes[regularizer]))
        if regularizer == "basis":
            self.coeff = nn.Parameter(torch.empty(num_types, bases))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = (self.in_size // self._blocks) ** -0.5
        nn.init.uniform_(self.W, -bound, bound)
        if self.regularizer == "basis":
            nn.init.xavier_uniform_(self.coeff, nn.init.calculate_gain("relu"))

    def get_weight(self) -> Tensor:
        """Each type's matrix, or for "bdd" its blocks end to end."""
        return self._mixed(self.coeff, self.W) if self.regularizer == "basis" else self.W

    def _mixed(self, coefficients: Tensor, bases: Tensor) -> Tensor:
        return (coefficients @ bases.flatten(1)).reshape(self.num_types, self.in_size, self.out_size)

    @translated
    def forward(self, x: Tensor, x_type: Tensor, sorted_by_type: bool = False) -> Tensor:
        """Each row times its type's matrix. If `sorted_by_type`, which is checked, the rows need no sorting."""
        if x.shape[1:] != (self.in_size,):
            raise DGLError(f"x must have shape (rows, {self.in_size}), got {tuple(x.shape)}")
        if x_type.shape != x.shape[:1]:
            raise DGLError(f"the types must have shape ({len(x)},), one for each row, got {tuple(x_type.shape)}")
        if (needed := extent(x_type, "the types")) > self.num_types:
            raise DGLError(f"the types must be below {self.num_types}, got {needed - 1}")
        if sorted_by_type and (x_type[1:] < x_type[:-1]).any():
            raise DGLError("the types do not rise, although they were said to be sorted")
        dtype = output_type(self, x)
        with wide_products(x):
            return self._multiply(widened(x), x_type, sorted_by_type).to(dtype)

    def _multiply(self, x: Tensor, x_type: Tensor, sorted_by_type: bool) -> Tensor:
        blocks, weight = self._blocks, widened(self.W)
        weight = self._mixed(widened(self.coeff), weight) if self.regularizer == "basis" else weight
        weight = weight.reshape(self.num_types, blocks, self.in_size // blocks, self.out_size // blocks)
        x, weight = (x, weight.squeeze(1)) if blocks == 1 else (x.unflatten(1, (blocks, -1)), weight)
        if not sorted_by_type:
            return ts.gather_mm(x, weight, x_type).flatten(1)
        marks = torch.arange(self.num_types + 1, dtype=x_type.dtype, device=x_type.device)
        return ts.segment_mm(x, weight, torch.searchsorted(x_type.contiguous(), marks)).flatten(1)

    def extra_repr(self) -> str:
        regularizer = f", regularizer={self.regularizer}, num_bases={self.num_bases}" if self.regularizer else ""
        return f"in_size={self.in_size}, out_size={self.out_size}, num_types={self.num_types}{regularizer}"
