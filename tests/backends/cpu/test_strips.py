import numpy as np
import pytest

from tilesparse.backends.cpu.products.tile_engine import split_strip
from tilesparse.backends.cpu.simd.strips import choose_strip


@pytest.mark.parametrize(
    ("width", "vector_bytes", "shape"),
    [(1, 64, (1, 1)), (7, 64, (4, 2)), (41, 32, (8, 6)), (128, 32, (8, 16)), (602, 64, (16, 8)), (128, 16, (4, 16))],
)
def test_a_strip_of_float32(width, vector_bytes, shape):
    strip = choose_strip(width, np.dtype(np.float32), vector_bytes)
    assert (strip.lanes, strip.vectors) == shape


def test_the_last_vector_is_shifted_back_to_end_with_the_row():
    strip = choose_strip(19, np.dtype(np.float32), 32)
    assert (strip.offsets, strip.packed.offsets) == ((0, 8, 11), (0, 8, 16))


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rows_strips_cover_every_column_and_no_other(dtype, vector_bytes):
    for width in range(1, 700):
        strip = choose_strip(width, np.dtype(dtype), vector_bytes)
        columns = np.add.outer(np.add.outer(list(strip.starts()), strip.offsets), np.arange(strip.lanes))
        assert np.array_equal(np.unique(columns), np.arange(width))


def test_more_rows_take_a_strip_in_more_parts():
    assert [len(split_strip(16, rows, 16)) for rows in (1, 2, 3, 4)] == [2, 3, 4, 6]
    assert split_strip(8, 3, 32) == [range(8)]
    assert split_strip(8, 4, 32) == [range(4), range(4, 8)]
