"""What could be read in two ways is refused with the option that settles it. What only looks unusual is read."""

import ast
import re

import pytest

TIME = 1_400_000_000
NAMES = {"relabel": True}

# The file, what the caller said, the cause, and for each option that the message offers, the entries that it gives.
AMBIGUOUS = [
    (f"0 1 {TIME}\n1 2 {TIME + 1}", {}, "line 1: .*Unix times", [[(0, 1), (1, 2)], [(0, 1, TIME), (1, 2, TIME + 1)]]),
    (f"3,4,{TIME}000", {}, "line 1: .*Unix times", [[(3, 4)], [(3, 4, TIME * 1000)]]),
    (f"{TIME} 3 4", NAMES, "line 1: .*Unix times", [[(0, 1)], [(0, 1, 4)]]),
    ("a\tlikes\tb\nb\tlikes\ta", NAMES, "line 1: .*triple", [[(0, 1), (1, 0)], [(0, 1), (2, 1)]]),
    ("07 _in 08\n08 _in 07", NAMES, "triple", [[(0, 1), (1, 0)], [(0, 1), (2, 1)], [(0, 1, 8), (2, 1, 7)]]),
    ("userId,movieId\n7,8\n8,7", NAMES, "line 2: .*users and items", [[(0, 0), (1, 1)], [(0, 1), (1, 0)]]),
    ("7::7::5", NAMES, "line 1: '7' stands in both", [[(0, 0, 5)], [(0, 0, 5)]]),
    ("0,1,2\n3,4,0.5", {}, "line 1: .*pandas", [[(3, 4, 0.5)], [(0, 1, 2), (3, 4, 0.5)]]),
    ("0,1\n7,4\n4,5\n5,0", {}, "line 1: .*pandas", [[(7, 4), (4, 5), (5, 0)], [(0, 1), (7, 4), (4, 5), (5, 0)]]),
    ("port,city\na,x\nb,x", NAMES, "line 1: .*may be a header", [[(0, 1), (2, 1)], [(0, 1), (2, 3), (4, 3)]]),
    ("Experiment 3\n1 2\n2 3", NAMES, "line 1: 'Experiment' is a word", [[(0, 1), (2, 3), (3, 1)]]),
    ("1 2\n2 3\n\nTotal 2", NAMES, "line 4: 'Total' is a word", [[(0, 1), (1, 2), (3, 1)]]),
    ("1,2\n2,NA\n3,1", NAMES, "line 2: 'NA' is a word", [[(0, 1), (1, 2), (3, 0)]]),
    ("a,b\nb,c # checked", NAMES, "line 2: .*may end in a remark", [[(0, 1), (1, 2)]]),
    ("user_id,anime_id\n7,8\n8,7", NAMES, "users and items", [[(0, 0), (1, 1)], [(0, 1), (1, 0)]]),
    ("uid,iid\n7,8\n8,7", NAMES | {"header": True}, "users and items", [[(0, 0), (1, 1)], [(0, 1), (1, 0)]]),
    (f"7 7 5 {TIME}", NAMES | {"columns": (0, 1)}, "users and items", [[(0, 0)], [(0, 0)]]),
    ("2020-01-01 10:00,3,4", NAMES, "line 1: .*starts with dates", [[(0, 1)], [(0, 1, 4)]]),
    (f"{TIME} {TIME + 1} {TIME}", NAMES, "ends in dates, ticks or Unix times", [[(0, 1)], [(0, 1, TIME)]]),
    (f"seen,caller,callee\n{TIME},3,4", {}, "line 1: .*which columns", [[(3, 4)]]),
    ("h\tr\tt\na\tin\tb\nb\tin\ta", NAMES | {"header": True}, "which columns", [[(0, 1), (1, 0)]]),
    ("0\t1\t2\n3\t4\t0.5", {}, "line 1: .*pandas", [[(3, 4, 0.5)], [(0, 1, 2), (3, 4, 0.5)]]),
    ("h,r,t\n5,0,2", {}, "line 1: the column 't'", [[(5, 0)], [(5, 0, 2)]]),
    ("u v\n1 5 6", {}, "line 2: .*row number", [[(5, 6)], [(1, 5, 6)]]),
    ("u,v,plays\n5,6,2", {}, "line 1: the column 'plays'", [[(5, 6)], [(5, 6, 2)]]),
]


def offered(message):
    """The options in a message, each as keywords."""
    found = re.findall(r"(columns|header|bipartite|format)=(\([\d, ]+\)|True|False|'\w+')", message)
    return [{name: ast.literal_eval(value)} for name, value in found]


@pytest.mark.parametrize(("contents", "options", "cause", "readings"), AMBIGUOUS)
def test_each_option_that_a_refusal_offers_settles_it(load_text, entries, contents, options, cause, readings):
    with pytest.raises(ValueError, match=cause) as refusal:
        load_text(contents, **options)
    assert [entries(load_text(contents, **options, **more)) for more in offered(str(refusal.value))] == readings


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (lambda k: f"{20 * k} {k % 7} {k % 5}", r"ticks .*columns=\(1, 2\)"),
        (lambda k: f"{k % 7} {k % 5} {5 * k}", r"ticks .*columns=\(0, 1\)"),
        (lambda k: f"{k % 7} {k % 5} {TIME * (k % 4 > 0)}", "Unix times"),
        (lambda k: f"{k * 7 % 101} {k % 3} {k * 11 % 101}", r"triple; pass columns=\(0, 2\)"),
    ],
)
def test_a_longer_list_shows_its_times_or_relations(load_text, row, cause):
    with pytest.raises(ValueError, match=cause):
        load_text("".join(f"{row(k)}\n" for k in range(100)))


@pytest.mark.parametrize(
    ("contents", "options"),
    [
        (f"ts,sender,receiver\n{TIME},a,b\n{TIME},a,c", {}),
        ("head,rel,tail\na,in,b\na,in,c", {"header": True}),
        ("# source target\na b\na c", {"header": True}),
        ("#Drug\tGene\na\tb\na\tc", {"header": True}),
        ("#Drug\tGene\na\tb\na\tc", {}),
        ("% asym unweighted\na b\na c", {"header": True}),
        ("by,for,features\na,b,1,2,3\na,c,4,5,6", {"columns": ("by", "for")}),
    ],
)
def test_a_header_leads_to_the_ends_and_takes_no_edge(load_text, entries, contents, options):
    matrix = load_text(contents, relabel=True, **options)
    assert (matrix.labels.tolist(), entries(matrix)) == (["a", "b", "c"], [(0, 1), (0, 2)])


@pytest.mark.parametrize(
    ("contents", "items"),
    [
        ("ann::Heat::4\nbob::Big Fish::3", ["Heat", "Big Fish"]),
        ("ann Heat {'weight': 4, 'k': 0}\nbob C# {'weight': 3}", ["Heat", "C#"]),
        ("1 muse 4\n2 muse 3", ["muse"]),
    ],
)
def test_items_may_have_any_name(load_text, contents, items):
    matrix = load_text(contents, relabel=True, bipartite=True)
    assert (matrix.col_labels.tolist(), matrix.values.tolist()) == (items, [4, 3])


def test_stars_and_times_mark_users_and_items(load_text):
    with pytest.raises(ValueError, match="bipartite=True"):
        load_text(f"7\t7\t5\t{TIME}", relabel=True, columns=(0, 1, 2))


@pytest.mark.parametrize("contents", ["4 4\n2 4\n1 3\n2 4\n1 3", "4 6 0\n2 3 4\n1 3 4\n1 2 4\n1 2 3", "3 2\n2\n1 3\n2"])
def test_a_metis_graph_under_another_name_is_not_taken_for_edges(load_text, contents):
    with pytest.raises(ValueError, match="format='metis'"):
        load_text(contents)
    assert load_text(contents, format="metis").nnz == 2 * int(contents.split()[1])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("contents", "line"),
    [
        ("source,target\nann,bob\n#python,ann", 3),
        ("source,target\n%20,eve\nann,bob", 2),
        ("#python ann 2\nann bob 3", 1),
        ("a b\n" * 99 + "#python a\n", 100),
    ],
    ids=range(4),
)
def test_a_comment_that_may_be_an_edge_is_refused(load_text, contents, line):
    with pytest.raises(ValueError, match=f"line {line}: .*may be a comment or an edge"):
        load_text(contents, relabel=True)


@pytest.mark.parametrize(
    "contents",
    [
        "a b\n# remark\na c",
        "a b\n#short remark\na c # another",
        "a b 1\n#two more words\na c 2",
        "a b 0,5\na c 1,5",
        "#made,today\nsource,target\na,b\na,c",
        "#gene1,gene2\na,b\n#gene1,gene2\na,c",
        "Contacts in May\na,b\na,c",
        "source,target\r\na,b\r\na,c\r\n\x1a",
        "\ufeffa,b\r\n\x1a\ufeffa,c\r\n",
        '\ufeff"a","b"\n\ufeff# second part\n\ufeff"a","c"\n',
    ],
)
def test_comments_titles_and_the_marks_of_joined_files_are_no_nodes(load_text, entries, contents):
    matrix = load_text(contents, relabel=True)
    assert (matrix.labels.tolist(), [entry[:2] for entry in entries(matrix)]) == (["a", "b", "c"], [(0, 1), (0, 2)])


@pytest.mark.parametrize("again", ["\ufeffsource,target", " source , target", "Source,TARGET", "target,source"])
@pytest.mark.usefixtures("small_blocks")
def test_a_repeated_header_is_refused_however_it_is_typed(load_text, again):
    with pytest.raises(ValueError, match="line 102: the header comes again"):
        load_text("source,target\n" + "a,source\n" * 100 + f"{again}\nb,c\n", relabel=True)


@pytest.mark.parametrize(
    ("contents", "nodes"),
    [
        ("Oslo,Rome\nRome,OSLO\n", 3),
        ("Acme Inc,b\nb,Acme Inc.\n", 3),
        ("NO,SE\nSE,NA\n", 3),
        ("std::map std::pair\nstd::pair std::get\n", 3),
        ("1 2\nroot 1\nroot 2\n2 3\n", 4),
        ("".join(f"{user},tea\n" for user in range(5, 200)), 196),
        ("1 tea 5\n2 rum 5\n2 tea 5\n", 4),
        ("user,item\nann,tea\nbob,tea\n", 3),
        ("follower,followee\n7,8\n8,7\n", 2),
        (f"{TIME} {TIME + 1} 2\n{TIME + 1} {TIME} 3\n", 2),
        (f"0 2 5\n2 1 {TIME}\n", 3),
    ],
    ids=lambda case: str(case)[:30],
)
def test_an_ordinary_list_is_read_however_unusual_it_looks(load_text, contents, nodes):
    assert load_text(contents, relabel=True).shape == (nodes, nodes)
