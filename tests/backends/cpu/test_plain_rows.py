"""The kernel for large text files reads what Python does, bit for bit, or declines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilesparse as ts
from tilesparse.backends.cpu.plain_rows import parse_plain_rows
from tilesparse.io.text import lines, table


def parsed(fields):
    found = parse_plain_rows("".join(f"{field}\n" for field in fields), len(fields), None, ["number"])
    return found and found[0].tobytes()


@pytest.mark.parametrize("style", ["", ".18e", ".6E", ".25e", ".3g", "+.17g"])
def test_numbers_of_every_size_are_rounded_correctly(rng, style):
    numbers = rng.normal(size=5000) * 10.0 ** rng.choice(np.r_[-200:12, 30:200], 5000)
    fields = [format(number, style) for number in numbers.tolist()]
    assert parsed(fields) == np.array([float(field) for field in fields]).tobytes()


def test_each_plain_spelling_is_read():
    fields = ["0", "-0", "+7", "007", "1.", ".5", "-.5e-3", "1E+2", "123456789012345", "0.000000000000000000000000001"]
    assert parsed(fields) == np.array([float(field) for field in fields]).tobytes()


@pytest.mark.parametrize(
    "field",
    [
        "",
        "-",
        ".",
        "e5",
        "1e",
        "1e+",
        "1.2.3",
        "1-2",
        "1,5",
        "1D2",
        "1_0",
        "0x1",
        "nan",
        "1e999",
        "1e-320",
        "1" * 17,
        "٣",
    ],
)
def test_anything_else_is_declined(field):
    assert parsed([field]) is None


def test_a_number_halfway_between_two_floats_is_declined():
    assert parsed(["1.00000000000000011102230246251565404236316680908203125"]) is None


@given(st.text("0123456789+-.eE", max_size=30))
def test_whatever_is_read_is_what_python_reads(field):
    assert (found := parsed([field])) is None or found == np.float64(float(field)).tobytes()


@pytest.mark.parametrize(
    ("text", "separator", "expected"),
    [
        (" 1 \t x  2e0\t\n3 y 1\n", None, [[0, 2], [], [1, 0]]),
        ("1 , ,2,\n3,y,1\n", ",", [[0, 2], [], [1, 0]]),
        ("1\t\t2\n", "\t", [[0], [], [1]]),
        *(
            (text, None, None)
            for text in ("1 x\n", "1 x 2 3\n", "0 x 1\n", "1 x 4\n", "1.5 x 1\n", "1 # 1\n", "\n", "1x 1\n")
        ),
        *((text, ",", None) for text in ('1,"x",1\n', "1,x y,1\n", ",x,1\n", "1,x,1,1\n", "1 2,x,1\n")),
    ],
)
def test_rows_have_their_columns_and_ids_their_range(text, separator, expected):
    found = parse_plain_rows(text, text.count("\n"), separator, [range(1, 4), "unused", range(1, 4)])
    assert (found and [column.tolist() for column in found]) == expected


@pytest.mark.parametrize("top", ["", "%%MatrixMarket matrix coordinate real general\n99 99 400\n"])
def test_a_large_file_is_read_in_order_and_a_fault_keeps_its_line(tmp_path, monkeypatch, rng, top):
    monkeypatch.setattr(lines, "CHUNK_CHARS", 200)
    monkeypatch.setattr(table, "KERNEL_CHARS", 1000)
    answers = []

    def recorded(*args, **options):
        answers.append(found := parse_plain_rows(*args, **options))
        return found

    monkeypatch.setattr(table, "parse_plain_rows", recorded)
    ends, values = rng.integers(1, 100, (2, 400)), rng.normal(size=400)
    rows = [
        f"{u} {v} {w}\n" + "% a comment\n" * (at == 200) for at, (u, v, w) in enumerate(zip(*ends, values, strict=True))
    ]
    (path := tmp_path / "a.txt").write_text(top + "".join(rows))
    A = ts.load(path)
    np.testing.assert_array_equal((*A.coo(), A.values), (*ends - bool(top), values))
    assert 0 < answers.count(None) < len(answers) / 10
    path.write_text(top + "".join([*rows[:300], "1 1 1.5x\n", *rows[301:]]))
    with pytest.raises(ValueError, match=f"line {302 + top.count(chr(10))}: the value '1.5x'"):
        ts.load(path)
