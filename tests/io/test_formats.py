"""METIS, DIMACS, .smtx, svmlight, adjacency lists and MATLAB; how formats are told apart; archives."""

import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse

PATH = [(0, 1), (1, 0), (1, 2), (2, 1)]
WEIGHTED_PATH = [(0, 1, 5), (1, 0, 5), (1, 2, 0.5), (2, 1, 0.5)]
FILES = [
    ("a.graph", "3 2\n2\n1 3\n2\n", {}, (3, 3), PATH),
    ("a.GRAPH", "% a\n 4 2 0\n2\n% b\n1\t3 \n2\n\n\n\n", {}, (4, 4), PATH),
    ("a.graph", "3 1\n\n3\n2\n", {}, (3, 3), PATH[2:]),
    ("a.graph", "3 3\n2 3\n1 3\n1 2\n", {}, (3, 3), [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)]),
    ("a.metis", "3 2 1\n2 5\n1 5 3 0.5\n2 0.5\n", {}, (3, 3), WEIGHTED_PATH),
    ("a.txt", "3 2 111 2\n9 9 9 2 5\n9 9 9 1 5 3 0.5\n9 9 9 2 0.5\n", {"format": "metis"}, (3, 3), WEIGHTED_PATH),
    ("a.graph", "3 2 10\n7 1\n7 0 2\n7 1\n", {"one_based": False}, (3, 3), PATH),
    ("a.graph", "0 1\n1 2\n", {"format": "edges"}, (3, 3), [(0, 1), (1, 2)]),
    ("a", "c 1 2 3\np sp 4 2\nc\na 1 2 5\nc 9 9 9\na 1 2 -1\n", {}, (4, 4), [(0, 1, 5), (0, 1, -1)]),
    ("a", "p max 2 1\nn 1 s\nn 2 t\na\t2 1 7\n", {"symmetric": True}, (2, 2), [(1, 0, 7), (0, 1, 7)]),
    ("a.col", "P EDGE 3 2\nE 1 2\nE 2 3\n", {}, (3, 3), [(0, 1), (1, 2), (1, 0), (2, 1)]),
    ("a.col", "p col 3 4\ne 1 2\ne 2 1\ne 2 3\ne 3 2\n", {}, (3, 3), PATH),
    ("a.col", "p edge 2 2\nn 1 40\ne 1 2 3\n", {}, (2, 2), [(0, 1, 3), (1, 0, 3)]),
    ("a.gr", "p tw 2 1\n1 2\n", {"symmetric": False}, (2, 2), [(0, 1)]),
    ("a", "2, 4, 3\n0 1 3 \n2 3 0 \n", {}, (2, 4), [(0, 2), (1, 3), (1, 0)]),
    ("a.smtx", "% remark\n2 4 0\n0 0 0\n\n", {}, (2, 4), []),
    (
        "a",
        "+1 1:0.5 3:0 # 9:9\n-1\n2,3 qid:7 2:1e1\n 1:4\n",
        {},
        (4, 3),
        [(0, 0, 0.5), (0, 2, 0), (2, 1, 10), (3, 0, 4)],
    ),
    ("a.txt", "1 0:2 2:3\n", {}, (1, 3), [(0, 0, 2), (0, 2, 3)]),
    ("a.txt", "# Column indices are zero-based\n1 2:3\n", {}, (1, 3), [(0, 2, 3)]),
    ("a.svm", "1 2:3\n", {"one_based": False}, (1, 3), [(0, 2, 3)]),
    ("a.adjlist", "# GMT\n0 1\n2 1 0\n4\n", {}, (5, 5), [(0, 1), (2, 1), (2, 0)]),
    ("a.adjlist", "0,1,\n1,0,2\n", {"symmetric": True}, (3, 3), PATH),
    (
        "train.txt",
        "1 5 3 \n3\n",
        {"format": "adjacency", "bipartite": True, "one_based": True},
        (3, 5),
        [(0, 4), (0, 2)],
    ),
    ("a.adjlist", "b a c\nd\na b\n", {"relabel": True}, (4, 4), [(0, 1), (0, 2), (1, 0)]),
    ("a.adjlist", "a b,x\nc a\na c\n", {"relabel": True}, (3, 3), [(0, 1), (2, 0), (0, 2)]),
    ("a.adjlist", "b a b\nd\n", {"relabel": True, "bipartite": True}, (2, 2), [(0, 0), (0, 1)]),
]


@pytest.mark.parametrize("saved_as", [str.encode, lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode()])
@pytest.mark.parametrize(("name", "text", "options", "shape", "expected"), FILES)
def test_each_format_by_hand(load_text, entries, name, text, options, shape, expected, saved_as):
    for matrix in (
        load_text(saved_as(text), name, **options),
        load_text(lzma.compress(saved_as(text)), f"{name}.xz", **options),
    ):
        assert (matrix.shape, entries(matrix)) == (shape, expected)


@pytest.mark.usefixtures("small_blocks")
def test_rows_of_any_length_hold_across_blocks(load_text, rng):
    dense = np.triu(rng.random((90, 90)) < 0.1, 1) * (np.arange(90) % 7 > 0)
    dense, rows = dense + dense.T, [" ".join(map(str, np.flatnonzero(row) + 1)) for row in dense + dense.T]
    csr = scipy.sparse.csr_array(dense)
    texts = {
        "a.graph": [f"90 {csr.nnz // 2}", *rows],
        "a.adjlist": [f"{at + 1} {row}" for at, row in enumerate(rows)],
        "a.svm": ["1 " + " ".join(f"{col}:1" for col in row.split()) for row in rows],
        "a.gr": [f"p sp 90 {csr.nnz}", *(f"a {u + 1} {v + 1} 1" for u, v in np.argwhere(dense))],
        "a.smtx": [f"90, 90, {csr.nnz}", *(" ".join(map(str, ids)) for ids in (csr.indptr, csr.indices))],
    }
    for name, lines in texts.items():
        matrix = load_text("\n".join(lines) + "\n", name, **{"one_based": True} if name == "a.adjlist" else {})
        np.testing.assert_array_equal(matrix.to_dense(), dense, name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.graph", "3 2\n2\n1 4\n2\n", "line 3: the id '4' is out of range"),
        ("a.graph", "3 2\n2\n1 3\n", "line 1: .*promises 2 edges.*cut short"),
        ("a.graph", "2 1\n2\n1\n\n1\n", "line 5: .*one more"),
        ("a.graph", "2 1 1\n2 5\n1\n", "line 3: expected 0 numbers for the vertex, and then 2"),
        ("a.graph", "2 1 7\n", "line 1: the format must be"),
        ("a.graph", f"9 {10**12}\n", "line 1: .*cannot fit"),
        ("a.graph", "0 1\n1 2\n", "line 2: .*for an edge list, pass format='edges'"),
        ("a.gr", "p sp 2 2\na 1 2 1\n", "line 1: this line promises 2 edges, and the file has 1"),
        ("a.gr", "p sp 2 1\na 1 3 1\n", "line 2: the id '3' is out of range"),
        ("a.gr", "p sp 2 1\na 1 2\n", "line 2: expected 3 numbers"),
        ("a.gr", "p sp 2 1\nx 1 2\n", "line 2: the id 'x'"),
        ("a.gr", "p cnf 2 1\n1 -2 0\n", "line 1: the problem 'cnf'"),
        ("a.gr", f"p sp {2**40} 1\n", "line 1: .*the limit is"),
        ("a.gr", "a 1 2 1\n", "line 1: a problem line"),
        ("a.smtx", "2, 2, 2\n0 1 2\n0\n", "line 3: the size line calls for 2 numbers here, and there are 1"),
        ("a.smtx", "2, 2, 2\n0 2 1\n0 1\n", "line 2: indptr must not fall"),
        ("a.smtx", "2, 2, 2\n0 1 2\n0 2\n", "line 3: the id '2' is out of range"),
        ("a.smtx", "2, 2, 2\n0 1 2\n", "line 2: expected a size line"),
        ("a.svm", "1 1:2\n1 2:x\n", "line 2: the value 'x' is not a number"),
        ("a.svm", "1 1:2\n1 2:3 4\n", "line 2: expected 2 fields as in column:value"),
        ("a.svm", "cat 1:2\n", "line 1: expected a number as the label"),
        ("a.adjlist", "# GMT\n0 1\n1 {}\n1 0\n", "this is a multiline list"),
        ("a.adjlist", "0 1\n\x85\n", "line 2: expected 1 field"),
        ("a.txt", "1|2\n2|3\n3|1\n", "line 1: .*is no edge"),
        ("a.adjlist", "0 1\n1 x\n", "line 2: the id 'x' .*relabel=True"),
        ("train.txt", "0 1 2 3 4\n1 2\n", "line 1: .*format='adjacency'"),
        ("train.txt", "5 1 2\n1 2\n", "line 2: .*format='adjacency'"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_line_and_cause(load_text, name, text, message):
    with pytest.raises(ValueError, match=f"{name}: {message}"):
        load_text(text, name)


def test_an_unknown_format_is_refused(load_text):
    with pytest.raises(ValueError, match="format must be one of None, 'csr-folder'"):
        load_text("0 1", format="csv")


def test_a_matlab_file_of_version_4_is_read(load_text, entries):
    scipy.io.savemat(stream := io.BytesIO(), {"A": SPARSE}, format="4")
    assert entries(load_text(stream.getvalue(), "a.mat")) == [(1, 0, 3), (0, 1, 2)]


def matlab(compressed=True, **variables):
    scipy.io.savemat(stream := io.BytesIO(), variables, do_compression=compressed)
    return stream.getvalue()


SPARSE = scipy.sparse.csc_array([[0, 2.0, 0], [3, 0, 0]])


@pytest.mark.parametrize(
    "variables",
    [
        {"Problem": {"name": "x/y", "Zeros": SPARSE.T, "A": SPARSE, "b": np.ones((2, 2))}},
        {"network": SPARSE.astype(np.uint8), "label": np.ones((2, 1))},
        {"A": SPARSE.toarray(), "X": SPARSE.T},
        {"B": SPARSE.T, "A": SPARSE},
        {"dense": SPARSE.toarray(), "n": 3, "title": "text"},
    ],
)
def test_a_matlab_file_gives_its_matrix(load_text, entries, variables):
    matrix = load_text(matlab(**variables))
    assert (matrix.shape, matrix.dtype, entries(matrix)) == ((2, 3), np.float64, [(1, 0, 3), (0, 1, 2)])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (matlab(network=SPARSE, group=SPARSE), r"several matrices \('network', 'group'\)"),
        (matlab(adj=np.eye(2), features=SPARSE), "several matrices"),
        (
            matlab(False, A=SPARSE).replace(np.int32([9, 16]).tobytes(), np.int32([8, 16]).tobytes()),
            "8 is unknown",
        ),
        (matlab(False, A=np.eye(2), B=1).replace(np.int32([8, 6]).tobytes(), np.int32([8, 5]).tobytes()), "incomplete"),
        (b"# Created by Octave 9.2.0\n# name: A\n1 1 2\n", "Octave's text; .*-v7"),
        (matlab(title="text"), "no matrix"),
        (matlab(A=SPARSE)[:-9], "damaged or was cut short"),
        (matlab(False, A=SPARSE).replace(np.int32([8, 1, 0]).tobytes(), np.int32([8, 9, 0]).tobytes()), "out of range"),
    ],
    ids=range(8),
)
def test_a_bad_matlab_file_is_refused(load_text, contents, message):
    with pytest.raises(ValueError, match=f"a.mat: .*{message}"):
        load_text(contents, "a.mat")


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return stream.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:bz2") as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return stream.getvalue()


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(
    "files",
    [
        {"edges.csv": b"source,target\n0,1\n1,0\n"},
        {"d/a.graph.gz": gzip.compress(b"2 1\n2\n1\n"), "__MACOSX/d/._a.graph.gz": b"\0", "d/readme.html": b"<p>"},
        {"d/meta.d": b"name: d", "d/out.d": b"% sym unweighted\n1 2\n", "d/README.d": b"text"},
    ],
    ids=["csv", "metis", "konect"],
)
def test_an_archive_gives_its_one_matrix(load_text, entries, pack, files):
    assert entries(load_text(pack(files), "download")) == [(0, 1), (1, 0)]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (zipped({"a.csv": b"0,1", "b.csv": b"1,2"}), r"several matrices or other files \('a.csv', 'b.csv'\)"),
        (zipped({"a.csv": b"0,1\n1,x\n2,3"}), "in 'a.csv', line 2"),
        (zipped({"xl/workbook.xml": b"", "[Content_Types].xml": b""}), "a workbook; save it as CSV"),
        (b"% note\r\n*vertices 2\r\n*Edges\r\n1 2\r\n", "a Pajek file; .*igraph"),
        (b"<?xml version='1.0'?>\n<graphml xmlns='x'>", "GraphML; .*read_graphml"),
        (b"graph [\n node [ id 0 ]", "GML; .*read_gml"),
        (b"Title    KEY\n  3 1 1 1 0\nRUA  2 2 1 0\n(3I2) (1I2) (1E9.2)\n", "Harwell-Boeing.*readHB"),
        (gzip.compress(b"PAR1\x15\x04\x15"), "a Parquet file; .*read_parquet"),
        ((0xDD2E4FF046B4A13F).to_bytes(8, "little") + bytes(9), "DGL's graphs; .*asmatrix"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "version 7.3; .*-v7"),
    ],
    ids=range(10),
)
def test_other_files_are_refused_by_name_with_the_way_to_convert_them(load_text, contents, message):
    with pytest.raises(ValueError, match=message):
        load_text(contents)


def test_a_matlab_file_is_checked_also_where_only_its_suffix_tells(load_text):
    damaged = matlab(False, A=SPARSE).replace(np.int32([9, 16]).tobytes(), np.int32([8, 16]).tobytes())
    with pytest.raises(ValueError, match="type 8 is unknown"):
        load_text(damaged.replace(b"MATLAB", b"Matlab"), "a.mat")


def test_a_zip_member_needs_no_name(load_text, entries):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("?"), "3 4\n")
    assert entries(load_text(stream.getvalue().replace(b"?", b"\0"))) == [(3, 4)]
