import numpy as np
import pytest
from structures import ragged, rows_of

from tilesparse.backends.cpu.sddmm import sddmm


@pytest.mark.parametrize("width", [0, 1, 7, 41])
def test_each_entry_gets_the_dot_product_of_its_row_and_column(width):
    rng = np.random.default_rng(0)
    csr = ragged(rng, 700, 50, 40)  # several tasks, which begin inside rows
    x, y = (rng.integers(-3, 4, (length, width)).astype(np.float32) for length in (csr.rows, csr.cols))
    np.testing.assert_array_equal(sddmm(csr, x, y), (x[rows_of(csr)] * y[csr.indices]).sum(1))
