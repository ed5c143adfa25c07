import numpy as np
import pytest

from tilesparse.backends.cpu.operands import same_bits


@pytest.mark.parametrize("length", [3, 200_001])
def test_one_changed_bit_is_found_anywhere(length):
    array = np.full(length, np.nan, np.float32)
    assert same_bits(array, array.copy())
    assert not same_bits(array, array.view(np.int32))
    for at in (0, length // 2, length - 1):
        other = array.copy()
        other.view(np.uint32)[at] ^= 1 << 31
        assert not same_bits(array, other)
