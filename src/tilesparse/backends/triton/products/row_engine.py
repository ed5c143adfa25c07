"""The row engine: a program sums a *bundle* of row segments in lockstep, each in the order of its entries."""

import triton
import triton.language as tl

from tilesparse.backends.triton.operands import columns_inside, store_sums


@triton.jit(do_not_specialize=["bundles", "spilling", "units"])
def sum_segments(
    x: tl.tensor,
    result: tl.tensor,
    spill: tl.tensor,
    values: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    targets: tl.tensor,
    indices: tl.tensor,
    bundles: tl.tensor,
    spilling: tl.tensor,
    units: tl.tensor,
    UNIT: tl.constexpr,
    BLOCK: tl.constexpr,
    BUNDLE: tl.constexpr,
    UNROLL: tl.constexpr,
    WEIGHTED: tl.constexpr,
    INTERLEAVED: tl.constexpr,
) -> None:
    """Sum bundles, whose first segment is the longest. Without `WEIGHTED` this is the merge, and `x` is the spill."""
    width = units.to(tl.int64) * UNIT
    for item in range(tl.program_id(0), bundles * tl.cdiv(units * UNIT, BLOCK), tl.num_programs(0)):
        bundle = item % bundles  # All bundles take one column block before the next, for cache reuse.
        across = (item // bundles * BLOCK + tl.arange(0, BLOCK))[None, :]
        inside = columns_inside(across, units * UNIT, UNIT, BLOCK)
        segments = bundle * BUNDLE + tl.arange(0, BUNDLE)
        start, length = tl.load(starts + (bundle if INTERLEAVED else segments)), tl.load(lengths + segments)
        sums = tl.zeros((BUNDLE, BLOCK), spill.dtype.element_ty)
        for first in range(0, tl.load(lengths + bundle * BUNDLE), UNROLL):
            for step in tl.static_range(UNROLL):
                live = first + step < length
                if INTERLEAVED:
                    position = start + (first + step) * BUNDLE + tl.arange(0, BUNDLE)
                    is_stored = tl.full((BUNDLE,), 1, tl.int1)
                else:
                    position, is_stored = start + first + step, live
                column = tl.load(indices + position, is_stored, 0).to(tl.int64)
                terms = tl.load(x + column[:, None] * width + across, live[:, None] & inside, 0.0).to(sums.dtype)
                if WEIGHTED:
                    terms *= tl.where(live, tl.load(values + position, is_stored, 0.0), 0.0)[:, None]
                sums += terms
        offsets = tl.load(targets + segments).to(tl.int64)[:, None] * width + across
        store_sums(result, spill, bundle >= spilling, offsets, sums, inside)
