"""Random sampling and top-k within groups, by sorting: the portable counterpart of `cpu/structure/sampling.py`.

A `count` is one number, or a positive one for each group that is not empty.
"""

import math
from collections.abc import Callable

from tilesparse.backends.portable.hashing import mix
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.scoring import HEAD_STEP, KEY_HALF
from tilesparse.formats.tensor import Tensor

_TINY, _LIFT = 2.0**-100, 2.0**64


def _bits(v: VectorOps, key: int, count: int, stream: int) -> Tensor:
    """`count` random 31-bit integers, each a hash of the key, the stream and its index."""
    high, low = divmod(key, KEY_HALF)
    return v.ops.shift_right(mix(v.ops, mix(v.ops, v.arange(count) + low) + (high + stream * HEAD_STEP)), 1)


def random_below(v: VectorOps, bounds: Tensor, key: int) -> Tensor:
    """A random integer below each bound, by multiplying with 62 random bits, since MindSpore's remainder is inexact."""
    shift, (first, second) = v.ops.shift_right, (_bits(v, key, bounds.shape[0], stream) for stream in (0, 1))
    high, low = shift(bounds, 31), v.ops.low_bits(bounds, 31)
    return high * first + shift(low * first + high * second + shift(low * second, 31), 31)


def _places(v: VectorOps, lengths: Tensor, count: int | Tensor, replace: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The result's pointers, and for each of its positions the group and the index within that group."""
    if lengths.shape[0]:
        lengths = v.int64(lengths > 0) * count if replace else v.where(lengths < count, lengths, count)
    indptr = v.pointers(lengths)
    return indptr, *v.expand(indptr)


def _lowest(
    v: VectorOps, candidates: Tensor, ranks_of: Callable[[int], Tensor], count: int | Tensor
) -> tuple[Tensor, Tensor]:
    """Each group's `count` candidates of lowest rank. `ranks_of(total)` gives the ranks of all `total` candidates."""
    indptr, groups, within = _places(v, v.lengths(candidates), count, False)
    if not groups.shape[0]:
        return indptr, groups
    owners = v.expand(candidates)[0]
    return indptr, v.gather(v.lexsort(owners, ranks_of(owners.shape[0])), v.gather(candidates, groups) + within)


def draw_evenly(
    v: VectorOps, starts: Tensor, lengths: Tensor, count: int | Tensor, replace: bool, key: int
) -> tuple[Tensor, Tensor]:
    if replace:
        indptr, groups, _ = _places(v, lengths, count, True)
        return indptr, v.gather(starts, groups) + random_below(v, v.gather(lengths, groups), key) if groups.shape[
            0
        ] else groups
    candidates = v.pointers(lengths)
    indptr, drawn = _lowest(v, candidates, lambda total: _bits(v, key, total, 0), count)
    groups = v.expand(indptr)[0]
    return indptr, drawn + v.gather(starts, groups) - v.gather(candidates, groups) if groups.shape[0] else groups


def gumbel_keys(v: VectorOps, weights: Tensor, key: int) -> Tensor:
    """The logarithms of positive float weights, plus Gumbel noise: each is the largest in proportion to its weight."""
    framework, element = v.framework, v.framework.type_name(weights)
    uniform = (framework.cast(v.ops.shift_right(_bits(v, key, weights.shape[0], 0), 8), element) + 0.5) * 2.0**-23
    # MindSpore's logarithm is coarse just below 1, and among subnormal numbers.
    waits, is_tiny = -v.ops.log(uniform), framework.cast(weights < _TINY, element)
    logs = v.ops.log(weights * (1 + is_tiny * _LIFT)) - is_tiny * math.log(_LIFT)
    return logs - v.ops.log(v.where(waits > 1 - uniform, waits, 1 - uniform))


def draw_by_weight(
    v: VectorOps, candidates: Tensor, weights: Tensor, count: int | Tensor, replace: bool, key: int
) -> tuple[Tensor, Tensor]:
    """Without replacement this is Gumbel top-k, and with it a search in the weights' prefix sums."""
    framework, total = v.framework, weights.shape[0]
    if not total or (isinstance(count, int) and not count):
        return v.zeros(candidates.shape[0]), v.zeros(0)
    element = "float64" if framework.type_name(weights) == "float64" else "float32"
    weights = framework.cast(weights, element)
    if not replace:
        return topk(v, candidates, gumbel_keys(v, weights, key), count, True)
    firsts, best = topk(v, candidates, weights, 1, True)
    largest = v.gather(weights, v.gather(best, v.gather(firsts, v.expand(candidates)[0])))
    levels = 2.0 ** (61 - total.bit_length())  # Fixed point, relative to the largest weight: sums are exact.
    sums = v.pointers(v.int64(weights / largest * levels) + 1)
    bounds = v.gather(sums, candidates)
    indptr, groups, _ = _places(v, v.lengths(candidates), count, True)
    marks = v.gather(bounds, groups) + random_below(v, v.gather(v.lengths(bounds), groups), key)
    return indptr, v.searchsorted(sums, marks, right=True) - 1


def _ordered_integers(v: VectorOps, numbers: Tensor) -> Tensor:
    """Map numbers to int64 keys in the same order, with both zeros equal. MindSpore would round floats to sort them."""
    if v.framework.type_name(numbers) == "int64":
        return numbers
    bits = v.int64(v.ops.view_as_integers(numbers))
    size = v.ops.low_bits(bits, 8 * numbers.itemsize - 1)
    return v.where(bits < 0, -size, size)


def topk(
    v: VectorOps, candidates: Tensor, weights: Tensor, count: int | Tensor, largest: bool
) -> tuple[Tensor, Tensor]:
    """Each group's `count` best weights, best first. The weights are int64 or floats, without NaN."""

    def ranks_of(total: int) -> Tensor:
        if total >= 2**31:
            raise ValueError(f"a device ranks fewer than {2**31:,} entries at once, got {total:,}")
        keys = _ordered_integers(v, weights)
        below = v.searchsorted(v.ops.sort(keys), keys, right=True)
        return total - below if largest else below

    return _lowest(v, candidates, ranks_of, count)
