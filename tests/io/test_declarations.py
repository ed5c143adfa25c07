"""What an edge list says of itself is honoured, and the caller may say anything else."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilesparse as ts
from tilesparse.io.text.entries import Entries

TIME = 1_400_000_000


@pytest.mark.parametrize(
    ("contents", "options", "shape", "expected"),
    [
        ("% sym unweighted\n1 2\n3 3", {}, (3, 3), [(0, 1), (2, 2), (1, 0)]),
        ("% sym unweighted\n1 2\n3 3", {"one_based": True, "symmetric": True}, (3, 3), [(0, 1), (2, 2), (1, 0)]),
        ("% sym unweighted\n1 2", {"symmetric": False, "one_based": False}, (3, 3), [(1, 2)]),
        ("% sym positive\n1 2\n2 1", {}, (2, 2), [(0, 1), (1, 0), (1, 0), (0, 1)]),
        ("% asym posweighted\n% 1 5 5\n1 2\t0.5", {}, (5, 5), [(0, 1, 0.5)]),
        (f"% asym signed\r\n1 2  -1 {TIME}\r\n", {}, (2, 2), [(0, 1, -1)]),
        (f"% asym unweighted\n1 2 1 {TIME}", {}, (2, 2), [(0, 1)]),
        (f"% asym unweighted\n1 2 1 {TIME}", {"columns": (1, 0, 3)}, (2, 2), [(1, 0, TIME)]),
        ("% bip unweighted\n% 2 2 4\n1 1\n2 3", {}, (2, 4), [(0, 0), (1, 2)]),
        ("% BIP WEIGHTED\n7 7 5\n8 7 3", {"relabel": True}, (2, 1), [(0, 0, 5), (1, 0, 3)]),
        ("% bip unweighted\n1 3", {"bipartite": False}, (3, 3), [(0, 2)]),
    ],
)
def test_konects_header_is_honoured(load_text, entries, contents, options, shape, expected):
    matrix = load_text(contents, "out.name", **options)
    assert (matrix.shape, entries(matrix)) == (shape, expected)


def test_a_caller_who_asks_for_mirrors_makes_both_sides_one(load_text, entries):
    matrix = load_text("% bip unweighted\n% 2 2 3\n1 1\n2 3", one_based=True, symmetric=True)
    assert (matrix.shape, entries(matrix)) == ((3, 3), [(0, 0), (1, 2), (2, 1)])


@pytest.mark.parametrize(
    ("contents", "options", "expected"),
    [
        ("0 1 {}\n1 2 {}\n", {}, [(0, 1), (1, 2)]),
        ("0 1 {'weight': 2}\r\n1 2 {}\r\n", {}, [(0, 1, 2), (1, 2, 1)]),
        ("0,1,{'color': 'red', 'weight': -2.5e1}\n1,2,{'weight': np.float64(3.0)}", {}, [(0, 1, -25), (1, 2, 3)]),
        ("0 1 {'note': \"'weight': 7 {}\", 'more': {'weight': 8}}", {}, [(0, 1)]),
        ("0 1 {'weight': 2, 'cost': 9}", {"columns": (1, 0, "cost")}, [(1, 0, 9)]),
        ("0 1 {'weight': 2}", {"columns": (0, 1)}, [(0, 1)]),
        ("# made {by} hand\nb a {'weight': 2}", {"relabel": True}, [(0, 1, 2)]),
    ],
)
def test_networkxs_attributes_give_the_weight(load_text, entries, contents, options, expected):
    assert entries(load_text(contents, **options)) == expected


def test_what_networkx_writes_is_read(tmp_path):
    nx = pytest.importorskip("networkx")
    graph = nx.karate_club_graph()
    nx.write_edgelist(graph, tmp_path / "g.edgelist.gz")
    nx.write_adjlist(graph, tmp_path / "g.adjlist")
    weighted, pattern = (ts.load(tmp_path / name, symmetric=True) for name in ("g.edgelist.gz", "g.adjlist"))
    np.testing.assert_array_equal(weighted.to_dense(), nx.to_numpy_array(graph))
    np.testing.assert_array_equal(pattern.to_dense(), nx.to_numpy_array(graph, weight=None))


@pytest.mark.parametrize("value", ["open('ran', 'w')", "1 + 1", "'heavy'", "[", "(" * 500])
def test_an_attribute_is_never_evaluated(load_text, tmp_path, monkeypatch, value):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="line 2: "):
        load_text(f"0 1 {{}}\n1 2 {{'weight': {value}}}\n")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("contents", "options", "expected"),
    [
        (f"1::2::4.5::{TIME}\n3::0::1::{TIME}", {"columns": (0, 1, 2)}, [(1, 2, 4.5), (3, 0, 1)]),
        (f"{TIME} 1 2\n{TIME} 3 0", {"columns": [1, 2]}, [(1, 2), (3, 0)]),
        ("When,Who,Whom,Paid\nMay,1,2,9\nJune,3,0,8", {"columns": ("whom", "Who", 3)}, [(2, 1, 9), (0, 3, 8)]),
        ("A title\nx y\n1 2", {"columns": ("y", "x")}, [(2, 1)]),
        ("# t who whom\n5 1 2", {"columns": ("who", "whom")}, [(1, 2)]),
        ("2\n1 2 7\n3 0 7", {"columns": (0, 1)}, [(1, 2), (3, 0)]),
        ("2\n1 2\n3 0", {"header": True}, [(1, 2), (3, 0)]),
        ("5 6\n1 2", {"header": True}, [(1, 2)]),
        ("# src dst\n5 6\n1 2", {"header": True}, [(5, 6), (1, 2)]),
        ("# dst src\n5 6", {"header": False}, [(5, 6)]),
        ("from to\nto from", {"header": False, "relabel": True}, [(0, 1), (1, 0)]),
        ("a b\n1 2 3", {"columns": (0, 1, 2)}, [(1, 2, 3)]),
    ],
)
def test_the_caller_picks_the_columns_and_the_header(load_text, entries, contents, options, expected):
    assert entries(load_text(contents, **options)) == expected


@pytest.mark.parametrize("columns", [(0, 3), (0, 0), ("u", "x"), ("u", 0)])
def test_a_column_that_is_not_there_is_refused(load_text, columns):
    with pytest.raises(ValueError, match=r"columns has .*, which must be one of 3, once; they are named 'u, v, w'"):
        load_text("u,v,w\n1,2,3", columns=columns)


@pytest.mark.parametrize("options", [{"columns": "uv"}, {"columns": (0,)}, {"columns": (0, -1)}, {"header": 0}])
def test_options_of_the_wrong_type_are_refused(load_text, options):
    with pytest.raises(TypeError, match=f"{next(iter(options))} must be"):
        load_text("0 1", **options)


def test_a_bipartite_list_numbers_each_side_apart(load_text, entries):
    assert load_text("7 1\n2 3", bipartite=True).shape == (8, 4)
    matrix = load_text("user,item\n7,7\nann,7\n7,2", bipartite=True, relabel=True)
    assert (matrix.row_labels.tolist(), matrix.col_labels.tolist(), matrix.labels) == (["7", "ann"], [7, 2], None)
    assert entries(matrix) == [(0, 0), (1, 0), (0, 1)]


def test_an_edge_that_is_listed_both_ways_with_one_weight_is_not_doubled(load_text, entries):
    listed = [(0, 1, 2), (1, 0, 2), (1, 2, 3), (2, 1, 4), (0, 1, 2)]
    matrix = load_text("\n".join(" ".join(map(str, edge)) for edge in listed), symmetric=True)
    assert entries(matrix) == [*listed, (2, 1, 3), (1, 2, 4), (1, 0, 2)]


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3), max_size=12))
def test_mirroring_adds_the_fewest_entries_that_make_the_list_symmetric(edges):
    row, col, values = np.array(edges, np.int32).reshape(-1, 3).T
    found = list(zip(*Entries(row, col, values.astype(float)).mirrored(once=True), strict=True))
    assert found[: len(edges)] == edges
    assert all(found.count((u, v, w)) == max(edges.count((u, v, w)), edges.count((v, u, w))) for u, v, w in found)
    assert sorted(found) == sorted((v, u, w) for u, v, w in found)
