"""Each accumulator and each sort of the CPU's SpGEMM."""

import numpy as np
import pytest
from reference import spgemm
from structures import from_lists, guarded, ragged, rows_of

from tilesparse.backends.cpu.products import spgemm_bins as bins
from tilesparse.backends.cpu.products.spgemm import Passes, survey
from tilesparse.formats.csr import Csr


def check(left, right, rng):
    """Returns the bins that were used, and whether any row was packed as bits."""
    right = right._replace(indices=guarded(right.indices, at_end=True))
    a, b = (rng.integers(-3, 4, side.nnz).astype(float) for side in (left, right))
    operands = [((side.rows, side.cols), rows_of(side), side.indices, v) for side, v in ((left, a), (right, b))]
    _, row, col, values = spgemm(*operands)
    for sort in (False, True):
        passes = Passes(left, right, survey(right))
        indptr = passes.count()
        has_bits = len(passes._packed[1]) > 0
        result = Csr(indptr, passes.fill(indptr, len(col), sort=sort), right.cols)
        order = np.arange(len(col)) if sort else np.lexsort((result.indices, row))
        assert (rows_of(result).tolist(), result.indices[order].tolist()) == (row.tolist(), col.tolist())
        assert passes.multiply(result, a, b)[order].tolist() == values.tolist()
    assert passes.bins.least <= len(col) <= passes.most
    upstream, direction = (rng.integers(-3, 4, count).astype(float) for count in (len(col), left.nnz))
    assert passes.left_gradient(result, upstream, b) @ direction == passes.multiply(result, direction, b) @ upstream
    return set(passes.bins.kinds.tolist()), has_bits


@pytest.mark.parametrize(
    ("cols", "longest", "kind"),
    [
        (40, 3, bins.SCAN),
        (500, 60, bins.SCAN),
        (60_000, 20, bins.LIST),
        (60_000, 120, bins.LIST),
        (2**26, 120, bins.HASH),
    ],
)
def test_unsorted_rows_with_duplicates(rng, cols, longest, kind):
    assert kind in check(ragged(rng, 40, 30, 12), ragged(rng, 30, cols, longest), rng)[0]


def test_a_single_entry_copies_a_sorted_row(rng):
    right = from_lists([np.sort(rng.choice(900, length, replace=False)) for length in (0, 5, 40)])
    assert bins.COPY in check(from_lists([[2], [1], [0], [2, 1], [2]]), right, rng)[0]


def test_long_rows_are_united_as_bits_and_a_full_row_stops_early(rng):
    rows = [rng.choice(200, length, replace=False) for length in rng.integers(1, 90, 60)]
    left = from_lists([rng.integers(0, 60, length) for length in rng.integers(0, 90, 30)], 60)
    assert check(left, from_lists(rows, 200), rng)[1]
    assert check(left, from_lists([row + 1000 for row in rows], 1200), rng)[1]
