import errno
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from reference import assert_product

import tilesparse as ts
from tilesparse.storage.plan_file import read_plan_file, write_plan_file


@pytest.fixture
def saved(entries, tmp_path):
    ts.plan(entries.matrix(), 3, strategy="tiles", reorder=True).save(tmp_path / "a.plan")
    return tmp_path / "a.plan"


def test_a_file_of_version_1_opens_for_ever():
    # Never write this file again: it stands for those that users have.
    P = ts.load_plan(Path(__file__).with_name("version-1.plan"))
    row, col = P.matrix.coo()
    assert (P.shape, row.dtype, P.matrix.dtype) == ((6, 5), np.int32, np.float32)
    assert row.tolist() == [5, 0, 3, 1, 0, 2, 3, 1, 2, 0, 5]
    assert col.tolist() == [4, 1, 0, 1, 0, 1, 1, 0, 0, 1, 2]
    assert P.matrix.values.tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0]
    assert (P.stats.strategy, P.stats.tile_nnz, P.stats.reordered, P.stats.width) == ("tiles", 11, True, 7)
    assert (P @ np.array([1.0, 100, 1e4, 1e5, 1e6])).tolist() == [1205, 408, 609, 703, 0, 1e6]
    assert (np.arange(6.0) @ P).tolist() == [35, 37, 0, 0, 5]


def test_a_file_of_version_1_keeps_its_pieces_of_8192_entries():
    # Never write this one again either. Its rows have 8,192, 1 and 8,193 entries, which take the columns in turn.
    P = ts.load_plan(Path(__file__).with_name("version-1-hub.plan"))
    assert (P.stats.reordered, (P @ np.eye(3)).tolist()) == (True, [[2731, 2731, 2730], [0, 0, 1], [2731] * 3])


@pytest.mark.parametrize("strategy", ["rows", "tiles", "hybrid", "auto"])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_loaded_plan_has_the_same_entries_stats_and_bits(make_entries, rng, tmp_path, strategy, transposed):
    entries = make_entries(3, 400, 20_000)  # Two hubs.
    P = ts.plan(entries.matrix(), 3, strategy=strategy, reorder=True)
    P = P.T if transposed else P
    P.save(str(tmp_path / "a.plan"))
    Q, X = ts.load_plan(str(tmp_path / "a.plan")), rng.normal(size=(P.shape[1], 3))
    assert Q.stats == P.stats
    assert_array_equal([*Q.matrix.coo(), Q.matrix.values], [*P.matrix.coo(), entries.values])
    assert_array_equal(Q @ X, P @ X)


@pytest.mark.parametrize("dtype", [None, "bool", "int8", "uint64", "float16", "complex64", ml_dtypes.bfloat16])
@pytest.mark.parametrize("nnz", [0, 1])
def test_values_keep_their_type_but_for_bfloat16(tmp_path, dtype, nnz):
    ts.plan(ts.from_coo([0] * nnz, [0] * nnz, dtype and np.ones(nnz, dtype))).save(tmp_path / "a.plan")
    A = ts.load_plan(tmp_path / "a.plan").matrix
    assert (A.dtype, A.values.tolist()) == ("float32" if dtype is ml_dtypes.bfloat16 else dtype, [1] * nnz)


@pytest.mark.parametrize("labels", [["α", "b"], [2**62, -1], [2**70, 1]])  # noqa: RUF001
def test_labels_are_saved(tmp_path, labels):
    ts.plan(ts.from_coo([1], [1]).with_labels(labels)).save(tmp_path / "a.plan")
    assert ts.load_plan(tmp_path / "a.plan").matrix.labels.tolist() == labels


def test_live_values_are_saved_as_they_are_at_that_moment(tmp_path):
    values = pytest.importorskip("torch").ones(1, requires_grad=True)
    P = ts.plan(2 * ts.from_coo([0], [0], values))
    values.data.fill_(4)
    P.save(tmp_path / "a.plan")
    assert_array_equal(ts.load_plan(tmp_path / "a.plan").matrix.values, np.float32([8]), strict=True)


def test_a_loaded_plan_no_longer_needs_its_file(saved, entries):
    P = ts.load_plan(saved)
    saved.write_bytes(b"")
    assert_product(P.T @ np.ones(13), entries.T, np.ones(13))


def test_a_file_cut_anywhere_or_lengthened_is_refused(saved):
    whole = saved.read_bytes()
    for contents in [*(whole[:size] for size in range(0, len(whole), 7)), whole[:-1], whole + b"\0"]:
        saved.write_bytes(contents)
        with pytest.raises(ValueError, match=r"a\.plan is .*damaged"):
            ts.load_plan(saved)


def test_a_file_with_any_byte_altered_is_refused(saved):
    whole = saved.read_bytes()
    for at in range(len(whole)):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        with pytest.raises(ValueError, match=r"a\.plan (is|has) "):
            ts.load_plan(saved)


def test_a_newer_version_asks_for_an_upgrade(saved):
    safetensors.numpy.save_file({"indptr": np.zeros(1)}, saved, {"format": "tilesparse-plan", "version": "999"})
    with pytest.raises(ValueError, match=r"version '999'.*upgrade"):
        ts.load_plan(saved)


def test_other_files_are_not_plans(tmp_path):
    safetensors.numpy.save_file({"weight": np.ones(3)}, tmp_path / "model")
    (tmp_path / "text").write_text("0 1\n1 2\n2 0\n")
    for name in ("model", "text"):
        with pytest.raises(ValueError, match=f"{name} is not a tilesparse plan"):
            ts.load_plan(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        ts.load_plan(tmp_path / "absent")


def rewrite(path, name, change):
    """Change one part of a file, and give it a checksum to match."""
    description, arrays = read_plan_file(path)
    part = arrays if name in arrays else description
    if change is None:
        del part[name]
    else:
        part[name] = change(part[name])
    write_plan_file(path, description, arrays)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("order", np.zeros_like, "order must be a permutation"),
        ("order", lambda order: order + 1, "order must be a permutation"),
        ("order", lambda order: order[1:], "order must be a permutation"),
        ("order", lambda order: order * 1.0, "order must hold integers"),
        ("order", None, "lacks 'order'"),
        ("block_ptr", lambda _: np.array([0, 10**9, 13]), "block_ptr must not fall"),
        ("block_ptr", lambda _: np.array([0, 12]), "block_ptr must end with 13"),
        ("block_ptr", lambda _: np.array([-4, 13]), "block_ptr must start with 0"),
        ("entry_labels", lambda labels: labels[1:], "entry_labels must have shape"),
        ("entry_labels", lambda labels: labels * np.float32("nan"), "entry_labels must hold integers"),
        ("entry_ids", np.zeros_like, "entry_ids must be a permutation"),
        ("indices", lambda indices: indices + 5, r"indices\[\d+\] is"),
        ("indptr", lambda indptr: indptr * 2, "indptr must end with 63"),
        ("values", lambda values: values[8:], "values must have shape"),
        ("value_type", lambda _: "object", "value_type must be a numeric type"),
        ("shape", lambda _: [14, 9], "indptr must have 15 items"),
        ("shape", lambda _: [13, 2**40], "the limit is"),
        ("options", lambda options: {**options, "strategy": "fast"}, "strategy must be one of"),
        ("options", lambda _: [], "mapping"),
        ("seconds", lambda _: 10**400, "too large"),
    ],
)
def test_nonsense_under_a_valid_checksum_is_refused(saved, name, change, message):
    rewrite(saved, name, change)
    with pytest.raises(ValueError, match=rf"a\.plan does not hold a valid plan: .*{message}"):
        ts.load_plan(saved)


@pytest.mark.parametrize("seed", range(10))
def test_any_order_cuts_and_labels_give_the_right_product(saved, entries, seed):
    rng = np.random.default_rng(seed)
    rewrite(saved, "order", rng.permutation)
    rewrite(saved, "block_ptr", lambda _: np.sort([0, 13, *rng.integers(14, size=seed)]))
    rewrite(
        saved, "entry_labels", lambda labels: rng.integers(256 if seed % 2 else 4, size=len(labels), dtype=np.uint8)
    )
    X = rng.normal(size=(9, 3))
    assert_product(ts.load_plan(saved) @ X, entries, X)


def test_a_plan_for_another_tile_shape_is_made_anew(saved, entries):
    rewrite(saved, "window_rows", lambda _: 16)
    P = ts.load_plan(saved)
    assert P.stats.tile_nnz == P.nnz
    assert_product(P @ np.ones(9), entries, np.ones(9))


def test_a_save_that_fails_leaves_the_old_file_whole_and_nothing_else(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*a\.plan"):
        ts.plan(ts.from_coo([0], [0])).save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])
