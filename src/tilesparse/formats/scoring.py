"""Attention's scaling of scores, and the hash that gives every back end the same dropout mask.

Dropout keeps the weight of entry `k` in head `h` where, in unsigned 32-bit arithmetic,

    mix(mix(k ^ low) + high + h * HEAD_STEP) >> DROPPED_BITS >= threshold

and `low` and `high` are the two halves of a 62-bit key. Nothing is stored, and the backward pass draws the same mask.
"""

from typing import NamedTuple

# `mix` shifts and xors three times, with a multiplication between each two. The factors are from Chris Wellons's
# hash-prospector. They are below 2**31, so that a framework without unsigned integers can work in int64.
SHIFTS = (16, 15, 15)
FACTORS = (0x21F0AAAD, 0x735A2D97)
HEAD_STEP = 0x4F1BBCDD  # 2**31 over the golden ratio
DROPPED_BITS = 8
KEY_HALF = 2**31


class Scoring(NamedTuple):
    """Attention's options. A raw score is multiplied by `above` if it is positive, and otherwise by `below`."""

    kind: str  # "dot" or "additive"
    above: float
    below: float
    dropout: float

    @property
    def threshold(self) -> int:
        return round(self.dropout * (1 << 32 - DROPPED_BITS))

    @property
    def boost(self) -> float:
        """The factor that rescales the weights that dropout keeps."""
        return 1 / (1 - self.dropout) if self.dropout < 1 else 0.0


class Gate(NamedTuple):
    """A step function, such as the derivative of `leaky_relu`."""

    above: float  # for a positive number
    below: float  # for any other, NaN included
