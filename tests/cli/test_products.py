"""`tilesparse spmv`, `tilesparse spgemm` and their benchmarks."""

from pathlib import Path

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.backends.cpu.products import spgemm
from tilesparse.backends.cpu.products.prepared import CpuMatrix


def test_spmv_checks_and_reports(command):
    np.save("x.npy", [1.0, 2.0, 3.0])
    report = command.json("spmv", "a.mtx", "--vector", "x.npy", "--output", "y.npy", "--strategy", "amb")
    assert np.load("y.npy").tolist() == [7, -6]
    assert report["product"]["gflops"] == 6 / report["product"]["seconds"] / 1e9
    assert 16 <= report["memory"]["peak_bytes"] < report["memory"]["process_peak_bytes"]
    text = command.text("spmv", "gen:stencil@0.01", "--dtype", "float64")
    assert all(part in text for part in ("amb for width 1", "runs of 3", "GFLOP/s", "peak memory", "passed"))
    np.save("x.npy", np.ones((3, 2)))
    assert "must hold a vector" in command.error("spmv", "a.mtx", "--vector", "x.npy")


def test_spgemm_checks_and_reports(command):
    report = command.json("spgemm", "a.mtx", "--transpose", "--output", "c.npz")
    assert ts.load("c.npz").to_dense().tolist() == [[5, 0], [0, 9]]
    assert (report["product"]["nnz"], report["product"]["products"]) == (2, 3)
    assert report["product"]["gflops"] == 6 / report["product"]["seconds"] / 1e9
    ts.save("b.mtx", ts.from_coo([0, 2, 1], [0, 0, 1], [2.0, -1.0, np.inf]))
    text = command.text("spgemm", "a.mtx", "b.mtx", "--dtype", "float32")
    assert all(part in text for part in ("2 x 2, 2 entries of float32", "peak memory", "1 results are infinite"))
    assert "add --transpose" in command.error("spgemm", "a.mtx")


def test_spgemm_keeps_the_names_and_does_not_mix_them(command):
    for name, labels in (("b.npz", ["x", "y"]), ("c.mtx", ["x", "y"]), ("d.npz", ["y", "x"])):
        ts.save(name, ts.from_coo([0, 1], [1, 1], [2.0, 3.0]).with_labels(labels))
    for second in (["--transpose"], ["c.mtx", "--dtype", "float32"]):
        command.text("spgemm", "b.npz", *second, "--output", "product.mtx")
        assert ts.load("product.mtx").labels.tolist() == ["x", "y"]
    assert "must have the same labels" in command.error("spgemm", "b.npz", "d.npz")


def test_integers_that_wrap_are_an_error(command):
    Path("b.mtx").write_text(f"%%MatrixMarket matrix coordinate integer general\n1 1 1\n1 1 {2**40}\n")
    assert "does not fit in int64" in command.error("spgemm", "b.mtx")


@pytest.mark.parametrize("arguments", ["spgemm", "bench --op spgemm --seconds 0"])
def test_no_wrong_sparse_product_is_reported(command, monkeypatch, arguments):
    multiply, fill, arguments = spgemm.Passes.multiply, spgemm.Passes.fill, [*arguments.split(), "gen:mycielskian5"]
    monkeypatch.setattr(spgemm.Passes, "multiply", lambda *args: 1.001 * multiply(*args))
    assert "the reference product has" in command.error(*arguments)
    monkeypatch.setattr(spgemm.Passes, "fill", lambda *args, sort: np.roll(fill(*args, sort=sort), 1) * 0)
    assert "lack the reference's entries" in command.error(*arguments)


@pytest.mark.parametrize("arguments", ["spmv", "bench --op spmv --seconds 0"])
def test_no_wrong_vector_is_reported(command, monkeypatch, arguments):
    right = CpuMatrix.arrange
    monkeypatch.setattr(CpuMatrix, "arrange", lambda *args: 1.001 * right(*args))
    assert "the reference product has" in command.error(*arguments.split(), "a.mtx")


@pytest.mark.parametrize("backend", ["cpu", "portable"])
@pytest.mark.parametrize(("op", "ours"), [("spmv", "planned, torch"), ("spgemm", "numeric")])
def test_both_race_their_peers(command, op, ours, backend):
    pytest.importorskip("torch")
    arguments = "bench", "a.mtx", "--op", op, "--seconds", 0
    with ts.use_backend(backend):
        [case] = command.json(*arguments)["suites"]["given"]["cases"]
        assert "geometric mean" in command.text(*arguments)
    assert case["ratios"][ours] == min(case["peers"].values()) / case["ours"][ours]
