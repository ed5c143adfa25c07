import io
import zipfile

import numpy as np
import pytest
import scipy.sparse

from tilesparse.io import load

DENSE = np.array([[1, 0, 0, 2, 0, 0], [0, 0, 3, 0, 0, 4], [0, 0, 0, 0, 0, 0], [5, 6, 0, 0, 0, 7]], np.float32)
CSR = {"format": b"csr", "shape": [2, 2], "indptr": [0, 1, 2], "indices": [1, 0], "data": [1.0, 2.0]}


def packed(**arrays):
    stream = io.BytesIO()
    np.savez(stream, **{name: array for name, array in arrays.items() if array is not None})
    return stream.getvalue()


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dense", [DENSE, DENSE.T, np.zeros((2, 2), np.float32)])
def test_each_format_gives_the_entries_that_scipy_has_in_its_order(tmp_path, entries, layout, dense):
    saved = scipy.sparse.coo_array(dense)
    saved = saved.tobsr((2, 2)) if layout == "bsr" else saved.asformat(layout)
    scipy.sparse.save_npz(tmp_path / "a.npz", saved)
    matrix, expected = load(tmp_path / "a.npz"), saved.tocoo()
    assert (matrix.shape, matrix.dtype) == (dense.shape, np.float32)
    order = sorted if layout == "dia" else list
    assert order(entries(matrix)) == order(zip(expected.row, expected.col, expected.data, strict=True))


def test_unsorted_columns_duplicates_and_zeros_are_kept(load_text, entries):
    contents = packed(**CSR | {"indptr": [0, 3, 3], "indices": [1, 0, 1], "data": np.array([1, 0, 4], ">f8")})
    assert entries(load_text(contents)) == [(0, 1, 1), (0, 0, 0), (0, 1, 4)]


@pytest.mark.parametrize(
    "arrays",
    [{"format": b"coo", "coords": [[2, 0]]}, {"format": b"csr", "indptr": [0, 2], "indices": [2, 0]}],
)
def test_an_array_with_one_axis_is_a_column(load_text, entries, arrays):
    matrix = load_text(packed(shape=[3], data=[7, 8], **arrays))
    assert (matrix.shape, entries(matrix)) == ((3, 1), [(2, 0, 7), (0, 0, 8)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indices": [1, 6]}, r"indices\[1\] is 6"),
        ({"indices": [-1, 0]}, r"indices\[0\] is -1"),
        ({"indices": [0.5, 1]}, "'indices' must hold integers"),
        ({"indptr": [0, 3, 2]}, "indptr must not fall"),
        ({"indptr": [1, 1, 2]}, "must start with 0"),
        ({"indptr": [0, 1, 1]}, "'indptr' ends at 1"),
        ({"indptr": [0, 2]}, "must have 3 items for 2 rows"),
        ({"data": [1.0]}, "'indptr' ends at 2, and there are 1"),
        ({"data": np.array([1, None])}, "'data' .*holds pickled objects"),
        ({"data": ["a", "b"]}, "damaged"),
        ({"shape": [2, 2**40]}, "the limit is"),
        ({"shape": [2, -2]}, "'shape' must be"),
        ({"shape": [2, 2, 2]}, "'shape' must be"),
        ({"format": b"lil"}, "the format 'lil'"),
        ({"format": None}, "lacks 'format', and holds 'shape'"),
        ({"format": b"coo", "row": [0, 2], "col": [0, 0]}, r"row\[1\] is 2"),
        ({"format": b"bsr", "data": np.ones((2, 3, 1))}, "damaged"),
        ({"format": b"dia", "data": np.ones((2, 2)), "offsets": [0, 0]}, "duplicate"),
        ({"node_labels": ["a"]}, "labels must name each node"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(load_text, change, message):
    with pytest.raises(ValueError, match=f"a.npz: .*{message}"):
        load_text(packed(**CSR | change), "a.npz")


def test_an_array_that_claims_a_huge_size_is_refused(load_text):
    stream = io.BytesIO(packed(**CSR | {"data": None}))
    with zipfile.ZipFile(stream, "a") as archive, archive.open("data.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(ValueError, match=r"claims the shape .1000000000000,."):
        load_text(stream.getvalue())


def test_a_cut_or_altered_archive_is_refused_or_reads_the_same(load_text, entries):
    whole = packed(**CSR)
    for at in range(0, len(whole), 3):
        with pytest.raises(ValueError, match=r"a\.npz"):
            load_text(whole[:at], "a.npz")
        try:
            matrix = load_text(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :], "a.npz")
        except ValueError:
            continue
        assert entries(matrix) == [(0, 1, 1), (1, 0, 2)]


def test_edge_list_options_are_refused(load_text):
    with pytest.raises(ValueError, match="symmetric is for the formats"):
        load_text(packed(**CSR), symmetric=True)


def test_a_dense_array_is_named_as_such(tmp_path):
    np.save(tmp_path / "x.npy", DENSE)
    with pytest.raises(ValueError, match="dense NumPy array"):
        load(tmp_path / "x.npy")
