import bz2
import gzip
import lzma

import numpy as np
import pytest

CLEAN = "3 0 1.5\n0 2 -2\n2 2 4\n"
CSV = CLEAN.replace(" ", ",")
EDGES = [(3, 0, 1.5), (0, 2, -2), (2, 2, 4)]


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN,
        CSV,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", ";"),
        CLEAN.replace(" ", " , "),
        CLEAN.replace(" ", ";").replace(".", ","),
        CLEAN.replace(".", ","),
        CSV.replace("1.5", '"1,5"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", ",\n"),
        CSV.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\n", " # a remark\n% a comment\n"),
        "3.0 0e0 15d-1\n000 +2 -2\n2 2 4",
        '"Source","Target","Weight"\n"3","0","1.5"\n"0","2","-2"\n"2","2","4"',
        "row,col,value\n" + CSV,
        "src\tdst\tedge weight\n" + CLEAN.replace(" ", "\t"),
        "node1,node2,cost\n" + CSV,
        "Flights from Oslo to Rome\nExported 2024-05-01,,\n\nfrom,to,weight (kg)\n" + CSV,
        "My graph\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(" ", ";"),
        "weight,to,note,from\n1.5,0,a b,3\n-2,2,,0\n4,2,7,2",
        "Edge #,from,to,note,weight\n1,3,0,see #5,1.5\n2,0,2,10 % up,-2\n3,2,2,,4",
        ",u,v,weight\n0,3,0,1.5\n1,0,2,-2\n2,2,2,4",
        "# target source weight\n0 3 1.5\n2 0 -2\n2 2 4",
        gzip.compress(CSV.encode(), mtime=0),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
        CLEAN.replace(" ", "::"),
    ],
)
def test_every_spelling_of_a_list_gives_the_same_edges(load_text, entries, contents):
    matrix = load_text(contents)
    assert (matrix.shape, matrix.dtype, matrix.labels) == ((4, 4), np.float64, None)
    assert entries(matrix) == EDGES


@pytest.mark.parametrize(
    "contents",
    [
        "0 1\n0 1",
        "a,b\n0,1\n0,1",
        "source,target,timestamp\n0,1,99\n0,1,98",
        "Source,Target,Kind\n0,1,Directed\n0,1,Directed",
        "# FromNodeId\tToNodeId\n0\t1\n0\t1",
    ],
)
def test_a_list_without_weights_is_a_pattern_with_its_duplicates(load_text, entries, contents):
    assert entries(load_text(contents)) == [(0, 1), (0, 1)]


def test_mirrors_follow_the_listed_edges_and_loops_stay_single(load_text, entries):
    assert entries(load_text(CLEAN, symmetric=True)) == [*EDGES, (0, 3, 1.5), (2, 0, -2)]


def test_one_based_ids_are_shifted(load_text, entries):
    matrix = load_text("1 3\n2 1", one_based=True)
    assert (matrix.shape, entries(matrix)) == ((3, 3), [(0, 2), (1, 0)])


@pytest.mark.parametrize(
    ("contents", "labels"),
    [
        ("b a\nc b", ["b", "a", "c"]),
        ("from,to\nNew York, São Paulo\nOslo ,New York", ["New York", "São Paulo", "Oslo"]),
        ("Doe, J\tRoe, R\nPoe\tDoe, J", ["Doe, J", "Roe, R", "Poe"]),
        ('"a b" "c,d"\n"#e" "a b"', ["a b", "c,d", "#e"]),
        ('a, "b, c"\n"d ""e""", a', ["a", "b, c", 'd "e"']),
        ("C#,=1+1\nRoom #5,C#", ["C#", "=1+1", "Room #5"]),
        ("007 7\n07 007", ["007", "7", "07"]),
        ("node1 node2\nnode3 node1", ["node1", "node2", "node3"]),
        ("My own title\nsource target\nb a\nc b", ["b", "a", "c"]),
        (f"left right\n{2**62 + 1} -5\n{2**62} {2**62 + 1}", [2**62 + 1, -5, 2**62]),
        (f"{2**63} 1\n2 {2**63}", [str(2**63), "1", "2"]),
    ],
)
def test_relabel_numbers_names_by_first_appearance(load_text, entries, contents, labels):
    matrix = load_text(contents, relabel=True)
    assert matrix.labels.tolist() == labels
    assert (matrix.shape, entries(matrix)) == ((3, 3), [(0, 1), (2, 0)])


def test_a_word_above_the_weights_marks_a_header_over_names(load_text, entries):
    matrix = load_text("who;whom;cost\nann;bob;0,5", relabel=True, symmetric=True)
    assert (matrix.labels.tolist(), entries(matrix)) == (["ann", "bob"], [(0, 1, 0.5), (1, 0, 0.5)])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("ann bob\ncy dee", "line 1: the id 'ann' .*relabel"),
        ("ann bob\ncy dee\n1 2", "line 1: the id 'ann'"),
        ("0 x\n1 2", "line 1: the id 'x'"),
        ("0 1\n1.5 2", "line 2: the id '1.5' is not a whole number"),
        ("0 1\nnan 2", "line 2: the id 'nan' is not a whole number"),
        ("0 1\n\n-1 2", "line 3: the id '-1' is out of range"),
        (f"0 1\n1 {10**12}", "line 2: .*out of range.*relabel"),
        ("0,1\n1,2\n,2", "line 3: an id is empty"),
        ("0,1\n1 2\n2 3", "line 1: '0,1' is no edge"),
        ("0 1 5\n1 2 6\n2 3", "line 3: .*cut short"),
        ("0 1\n1 2 6", "line 2: expected 2 fields"),
        ("0,1,5\n1,2,", "line 2: a value is empty"),
        ("0,1,\n1,2,5", "line 2: expected 2 fields"),
        ("0 1 5 1700000000", "line 1: .*4 fields.*columns="),
        ("0,1\n#N/A,2\n1,2", "line 2: '#N/A' is the result of a failed spreadsheet formula"),
        ("#DIV/0!\t2\n1\t2", "line 1: '#DIV/0!' is the result of a failed spreadsheet formula"),
        ("0,1\n3.0,4.0", "line 1: '0,1' may be the column numbers that pandas writes"),
        ("7\n8", "line 1: '7' is no edge"),
        ("0;1;1,234", "line 1: .*decimal comma or a thousands separator"),
        ("0;1;1,5\n1;2;2.5", "line 1: .*decimal comma"),
        ("0,1,0,5", "line 1: .*decimal comma"),
        ("source,target,weight\n0,1,0,5", "line 2: .*decimal comma"),
        ("source,target,layer\n0,1,2", "line 1: the column 'layer' may or may not be the weight"),
        ("source,from,target\n0,1,2", "line 1: both 'source' and 'from'"),
        ("id,friend,cost\n0,1,2", "line 1: .*does not say which columns"),
        ("node_id,other_id,cost\n0,1,2", "line 1: .*does not say which columns"),
        ("target,node\n0,1", "line 1: .*does not say which columns"),
        ("2 2 2\n1 1 5\n2 1 6", "line 1: .*Matrix Market file without its banner"),
        ("2 2 2\n1 1\n2 1", "line 2: expected 3 fields"),
        ("4 5\n0 1\n1 2\n2 3\n3 0\n0 2", "line 1: .*count of the nodes and edges"),
        ("# Nodes: 3 Edges: 3\n0 1\n1 2", "line 1: .*promises 3 edges.*cut short"),
        ("% sym unweighted\n% 3 9 9\n1 2", "line 2: .*promises 3 edges"),
        ("# nothing\n", "the file holds no edges"),
        ("source,target\n", "line 1: the file holds no edges"),
        ("0 1\n1 2".encode("utf-16"), "line 1: this is not UTF-8"),
    ],
)
def test_a_bad_or_ambiguous_list_is_refused_with_its_line(load_text, contents, message):
    with pytest.raises(ValueError, match=f"graph.txt: {message}"):
        load_text(contents)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("New York Oslo\nOslo Rome", "line 1: .*double quotes"),
        ("Oslo Rome\nNew York Oslo", "line 2: .*double quotes"),
        ('a,b\nc,"d\ne,f', "line 2: a quote is opened"),
        ('a,b\nc,"d', "line 2: a quote is opened"),
        ("a,b\nb,c\nc, ", "line 3: an id is empty"),
        ("gene1,gene2\nTP53,MDM2", "line 1: .*may be a header"),
        ("a,b\nfrom,to\nc,d", "line 1: .*may be an edge or a title"),
        ("My graph\na,b", "line 1: 'My graph' is no edge"),
        ("from,to\na,b\nfrom,to\nc,d", "line 3: the header comes again"),
        ("a #b\n#b c", "line 2: '#b c' may be a comment or an edge"),
        ("Jos\xe9 a\nJose\u0301 b", "line 2: .*may be one node or two"),
        ("target,weight\nOslo,1.5", "line 1: .*does not say which columns"),
        ("1 2.0\n2 3.0", "line 1: '2.0' and '2' may be one node or two"),
        ("3E+00 1\n2 3", r"line 1: '3E\+00' and '3' may be one node or two"),
        ("a,b\nb,#REF!", "line 2: '#REF!' is the result of a failed spreadsheet formula"),
        ("0,1\nann,bob", "line 1: '0,1' may be the column numbers that pandas writes"),
        ("0,1,2\nann,bob,5", "line 1: '0,1,2' may be the column numbers that pandas writes"),
        ("1,2\n1.23457E+15,2", "line 2: .*rounded by a spreadsheet"),
        ("a b\nJos\xe9 b".encode("latin-1"), "line 2: this is not UTF-8"),
    ],
)
def test_names_that_could_be_misread_are_refused(load_text, contents, message):
    with pytest.raises(ValueError, match=message):
        load_text(contents, relabel=True)


@pytest.mark.parametrize(
    ("contents", "relabel", "edges"),
    [
        ("0,1\n0,9\n1,2\n2,3\n", False, 4),
        ("0,1\n2,3\n4,5\n6,7\n", True, 4),
        ("0,1,2\n1,2,0.5\n2,3,4\n3,0,1.5\n", False, 4),
        ("source,target\n0,1\n7,4\n4,5\n5,0\n", False, 4),
        ("#0,1\n7,4\n4,5\n5,0\n", False, 3),
        ("# N/A marks a gap\n7,4\n", False, 1),
        ("ann,bob\ncy,dee\ned,flo\n", True, 3),
        ("source,target\nann,bob\ncy,dee\ndee,ed\n", True, 3),
    ],
)
def test_an_ordinary_first_row_passes_in_silence(load_text, contents, relabel, edges):
    assert load_text(contents, relabel=relabel).nnz == edges


@pytest.mark.parametrize("option", ["one_based", "symmetric", "relabel"])
def test_an_option_is_true_or_false(load_text, option):
    assert load_text("1 1", **{option: np.True_}).nnz == 1
    with pytest.raises(TypeError, match=f"{option} must be True or False, not 'no'"):
        load_text("1 1", **{option: "no"})


def test_a_zero_contradicts_one_based(load_text):
    with pytest.raises(ValueError, match=r"line 2: the id '0' .*one_based"):
        load_text("1 2\n2 0", one_based=True)


def test_one_based_makes_no_sense_with_relabel(load_text):
    with pytest.raises(ValueError, match="exclude each other"):
        load_text("1 2", one_based=True, relabel=True)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("relabel", [False, True])
def test_edges_and_line_numbers_hold_across_blocks(load_text, relabel):
    edges = np.random.default_rng(0).integers(0, 90, (400, 2))
    text = "from;to;weight\n" + "".join(f"{u};{v};{k},5\n" for k, (u, v) in enumerate(edges))
    matrix = load_text(text, relabel=relabel)
    found = np.column_stack(matrix.coo())
    np.testing.assert_array_equal(matrix.labels[found] if relabel else found, edges)
    np.testing.assert_array_equal(matrix.values, np.arange(400) + 0.5)
    with pytest.raises(ValueError, match=r"line 302: the value '1\.234'"):
        load_text(text.replace(";300,5", ";1.234"), relabel=relabel)
