import numpy as np
import pytest

from tilesparse.backends.cpu.operands import is_aligned
from tilesparse.backends.cpu.traffic import should_stream, well_placed, well_spaced
from tilesparse.runtime import memory


def placed(rows, width, offset):
    return memory.empty((rows * width + offset,), np.dtype(np.float32))[offset:].reshape(rows, width)


def test_an_unaligned_operand_is_copied_only_if_it_is_read_often(threads):
    threads(2)
    x = placed(9001, 32, 4)
    x[...] = np.random.default_rng(0).random(x.shape)
    copy = well_placed(x, 90 * len(x))
    assert is_aligned(copy)
    assert np.array_equal(copy, x)
    assert well_placed(x, 2 * len(x)) is x
    assert well_placed(copy, 90 * len(x)) is copy


def test_only_a_large_result_of_aligned_rows_is_streamed():
    assert should_stream(placed(1 << 20, 32, 0))
    assert not should_stream(placed(1 << 20, 32, 4))
    assert not should_stream(placed(1 << 20, 33, 0))
    assert not should_stream(placed(100, 32, 0))


@pytest.mark.parametrize(("width", "stride"), [(7, 8), (16, 16), (41, 48), (128, 128), (256, 272), (602, 624)])
def test_rows_that_are_read_often_are_padded_to_cache_lines(threads, rng, width, stride):
    threads(2)
    x = rng.random((4001, width), np.float32)
    for given in (x, x[::-1]):
        copy = well_spaced(given, 50 * len(x), 128)
        assert copy.shape[1] == stride
        assert np.array_equal(copy[:, :width], given)
    assert well_spaced(x, len(x), 128) is x
