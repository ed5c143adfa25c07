"""Any labels come back from every format, and other libraries still read the file."""

import pickle

import pytest
import scipy.io
import scipy.sparse

import tilesparse as ts
from tilesparse.io.formats import SUFFIXES
from tilesparse.io.text import lines

LABELS = {
    "awkward text": ["a\nb\r", '"q" \\', "%x|", " ", "", "#N/A", "a\0", "é名😀", "\ufeff\x1a", "\udc80", "7"],
    "long": [" " * 3000, "%" * 5000, "😀" * 700, "%%MatrixMarket matrix array real general\n1 1\n"],
    "mixed": [7, "7", -(2**70)],
    "int64": [-(2**63), 2**63 - 1],
    "uint64": [2**64 - 1, 0],
    "none": [],
}


def diagonal(names):
    nodes = list(range(len(names)))
    return ts.from_coo(nodes, nodes, [2.5] * len(names), shape=(len(names), len(names))).with_labels(names)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back(tmp_path, entries, suffix, kind):
    path, matrix = tmp_path / f"a{suffix}", diagonal(LABELS[kind])
    ts.save(path, matrix)
    loaded = ts.load(path)
    assert (loaded.labels.tolist(), loaded.labels.dtype) == (LABELS[kind], matrix.labels.dtype)
    assert (loaded.shape, entries(loaded)) == (matrix.shape, entries(matrix))
    foreign = scipy.sparse.load_npz(path) if suffix == ".npz" else scipy.io.mmread(path)
    assert foreign.toarray().tolist() == matrix.to_dense().tolist()
    if suffix == ".mtx":
        assert max(map(len, path.read_text("ascii").splitlines(keepends=True))) <= 1024


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".plan", ".pickle"])
@pytest.mark.parametrize("sides", [{"rows": ["a", "b"], "cols": [7, 8, 2**63]}, {"cols": ["x", "y", 3]}])
def test_the_labels_of_rows_and_columns_come_back(tmp_path, suffix, sides):
    path, matrix = tmp_path / f"a{suffix}", ts.from_coo([1], [2]).with_labels(**sides)
    if suffix == ".plan":
        ts.plan(matrix).save(path)
        loaded = ts.load_plan(path).matrix
    elif suffix == ".pickle":
        loaded = pickle.loads(pickle.dumps(matrix))
    else:
        ts.save(path, matrix)
        loaded = ts.load(path)
    found = {"rows": loaded.row_labels, "cols": loaded.col_labels, "nodes": loaded.labels}
    assert {side: names.tolist() for side, names in found.items() if names is not None} == sides


def test_no_line_of_labels_is_dropped_as_other_comments_are(tmp_path, monkeypatch):
    for name, value in {"CHUNK_CHARS": 5000, "_KEPT_COMMENTS": 2}.items():
        monkeypatch.setattr(lines, name, value)
    names = [f"node {node}" for node in range(3000)]
    ts.save(path := tmp_path / "a.mtx", diagonal(names))
    path.write_bytes(path.read_bytes().replace(b"\n%", b" \r\n% a remark\r\n%"))
    assert ts.load(path).labels.tolist() == names


@pytest.mark.parametrize(("old", "new", "cause"), [(',"b"', "", "must name each node"), ("]", "", "must be a list")])
def test_damaged_labels_are_an_error(tmp_path, old, new, cause):
    ts.save(path := tmp_path / "a.mtx", diagonal(["a", "b"]))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"line 2: .*{cause}"):
        ts.load(path)
