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
