import bz2
import gzip
import io
import math
import tarfile

import numpy as np
import pytest

from tilesparse import load, plan
from tilesparse.runtime import limits

REAL = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = REAL + "2 3 3\n2 3 1.5\n1 1 -2\n2 1 4\n"
ENTRIES = [(1, 2, 1.5), (0, 0, -2), (1, 0, 4)]


def banner(words):
    return f"%%MatrixMarket {words}\n"


def archive(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", " \t "),
        CLEAN.upper(),
        CLEAN.rstrip(),
        CLEAN[1:],
        "A title\n\n" + CLEAN + "\x1a",
        CLEAN.replace("\n", "\n% a comment\n  \n"),
        CLEAN.replace("1.5", "+1.5 % the first"),
        CLEAN.replace("1.5", "15D-1"),
        CLEAN.replace("-2", "\N{MINUS SIGN}2"),
        CLEAN.replace("2 3 1.5", "2.0 003 1.5"),
        CLEAN.replace("\n2 3 3", "\n% by Jos\xe9\n2 3 3").encode("latin-1"),
        gzip.compress(CLEAN.encode(), mtime=0),
        bz2.compress(CLEAN.encode()),
    ],
)
@pytest.mark.parametrize("name", ["a.mtx", "a.txt"])
def test_every_spelling_of_a_file_gives_its_entries_in_order(load_text, entries, contents, name):
    matrix = load_text(contents, name)
    assert matrix.shape == (2, 3)
    assert entries(matrix) == ENTRIES


@pytest.mark.parametrize(
    ("words", "body", "shape", "expected"),
    [
        ("matrix coordinate real general", "1 1 1\n1 1 1.5D-2", (1, 1), [(0, 0, 0.015)]),
        ("matrix coordinate real general", "1 1 1\n1 1 +2.5", (1, 1), [(0, 0, 2.5)]),
        ("matrix coordinate integer general", "1 1 1\n1 1 2.7", (1, 1), [(0, 0, 2.7)]),
        ("matrix coordinate integer general", "1 1 1\n1 1 -inf", (1, 1), [(0, 0, -math.inf)]),
        ("matrix coordinate integer general", f"1 1 1\n1 1 {2**63 - 1}", (1, 1), [(0, 0, 2**63 - 1)]),
        ("matrix coordinate integer general", f"1 1 1\n1 1 {2**64 - 1}", (1, 1), [(0, 0, 2**64 - 1)]),
        (
            "matrix coordinate real general",
            "1 1 3\n1 1 0\n1 1 2\n1 1 2",
            (1, 1),
            [(0, 0, v) for v in (0, 2, 2)],
        ),
        ("matrix coordinate real general", "3 4 0", (3, 4), []),
        ("matrix coordinate complex general", "1 1 1\n1 1 1 inf", (1, 1), [(0, 0, complex(1, math.inf))]),
        ("vector coordinate real general", "4 2\n4 7\n1 5", (4, 1), [(3, 0, 7), (0, 0, 5)]),
        ("vector coordinate pattern general", "4 1\n3", (4, 1), [(2, 0)]),
        ("vector array integer general", "3\n5\n0\n7", (3, 1), [(0, 0, 5), (2, 0, 7)]),
        ("matrix coordinate pattern symmetric", "2 2 2\n2 1\n2 2", (2, 2), [(1, 0), (1, 1), (0, 1)]),
        (
            "matrix coordinate real symmetric",
            "2 2 2\n1 2 5\n1 1 3",
            (2, 2),
            [(0, 1, 5), (0, 0, 3), (1, 0, 5)],
        ),
        ("matrix coordinate real skew-symmetric", "2 2 1\n2 1 5", (2, 2), [(1, 0, 5), (0, 1, -5)]),
        ("matrix coordinate complex hermitian", "2 2 1\n2 1 1 2", (2, 2), [(1, 0, 1 + 2j), (0, 1, 1 - 2j)]),
        ("matrix array real general", "2 3\n1\n2\n0\n0\n3\n0", (2, 3), [(0, 0, 1), (1, 0, 2), (0, 2, 3)]),
        ("matrix array real general", "0 3", (0, 3), []),
        ("matrix array real symmetric", "2 2\n0\n2\n3", (2, 2), [(1, 0, 2), (1, 1, 3), (0, 1, 2)]),
        ("matrix array real skew-symmetric", "3 3\n0\n0\n4", (3, 3), [(2, 1, 4), (1, 2, -4)]),
    ],
)
def test_each_kind_of_banner_is_honoured(load_text, entries, words, body, shape, expected):
    matrix = load_text(banner(words) + body)
    assert matrix.shape == shape
    assert entries(matrix) == expected


@pytest.mark.parametrize(("field", "dtype"), [("real", np.float64), ("integer", np.int64)])
def test_the_field_sets_the_type(load_text, field, dtype):
    assert load_text(banner(f"matrix coordinate {field} general") + "1 1 1\n1 1 3").dtype == dtype


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (REAL + "1 1 1\n1 1 1,5", "line 3: .*'1,5' has a decimal comma"),
        (REAL + "1 1 1\n1 1 1.5x", "line 3: .*'1.5x' is not a number"),
        (REAL + "1 1 1\n1 1 1_0", "line 3: .*not a number"),
        (REAL + "1 1 1\n1 1 1e999", "line 3: .*too large for float64"),
        (REAL + "1 1 1\n1 1 \x1b[2J", r"line 3: the value '\\x1b\[2J'"),
        (REAL + f"9 9 {10**11}\n1 1 1", "line 2: .*100,000,000,000 entries.*cannot fit"),
        (REAL + f"9 9 {10**7}\n1 1 1", "line 3: the file ends after 1 of the 10,000,000"),
        (REAL + f"{10**12} 1 1\n1 1 1", "line 2: .*the limit is"),
        (REAL + "2 2 2\n1 1 1\n", "line 3: .*1 of the 2 entries.*cut short"),
        (REAL + "2 2 2\n", "line 2: .*0 of the 2 entries"),
        (REAL + "2 2 2\n1 1 1\n2 2", "line 4: expected 3 fields.*cut short"),
        (REAL + "2 2 1\n1 1 1\n\n2 2 2", "line 5: .*one more"),
        (REAL + "2 2 1\n1 1 1 0", "line 3: expected 3 fields"),
        (REAL + "2 2 1\n%\n0 1 1", "line 4: the id '0' is out of range"),
        (REAL + "2 2 1\n1 3 1", "line 3: the id '3' is out of range"),
        (REAL + f"2 2 1\n1 {2**64 + 1} 1", "line 3: the id .* is out of range"),
        (REAL + "2 2 1\n1.5 1 1", "line 3: the id '1.5' is not a whole number"),
        (REAL + "2 2 1\n1,1,1", "line 3: .*separated by blanks"),
        (REAL + "2 2\n1 1 1", "line 2: expected the size line"),
        (REAL + "2 -2 0", "line 2: expected the size line"),
        (REAL, "line 1: no size line"),
        ("2 2 1\n1 1 1", "line 1: the banner is missing"),
        (banner("matrix coordinate real") + "1 1 0", "line 1: the banner must name"),
        (banner("matrix coordinate quaternion general"), "line 1: the field 'quaternion'"),
        (banner("matrix array pattern general") + "1 1", "line 1: a pattern has no values"),
        (banner("matrix array real general") + "1000000 1000000\n1", "line 2: .*cannot fit"),
        (banner("matrix coordinate pattern general") + "1 1 1\n1 1 5", "line 3: expected 2 fields"),
        (banner("matrix coordinate real symmetric") + "2 3 0", "line 2: .*must be square"),
        (banner("matrix coordinate real symmetric") + "2 2 2\n2 1 1\n1 2 1", "line 4: .*both listed"),
        (banner("matrix coordinate real skew-symmetric") + "2 2 1\n1 1 1", "line 3: .*diagonal"),
        (banner("matrix coordinate integer skew-symmetric") + f"2 2 1\n2 1 {-(2**63)}", "line 3: the mirror"),
        (banner("matrix coordinate integer general") + f"1 1 1\n1 1 {2**70}", "line 3: .*64-bit"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-6], "the file is damaged or was cut short"),
        (bz2.compress(CLEAN.encode())[:-6], "the file is damaged or was cut short"),
        ("", "the file is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_line_and_cause(load_text, contents, message):
    with pytest.raises(ValueError, match=f"bad.mtx: {message}"):
        load_text(contents, "bad.mtx")


def test_row_pointers_that_cannot_fit_are_refused(load_text, monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 2**30)
    with pytest.raises(ValueError, match=r"line 2: .*cannot fit"):
        load_text(REAL + "2000000000 2000000000 1\n1 1 1")


def test_an_endless_line_is_refused(load_text):
    with pytest.raises(ValueError, match=r"line 3: .*characters long"):
        load_text(gzip.compress(f"{REAL}1 1 1\n{'1' * 2**25}".encode()))


@pytest.mark.usefixtures("small_blocks")
def test_order_types_and_line_numbers_hold_across_blocks(load_text, entries):
    expected = [(k % 7, k % 5, k) for k in range(300)] + [(0, 0, 0.5)]
    body = "".join(f"{i + 1} {j + 1} {v}\n" + "% note\n" * (v % 100 == 0) for i, j, v in expected)
    text = banner("matrix coordinate integer general") + "% preamble\n" * 1200 + "7 5 301\n" + body
    assert entries(load_text(text)) == expected
    with pytest.raises(ValueError, match="line 1456: the value 'x'"):
        load_text(text.replace(" 250\n", " x\n"))


@pytest.mark.parametrize("option", ["one_based", "symmetric", "relabel"])
def test_edge_list_options_are_refused(load_text, option):
    with pytest.raises(ValueError, match=f"{option} is for the formats .*, and this is Matrix Market"):
        load_text(CLEAN, **{option: True})


def test_a_saved_plan_is_not_taken_for_a_matrix(tmp_path, load_text):
    plan(load_text(CLEAN), strategy="rows").save(tmp_path / "plan.mtx")
    with pytest.raises(ValueError, match=r"plan\.mtx: this is a saved plan; open it with load_plan"):
        load(tmp_path / "plan.mtx")
    with pytest.raises(ValueError, match="this is a saved plan"):
        load_text((tmp_path / "plan.mtx").read_bytes()[:100])


def test_a_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.mtx"):
        load(tmp_path / "absent.mtx")


@pytest.mark.parametrize(
    "files",
    [
        {"m/m_b.mtx": REAL + "1 1 0", "m/._m.mtx": "junk", "m/m.mtx": CLEAN, "m/m_coord.mtx": "junk"},
        {"m.mtx": CLEAN, "README": "junk"},
    ],
)
def test_an_archive_gives_its_main_matrix(load_text, entries, files):
    assert entries(load_text(archive(files), "renamed.tar.gz")) == ENTRIES


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"m/m.rb": "junk"}, "in 'm/m.rb', line 1"),
        ({"a/a.mtx": CLEAN, "b/b.mtx": CLEAN}, "several matrices"),
        ({"a.mtx": CLEAN, "b.mtx": CLEAN}, "several matrices"),
        ({"m/m.mtx": CLEAN.replace("1.5", "x")}, "in 'm/m.mtx', line 3"),
    ],
)
def test_an_unclear_archive_is_refused(load_text, files, message):
    with pytest.raises(ValueError, match=message):
        load_text(archive(files), "m.tar.gz")


def test_an_archive_with_a_wrong_checksum_is_refused(load_text):
    packed = bytearray(archive({"m/m.mtx": CLEAN}))
    packed[-8] ^= 1
    with pytest.raises(ValueError, match="damaged"):
        load_text(bytes(packed), "m.tar.gz")


@pytest.mark.parametrize(
    ("layout", "body", "line"),
    [("coordinate", "2 2 2\n2 1 1 2\n2 2 3 4", 4), ("array", "2 2\n0 0\n1 2\n3 4", 5)],
)
def test_a_hermitian_diagonal_is_real(load_text, layout, body, line):
    with pytest.raises(ValueError, match=f"line {line}: a Hermitian matrix has only real numbers on its diagonal"):
        load_text(f"%%MatrixMarket matrix {layout} complex hermitian\n{body}")
