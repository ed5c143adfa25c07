"""Memory heuristics for SpMM: prefetch distance, non-temporal stores and operand copies. None changes the result."""

from contextlib import suppress
from typing import NamedTuple

from tilesparse.backends.cpu.operands import is_aligned, realigned
from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.host import CACHE_LINE, describe_host

WORK_PER_THREAD = 1 << 20  # multiply-adds: some 20 microseconds, which repays calling on another thread

_NEAR_BYTES = describe_host().l2_bytes * 3 // 4
_FAR_BYTES = describe_host().l3_bytes * 3 // 10  # The matrix, the result and other programs have the rest.
_STREAM_BYTES = 2 << 20  # A smaller result is better left in cache for whoever reads it next.

# The prefetch distance: far enough to cover a load from main memory, near enough to stay in the L1 cache.
_AHEAD_BYTES, _MOST_AHEAD = 8 << 10, 64
# From main memory it pays to prefetch twice as far, into L2 alone. But processors with a small L2, such as Zen 3, fill
# L1 whatever the hint, and on a mesh interconnect it is a tenth slower than a short prefetch.
_FAR_STOPS_AT_L2 = not describe_host().has_mesh
if _FAR_STOPS_AT_L2:
    _FAR_AHEAD_BYTES = 2 * _AHEAD_BYTES if describe_host().l2_bytes >= 1 << 20 else _AHEAD_BYTES
else:
    _FAR_AHEAD_BYTES = _AHEAD_BYTES // 2
# For narrow strips, out-of-order execution hides the last-level cache's latency without software prefetch, unless they
# take many vectors and mostly miss L2.
_NARROW_BYTES, _FEW_VECTORS, _PARTLY_NEAR_BYTES = 128, 2, 4 * describe_host().l2_bytes

# An aligned copy pays from this many loads of each operand row, per cache line of a row. An unaligned row touches one
# more line, and its loads split across lines: every 64-byte vector, and at most every other narrower one.
_LOADS_TO_ALIGN = 8 if describe_host().vector_bytes == CACHE_LINE else 20
# Padding rows of other widths to whole lines does not pay: the copy takes longer than it saves. An operand in small
# pages misses the TLB once it outgrows the TLB's reach. Its page size is unknown, so one that large is copied to huge
# pages if each row is loaded `_LOADS_TO_MOVE` times.
_LOADS_TO_MOVE, _TLB_REACH = 100, 8 << 20


class Prefetch(NamedTuple):
    """How many loads of a strip ahead to prefetch the operand, and into the cache of which level."""

    distance: int
    level: int


class Traffic(NamedTuple):
    """The choices for one product, which are constants of its kernel."""

    prefetch: Prefetch | None = None
    is_turned: bool = False
    streaming: bool = False


def choose_traffic(x: Array, result: Array | None, strip: Strip) -> Traffic:
    """`result` is None where the sums stay in scratch space."""
    return Traffic(prefetching(x, strip), should_turn(x, strip), result is not None and should_stream(result))


def _has_whole_lines(array: Array) -> bool:
    return not array.shape[1] * array.itemsize % CACHE_LINE


def aligned_if_worthwhile(x: Array, loads: int) -> Array:
    """`x`, or an aligned copy (in huge pages, if large) where there is room and `loads` row loads repay it."""
    if not memory.SMALL <= x.nbytes <= memory.SPARE_BYTES:
        return x
    should_move = loads >= _LOADS_TO_MOVE * len(x) and x.nbytes > _TLB_REACH
    if should_move or (
        loads >= _LOADS_TO_ALIGN * (x.nbytes // CACHE_LINE) and _has_whole_lines(x) and not is_aligned(x)
    ):
        with suppress(MemoryError):
            return realigned(x)
    return x


def prefetching(x: Array, strip: Strip) -> Prefetch | None:
    """How SpMM is to prefetch its operand, if at all."""
    nbytes = strip.span * x.itemsize
    if x.nbytes > _FAR_BYTES:
        return Prefetch(min(_FAR_AHEAD_BYTES // nbytes, _MOST_AHEAD), 2 if _FAR_STOPS_AT_L2 else 1)
    is_narrow = nbytes <= _NARROW_BYTES and (strip.vectors <= _FEW_VECTORS or x.nbytes <= _PARTLY_NEAR_BYTES)
    return None if is_narrow or x.nbytes <= _NEAR_BYTES else Prefetch(prefetch_distance(x, strip.span) // 2, 1)


def prefetch_distance(x: Array, span: int) -> int:
    """The prefetch distance, in loads of a strip of `span` numbers, or 0 if the operand fits the L2 cache."""
    return min(_AHEAD_BYTES // (span * x.itemsize), _MOST_AHEAD) if x.nbytes > _NEAR_BYTES else 0


def should_turn(x: Array, strip: Strip) -> bool:
    """Whether to load the operand in permuted lane order: see *turned* strips in `products/gathering.py`."""
    width = x.shape[1]
    if x.itemsize == 2:
        return x.dtype.char == "h" and strip.lanes > 1 and not strip.vectors % 2 and width >= strip.span
    has_whole_vectors = strip.lanes * x.itemsize == 32 and not width % strip.lanes and x.flags.c_contiguous
    return bool(has_whole_vectors and x.ctypes.data % 32 == 16)


def should_stream(result: Array) -> bool:
    """Whether to use non-temporal stores, which skip reading each line first and leave the caches to the operand."""
    return result.nbytes > _STREAM_BYTES and _has_whole_lines(result) and is_aligned(result)
