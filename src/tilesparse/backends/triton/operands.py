"""Padding and alignment of dense operands, and the stores that the Triton kernels share."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.launch import INTERPRETED

_ALIGNMENT = 16  # Triton loads this many bytes at once from a pointer that is a multiple of it.
_INTERPRETED = tl.constexpr(INTERPRETED)


def padded(x: Tensor, block: int) -> Tensor:
    """`x` made contiguous, aligned, and zero-padded to whole blocks on its last axis. It is copied only if need be."""
    width = x.shape[-1]
    if not (width % block or x.data_ptr() % _ALIGNMENT or x.is_neg()) and x.is_contiguous():
        return x.detach() if x.requires_grad else x
    copy = x.new_empty((*x.shape[:-1], -(-width // block) * block))
    copy[..., :width], copy[..., width:] = x.detach(), 0
    return copy


def vector_of(x: Tensor) -> int:
    """How many of its numbers one load can take."""
    return _ALIGNMENT // x.itemsize


def unit_of(x: Tensor, block: int, *widths: int) -> int:
    """The constant `UNIT` that divides the widths of a kernel's rows, which tells Triton how they are aligned."""
    return next(unit for unit in (block, vector_of(x), 1) if unit <= block and not any(each % unit for each in widths))


@triton.jit
def columns_inside(columns: tl.tensor, width: tl.tensor, UNIT: tl.constexpr, BLOCK: tl.constexpr) -> tl.tensor:
    """The mask of a block's columns. For a width of whole blocks it is a constant, which the compiler drops."""
    return columns < width if UNIT < BLOCK else tl.full(columns.shape, 1, tl.int1)


def plain(x: Tensor) -> Tensor:
    """The operand, contiguous and aligned."""
    return padded(x, 1)


def unpadded(result: Tensor, width: int) -> Tensor:
    """The reverse of `padded`."""
    return result if result.shape[-1] == width else result[..., :width].clone(memory_format=torch.contiguous_format)


def own_rows(result: Tensor, rows: int) -> Tensor:
    """Drop a result's spill rows by resizing it. A slice would be a view, which autograd restricts."""
    return result.resize_(rows, *result.shape[1:])


def sum_type(x: Tensor) -> torch.dtype:
    """An operand's accumulation type: at least float32."""
    return torch.promote_types(x.dtype, torch.float32)


@triton.jit
def store_rows(array: tl.tensor, offsets: tl.tensor, sums: tl.tensor, mask: tl.tensor = None) -> None:
    """Round sums to the array's type, to the nearest, and store them."""
    if _INTERPRETED and array.dtype.element_ty == tl.bfloat16:  # The interpreter would drop the low bits.
        bits = sums.to(tl.uint32, bitcast=True)
        rounded = tl.where(sums == sums, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16, 0x7FC0)
        tl.store(array + offsets, rounded.to(tl.uint16).to(tl.bfloat16, bitcast=True), mask)
    else:
        tl.store(array + offsets, sums.to(array.dtype.element_ty), mask)


@triton.jit
def store_sums(
    result: tl.tensor, spill: tl.tensor, is_final: tl.tensor, offsets: tl.tensor, sums: tl.tensor, mask: tl.tensor
) -> None:
    """Store whole rows of the result, or partial sums for a later stage to add."""
    if is_final:
        store_rows(result, offsets, sums, mask)
    else:
        tl.store(spill + offsets, sums, mask)
