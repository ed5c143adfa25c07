"""With relabel, no edge vanishes and no node is invented in silence."""

import pytest


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("source,target\nann,bob\n#python,ann", "line 3: '#python,ann' was read as a comment"),
        ("source,target\n%20,ann\nann,bob", "line 2: '%20,ann' was read as a comment"),
        ("ann,bob\n#start,user", "line 2: '#start,user' was read as a comment"),
        ("#python ann 2\nann bob 3", "line 1: '#python ann 2' was read as a comment"),
        ("a b\n" * 99 + "#python a\n", "line 100: '#python a' was read as a comment"),
        ("ann,bob\nbob,ann\u200b", r"line 2: 'ann' and 'ann\\u200b' were read as two nodes"),
        ("Experiment 3\n1 2\n2 3", "line 1: 'Experiment' was read as a node"),
        ("Edges for 2024\n1 2 5\n2 3 6", "line 1: 'Edges' was read as a node"),
        ("1 2\n2 3\n\nTotal 2", "line 4: 'Total' was read as a node"),
        ("1,2 # x\n2,3 # y", "line 1: '2 # x' was read as a node"),
        ("a,b\nb,c # checked", "line 2: 'c # checked' was read as a node"),
        ("source target\n------ ------\na b", "line 2: '------' was read as a node"),
    ],
    ids=lambda text: text[:40],
)
@pytest.mark.usefixtures("small_blocks")
def test_a_line_that_may_be_something_else_is_doubted(load_text, contents, message):
    with pytest.warns(UserWarning, match=message):
        load_text(contents, relabel=True)


@pytest.mark.parametrize(
    "contents",
    [
        "a b\n# remark\na c",
        "a b 1\n#two more words\na c 2",
        "#made,today\nsource,target\na,b\na,c",
        "#gene1,gene2\na,b\n#gene1,gene2\na,c",
        "source,target\na,b\na,c\x1a",
        "source,target\r\na,b\r\na,c\r\n\x1a",
        "\ufeffa,b\r\n\x1a\ufeffa,c\r\n",
        '\ufeff"a","b"\n\ufeff# second part\n\ufeff"a","c"\n',
    ],
)
def test_comments_and_the_marks_of_joined_files_are_no_nodes(load_text, entries, contents):
    matrix = load_text(contents, relabel=True)
    assert (matrix.labels.tolist(), [entry[:2] for entry in entries(matrix)]) == (["a", "b", "c"], [(0, 1), (0, 2)])


@pytest.mark.parametrize("again", ["\ufeffsource,target", " source , target", "Source,TARGET", "target,source"])
@pytest.mark.usefixtures("small_blocks")
def test_a_repeated_header_is_refused_however_it_is_typed(load_text, again):
    with pytest.raises(ValueError, match="line 102: the header comes again"):
        load_text("source,target\n" + "a,source\n" * 100 + f"{again}\nb,c\n", relabel=True)


def test_numbers_on_one_side_and_words_on_the_other_are_ordinary(load_text):
    assert load_text("".join(f"{user},tea\n" for user in range(5, 200)), relabel=True).nnz == 195
