import numpy as np
import pytest

from tilesparse.io import load


def write(folder, name="g", indptr=(0, 2, 2, 3), indices=(2, 0, 1), values=(1.5, 0, -2)):
    np.array(indptr, "<i8").tofile(folder / f"{name}_csr_crow_indices.bin")
    np.array(indices, "<i8").tofile(folder / f"{name}_csr_col_indices.bin")
    np.array(values, "<f4").tofile(folder / f"{name}_csr_values.bin")


def test_a_folder_gives_a_square_float32_matrix(tmp_path, entries):
    write(tmp_path)
    (tmp_path / "g_coo.txt").write_text("0 2\n")
    matrix = load(tmp_path)
    assert (matrix.shape, matrix.dtype) == ((3, 3), np.float32)
    assert entries(matrix) == [(0, 2, 1.5), (0, 0, 0), (2, 1, -2)]


def test_one_file_picks_a_matrix_among_several(tmp_path, entries):
    write(tmp_path)
    write(tmp_path, "h", [0, 1], [0], [9])
    with pytest.raises(ValueError, match=r"several matrices \('g', 'h'\)"):
        load(tmp_path)
    assert entries(load(tmp_path / "h_csr_values.bin")) == [(0, 0, 9)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indices": [2, 3, 1]}, r"square matrix 'g', indices\[1\] is 3"),
        ({"indptr": [0, 2, 1, 3]}, "indptr must not fall"),
        ({"indptr": [0, 2, 2]}, "indptr must end with 3"),
        ({"indptr": []}, "indptr must have 1 item"),
        ({"values": [1, 2]}, "values must have shape"),
    ],
)
def test_arrays_that_disagree_are_refused(tmp_path, change, message):
    write(tmp_path, **change)
    with pytest.raises(ValueError, match=message):
        load(tmp_path)


def test_a_cut_or_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match="a folder without"):
        load(tmp_path)
    write(tmp_path)
    (tmp_path / "g_csr_values.bin").write_bytes(bytes(11))
    with pytest.raises(ValueError, match=r"'g_csr_values\.bin' has 11 bytes"):
        load(tmp_path)
    (tmp_path / "g_csr_values.bin").unlink()
    with pytest.raises(FileNotFoundError, match="g_csr_values"):
        load(tmp_path)


def test_edge_list_options_are_refused(tmp_path):
    write(tmp_path)
    with pytest.raises(ValueError, match=r"one_based is for the formats .*, and this is a CSR folder"):
        load(tmp_path, one_based=True)


def test_int32_values_are_refused_and_odd_floats_are_not(tmp_path):
    write(tmp_path, values=np.array([3, 0, -1], "<i4").view("<f4"))
    with pytest.raises(ValueError, match=r"as int32 would be.*format='csr-folder'"):
        load(tmp_path)
    assert load(tmp_path, format="csr-folder").values.view("<i4").tolist() == [3, 0, -1]
    for values in ([0, 0, 0], [np.nan, -np.nan, -np.nan], [1e-40, 1, 2]):
        write(tmp_path, values=values)
        np.testing.assert_array_equal(load(tmp_path).values, np.float32(values))
