import numpy as np
import pytest

from tilesparse.runtime import memory

FLOAT32 = np.dtype(np.float32)
LARGE = (1000, 300)


@pytest.fixture(autouse=True)
def nothing_idle():
    memory.release_idle()


@pytest.mark.parametrize("shape", [(140, 141), (300, 301), LARGE])
def test_an_array_is_writable_and_starts_on_a_cache_line(shape):
    array = memory.empty(shape, FLOAT32)
    array[...] = 2
    assert (array.shape, array.dtype, array.ctypes.data % 64, array.sum()) == (shape, FLOAT32, 0, 2 * array.size)


def test_a_dead_arrays_memory_is_used_again():
    first = memory.empty(LARGE, FLOAT32)
    first[...] = 7
    del first
    assert (memory.empty(LARGE, FLOAT32) == 7).all()


def test_memory_is_not_used_again_while_a_view_lives():
    view = memory.empty(LARGE, FLOAT32)[5:].T
    assert not np.shares_memory(view, memory.empty(LARGE, FLOAT32))


def test_idle_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(memory, "SPARE_BYTES", 5 << 20)
    arrays = [memory.empty((2 << 20,), np.dtype(np.uint8)) for _ in range(6)]
    del arrays
    assert sum(buffer.nbytes for buffer in memory._idle) == 4 << 20


def test_an_array_larger_than_the_machine_is_refused():
    with pytest.raises(ValueError, match="cannot fit"):
        memory.empty((1 << 30, 1 << 20), FLOAT32)
