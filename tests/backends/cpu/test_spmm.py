from dataclasses import replace

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from ml_dtypes import bfloat16
from structures import any_schedule, from_lists, guarded, in_order, ragged, rows_of

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.products import spmm as cpu
from tilesparse.backends.cpu.products.direct import direct_layout
from tilesparse.backends.cpu.simd.strips import choose_strip
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.schedule import PIECE, TILE, Schedule
from tilesparse.planning.program import Program

WIDTHS = [1, 7, 41, 128, 602]


def small_integers(rng, *shape):
    """Their sums are exact in any order, so results can be compared to the bit."""
    return rng.integers(-3, 4, shape).astype(np.float32)


def expected(csr, values, x):
    return reference.spmm((csr.rows, csr.cols), rows_of(csr), csr.indices, values, x)


def both_layouts(rng, csr, values):
    program = Program.build(cut_hubs(csr), any_schedule(rng, cut_hubs(csr)))
    return [(program.layout, values[program.positions]), (direct_layout(cut_hubs(csr)), values)]


@pytest.fixture(params=["cached", "in main memory"])
def as_if_large(monkeypatch, request):
    """Have small products use threads, prefetch and stream as large ones do."""
    monkeypatch.setattr(traffic, "_FAR_BYTES", 1 << 40 if request.param == "cached" else 0)
    monkeypatch.setattr(traffic, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(traffic, "_NEAR_BYTES", 0)
    monkeypatch.setattr(traffic, "_STREAM_BYTES", 0)


@pytest.mark.parametrize("width", WIDTHS)
@given(seed=st.integers(0, 2**32), rows=st.integers(0, 40), cols=st.integers(1, 30))
def test_any_schedule_gives_the_reference_product(as_if_large, width, seed, rows, cols):
    rng = np.random.default_rng(seed)
    csr = ragged(rng, rows, cols, 40)
    values, x = small_integers(rng, csr.nnz), small_integers(rng, cols, width)
    x[rng.integers(cols), rng.integers(width)] = np.inf
    for layout, arranged in both_layouts(rng, csr, values):
        np.testing.assert_array_equal(cpu.spmm(layout, arranged, x), expected(csr, values, x))
        if width in (41, 602):
            np.testing.assert_array_equal(cpu.spmm(layout, arranged[:0], x), expected(csr, None, x))


def turn_of(x, strip):
    return traffic.choose_traffic(x, strip, is_packed=False, streaming=False).turn


@pytest.mark.parametrize(
    ("width", "dtype", "vector_bytes", "offset"),
    [
        (8, "f4", 32, 16),
        (248, "f4", 32, 16),
        (12, "f8", 32, 16),
        (32, "f4", 64, 16),
        (272, "f4", 64, 32),
        (24, "f8", 64, 48),
    ],
)
@pytest.mark.parametrize("at_end", [False, True])
def test_an_operand_off_the_vectors_boundary_gives_the_reference_product(
    as_if_large, monkeypatch, width, dtype, vector_bytes, offset, at_end
):
    monkeypatch.setattr(cpu, "host_strip", lambda width, dtype: choose_strip(width, dtype, vector_bytes))
    monkeypatch.setattr(cpu, "space_to_pack", lambda *given: None)
    rng = np.random.default_rng(0)
    csr = from_lists([rng.integers(0, 50, length) for length in (PIECE + 1, 0, 1, *rng.integers(0, 40, 30))])
    values = small_integers(rng, csr.nnz).astype(dtype)
    lanes, skipped = vector_bytes // values.itemsize, offset // values.itemsize
    x = guarded(np.full(csr.cols * width + lanes, np.nan, dtype), at_end=at_end)[skipped : skipped - lanes]
    x = x.reshape(csr.cols, width)
    x[...] = small_integers(rng, *x.shape)
    assert turn_of(x, cpu.host_strip(width, x.dtype)) == lanes - skipped
    for layout, arranged in both_layouts(rng, csr, values):
        np.testing.assert_array_equal(cpu.spmm(layout, arranged, x), expected(csr, values, x))
        if width == 8:
            np.testing.assert_array_equal(cpu.spmm(layout, arranged[:0], x), expected(csr, None, x))


@pytest.mark.parametrize("vector_bytes", [32, 64])
def test_bfloat16_loaded_in_pairs_gives_the_reference_product(as_if_large, monkeypatch, vector_bytes):
    strip = replace(choose_strip(32, np.dtype(np.float32), vector_bytes), width=71)
    monkeypatch.setattr(cpu, "host_strip", lambda width, dtype: strip)
    rng = np.random.default_rng(0)
    csr = from_lists([rng.integers(0, 50, length) for length in (PIECE + 1, 0, 1, *rng.integers(0, 40, 30))])
    values, x = small_integers(rng, csr.nnz), small_integers(rng, csr.cols, 71)
    x[3, 4], x[5, 7] = np.inf, np.nan
    bits = guarded(x.astype(bfloat16).view(np.int16), at_end=True)
    assert turn_of(bits, strip)
    for layout, arranged in both_layouts(rng, csr, values):
        product = cpu.spmm(layout, arranged, bits).view(bfloat16).astype(np.float32)
        np.testing.assert_array_equal(product, expected(csr, values, x).astype(bfloat16).astype(np.float32))


@pytest.mark.parametrize(("width", "dtype"), [(7, "f4"), (41, "f4"), (602, "f4"), (41, "f2")])
def test_a_packed_operand_gives_the_same_bits(as_if_large, monkeypatch, width, dtype):
    rng = np.random.default_rng(0)
    csr = ragged(rng, 40, 300, 40)
    values, x = rng.normal(size=csr.nnz).astype(np.float32), rng.normal(size=(csr.cols, width)).astype(dtype)
    x = guarded(x.view(np.uint16) if dtype == "f2" else x, at_end=True)
    for layout, arranged in both_layouts(rng, csr, values):
        products = []
        for packs in (False, True):
            monkeypatch.setattr(traffic, "_repays_copy", lambda x, loads, aligns, packs=packs: packs)
            assert cpu.arrange(layout, arranged, x)[1].traffic.is_packed == packs
            products.append(cpu.spmm(layout, arranged, x))
        np.testing.assert_array_equal(*products)


@pytest.mark.parametrize(("spread", "index_type"), [(0xFFFF, np.uint16), (0x10000, np.int32)])
@pytest.mark.parametrize("label", [0, TILE])
def test_indices_have_16_bits_if_those_span_every_run(label, spread, index_type):
    csr = from_lists([[0, 7], [], [70_000 + spread, 70_000], [70_001]])
    schedule = Schedule(in_order(csr), np.array([0, 2, 4]), np.full(csr.nnz, label, np.uint8), 4)
    layout, x = Program.build(cut_hubs(csr), schedule).layout, np.arange(csr.cols, dtype=np.float32)[:, None]
    assert layout.indices.dtype == index_type
    assert cpu.spmm(layout, np.empty(0, np.float32), x)[:, 0].tolist() == [7, 0, 140_000 + spread, 70_001]


@pytest.mark.parametrize("width", [41, 602])
def test_hubs_and_long_groups_give_the_reference_product(width):
    rng = np.random.default_rng(0)
    csr = from_lists([rng.integers(0, 900, length) for length in (2 * PIECE + 1, 0, 3000, PIECE + 9, 3000, 3000)])
    values, x = small_integers(rng, csr.nnz), small_integers(rng, csr.cols, width)
    for layout, arranged in both_layouts(rng, csr, values):
        np.testing.assert_array_equal(cpu.spmm(layout, arranged, x), expected(csr, values, x))
        if width in (41, 602):
            np.testing.assert_array_equal(cpu.spmm(layout, arranged[:0], x), expected(csr, None, x))


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("width", WIDTHS)
def test_no_vector_or_lookahead_leaves_its_array(as_if_large, width, at_end):
    rng = np.random.default_rng(1)
    csr = from_lists([rng.permutation(9) for _ in range(30)])
    values, x = small_integers(rng, csr.nnz), small_integers(rng, 9, width)
    for layout, arranged in both_layouts(rng, csr, values):
        out = guarded(np.full((csr.rows, width), np.nan, np.float32), at_end=at_end)
        fenced = layout._replace(indices=guarded(layout.indices, at_end=at_end))
        cpu.spmm(fenced, guarded(arranged, at_end=at_end), guarded(x, at_end=at_end), out)
        np.testing.assert_array_equal(out, expected(csr, values, x))
        if width in (41, 602):
            cpu.spmm(fenced, arranged[:0], guarded(x, at_end=at_end), out)
            np.testing.assert_array_equal(out, expected(csr, None, x))
