"""The row engine: CSR SpMM that keeps a strip of one output row in registers while it adds the row's entries."""

from tilesparse.backends.cpu.products.gathering import Operand
from tilesparse.backends.cpu.products.sums import Sums
from tilesparse.formats.cpu_tiles import FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS, LABEL, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.formats.schedule import FAR
from tilesparse.runtime.generator import Vector, fma, inline, joined, keep_in_memory, load, stack_array, store
from tilesparse.runtime.host import describe_host

FEW_SUMS = 4  # A loop with no more accumulators than this would wait for each FMA, unless it doubles them.
_SEGMENTS_AHEAD = 4
_LENGTH, _SOURCE, _TARGET = range(3)


def _sums_in_registers(x: Operand, values: Array | None) -> int:
    """How many accumulators fit in registers. The value takes one; turning and widening one each, shared by spills."""
    free = describe_host().registers - (values is not None)
    spare = bool(x.traffic.turn) + (x.numbers.dtype != x.strip.dtype)
    return x.strip.vectors if x.strip.vectors + spare <= free else free - max(spare, 1)


def _add_entry(sums: Vector, indices: Array, values: Array | None, x: Operand, k: int, ahead: int) -> Vector:
    if ahead:
        x.prefetch(indices[k + ahead])
    return fma(1 if values is None else values[k], x.vectors(indices[k]), sums)


@inline
def _add_in_pairs(
    sums: Vector, indices: Array, values: Array | None, x: Operand, first: int, end: int, ahead: int
) -> Vector:
    """Every other entry goes to a second sum, which need not wait for the first."""
    others = x.strip.zeros()
    for k in range(first, end - 1, 2):
        sums = _add_entry(sums, indices, values, x, k, ahead)
        others = _add_entry(others, indices, values, x, k + 1, ahead)
    if (end - first) & 1:
        sums = _add_entry(sums, indices, values, x, end - 1, ahead)
    return sums + others


@inline
def _add_singly(
    sums: Vector, indices: Array, values: Array | None, x: Operand, first: int, end: int, ahead: int
) -> Vector:
    """Accumulators for which there is no register stay on the stack.

    Left to choose what to spill, LLVM often moves every other accumulator as well.
    """
    lanes, count = x.strip.lanes, _sums_in_registers(x, values)
    held, spilled = sums.parts[:count], tuple(range(count, x.strip.vectors))
    stack = stack_array(x.strip.span, sums.dtype)
    for i in spilled:
        store(stack, i * lanes, sums.parts[i])
    for k in range(first, end):
        if ahead:
            x.prefetch(indices[k + ahead])
        factor, row = held[0].filled(1 if values is None else values[k]), x.row(indices[k])
        held = tuple(fma(factor, x.vector(row, i), partial) for i, partial in enumerate(held))
        for i in spilled:
            store(stack, i * lanes, fma(factor, x.vector(row, i), load(stack, i * lanes, lanes)))
        if spilled:
            keep_in_memory(stack)
    return joined([*held, *[load(stack, i * lanes, lanes) for i in spilled]])


@inline
def add_entries(
    sums: Vector, indices: Array, values: Array | None, x: Operand, first: int, end: int, ahead: int
) -> Vector:
    """Add a range of a row's entries to `sums`, prefetching `ahead` by so many entries, or not at all."""
    if x.strip.vectors <= FEW_SUMS:
        return _add_in_pairs(sums, indices, values, x, first, end, ahead)
    return _add_singly(sums, indices, values, x, first, end, ahead)


@inline
def run_segments(layout: CpuTiles, run: Array, values: Array | None, x: Operand, sums: Sums) -> None:
    """Sum one strip of a run's segments. A pattern's `values` are None."""
    segments = layout.segments.reshape(-1, 3)[run[FIRST_ITEM] :][: run[ITEMS]]
    indices, own = layout.indices[run[FIRST_INDEX] :], None if values is None else values[run[FIRST_VALUE] :]
    ahead = x.traffic.ahead
    last_prefetch = len(indices) - ahead if ahead and run[LABEL] & FAR else -1
    k = 0
    for segment in range(len(segments)):
        coming = segments[min(segment + _SEGMENTS_AHEAD, len(segments) - 1)]
        sums.prefetch(coming[_SOURCE], coming[_TARGET])
        end, so_far = k + segments[segment, _LENGTH], sums.load(segments[segment, _SOURCE])
        # Each case has its own loop, because one more instruction in it costs a tenth of the time at width 32.
        if ahead and end <= last_prefetch:
            summed = add_entries(so_far, indices, own, x, k, end, ahead)
        else:
            summed = add_entries(so_far, indices, own, x, k, end, 0)
        sums.store(segments[segment, _TARGET], summed, x)
        k = end
