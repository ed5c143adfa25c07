"""Memory heuristics for SpMM: prefetch distance, non-temporal stores and operand copies. None changes any bit."""

from contextlib import suppress
from typing import NamedTuple

from tilesparse.backends.cpu.operands import is_aligned, realigned
from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.host import CACHE_LINE, describe_host
from tilesparse.runtime.launch import thread_count

WORK_PER_THREAD = 1 << 20  # multiply-adds: some 20 microseconds, which repays calling on another thread

_NEAR_BYTES = describe_host().l2_bytes * 3 // 4
_FAR_BYTES = describe_host().l3_bytes * 3 // 10  # The matrix, the result and other programs have the rest.
_OWN_BYTES = 2 * describe_host().l2_bytes
_STREAM_BYTES = 2 << 20  # A smaller result is better left in cache for whoever reads it next.

# The prefetch distance: far enough to cover a load from main memory, near enough to stay in the L1 cache.
_AHEAD_BYTES, _MOST_AHEAD = 8 << 10, 64
# On a mesh interconnect, a short prefetch from main memory is a tenth quicker than a long one.
_FAR_AHEAD_BYTES = _AHEAD_BYTES // 2 if describe_host().has_mesh else _AHEAD_BYTES
# From L3, Zen 5 is quicker if it is asked for every other line, and fetches those between them itself.
_LINES_PER_PREFETCH = 2 if describe_host().cpu == "znver5" else 1
# For narrow strips, out-of-order execution hides the last-level cache's latency without software prefetch, unless they
# take many vectors and mostly miss L2.
_NARROW_BYTES, _FEW_VECTORS, _PARTLY_NEAR_BYTES = 128, 2, 4 * describe_host().l2_bytes

# An aligned copy pays from this many loads of each operand row, per cache line of a row. An unaligned row touches one
# more line, and its loads split across lines: every 64-byte vector, and at most every other narrower one. So it pays
# sooner for a few such vectors, if the copy stays in cache.
_LOADS_TO_ALIGN = 20
_LOADS_TO_ALIGN_NARROW = 12 if describe_host().vector_bytes == CACHE_LINE else _LOADS_TO_ALIGN
# An operand in small pages misses the TLB once it outgrows the TLB's reach. Its page size is unknown, so one that large
# is copied to huge pages if each row is loaded `_LOADS_TO_MOVE` times.
_LOADS_TO_MOVE, _TLB_REACH = 100, 8 << 20

TURN_BYTES = 16  # Rows are turned by a multiple of this, which is how `malloc` aligns them.


class Traffic(NamedTuple):
    """The choices for one product, which are constants of its kernel. `products/gathering.py` explains the terms."""

    ahead: int = 0  # how many loads of a strip ahead to prefetch the operand, if at all
    straddles: bool = False  # whether a prefetched strip may begin within a cache line
    every: int = 1  # one in so many of its cache lines is prefetched
    is_packed: bool = False
    turn: int = 0  # the lanes before the first aligned one, or for bfloat16 1 to load pairs of vectors
    streaming: bool = False
    in_pairs: bool = False  # whether tiles take dot products, by `products/pairs.py`


def choose_traffic(x: Array, strip: Strip, *, is_packed: bool, streaming: bool) -> Traffic:
    """For the array that the engines read: the operand, or its packed copy."""
    strip, ahead = strip.packed if is_packed else strip, rows_ahead(x, strip)
    every = _LINES_PER_PREFETCH if ahead and x.nbytes <= _FAR_BYTES and _has_whole_lines(x) else 1
    return Traffic(ahead, bool(ahead) and not _has_aligned_rows(x), every, is_packed, _turn(x, strip), streaming)


def _has_whole_lines(array: Array) -> bool:
    return not array.shape[-1] * array.itemsize % CACHE_LINE


def _has_aligned_rows(array: Array) -> bool:
    return _has_whole_lines(array) and is_aligned(array)


def _repays_copy(x: Array, loads: int, *, aligns: bool) -> bool:
    """Whether there is room for a copy in huge pages, which perhaps `aligns` the rows, and `loads` of rows repay it."""
    if x.nbytes > memory.SPARE_BYTES:
        return False
    lines = x.shape[1] * x.itemsize / CACHE_LINE
    needed = _LOADS_TO_ALIGN_NARROW if lines < 4 and x.nbytes <= _FAR_BYTES else _LOADS_TO_ALIGN
    should_move = loads >= _LOADS_TO_MOVE * len(x) and x.nbytes > _TLB_REACH
    return should_move or (aligns and loads >= needed * max(lines, 2) * len(x) and not _has_aligned_rows(x))


def aligned_if_worthwhile(x: Array, loads: int) -> Array:
    """`x`, or an aligned copy where `loads` of rows repay that."""
    if x.nbytes >= memory.SMALL and _repays_copy(x, loads, aligns=_has_whole_lines(x)):
        with suppress(MemoryError):
            return realigned(x)
    return x


def packing_space(x: Array, strip: Strip, loads: int, threads: int) -> Array:
    """An array for packed copies of `x`: one, or if it is small one for each thread, in that core's own cache."""
    threads = min(threads, thread_count())
    copies = threads if x.nbytes <= _OWN_BYTES and loads >= _LOADS_TO_ALIGN * threads * len(x) else 1
    rows = max(len(x), memory.SMALL // (strip.span * x.itemsize) + 1)  # A smaller array would not be aligned.
    return memory.empty((copies, strip.count, rows, strip.span), x.dtype)


def space_to_pack(x: Array, strip: Strip, loads: int, threads: int) -> Array | None:
    """That array, where `loads` of rows repay the copy."""
    if _repays_copy(x, loads, aligns=True):
        with suppress(MemoryError):
            return packing_space(x, strip, loads, threads)
    return None


def rows_ahead(x: Array, strip: Strip) -> int:
    """How many entries ahead a product should prefetch a strip of the operand, or 0."""
    nbytes = strip.span * x.itemsize
    if x.nbytes > _FAR_BYTES:
        return min(_FAR_AHEAD_BYTES // nbytes, _MOST_AHEAD)
    is_narrow = nbytes <= _NARROW_BYTES and (strip.vectors <= _FEW_VECTORS or x.nbytes <= _PARTLY_NEAR_BYTES)
    return 0 if is_narrow else prefetch_distance(x, strip.span) // 2


def prefetch_distance(x: Array, span: int) -> int:
    """The prefetch distance, in loads of a strip of `span` numbers, or 0 if the operand fits the L2 cache."""
    return min(_AHEAD_BYTES // (span * x.itemsize), _MOST_AHEAD) if x.nbytes > _NEAR_BYTES else 0


def _turn(x: Array, strip: Strip) -> int:
    if x.itemsize == 2:
        return int(x.dtype.char == "h" and strip.lanes > 1 and not strip.vectors % 2 and strip.width >= strip.span)
    vector_bytes = strip.lanes * x.itemsize
    before = -x.ctypes.data % vector_bytes
    is_worthwhile = vector_bytes == 2 * TURN_BYTES or strip.vectors > 1  # The last vector takes several loads.
    return before // x.itemsize if is_worthwhile and not (strip.width % strip.lanes or before % TURN_BYTES) else 0


def should_stream(result: Array) -> bool:
    """Whether to use non-temporal stores, which skip reading each line first and leave the caches to the operand."""
    return result.nbytes > _STREAM_BYTES and _has_aligned_rows(result)
