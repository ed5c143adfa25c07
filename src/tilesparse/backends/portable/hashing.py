"""The hash of `formats.scoring`, on vectors of int64."""

from tilesparse.formats.scoring import FACTORS, SHIFTS
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import ArrayOps


def mix(ops: ArrayOps, bits: Tensor) -> Tensor:
    """Hash the lowest 32 bits of each integer to 32 bits, each of which depends on all of them."""
    for shift, factor in zip(SHIFTS, (*FACTORS, 1), strict=True):
        bits = ops.low_bits(bits, 32)
        bits = ops.xor(bits, ops.shift_right(bits, shift)) * factor
    return bits
