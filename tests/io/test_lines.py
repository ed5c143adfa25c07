"""Blank lines and comments cost little, and a small file cannot unpack to an endless run of them."""

import bz2
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilesparse.io.text import lines


def head_of(text):
    return lines.Text(io.BytesIO(text.encode()), len(text)).head


@given(st.lists(st.text(' \t\xa0,;"#%a名', max_size=4), max_size=9))
def test_each_line_is_a_row_a_comment_or_blank(given_lines):
    block = head_of("".join(f"{line}\n" for line in given_lines))
    numbered = list(enumerate(given_lines, 1))
    comments = [(number, line) for number, line in numbered if line.lstrip(" \t").startswith(("#", "%"))]
    rows = [(number, line) for number, line in numbered if line.strip(' \t\xa0,;"') and (number, line) not in comments]
    assert (list(zip(block.lines, block.rows, strict=True)), list(block.comments)) == (rows, comments)


def test_most_of_a_million_comments_are_never_looked_at():
    head = head_of("%\n" * 10**6 + "# dst src\n0 1\n")
    assert (head.comments[-1], head.rows, head.lines) == ((10**6 + 1, "# dst src"), ["0 1"], [10**6 + 2])
    assert len(head.comments) == 1000


def test_a_failed_formula_is_found_among_any_number_of_comments():
    with pytest.raises(ValueError, match="line 140001: '#N/A'"):
        head_of("%\n" * 140_000 + "#N/A,1\n" + "%\n" * 1000)


@pytest.mark.parametrize("line", ["\n", " \r\n", ",,\n", "# a remark\n", "\x1a" * 999 + "5 7\n"], ids=range(5))
@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_a_file_that_unpacks_to_nothing_is_not_read_to_its_end(load_text, monkeypatch, pack, line):
    monkeypatch.setattr(lines, "_SPARE_CHARS", 1000)
    piece = line.encode() * (30_000 // len(line))
    with pytest.raises(ValueError, match="almost nothing but blank lines and comments"):
        load_text(pack(piece) * 50 + pack(b"5 7\n")[:-4])
    assert load_text(piece * 10 + b"5 7\n").shape == (8, 8)


@pytest.mark.parametrize("letter", [b" ", b"%", b"1"])
def test_an_endless_line_is_not_read_to_its_end(load_text, letter):
    with pytest.raises(ValueError, match=r"line 1: it is over [\d,]+ characters long"):
        load_text(gzip.compress(letter * 10**6) * 40 + b"damaged")
