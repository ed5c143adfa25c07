"""An independent product, by SciPy in double precision, and how far from it a right result can be."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tilesparse.cli.harness.operands import numpy_type
from tilesparse.formats.csr import Array
from tilesparse.runtime.progress import step

# The product is taken in blocks of this many columns, and of about this many entries and rows together, so
# that its double-precision copies stay small beside the matrix.
_BLOCK_COLUMNS = 32
_BLOCK_ENTRIES = 1 << 20
_ENTRIES_PER_ROW = 16


class WrongResultError(ArithmeticError):
    """A product differs from the reference by more than rounding can explain."""


class Block(NamedTuple):
    """Part of the exact result. The magnitudes of its terms add up to at most `sums[i] * scales[j]`."""

    rows: slice
    columns: slice
    expected: Array
    lengths: Array
    sums: Array
    scales: Array


def reference_blocks(
    indptr: Array, indices: Array, values: Array, operand: Array, *, threads: int = 1
) -> Iterator[Block]:
    """The product of a CSR matrix and a 2-D operand, block by block. Duplicates stay separate terms."""
    rows, width = len(indptr) - 1, operand.shape[1]
    natural = np.result_type(values.dtype, operand.dtype)
    wide = np.result_type(natural, np.float64) if natural.kind in "fc" else natural
    work = indptr + _ENTRIES_PER_ROW * np.arange(rows + 1)
    cuts = np.unique(np.append(np.searchsorted(work, np.arange(0, work[-1], _BLOCK_ENTRIES)), rows))
    runs = [slice(int(start), int(stop)) for start, stop in pairwise(cuts)]

    def block(columns: slice, slab: Array, heights: Array, scales: Array, run: slice) -> Block:
        entries = slice(indptr[run.start], indptr[run.stop])
        starts = (indptr[run.start : run.stop + 1] - entries.start).astype(indices.dtype)
        shape, data = (run.stop - run.start, len(slab)), values[entries].astype(wide)
        expected = sp.csr_array((data, indices[entries], starts), shape=shape) @ slab
        sums = sp.csr_array((magnitudes(data), indices[entries], starts), shape=shape) @ heights
        if wide.kind in "iu" and sums.max() * scales.max() >= 2.0**62:
            unwrapped = sp.csr_array((data.astype(np.float64), indices[entries], starts), shape=shape) @ slab
            check_no_wrap(expected, unwrapped, np.arange(run.start, run.stop))
        return Block(run, columns, expected, np.diff(starts), sums, scales)

    with step("Taking the reference product", rows * width) as advance, ThreadPoolExecutor(threads) as pool:
        for first in range(0, width, _BLOCK_COLUMNS):
            columns = slice(first, min(first + _BLOCK_COLUMNS, width))
            slab = np.ascontiguousarray(operand[:, columns], wide)
            for done in pool.map(partial(block, columns, slab, *_envelope(slab)), runs):
                yield done
                advance(done.expected.size)


def check(blocks: Iterable[Block], result: Array, dtype: str, *, random_operand: bool = False) -> float:
    """Raise unless `result`, of type `dtype`, is right. Return the largest error as a share of its bound.

    A sum of n terms can be off by n roundings of the sum of their magnitudes. The errors of an operand drawn
    at random around zero cancel, so they are held to 4 sqrt(n), which keeps the check sharp on long rows.
    """
    worst = 0.0
    for block in blocks:
        found = result[block.rows, block.columns]
        shares = shares_of_bound(block, found, dtype, random_operand)
        row, column = np.unravel_index(np.argmax(shares), shares.shape)
        worst = max(worst, float(shares[row, column]))
        if worst > 1:
            raise WrongResultError(
                f"the result is wrong: row {block.rows.start + row}, column {block.columns.start + column} "
                f"is {found[row, column]}, and the reference product has {block.expected[row, column]}"
            )
    return worst


def check_roughly(blocks: Iterable[Block], result: Array, share: float) -> None:
    """Raise if the norm of the error is more than this share of the right result's."""
    error = size = 0.0
    for block in blocks:
        error += np.square(result[block.rows, block.columns] - block.expected).sum()
        size += np.square(block.expected).sum()
    if not error <= share**2 * size:
        raise WrongResultError(f"the result is wrong by more than {share:.0%} of its norm")


def check_no_wrap(expected: Array, unwrapped: Array, rows: Array) -> None:
    """The reference wraps around as the product does, by a multiple of 2^64, so comparing them would pass."""
    wrapped = np.abs(expected - unwrapped) > 2.0**63
    if wrapped.any():
        at = tuple(np.argwhere(wrapped)[0])
        raise OverflowError(
            f"row {rows[at[0]]} of the result reaches {unwrapped[at]:.3g}, which does not fit in "
            f"{expected.dtype}; multiply in float64"
        )


def magnitudes(array: Array) -> Array:
    """Absolute values, with 0 for infinities and NaN: results that they reach are compared exactly."""
    sizes = np.abs(array).astype(np.float64, copy=False)
    sizes[~np.isfinite(sizes)] = 0
    return sizes


def _envelope(slab: Array) -> tuple[Array, Array]:
    """Heights and scales with |slab[k, j]| <= heights[k] * scales[j], so that one SpMV bounds all columns."""
    sizes = magnitudes(slab)
    scales = sizes.max(axis=0, initial=0)
    sizes /= np.where(scales > 0, scales, 1)
    return sizes.max(axis=1), scales


def shares_of_bound(block: Block, found: Array, dtype: str, random_operand: bool) -> Array:
    """Each error over what `check` allows. Integers must be exact."""
    if block.expected.dtype.kind not in "fc":
        return np.where(found == block.expected, 0.0, np.inf)
    stored = np.finfo(numpy_type(dtype))
    summed = np.finfo(np.promote_types(stored.dtype, np.float32))
    spacing = 2.0**-7 if dtype == "bfloat16" else float(stored.eps)
    expected, terms = block.expected, block.lengths[:, None]
    roundings = 2 + (np.minimum(terms, 4 * np.sqrt(terms)) if random_operand else terms)

    with np.errstate(all="ignore"):
        magnitude = np.nan_to_num(block.sums[:, None] * block.scales, nan=0, posinf=np.inf)
        # `eps` is two unit roundoffs, which leaves one for the reference's own sums.
        bound = roundings * (float(summed.eps) * magnitude + float(summed.tiny))
        bound += spacing * (np.abs(expected) + float(stored.tiny))
        if expected.dtype.kind == "c":
            bound *= 2
        shares: Array = np.abs(found - expected) / bound
        unsettled = ~np.isfinite(shares)
        if unsettled.any():
            if expected.dtype.kind == "c":  # Which part of a complex product becomes NaN is not specified.
                same = ~np.isfinite(found) & ~np.isfinite(expected)
            else:
                same = (found == expected) | (np.isnan(found) & np.isnan(expected))
                too_large = np.isfinite(expected) & (np.abs(expected) + bound > float(stored.max))
                same |= too_large & (found == np.copysign(np.inf, expected))
            sum_may_overflow = magnitude > float(summed.max)
            shares[unsettled] = np.where(same | sum_may_overflow, 0, np.inf)[unsettled]
    return shares
