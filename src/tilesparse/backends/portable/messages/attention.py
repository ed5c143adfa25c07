"""Attention's dropout mask. Without fused kernels, the primitive composes the rest from other operators."""

from tilesparse.backends.portable.hashing import mix
from tilesparse.formats.scoring import DROPPED_BITS, HEAD_STEP, KEY_HALF, Scoring
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import Framework


def dropout_mask(framework: Framework, seed: Tensor, like: Tensor, scoring: Scoring) -> Tensor:
    """The mask for weights `like` these, of (nnz, heads): `scoring.boost` where dropout keeps one, and otherwise 0."""
    ops, half = framework.ops, KEY_HALF.bit_length() - 1
    entries, heads = (ops.arange(count, like) for count in like.shape)
    bases = mix(ops, ops.xor(entries, ops.low_bits(seed, half))) + ops.shift_right(seed, half)
    draws = ops.shift_right(mix(ops, bases.reshape(-1, 1) + heads * HEAD_STEP), DROPPED_BITS)
    return framework.cast(draws >= scoring.threshold, framework.type_name(like)) * framework.number(scoring.boost, like)
