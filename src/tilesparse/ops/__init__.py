"""One file per operator: its types, its back end, and its gradient in terms of other operators."""

# Gradients name each other's primitives, so all of them are registered together.
from tilesparse.ops import sddmm, spmm

__all__ = ["sddmm", "spmm"]
