"""Conversion between float16 or bfloat16 in memory and float32 in registers.

NumPy has no bfloat16, so arrays of either half type reach a kernel as 16-bit integers: float16 as uint16 and bfloat16
as int16. Integer products use neither, because they run in int64.
"""

import numpy as np

from tilesparse.runtime.generator import Vector, where
from tilesparse.runtime.host import cpu_features, is_arm

FLOAT16, BFLOAT16 = np.dtype(np.uint16), np.dtype(np.int16)


def converts_float16() -> bool:
    """Whether the processor has instructions for float16. Without them LLVM calls helpers that may be missing."""
    return is_arm() or "f16c" in cpu_features()


def widen(stored: Vector) -> Vector:
    """Numbers as they are stored, in their accumulation type."""
    if stored.dtype == FLOAT16:
        return stored.view(np.float16).astype(np.float32)
    if stored.dtype == BFLOAT16:
        return (stored.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return stored


def narrow(numbers: Vector, stored: np.dtype[np.generic]) -> Vector:
    """The reverse of `widen`, rounding to nearest, ties to even."""
    if stored == FLOAT16:
        return numbers.astype(np.float16).view(FLOAT16)
    if stored == BFLOAT16:
        bits = numbers.view(np.uint32)
        rounded = (bits + ((bits >> 16 & 1) + 0x7FFF)) >> 16
        return where(numbers == numbers, rounded, 0x7FC0).astype(BFLOAT16)  # Rounding could carry a NaN into a zero.
    return numbers
