"""`spmv`, and plans for vectors."""

import pickle

import numpy as np
import pytest
from reference import assert_product

import tilesparse as ts
from tilesparse.storage.plan_file import read_plan_file, write_plan_file


@pytest.fixture
def P(entries):
    return ts.plan(entries.matrix(), 1, strategy="amb", reorder=True)


def test_alpha_beta_and_out():
    A, out = ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0]), np.full(2, 10.0)
    assert ts.spmv(A.to_scipy(), [1.0, 1.0, 2.0], out=out, alpha=2, beta=-1) is out
    assert out.tolist() == [0, -4]


@pytest.mark.parametrize("shape", [(), (8,), (9, 1)])
def test_only_a_vector_of_the_right_length_is_taken(P, shape):
    with pytest.raises(ValueError, match=r"x must have shape \(9,\)"):
        ts.spmv(P, np.ones(shape))


def test_amb_is_for_width_one(entries):
    with pytest.raises(ValueError, match="width must be 1 for the strategy 'amb'"):
        ts.plan(entries.matrix(), strategy="amb")


@pytest.mark.parametrize("dtype", ["int32", "complex128", "float16"])
def test_other_types_go_through_an_amb_plan(P, entries, dtype):
    values = np.arange(P.nnz).astype(dtype) * (1j if "complex" in dtype else 1)
    x, out = np.arange(18, dtype=dtype)[::-2], np.empty(13, dtype)
    assert_product(ts.spmv(P.with_values(values), x, out=out), entries.holding(values), x)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 2)])
def test_a_matrix_without_entries(shape):
    P = ts.plan(ts.from_coo([], [], shape=shape), 1, strategy="amb")
    assert ts.spmv(P, np.ones(shape[1]), out=np.full(shape[0], np.nan)).tolist() == [0] * shape[0]


def test_the_bits_do_not_depend_on_the_threads(threads, rng):
    A = ts.datasets.generate("hub", scale=0.1)
    A, x = A.with_values(rng.normal(size=A.nnz)), rng.normal(size=A.shape[1])
    found = []
    for count in (1, 3):
        threads(count)
        found.append([(side @ x).tobytes() for side in (A, ts.plan(A, 1, strategy="amb"))])
    assert found[0] == found[1]


def test_a_plan_keeps_its_decisions_in_a_file_and_in_a_pickle(P, tmp_path, rng):
    P.save(tmp_path / "a.plan")
    x = rng.normal(size=9)
    for copy in (ts.load_plan(tmp_path / "a.plan"), pickle.loads(pickle.dumps(P))):
        assert copy.stats == P.stats
        assert (copy @ x).tobytes() == (P @ x).tobytes()
    assert (P.stats.strategy, P.stats.reordered, P.stats.row_nnz) == ("amb", True, P.nnz)


@pytest.mark.parametrize("change", [{"run": 0}, {"run": 10}, {"segment": 65537}, {"segment": 1.5}])
def test_a_saved_blocking_is_not_trusted(P, tmp_path, change):
    P.save(path := tmp_path / "a.plan")
    description, arrays = read_plan_file(path)
    description["blocking"] |= change
    write_plan_file(path, description, arrays)
    with pytest.raises(ValueError, match=f"{next(iter(change))} must be"):
        ts.load_plan(path)


def test_the_first_saved_amb_plan_still_opens(request):
    P = ts.load_plan(request.config.rootpath / "tests/storage/version-1-amb.plan")
    assert (P.stats.strategy, P.stats.run, (P @ np.arange(4.0)).tolist()) == ("amb", 2, [2, 0, 23])
