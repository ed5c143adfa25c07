"""The AMB kernel, in each way that it can lay a run across vectors."""

import numpy as np
import pytest
from reference import spmm
from structures import guarded, ragged, rows_of

from tilesparse.backends.cpu.products import spmv_amb
from tilesparse.backends.cpu.structure.convert import sort_columns
from tilesparse.formats.amb import Blocking, in_planes
from tilesparse.formats.csr import Compressed
from tilesparse.planning.vectors.amb import pack


@pytest.mark.parametrize(
    ("run", "dtype", "height", "vector_bytes"),
    [
        (1, "float32", 16, 64),
        (2, "float64", 8, 32),
        (4, "float32", 8, 32),
        (7, "float32", 8, 16),
        (20, "float64", 8, 64),
    ],
)
def test_a_run_reads_only_the_operand_and_hides_its_padding(monkeypatch, rng, run, dtype, height, vector_bytes):
    monkeypatch.setattr(spmv_amb, "_VECTOR_BYTES", vector_bytes)
    csr = sort_columns(Compressed(ragged(rng, 60, 45, 30), None)).csr
    layout, cells = pack(csr, np.array([0, 7, 60]), Blocking(run, 16), height)
    values, x = (rng.integers(-4, 5, count).astype(dtype) for count in (csr.nnz, 45))
    for special in (1, np.inf):
        x[20] = values[50] = special
        for at_end in (False, True):
            arrays = (guarded(each, at_end=at_end) for each in (spmv_amb.arrange(values, in_planes(layout, cells)), x))
            expected = spmm((60, 45), rows_of(csr), csr.indices, values, x)
            np.testing.assert_array_equal(spmv_amb.spmv(layout, *arrays), expected)
