"""Attention's dropout mask, drawn by the hash that `formats/scoring.py` defines."""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.messages.bands import Band
from tilesparse.formats.scoring import DROPPED_BITS, FACTORS, HEAD_STEP, SHIFTS
from tilesparse.runtime.generator import Vector, broadcast, joined, where


class Dropout(NamedTuple):
    """The two halves of the key, the least draw that is kept, and the factor for the weights that are."""

    low: int
    high: int
    threshold: int
    boost: float

    def mask(self, heads: Band, entry: int, first_head: int) -> Vector:
        """For an entry's heads from `first_head` on, `boost` where the weight is kept and 0 where not."""
        base = _mix(broadcast(entry, np.uint32, heads.lanes) ^ self.low) + self.high
        steps = (heads.columns().view(np.uint32) + first_head) * HEAD_STEP
        draws = _mix(joined([base] * heads.vectors) + steps) >> DROPPED_BITS
        return where(draws.view(np.int32) >= self.threshold, heads.filled(self.boost), 0)


def _mix(bits: Vector) -> Vector:
    for shift, factor in zip(SHIFTS, (*FACTORS, 1), strict=True):
        bits = (bits ^ bits >> shift) * factor
    return bits
