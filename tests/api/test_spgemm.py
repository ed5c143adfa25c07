"""`spgemm` and `plan_spgemm`: their operands, types, errors and memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from reference import assert_sparse_product, spgemm

import tilesparse as ts


def test_a_plan_or_a_foreign_matrix_may_stand_on_either_side(entries):
    A = entries.matrix()
    for C in (A @ A.to_scipy().T, ts.plan(A) @ A.T, A @ ts.plan(A).T, ts.spgemm(A.to_scipy().tocoo(), A.T)):
        assert_sparse_product(C, entries, entries.T, 1e-14)


def test_unsorted_rows_hold_the_same_entries(make_entries):
    entries = make_entries(50, 3000, 900)
    C = ts.spgemm(entries.matrix().T, entries.matrix(), sort=False)
    assert_sparse_product(ts.sort(C)[0], entries.T, entries, 1e-14)


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("int8", "int8", "int8"),
        ("bool", "bool", "bool"),
        ("uint8", None, "uint64"),
        ("int32", "float32", "float64"),
        ("float16", "float16", "float16"),
        ("complex128", "float32", "complex128"),
    ],
)
def test_types_promote_as_in_scipy(entries, first, second, result):
    numbers = np.arange(len(entries.row)) % 17
    left = entries.holding((numbers * (1 + 2j if "complex" in first else 1)).astype(first))
    right = entries.T.holding(second and numbers.astype(second))
    C = left.matrix() @ right.matrix()
    assert C.dtype == result
    np.testing.assert_array_equal(C.values, spgemm(left, right)[3].astype(result))


def test_indices_are_int32_only_if_both_sides_are_and_the_result_is_small_enough():
    narrow, wide = (ts.from_coo(*np.zeros((2, 1), dtype)) for dtype in ("int32", "int64"))
    assert [(narrow @ other).csr().indptr.dtype for other in (narrow, wide)] == ["int32", "int64"]
    assert (narrow @ narrow)._spec.indices(np.array([2**31]), 2**31).tolist() == [2**31]


def test_the_numeric_half_takes_values_in_entry_order_and_shares_one_structure(entries, rng):
    numeric = ts.plan_spgemm(entries.matrix(), entries.matrix().T)
    a, b = rng.normal(size=(2, len(entries.row)))
    for each in (numeric, pickle.loads(pickle.dumps(numeric))):
        assert_sparse_product(C := each(a, b), entries.holding(a), entries.T.holding(b), 1e-14)
        assert (each.shape, each.nnz) == (C.shape, C.nnz)
        assert C._operand.structure is each.pattern._operand.structure
    with pytest.raises(ValueError, match=r"b_values must have shape \(63,\)"):
        numeric(a, b[1:])


def test_bad_operands_are_named(entries):
    A = entries.matrix()
    with pytest.raises(ValueError, match=r"B must have 9 rows to follow a matrix of shape \(13, 9\), got \(13, 9\)"):
        A @ A
    with pytest.raises(TypeError, match="B must be a SparseMatrix"):
        ts.spgemm(A, np.ones((9, 2)))
    with pytest.raises(TypeError, match="there is spgemm"):
        ts.spmm(A, A.T)


@pytest.mark.parametrize("backend", ["cpu", "portable"])
@pytest.mark.parametrize(("inner", "size"), [(1, "has 4,000,000,000,000"), (2, "has at least 4,000,000,000,000")])
def test_a_product_that_cannot_fit_is_refused_with_its_size(backend, inner, size):
    A = ts.from_coo(*np.indices((2_000_000, inner))[:, ::-1].reshape(2, -1))
    with ts.use_backend(backend), pytest.raises(ValueError, match=f"{size} entries .* cannot fit"):
        A @ A.T


def test_the_exact_count_decides_between_the_bounds(monkeypatch, entries):
    A, nnz = entries.matrix(), len(spgemm(entries, entries.T)[1])
    monkeypatch.setattr("tilesparse.frameworks.numpy.adapter.capacity", lambda device: 12 * nnz)
    assert (A @ A.T).nnz == nnz
    monkeypatch.setattr("tilesparse.frameworks.numpy.adapter.capacity", lambda device: 12 * nnz - 1)
    with pytest.raises(ValueError, match=f"has {nnz} entries"):
        A @ A.T


@pytest.mark.parametrize("name", ["stencil", "arxiv", "mycielskian15"])
def test_memory_is_the_result_and_little_else_and_threads_change_no_bit(name, threads, rng):
    A = ts.datasets.generate(name, scale=0.03)
    A = A.with_values(rng.normal(size=A.nnz))
    threads(1)
    alone = A @ A
    threads(3)
    ts.release_memory()
    tracemalloc.start()
    C = A @ A
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 1.25 * 12 * C.nnz + 3 * 16 * A.shape[0]
    assert C.values.tobytes() == alone.values.tobytes()
    assert sp.linalg.norm(C.to_scipy() - A.to_scipy() @ A.to_scipy()) < 1e-9


def test_a_fault_in_the_right_operand_is_called_that(entries):
    with pytest.raises(ValueError, match="B must be 2-D"):
        entries.matrix() @ sp.coo_array(np.ones(9))
