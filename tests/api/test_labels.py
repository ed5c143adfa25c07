"""Labels are kept exactly, in memory that follows their total length."""

import enum
import pickle
import tracemalloc
from collections import deque

import numpy as np
import pytest

import tilesparse as ts


class Colour(str, enum.Enum):  # noqa: UP042 (its `str()` is not its value)
    RED = "red"


def labelled(names):
    return ts.from_coo([], [], shape=(len(names), len(names))).with_labels(names)


@pytest.mark.parametrize(
    ("given", "expected", "dtype"),
    [
        (["a\0", "a", ""], ["a\0", "a", ""], object),
        (np.array(["a", "bc"]), ["a", "bc"], object),
        (deque(["7", 7]), ["7", 7], object),
        ([np.str_("a"), np.int32(1), Colour.RED], ["a", 1, "red"], object),
        (range(2), [0, 1], np.int64),
        (np.array([3, 4], object), [3, 4], np.int64),
        (np.array([3, 4], ">i4"), [3, 4], np.int32),
        ([2**63, 1], [2**63, 1], np.uint64),
        ([2**63, -1], [2**63, -1], object),
        ([], [], np.int64),
    ],
)
def test_labels_are_integers_or_else_python_objects(given, expected, dtype):
    labels = labelled(given).labels
    assert (labels.dtype, labels.tolist()) == (dtype, expected)
    assert list(map(type, labels.tolist())) == list(map(type, expected))


@pytest.mark.parametrize("given", [[1.0], [None], [b"a"], np.array([b"a"]), np.ones(1), np.ones(1, "M8[ns]")])
def test_other_labels_are_refused(given):
    with pytest.raises(TypeError, match="labels must be strings or integers"):
        labelled(given)


@pytest.mark.parametrize("given", [np.array(["a", "b"], object), np.array([1, 2])])
def test_labels_are_copied_and_read_only(given):
    A, expected = labelled(given), given.tolist()
    given[0] = given[1]
    with pytest.raises(ValueError, match="read-only"):
        A.labels[0] = A.labels[1]
    assert A.labels.tolist() == expected


def through_an_edge_list(names, folder):
    (folder / "a.csv").write_text("source,target\n" + "".join(f"{name},{name}\n" for name in names))
    return ts.load(folder / "a.csv", relabel=True).labels


def through_npz(names, folder):
    ts.save(folder / "a.npz", labelled(names))
    return ts.load(folder / "a.npz").labels


def through_matrix_market(names, folder):
    ts.save(folder / "a.mtx", labelled(names))
    return ts.load(folder / "a.mtx").labels


def through_a_plan(names, folder):
    ts.plan(labelled(names)).save(folder / "a.plan")
    return ts.load_plan(folder / "a.plan").matrix.labels


def through_pickle(names, folder):
    return pickle.loads(pickle.dumps(labelled(names))).labels


@pytest.mark.parametrize(
    "way", [through_an_edge_list, through_npz, through_matrix_market, through_a_plan, through_pickle]
)
def test_one_long_name_does_not_widen_the_others(tmp_path, way):
    names = [f"n{node}" for node in range(10_000)] + ["x" * 2000]  # 80 MB at a fixed width
    way(names[:9], tmp_path)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        labels, peak = way(names, tmp_path), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert labels.tolist() == names
    assert peak < 10 << 20


def sides(A):
    return [None if names is None else names.tolist() for names in (A.row_labels, A.col_labels)]


@pytest.fixture
def ratings():
    return ts.from_coo([0, 1, 1], [2, 0, 2], [4.0, 5, 3]).with_labels(rows=["ann", "bob"], cols=[7, 8, 9])


def test_each_side_keeps_its_labels_where_its_ids_stay(ratings):
    same = [2 * ratings, ratings + ratings, ratings.astype("float32"), ratings.with_values(None), ts.coalesce(ratings)]
    for result in [*same, ts.sort(ratings).matrix, ts.plan(ratings).matrix, pickle.loads(pickle.dumps(ratings))]:
        assert (sides(result), result.labels) == ([["ann", "bob"], [7, 8, 9]], None)


def test_labels_follow_their_rows_and_columns(ratings):
    assert sides(ratings.T) == [[7, 8, 9], ["ann", "bob"]]
    assert sides(ts.slice_rows(ratings, [1, 1, 0]).matrix) == [["bob", "bob", "ann"], [7, 8, 9]]
    assert sides(ts.submatrix(ratings, [1], [2, 0]).matrix) == [["bob"], [9, 7]]
    rows_only = ratings.with_labels(rows=["cy", "dee"])
    assert sides(ts.block_diag([ratings, rows_only])) == [["ann", "bob", "cy", "dee"], None]


def test_a_product_has_the_outer_labels_and_checks_the_inner(ratings):
    assert (ratings @ ratings.T).labels.tolist() == ["ann", "bob"]
    assert (ratings.T @ ratings).labels.tolist() == [7, 8, 9]
    with pytest.raises(ValueError, match="node 0 is 7 in one and 9 in the other"):
        ratings @ ratings.with_labels(cols=[9, 8, 7]).T


def test_a_saved_plan_keeps_both_sides(ratings, tmp_path):
    ts.plan(ratings).save(tmp_path / "a.plan")
    assert sides(ts.load_plan(tmp_path / "a.plan").matrix) == [["ann", "bob"], [7, 8, 9]]


def test_labels_must_fit_their_side(ratings):
    with pytest.raises(ValueError, match="each node of a square matrix"):
        ratings.with_labels(["ann", "bob"])
    with pytest.raises(ValueError, match="each row of the matrix, so 2"):
        ratings.with_labels(rows=[7, 8, 9])
