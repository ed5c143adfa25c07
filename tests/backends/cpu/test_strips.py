import pytest

from tilesparse.backends.cpu.products.tile_kernel import split_strip
from tilesparse.backends.cpu.simd.strips import Cover, choose_cover


@pytest.mark.parametrize(
    ("width", "vector_bytes", "cover"),
    [(1, 64, (1, 1)), (7, 64, (4, 2)), (41, 32, (8, 6)), (128, 32, (8, 16)), (602, 64, (16, 8)), (128, 16, (4, 16))],
)
def test_a_cover_of_float32(width, vector_bytes, cover):
    assert choose_cover(width, 4, vector_bytes) == Cover(*cover)


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
@pytest.mark.parametrize("itemsize", [4, 8])
def test_few_covers_serve_every_width_and_overlap_by_less_than_a_vector(itemsize, vector_bytes):
    covers = {width: choose_cover(width, itemsize, vector_bytes) for width in range(1, 5000)}
    assert len(set(covers.values())) <= 22
    assert all(cover.lanes <= width and cover.span - width < cover.lanes for width, cover in covers.items())


def test_more_rows_take_a_strip_in_more_parts():
    assert [len(split_strip(16, rows, 16)) for rows in (1, 2, 3, 4)] == [2, 3, 4, 6]
    assert split_strip(8, 3, 32) == [range(8)]
    assert split_strip(8, 4, 32) == [range(4), range(4, 8)]
