"""The row engine: a program sums a *bundle* of row segments in lockstep, each in the order of its entries."""

import triton
import triton.language as tl

from tilesparse.backends.triton.operands import store_sums


@triton.jit(do_not_specialize=["bundles", "final_bundles", "blocks"])
def sum_segments(
    starts: tl.tensor,
    lengths: tl.tensor,
    targets: tl.tensor,
    indices: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    result: tl.tensor,
    spill: tl.tensor,
    bundles: tl.tensor,
    final_bundles: tl.tensor,
    blocks: tl.tensor,
    BUNDLE: tl.constexpr,
    UNROLL: tl.constexpr,
    BLOCK: tl.constexpr,
    WEIGHTED: tl.constexpr,
) -> None:
    """Sum bundles, whose first segment is the longest. Without `WEIGHTED` this is the merge, and `x` is the spill."""
    width = blocks.to(tl.int64) * BLOCK
    for item in range(tl.program_id(0), bundles * blocks, tl.num_programs(0)):
        bundle = item % bundles  # All bundles take one column block before the next, for cache reuse.
        across = (item // bundles * BLOCK + tl.arange(0, BLOCK))[None, :]
        segments = bundle * BUNDLE + tl.arange(0, BUNDLE)
        start, length = tl.load(starts + segments), tl.load(lengths + segments)
        sums = tl.zeros((BUNDLE, BLOCK), spill.dtype.element_ty)
        for first in range(0, tl.load(lengths + bundle * BUNDLE), UNROLL):
            for step in tl.static_range(UNROLL):
                # Past its end a segment reads the entries that follow, or the arrays' padding, and ignores them.
                live, position = first + step < length, start + first + step
                column = tl.load(indices + position).to(tl.int64)
                terms = tl.load(x + column[:, None] * width + across, live[:, None], 0.0).to(sums.dtype)
                if WEIGHTED:
                    terms *= tl.where(live, tl.load(values + position).to(sums.dtype), 0.0)[:, None]
                sums += terms
        offsets = tl.load(targets + segments).to(tl.int64)[:, None] * width + across
        store_sums(result, spill, bundle < final_bundles, offsets, sums)
