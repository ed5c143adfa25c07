"""Tiles by dot products, which only some processors can run, and the checks that allow them."""

import numpy as np
import pytest
import reference
from ml_dtypes import bfloat16
from structures import from_lists, in_order, rows_of

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.products import pairs, spmm
from tilesparse.backends.cpu.traffic import Traffic
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.schedule import FAR, TILE, Schedule
from tilesparse.planning.program import Program


def as_bits(numbers):
    return np.asarray(numbers, np.float32).astype(bfloat16).view(np.int16)


@pytest.mark.parametrize(
    ("value", "number", "suits"),
    [
        (0.0, -0.0, True),
        (-(2.0**-56), 2.0**-56, True),
        (np.inf, np.nan, True),
        (1 + 2.0**-8, 1, False),
        (2.0**-57, 1, False),
        (1, -(2.0**-57), False),
        (1, 2.0**-133, False),
    ],
)
@pytest.mark.parametrize("place", [0, -1])
def test_only_bfloat16_that_cannot_underflow_suits_them(monkeypatch, value, number, suits, place):
    monkeypatch.setattr(pairs, "has_dot_products", lambda: True)
    values, x = np.ones(70, np.float32), np.ones((5, 10))
    values[place], x[place, place] = value, number
    assert pairs.suits_dot_products(values, as_bits(x), Traffic(turn=1)) == suits


@pytest.mark.parametrize("width", [128, 192])
def test_tiles_of_bfloat16_give_the_reference_product(monkeypatch, rng, width):
    monkeypatch.setattr(traffic, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(traffic, "_NEAR_BYTES", 0)
    csr = from_lists([np.flatnonzero(rng.random(300) < 0.5) for _ in range(22)], 300)
    schedule = Schedule(in_order(csr), np.array([0, csr.rows]), np.full(csr.nnz, TILE + FAR, np.uint8), 4)
    program = Program.build(cut_hubs(csr), schedule)
    values, x = rng.integers(-3, 4, csr.nnz).astype(np.float32), rng.integers(-3, 4, (300, width)).astype(np.float32)
    x[3, 4], x[5, 7] = np.inf, np.nan
    given = program.layout, values[program.positions], as_bits(x)
    assert spmm.arrange(*given)[1].traffic.in_pairs == pairs.has_dot_products()
    expected = reference.spmm((csr.rows, csr.cols), rows_of(csr), csr.indices, values, x)
    np.testing.assert_array_equal(
        *(each.astype(np.float32) for each in (spmm.spmm(*given).view(bfloat16), expected.astype(bfloat16)))
    )


def test_they_do_not_depend_on_packing(monkeypatch):
    monkeypatch.setattr(traffic, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(traffic, "_repays_copy", lambda x, loads, aligns: True)
    monkeypatch.setattr(spmm, "suits_dot_products", lambda *given: True)
    csr = from_lists([range(40)] * 4)
    program = Program.build(cut_hubs(csr), Schedule(in_order(csr), np.array([0, 4]), np.full(160, TILE, np.uint8), 4))
    assert not spmm.arrange(program.layout, np.ones(160, np.float32), as_bits(np.ones((40, 125))))[1].traffic.in_pairs
