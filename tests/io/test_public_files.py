import json

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from tilesparse.io import load

# SciPy misreads or refuses these, so each is held to a twin or to its values.
TWINS = {
    "derived_nist_ex1_fortran_d.mtx": "fmm_nist_ex1.mtx",
    "lagraph_west0067_jumbled.mtx": "lagraph_west0067.mtx",
}
BY_VALUE = {"fmm_vector_coordinate.mtx", "lagraph_matrix_fp64.mtx"}


def test_matrix_market_files_agree_with_scipy(data_dir):
    paths = [path for path in (data_dir / "matrix-market").iterdir() if path.name not in BY_VALUE]
    assert paths
    for path in paths:
        expected = scipy.sparse.coo_array(scipy.io.mmread(path.with_name(TWINS.get(path.name, path.name))))
        matrix = load(path)
        found = zip(*matrix.coo(), matrix.values, strict=True)
        assert matrix.shape == expected.shape, path.name
        assert sorted(found) == sorted(zip(expected.row, expected.col, expected.data, strict=True)), path.name


def test_the_files_that_scipy_refuses_have_their_values(data_dir, entries):
    vector = load(data_dir / "matrix-market/fmm_vector_coordinate.mtx")
    assert (vector.shape, entries(vector)) == ((4, 1), [(0, 0, 101), (1, 0, 202), (3, 0, 404)])
    matrix = load(data_dir / "matrix-market/lagraph_matrix_fp64.mtx")
    assert matrix.values.tolist() == [-np.inf, np.inf, 0, 5, 9, 7, 1, 5, 1, 1, 7, 8]


@pytest.mark.parametrize(
    ("name", "base", "nodes", "edges"),
    [
        ("snap_wiki-Vote.txt", 0, 7115, 103689),
        ("konect_out.dolphins", 1, 62, 159),
        ("konect_foodweb-baydry.konect", 1, 128, 2137),
        ("musae_PTBR_edges.csv", 0, 1912, 31299),
    ],
)
def test_edge_lists_agree_with_a_plain_reading(data_dir, name, base, nodes, edges):
    path = data_dir / "edge-lists" / name
    rows = [line.replace(",", " ").split() for line in path.read_text().splitlines() if line[0].isdigit()]
    table = np.array(rows, float)
    matrix, relabelled = load(path, symmetric=False), load(path, relabel=True, symmetric=False)
    assert (matrix.nnz, matrix.shape[0], relabelled.shape[0]) == (edges, table[:, :2].max() + 1 - base, nodes)
    np.testing.assert_array_equal(np.column_stack(matrix.coo()) + base, table[:, :2])
    np.testing.assert_array_equal(relabelled.labels[np.column_stack(relabelled.coo())], table[:, :2])
    np.testing.assert_array_equal(matrix.values, table[:, 2] if table.shape[1] == 3 else 1)


def test_a_real_npz_agrees_with_scipy(data_dir):
    path = data_dir / "matrices/bcsstk16.npz"
    matrix, expected = load(path), scipy.sparse.load_npz(path).tocoo()
    np.testing.assert_array_equal(matrix.coo(), (expected.row, expected.col))
    np.testing.assert_array_equal(matrix.values, expected.data)


# What a caller must say of the files that do not say it themselves.
OPTIONS = {
    "example-temporal-graph.txt": {"columns": (0, 1)},
    "tij_test.dat": {"columns": (1, 2)},
    "sample_movielens_ratings.txt": {"columns": (0, 1, 2), "bipartite": True},
    "countries_S1_train.txt": {"columns": (0, 2), "relabel": True},
    "wn18_test2id.txt": {"columns": (0, 1), "header": True},
    "networkx_test.adjlist": {"symmetric": True},
}
REFUSALS = {"harwell-boeing": "Harwell-Boeing.*convert", "pajek": "Pajek.*convert", "dgl-bin": "DGL.*convert"}


def test_published_graph_files_have_their_right_readings(data_dir):
    readings = json.loads((data_dir / "graph-files/expected.json").read_text())
    assert readings.keys() > OPTIONS.keys()
    for name, expected in readings.items():
        if expected["kind"] in REFUSALS:
            with pytest.raises(ValueError, match=REFUSALS[expected["kind"]]):
                load(data_dir / "graph-files" / name)
            continue
        A = load(data_dir / "graph-files" / name, **OPTIONS.get(name, {}))
        found = [list(A.shape), A.nnz, A.is_pattern, *(int(ids.sum()) for ids in A.coo())]
        assert found == [expected[key] for key in ("shape", "nnz", "pattern", "sum_rows", "sum_cols")], name
        assert A.values.sum(dtype=float) == pytest.approx(expected["sum_values"], rel=1e-9), name
