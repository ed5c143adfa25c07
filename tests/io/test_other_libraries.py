"""Types and layouts at the edge of what SciPy and pydata/sparse write and read."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import tilesparse as ts

DENSE = [[1, 2, 0, 0], [0, 3, 4, 0], [5, 0, 0, 6], [0, 0, 7, 1]]


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dtype", [">f8", ">i2", ">c8", ">f2", "<f2"])
def test_every_format_is_read_in_either_byte_order(tmp_path, layout, dtype):
    given = scipy.sparse.coo_array(DENSE).asformat(layout)
    given.data = given.data.astype(dtype)
    for name in {"indices", "indptr", "offsets"} & set(vars(given)):
        setattr(given, name, getattr(given, name).astype(">i4"))
    scipy.sparse.save_npz(tmp_path / "theirs.npz", given)
    for matrix in (ts.asmatrix(given), ts.load(tmp_path / "theirs.npz")):
        assert (matrix.to_dense().tolist(), matrix.dtype) == (DENSE, np.dtype(dtype[1:]))
    for name in ("ours.npz", "ours.mtx"):
        ts.save(tmp_path / name, given)
        assert ts.load(tmp_path / name).to_dense().tolist() == DENSE
    assert given.dtype == dtype


@pytest.mark.parametrize(("largest", "field"), [(2**63 - 1, "integer"), (2**63 + 5, "unsigned-integer")])
def test_the_banner_says_unsigned_where_int64_would_overflow(tmp_path, largest, field):
    ts.save(path := tmp_path / "a.mtx", ts.from_coo([0, 1], [0, 1], np.array([1, largest], np.uint64)))
    assert path.read_text().split()[3] == field
    assert ts.load(path).values.tolist() == scipy.io.mmread(path).data.tolist() == [1, largest]


PYDATA_LAYOUTS = [
    {"coords": [[0, 1], [1, 0]], "data": [2, 3]},
    {"coords": [[0, 1], [1, 0]], "data": [2, 3], "format": "coo"},
    {"compressed_axes": [0], "indptr": [0, 1, 2], "indices": [1, 0], "data": [2, 3]},
    {"compressed_axes": [1], "indptr": [0, 1, 2], "indices": [1, 0], "data": [3, 2]},
]


@pytest.mark.parametrize("arrays", PYDATA_LAYOUTS)
def test_a_fill_value_must_be_zero(tmp_path, arrays):
    np.savez(path := tmp_path / "a.npz", shape=[2, 2], fill_value=0, **arrays)
    assert ts.load(path).to_dense().tolist() == [[0, 2], [3, 0]]
    for fill_value in (5, np.nan, -np.inf, True, 1j):
        np.savez(path, shape=[2, 2], fill_value=fill_value, **arrays)
        with pytest.raises(ValueError, match=f"fill_value is {fill_value}"):
            ts.load(path)
