"""The AMB format on every back end, against the plain product."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import as_numbers, assert_product, spmm

import tilesparse as ts
from tilesparse.planning import vector_planner
from tilesparse.planning.vectors.blocking import Estimate


def planned(rig, entries, run=1, segment=65536, **options):
    """With these decisions, whatever the model says."""
    choices = {"ranked_runs": lambda *_: [run], "estimate": lambda *_: Estimate({segment: 0}, 1)}
    with mock.patch.multiple(vector_planner, **choices):
        return rig.plan(entries.matrix(), 1, strategy="amb", **options)


@pytest.mark.parametrize(("run", "segment"), [(1, 65536), (3, 16)])
def test_every_blocking_gives_the_plain_product(rig, dtype, make_entries, rng, run, segment):
    entries = make_entries(70, 90, 600, np.float16)
    x = rig.array(rng.normal(size=90), dtype)
    y = ts.spmv(planned(rig, entries, run, segment, reorder=run > 1), x)
    assert (type(y), y.dtype, tuple(y.shape)) == (type(x), x.dtype, (70,))
    assert_product(y, entries, x)


@pytest.mark.parametrize("run", [1, 3])
def test_padding_never_meets_an_infinity_and_a_stored_zero_does(rig, entries, run):
    row, col = [0, 0, 1, 2, 3, 3, 4, 5], [0, 2, 1, 1, 3, 2, 1, 3]
    values = np.float32([1, 2, 0, -0.0, np.inf, 1, -3, 4])
    P = planned(rig, entries._make([(7, 4), row, col, values]), run)
    assert_array_equal(as_numbers(P @ rig.array([1, np.inf, 2, 3])), [5, np.nan, np.nan, np.inf, -np.inf, 12, 0])


def test_a_hub_takes_many_lanes(rig, hubs):
    hubs, x = hubs._replace(row=np.tile(hubs.row, 7), col=np.tile(hubs.col, 7)), np.arange(5) - 2
    for side in (planned(rig, hubs), planned(rig, hubs, reorder=True), hubs.matrix()):
        assert_array_equal(as_numbers(ts.spmv(side, rig.array(x))), spmm(*hubs, x))


def test_columns_past_16_bits_and_indices_past_15(rig, entries):
    col = [0, 40_000, 65_535, 65_536, 131_071, 199_999, 199_998]
    wide = entries._make([(2, 200_000), [0, 0, 0, 0, 1, 1, 1], col, None])
    assert_array_equal(as_numbers(planned(rig, wide, 3) @ rig.array(np.arange(200_000))), [171_071, 531_068])


def test_the_transpose_other_widths_and_out_still_work(rig, entries, rng):
    entries = entries.holding(entries.values.astype(np.float32))
    P, x, X = planned(rig, entries), rig.array(rng.normal(size=13)), rig.array(rng.normal(size=(9, 3)))
    assert_product(P.T @ x, entries.T, x)
    assert_product(P @ X, entries, X)
    out = rig.array(np.full(9, np.nan))
    assert ts.spmv(P.T, x, out=out) is out
    assert_product(out, entries.T, x)


def test_gradients_reach_the_values_and_the_vector(rig, entries, check):
    P = planned(rig, entries, 3)
    check(lambda v, x: ts.spmv(P.with_values(v), x), lambda v, x: spmm(*entries.holding(v), x), (P.nnz,), (9,))


def test_tuning_keeps_the_answer(rig, make_entries, rng):
    entries = make_entries(3, 3, 2, np.float32)
    x = rig.array(rng.normal(size=3))
    assert_product(rig.plan(entries.matrix(), 1, strategy="amb", tune=True) @ x, entries, x)
