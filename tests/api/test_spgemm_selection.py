"""`spgemm` with `top_k`, `threshold` and `mask`, against a choice from the whole product."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from everyday import assert_same, pair

import tilesparse as ts
from tilesparse.backends.cpu.products import spgemm_select


def reference(A, B, top_k=None, threshold=None, mask=None):
    """The kept cells as (row, column, value), sorted."""
    whole, allowed = ts.spgemm(A, B), None if mask is None else set(zip(*mask.coo(), strict=True))
    rows = {}
    for i, j, value in zip(*whole.coo(), whole.values, strict=True):
        if (threshold is None or value > threshold) and (allowed is None or (i, j) in allowed):
            rows.setdefault(i, []).append((i, j, value))
    best = (
        sorted(row, key=lambda cell: (cell[2] == cell[2], -cell[2] if cell[2] == cell[2] else 0))[:top_k]
        for row in rows.values()
    )
    return sorted(cell for row in best for cell in row)


def cells_of(C):
    return list(zip(*C.coo(), C.values, strict=True))


def spread(A, factor):
    """With its columns so far apart that rows are listed, or hashed."""
    row, col = A.coo()
    return ts.from_coo(row, col.astype(np.int64) * factor, A.values, shape=(A.shape[0], A.shape[1] * factor))


def test_by_hand():
    A = ts.from_dense([[1.0, 2.0], [0.0, -1.0]])
    B = ts.from_dense([[3.0, 1.0, 0.0, 2.0], [0.0, 1.0, 2.0, -1.0]])  # The product is [[3, 3, 4, 0], [., -1, -2, 1]].
    assert cells_of(ts.spgemm(A, B, top_k=2)) == [(0, 0, 3), (0, 2, 4), (1, 1, -1), (1, 3, 1)]
    assert cells_of(ts.spgemm(A, B, threshold=3)) == [(0, 2, 4)]
    assert cells_of(ts.spgemm(A, B, mask=ts.from_coo([0, 1, 1], [3, 0, 2], [0, 0, 0]))) == [(0, 3, 0), (1, 2, -2)]


@pytest.mark.parametrize("factor", [1, 300, 10**7])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_every_accumulator_keeps_what_the_reference_does(dtype, factor, monkeypatch):
    monkeypatch.setattr(spgemm_select, "_BATCH", 50)
    for seed in range(6):
        A = pair(seed, (9, 8), dtype=dtype, has_specials=dtype == "float32" and seed > 3)[0]
        B, mask = (
            spread(pair(seed + shift, shape, dtype=dtype)[0], factor)
            for shift, shape in ((10, (8, 150)), (20, (9, 150)))
        )
        for options in (
            {"top_k": 5},
            {"threshold": -1.5},
            {"mask": mask},
            {"top_k": 3, "threshold": 0, "mask": mask},
            {"top_k": 0},
            {"top_k": 2**70},
        ):
            found = ts.spgemm(A, B, **options)
            np.testing.assert_equal(cells_of(found), reference(A, B, **options))
            assert (found.shape, found.dtype) == (mask.shape, dtype)


def test_triangles_are_counted_under_a_mask():
    lower = ts.tril(ts.from_dense(np.ones((6, 6))), -1).with_values(None)
    counts = ts.spgemm(lower, lower, mask=lower)
    assert (counts.sum(), counts.dtype) == (20, np.float32)
    assert ts.spgemm(lower[:0], lower, top_k=1).shape == (0, 6)


def test_the_whole_product_is_never_held():
    A = ts.from_dense(np.random.default_rng(0).random((4000, 2)))
    ts.spgemm(A[:2], A.T, top_k=2)
    tracemalloc.start()
    try:
        assert ts.spgemm(A, A.T, top_k=2).nnz == 8000
        assert tracemalloc.get_traced_memory()[1] < 4000**2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("backend", ["cpu", "portable"])
@pytest.mark.parametrize("factor", [1, 10**7])
def test_gradients_reach_both_sides_through_the_kept_entries(backend, factor):
    torch = pytest.importorskip("torch")
    A, B = pair(3, (5, 4), "duplicates")[0], spread(pair(4, (4, 6), "csr")[0], factor)
    a, b = (
        torch.randn(each.nnz, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
        for each in (A, B)
    )
    with ts.use_backend(backend):
        C = pickle.loads(pickle.dumps(ts.spgemm(A.with_values(a), B.with_values(b), top_k=2)))
        assert_same(
            C.values,
            [cell[2] for cell in reference(A.with_values(a.detach().numpy()), B.with_values(b.detach().numpy()), 2)],
        )
        if factor == 1:  # The gradient of the right side indexes its columns.
            assert torch.autograd.gradcheck(
                lambda a, b: ts.spgemm(A.with_values(a), B.with_values(b), top_k=2).values, (a, b)
            )
        assert torch.autograd.gradcheck(lambda a: ts.spgemm(A.with_values(a), B, threshold=0.1).values, a)


def test_an_entry_that_is_left_out_passes_no_infinity():
    torch = pytest.importorskip("torch")
    a = torch.ones(1, requires_grad=True)
    ts.spgemm(ts.from_coo([0], [0], a), ts.from_dense([[2, -np.inf]]), top_k=1).sum().backward()
    assert a.grad.tolist() == [2]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"top_k": -1}, ValueError, "top_k must be at least 0"),
        ({"top_k": 1.5}, TypeError, "top_k must be an integer"),
        ({"threshold": np.nan}, ValueError, "threshold must be a real number"),
        ({"mask": ts.eye(3)}, ValueError, "mask must have the product's shape"),
        ({"mask": np.eye(2)}, TypeError, "mask must be a SparseMatrix"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        ts.spgemm(ts.eye(2), ts.eye(2), **options)


def test_complex_values_take_a_mask_alone():
    A = scipy.sparse.csr_array([[1j, 2], [3, 0]])
    assert cells_of(ts.spgemm(A, A, mask=ts.eye(2))) == [(0, 0, 5), (1, 1, 6)]
    with pytest.raises(TypeError, match="need real values"):
        ts.spgemm(A, A, top_k=1)


@pytest.mark.parametrize(
    ("dtype", "left", "right", "options", "expected"),
    [
        ("int8", [[100, 1]], [[2, 0], [0, 1]], {"threshold": 0}, [(0, 1, 1)]),
        ("int8", [[100, 1]], [[2, 0], [0, 1]], {"top_k": 2}, [(0, 0, -56), (0, 1, 1)]),
        ("uint8", [[130, 9]], [[2, 0], [0, 1]], {"top_k": 1}, [(0, 1, 9)]),
        ("bool", [[1, 1]], [[1, 1], [0, 1]], {"threshold": 1}, []),
        ("bool", [[1, 1]], [[1, 1], [0, 1]], {"top_k": 1}, [(0, 0, True)]),
        ("uint64", [[2**63 + 5, 1]], [[1, 0], [0, 1]], {"top_k": 1}, [(0, 0, 2**63 + 5)]),
        ("uint64", [[2**63 + 5, 1]], [[1, 0], [0, 1]], {"threshold": 1}, [(0, 0, 2**63 + 5)]),
        ("uint64", [[2**63 + 5, 1]], [[1, 0], [0, 1]], {"threshold": -1}, [(0, 0, 2**63 + 5), (0, 1, 1)]),
    ],
)
def test_integers_are_chosen_by_the_values_that_they_have_in_the_result(dtype, left, right, options, expected):
    A, B = (ts.from_dense(np.array(each, dtype)) for each in (left, right))
    assert cells_of(ts.spgemm(A, B, **options)) == expected


@pytest.mark.parametrize("options", [{"top_k": 3}, {"threshold": 0}, {"threshold": -1.5}, {"top_k": 2, "threshold": 1}])
def test_sums_that_cancel_compete_with_negative_ones(options):
    rng = np.random.default_rng(0)
    A = ts.from_dense(rng.integers(0, 2, (40, 6)).astype(float))
    B = ts.from_dense(rng.choice([-2.0, -1, -1, 0, 1], (6, 30)))
    assert cells_of(ts.spgemm(A, B, **options)) == reference(A, B, **options)
