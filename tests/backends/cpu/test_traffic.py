import numpy as np

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.operands import is_aligned
from tilesparse.backends.cpu.traffic import aligned_if_worthwhile, should_stream
from tilesparse.runtime import memory


def placed(rows, width, offset):
    return memory.empty((rows * width + offset,), np.dtype(np.float32))[offset:].reshape(rows, width)


def test_an_unaligned_operand_is_copied_only_if_it_is_read_often(threads):
    threads(2)
    x = placed(9001, 32, 4)
    x[...] = np.random.default_rng(0).random(x.shape)
    copy = aligned_if_worthwhile(x, 90 * len(x))
    assert is_aligned(copy)
    assert np.array_equal(copy, x)
    assert aligned_if_worthwhile(x, 2 * len(x)) is x
    assert aligned_if_worthwhile(copy, 90 * len(x)) is copy


def test_an_operand_too_small_to_be_aligned_is_not_copied():
    x = placed(200, 32, 4)
    assert aligned_if_worthwhile(x, 1000 * len(x)) is x


def test_an_operand_is_not_copied_where_memory_is_short(monkeypatch):
    x = placed(9001, 32, 4)
    with monkeypatch.context() as patch:
        patch.setattr(memory, "SPARE_BYTES", x.nbytes - 1)
        assert aligned_if_worthwhile(x, 90 * len(x)) is x
    monkeypatch.setattr(traffic, "realigned", lambda x: np.empty(1 << 60, np.uint8))
    assert aligned_if_worthwhile(x, 90 * len(x)) is x


def test_only_a_large_result_of_aligned_rows_is_streamed():
    assert should_stream(placed(1 << 20, 32, 0))
    assert not should_stream(placed(1 << 20, 32, 4))
    assert not should_stream(placed(1 << 20, 33, 0))
    assert not should_stream(placed(100, 32, 0))
