"""The hash of `formats.scoring`, on vectors of int64."""

from typing import Any

from tilesparse.formats.scoring import FACTORS, SHIFTS
from tilesparse.frameworks.adapter import Steps


def mix(steps: Steps, bits: Any) -> Any:
    """32 bits, each of which depends on all of the lowest 32 that are given."""
    for shift, factor in zip(SHIFTS, (*FACTORS, 1), strict=True):
        bits = steps.low_bits(bits, 32)
        bits = steps.xor(bits, steps.shift_right(bits, shift)) * factor
    return bits
