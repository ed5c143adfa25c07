"""Files that the first release wrote, when text labels had a fixed width."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import tilesparse as ts

FOLDER = Path(__file__).with_name("released")


def test_text_labels_open_from_a_npz_and_from_a_plan(entries):
    for matrix in (ts.load(FOLDER / "text_labels.npz"), ts.load_plan(FOLDER / "text_labels.plan").matrix):
        assert entries(matrix) == [(0, 1, 1.5), (2, 0, 2), (1, 2, 3)]
        assert (matrix.labels.dtype, matrix.labels.tolist()) == (object, ["ann", "é y", "名"])


def test_an_empty_list_of_labels_opens():
    matrix = ts.load(FOLDER / "no_nodes.npz")
    assert (matrix.shape, matrix.labels.tolist()) == ((0, 0), [])


@pytest.mark.parametrize("order", "<>")
def test_the_padding_of_fixed_width_labels_is_never_held(tmp_path, order):
    names = [f"n{node}" for node in range(2500)] + ["x" * 2000]
    with np.load(FOLDER / "text_labels.npz") as arrays:
        changes = {"shape": [len(names)] * 2, "node_labels": np.array(names, f"{order}U2000")}  # 20 MB
        np.savez(tmp_path / "a.npz", **{**arrays, **changes})
    ts.load(FOLDER / "text_labels.npz")  # Compiling takes memory too.
    tracemalloc.start()
    try:
        labels, peak = ts.load(tmp_path / "a.npz").labels, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert labels.tolist() == names
    assert peak < 6 << 20
