"""Attention has no fused form here: `ops/attention.py` composes it. This is its dropout, for any back end."""

from typing import Any

from tilesparse.backends.portable.hashing import mix
from tilesparse.formats.scoring import DROPPED_BITS, HEAD_STEP, KEY_HALF, Scoring
from tilesparse.frameworks.adapter import Framework


def fuses(key_depth: int, depth: int, element: str) -> bool:
    """Whether there are kernels for operands like these."""
    return False


def survivors(framework: Framework, seed: Any, like: Any, scoring: Scoring) -> Any:
    """For weights `like` these, of (nnz, heads), the boost where dropout keeps one and 0 where not."""
    steps, half = framework.steps, KEY_HALF.bit_length() - 1
    entries, heads = (steps.arange(count, like) for count in like.shape)
    bases = mix(steps, steps.xor(entries, steps.low_bits(seed, half))) + steps.shift_right(seed, half)
    draws = steps.shift_right(mix(steps, bases.reshape(-1, 1) + heads * HEAD_STEP), DROPPED_BITS)
    return framework.cast(draws >= scoring.threshold, framework.type_name(like)) * framework.number(scoring.boost, like)
