"""Which columns of an edge list make the matrix."""

import pytest

PAIRS = [(5, 6), (5, 7)]
WEIGHTED = [(5, 6, 2), (5, 7, 3)]


@pytest.fixture(params=[False, True], ids=["ids", "relabel"])
def edges(request, load_text, entries):
    """The edges of a text with their ids as written, with and without relabel."""

    def run(contents, **options):
        matrix = load_text(contents, relabel=request.param, **options)
        names = range(matrix.shape[0]) if matrix.labels is None else matrix.labels.tolist()
        return [(names[row], names[col], *value) for row, col, *value in entries(matrix)]

    return run


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ('"V1" "V2"\n"1" 5 6\n"2" 5 7', PAIRS),
        ('"V1","V2"\n"9",5,6\n"4",5,7', PAIRS),
        ('"from" "to" "weight"\n"1" 5 6 2\n"2" 5 7 3', WEIGHTED),
        (" u v\n0 5 6\n1 5 7", PAIRS),
        (" source target weight\n0 5 6 2\n1 5 7 3", WEIGHTED),
        ("\tu\tv\n0\t5\t6\n1\t5\t7", PAIRS),
        ("#\tsource\ttarget\n1\t5\t6\n2\t5\t7", PAIRS),
        ("#,node1,node2\n1,5,6\n2,5,7", PAIRS),
        ('"#","node1","node2"\n1,5,6\n2,5,7', PAIRS),
        ("My graph\n#;to;from;weight\n8;6;5;2\n3;7;5;3", WEIGHTED),
        (",0,1\n0,5,6\n1,5,7", PAIRS),
        ("\t0\t1\t2\n0\t5\t6\t2\n1\t5\t7\t3", WEIGHTED),
        ("source target\n------ ------\n5 6\n5 7", PAIRS),
        ("My graph\n5 6 2\n5 7 3", WEIGHTED),
        ("# source target\n5 6 2\n5 7 3", WEIGHTED),
        ("# my graph\n1 6 2\n2 7 3", [(1, 6, 2), (2, 7, 3)]),
        ("#\tsource\ttarget\n1\t6\t0.5\n2\t7\t3", [(1, 6, 0.5), (2, 7, 3)]),
    ],
)
def test_row_numbers_are_left_out_and_ids_are_not(edges, contents, expected):
    assert edges(contents) == expected


def test_row_numbers_are_left_out_beside_names(load_text):
    for contents in ('"V1" "V2"\n"1" "a" "b"\n"2" "a" "c"', " u v\n0 a b\n1 a c", "#,u,v\n1,a,b\n2,a,c"):
        assert load_text(contents, relabel=True).labels.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    "header",
    [
        *("col_ind,row_ind", "colind,rowind", "cols,rows", "targets,sources", "target_user,source_user"),
        *("to_address,from_address", "ToBus,FromBus", "user_to,user_from", "DSTPORT,SRCPORT", "dst ip,src ip"),
        *("to_page,from_user", "# to_address,from_address"),
    ],
)
def test_a_word_for_an_end_orders_the_columns(edges, header):
    assert edges(f"{header}\n6,5\n7,5") == PAIRS


def test_such_words_mark_a_header_above_names_unless_they_are_numbered(load_text, entries):
    matrix = load_text("to_address,from_address\nb,a", relabel=True)
    assert (matrix.labels.tolist(), entries(matrix)) == (["a", "b"], [(0, 1)])
    assert load_text("row_1,col_1\nrow_1,col_2", relabel=True).nnz == 2


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ("u,v,valid_from,valid_to\n5,6,May,June\n5,7,May,July", PAIRS),
        ("source_kind,target_kind,source,target\na,b,5,6\na,b,5,7", PAIRS),
        ("source,target,note\n5,6,\n5,7,", PAIRS),
        ("source,target,created\n5,6,2024-05-01\n5,7,2024-05-02", PAIRS),
        ("# weight node1 node2\n2 5 6\n3 5 7", WEIGHTED),
        ("# i j time\n5 6 2\n5 7 3", PAIRS),
        ("# u v weight time\n5 6 2 9\n5 7 3 9", WEIGHTED),
        ("# target source\n# exported in May\n6 5\n7 5", PAIRS),
        ("# Columns: dst, src, weight\n6 5 2\n7 5 3", WEIGHTED),
        ("# gene1 gene2 correlation\n5 6 2\n5 7 3", WEIGHTED),
        ("# source -> target\n5 6\n5 7", PAIRS),
        ("# u -> v\n5 6 2\n5 7 3", WEIGHTED),
        ("# test data file\n5 6 2\n5 7 3", WEIGHTED),
    ],
)
def test_a_header_picks_the_columns_and_a_remark_does_not(edges, contents, expected):
    assert edges(contents) == expected


@pytest.mark.parametrize("comment", ["# caller callee time", "# weight left right", "# target source"])
def test_a_comment_that_may_name_other_columns_is_refused(edges, comment):
    with pytest.raises(ValueError, match=r"line 1: .*may be a remark, or a header.*columns=\(0, 1\)"):
        edges(f"{comment}\n5 6 2\n5 7 3")
    assert edges(f"{comment}\n5 6 2\n5 7 3", columns=(0, 1)) == PAIRS


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("V1 V2\n1 5 6\n2 5 7", "line 2: has one field more than 'V1 V2'.*row number"),
        (" u v\n7 5 6\n7 5 7", "line 2: .*row number"),
        ("# source target\n1 5 6\n2 5 7", "line 2: .*row number"),
        (" 0 1\n0 5 6", "line 2: expected 2 fields as on line 1"),
        ("target_user,account\n5,6", "line 1: .*does not say which columns"),
        ("hash,from_address,to_address,value\n1,5,6,2", "line 1: .*does not say which columns"),
        *(
            (f"source,target,share\n5,6,{first}\n5,7,{second}", "line 1: the column 'share' may or may not be")
            for first, second in [("", "2"), ("NA", "2"), ("50%", "7%"), ("$50", "-$7"), ("5 kg", "7 kg")]
        ),
        ("source,target,share\n" + "5,6,NA\n" * 2000 + "5,7,2\n", "line 1: the column 'share'"),
    ],
    ids=lambda text: text[:40],
)
def test_columns_that_could_be_misread_are_refused(edges, contents, message):
    with pytest.raises(ValueError, match=message):
        edges(contents)
