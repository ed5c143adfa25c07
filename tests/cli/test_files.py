import os
import signal
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from tilesparse import load, load_plan
from tilesparse.cli.common.plot import densities

A = [[1, 0, 2], [0, -3, 0]]


def test_prepare_saves_a_plan_that_the_library_loads(command):
    report = command.json("prepare", "a.mtx", "--output", "a.plan", "--width", 32)
    assert (report["plan"]["width"], report["output_bytes"]) == (32, Path("a.plan").stat().st_size)
    assert (load_plan("a.plan") @ np.eye(3)).tolist() == A


def test_prepare_plans_the_matrix_of_a_saved_plan_again(command):
    command.text("prepare", "a.mtx", "--output", "a.plan", "--strategy", "tiles")
    command.text("prepare", "a.plan", "--output", "b.plan", "--strategy", "rows")
    assert load_plan("b.plan").stats.strategy == "rows"


def test_convert_takes_a_matrix_through_each_format(command):
    command.text("prepare", "a.mtx", "--output", "a.plan")
    command.text("convert", "a.plan", "b.mtx.gz")
    assert command.json("convert", "b.mtx.gz", "c.npz")["matrix"]["nnz"] == 3
    assert sp.load_npz("c.npz").toarray().tolist() == A


def test_convert_keeps_the_names(command):
    Path("edges.txt").write_text("ann bob\n")
    for target in ("e.mtx", "e.npz"):
        command.text("convert", "edges.txt", target, "--relabel")
        assert load(target).labels.tolist() == ["ann", "bob"]


def test_the_reading_options_reach_the_reader(command):
    Path("edges.txt").write_text("1 2\n2 3\n")
    command.text("convert", "edges.txt", "e.npz", "--one-based", "--symmetric")
    assert sp.load_npz("e.npz").toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("w,by,for\n5,1,0\n", "--columns by,for,w", [[0, 0], [5, 0]]),
        ("0,1,2\n0,2,7\n", "--header --bipartite", [[0, 0, 7]]),
        ("0 1 2\n1 0\n", "--format adjacency --bipartite", [[0, 1, 1], [1, 0, 0]]),
        ("% sym unweighted\n1 2\n", "--no-symmetric", [[0, 1], [0, 0]]),
    ],
)
def test_a_file_is_read_as_the_flags_say(command, text, flags, expected):
    Path("data").write_text(text)
    command.text("convert", "data", "e.npz", *flags.split())
    assert sp.load_npz("e.npz").toarray().tolist() == expected


@pytest.mark.parametrize("name", ["inspect", "run", "spmv", "bench --op spmv --seconds 0"])
def test_a_refusal_names_the_flag_that_settles_it(command, name):
    Path("sent.txt").write_text("0 1 1082040961\n1 0 1082155839\n")
    assert "pass --columns=0,1, or" in command.error(*name.split(), "sent.txt")
    assert command.text(*name.split(), "sent.txt", "--columns=0,1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("convert a.mtx ./a.mtx", "would overwrite the input"),
        ("prepare a.mtx --output a.mtx", "would overwrite the input"),
        ("prepare gen:reddit --output a.mtx", "a plan would replace the data in it"),
        ("run gen:reddit --output a.mtx", "the suffix must be .npy"),
        ("inspect a.mtx --plot a.mtx", "would overwrite the input"),
        ("convert gen:reddit b.xlsx", "the suffix must be"),
        ("inspect gen:reddit --plot b.xlsx", "the suffix must be"),
        ("prepare gen:reddit --output nowhere/a.plan", "its folder does not exist"),
    ],
)
def test_a_bad_output_is_refused_and_nothing_is_written(command, arguments, message):
    before = Path("a.mtx").read_bytes()
    assert message in command.error(*arguments.split())
    assert {file.name: file.read_bytes() for file in Path().iterdir()} == {"a.mtx": before}


def test_inspect_reports_the_row_lengths(command):
    Path("edges.txt").write_text("ann bob\nbob cy\nbob ann\nbob dee\n")
    assert command.json("inspect", "edges.txt", "--relabel")["row_lengths"] == {
        "min": 0,
        "median": 0.5,
        "mean": 1,
        "p99": 3,
        "max": 3,
        "empty": 2,
        "longest_row": 1,
        "longest_row_label": "bob",
    }


def test_inspect_refuses_planning_options_for_a_saved_plan(command):
    command.text("prepare", "a.mtx", "--output", "a.plan", "--width", 32)
    assert command.json("inspect", "a.plan")["plan"]["width"] == 32
    assert "--width is for planning" in command.error("inspect", "a.plan", "--width", 64)


@pytest.mark.parametrize("name", ["inspect", "run"])
@pytest.mark.parametrize("size", ["0 0 0", "3 2 0"])
def test_a_matrix_without_entries_is_no_error(command, name, size):
    Path("empty.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n{size}\n")
    assert "0 entries" in command.text(name, "empty.mtx")


def test_inspect_draws_a_picture_whatever_the_name(command):
    pytest.importorskip("matplotlib")
    Path("a.mtx").rename("$\\frac$ 图.mtx")
    command.text("inspect", "$\\frac$ 图.mtx", "--plot", "a.png")
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_the_picture_puts_each_entry_where_the_order_says():
    grid = densities(np.array([0, 2, 2]), np.array([1, 0, 0]), np.array([2, 0, 1]), np.array([1, 0]))
    assert grid.tolist() == [[0, 2], [1, 0], [0, 0]]


@pytest.mark.parametrize("content", [b"0 1\n", b"\x02\0\0\0\0\0\0\0{}"], ids=["text", "safetensors"])
def test_a_plan_replaces_only_a_plan(command, content):
    Path("data").write_bytes(content)
    assert "would replace the data" in command.error("prepare", "a.mtx", "--output", "data")
    assert Path("data").read_bytes() == content
    for width in (8, 16):
        command.text("prepare", "a.mtx", "--output", "a.plan", "--width", width)
    assert load_plan("a.plan").stats.width == 16


@pytest.mark.parametrize("source", ["csr", "csr/g_csr_col_indices.bin"])
def test_a_csr_folder_takes_outputs_beside_its_three_files(command, source):
    Path("csr").mkdir()
    np.int64([0, 1]).tofile("csr/g_csr_crow_indices.bin")
    np.int64([0]).tofile("csr/g_csr_col_indices.bin")
    np.float32([2]).tofile("csr/g_csr_values.bin")
    for width in (8, 16):
        command.text("run", source, "--output", "csr/Y.npy", "--width", width)
    assert np.load("csr/Y.npy").shape == (1, 16)
    assert "would overwrite the input" in command.error("prepare", source, "--output", "csr/g_csr_values.bin")


def test_a_killed_command_leaves_no_draft(command, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    assert "interrupted" in command.error("convert", "a.mtx", "b.npz", status=130)
    assert [file.name for file in Path().iterdir()] == ["a.mtx"]
