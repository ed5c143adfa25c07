"""One file per operator: its types, its back end, and its gradient in terms of other operators."""

# Gradients name each other's primitives, so these are registered together.
from tilesparse.ops.messages import aggregate, sddmm
from tilesparse.ops.products import spgemm, spmm

__all__ = ["aggregate", "sddmm", "spgemm", "spmm"]
