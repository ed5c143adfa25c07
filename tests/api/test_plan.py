import copy
import dataclasses
import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg as solvers
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_product

import tilesparse as ts


@pytest.mark.parametrize("strategy", ["rows", "tiles", "hybrid", "auto"])
def test_stats_account_for_every_entry(entries, strategy):
    A = entries.matrix()
    P = ts.plan(A, 3, strategy=strategy, reorder=False)
    stats = P.stats
    assert (P.matrix, P.shape, P.nnz) == (A, A.shape, stats.tile_nnz + stats.row_nnz)
    assert dataclasses.is_dataclass(stats)
    assert stats.strategy in ({"rows", "tiles", "hybrid"} if strategy == "auto" else {strategy})
    assert stats.tile_nnz == {"rows": 0, "tiles": A.nnz}.get(strategy, stats.tile_nnz)
    assert (0 < stats.tile_density <= 1) if stats.tile_nnz else stats.tile_density == 0
    assert (stats.reordered, stats.tuned, stats.width, stats.dtype) == (False, False, 3, "float64")
    assert min(stats.nbytes, stats.seconds) > 0


def test_a_plan_that_was_told_to_reorder_says_so(entries):
    assert ts.plan(entries.matrix(), reorder=True).stats.reordered


def test_the_transpose_has_tiles_of_its_own_and_transposes_back(entries, rng):
    P = ts.plan(entries.matrix(), strategy="tiles", reorder=True)
    X, Y = rng.normal(size=(9, 3)), rng.normal(size=(13, 3))
    assert (type(P.T), P.T.shape, P.T.stats.tile_nnz) == (ts.Plan, (9, 13), P.nnz)
    assert_product(P.T @ Y, entries.T, Y)
    assert_product(ts.plan(entries.matrix().T, strategy="tiles") @ Y, entries.T, Y)
    assert_array_equal(P.T.T @ X, P @ X)


def test_new_values_are_in_entry_order_and_need_no_new_analysis(entries, rng):
    P = ts.plan(entries.matrix(), strategy="tiles", reorder=True)
    X, Y, values = rng.normal(size=(9, 3)), rng.normal(size=(13, 3)), rng.normal(size=P.nnz)
    Q = P.with_values(values)
    assert (Q.stats, Q.T.stats) == (P.stats, P.T.stats)  # Down to the seconds.
    assert_product(Q @ X, entries.holding(values), X)
    assert_product(P.T.with_values(values) @ Y, entries.holding(values).T, Y)
    assert_product(P.with_values(None) @ X, entries.holding(None), X)
    assert_product(P @ X, entries, X)


def test_a_plan_has_the_type_of_its_values_or_else_the_planned_one(entries):
    P = ts.plan(entries.holding(None).matrix(), dtype="float64")
    assert [Q.dtype.name for Q in (P, P.with_values(entries.values.astype("f4")), P.T)] == [
        "float64",
        "float32",
        "float64",
    ]


def test_a_plan_for_one_width_and_type_serves_any_other(entries, rng):
    P, X = ts.plan(entries.matrix(), 602, dtype=np.float16, strategy="tiles", precision="tf32"), rng.normal(size=(9, 3))
    assert (P @ X).dtype == np.float64
    assert_product(P @ X, entries, X)


@pytest.mark.parametrize("trailing", [(), (1,), (3,), (3, 2)])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ">f8", "int64", "complex128"])
def test_later_products_are_like_the_first_whatever_came_between(entries, rng, trailing, dtype):
    P, X = ts.plan(entries.matrix(), 3), (10 * rng.normal(size=(9, *trailing))).astype(dtype)
    first = P @ X
    for other in (np.ones(9), np.ones((9, 3)), np.ones((9, 3), np.float32)):
        P.T @ (P @ other)
    assert_array_equal(P @ X, first, strict=True)
    assert_allclose(first, np.tensordot(entries.dense(), X, 1), atol=1e-9)


@pytest.mark.parametrize("shape", [(), (8,), (13, 3), (3, 9)])
def test_a_plan_that_has_been_used_still_refuses_a_wrong_shape(entries, shape):
    P = ts.plan(entries.matrix(), 3)
    for right in (np.ones(9), np.ones((9, 3))):
        P.T @ (P @ right)
    with pytest.raises(ValueError, match=r"X must have shape \(9, ...\)"):
        P @ np.ones(shape)


def test_a_plan_that_has_been_used_still_records_gradients_and_follows_autocast(entries):
    torch = pytest.importorskip("torch")
    P, X = ts.plan(entries.holding(None).matrix(), 3), torch.ones(9, 3)
    assert torch.equal(P @ X, P @ X)
    with torch.autocast("cpu", torch.bfloat16):
        assert (P @ X).dtype == torch.bfloat16
    (P @ X.requires_grad_()).sum().backward()
    assert X.grad[:, 0].tolist() == entries.holding(None).dense().sum(0).tolist()


@pytest.mark.parametrize("strategy", ["rows", "tiles", "hybrid", "auto"])
def test_a_tuned_plan_keeps_to_its_strategy_and_is_right(make_entries, rng, strategy):
    entries, X = make_entries(300, 200, 6000, np.float32), rng.random((200, 41), np.float32)
    P = ts.plan(entries.matrix(), 41, strategy=strategy, tune=True)
    assert P.stats.tuned
    assert P.stats.tile_nnz == {"rows": 0, "tiles": P.nnz}.get(strategy, P.stats.tile_nnz)
    assert_product(P @ X, entries, X)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 3)])
def test_there_may_be_nothing_to_tune(shape):
    P = ts.plan(ts.from_coo([], [], shape=shape), 1, tune=True, reorder=True, strategy="hybrid")
    assert (P @ np.ones(shape[1])).tolist() == [0] * shape[0]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda P: pickle.loads(pickle.dumps(P))])
def test_a_copy_of_a_plan_is_the_same_plan(entries, rng, duplicate):
    P, X = ts.plan(entries.matrix(), strategy="tiles", reorder=True), rng.normal(size=(9, 3))
    assert duplicate(P).stats == P.stats
    assert_array_equal(duplicate(P) @ X, P @ X)
    assert_array_equal(duplicate(P.T) @ (P @ X), P.T @ (P @ X))


@pytest.fixture
def stiff():
    """A symmetric positive definite matrix, and its plan."""
    dense = scipy.sparse.diags([-1.0, np.linspace(3, 9, 40), -1.0], [-1, 0, 1], (40, 40)).toarray()
    return dense, ts.plan(scipy.sparse.csr_array(dense), 1, strategy="tiles", reorder=True)


@pytest.mark.parametrize("solve", [solvers.cg, solvers.gmres, solvers.bicg, solvers.minres])
def test_scipy_solves_a_system_with_a_plan(stiff, solve):
    dense, P = stiff
    x, failure = solve(P, np.ones(40), rtol=1e-10)
    assert not failure
    assert_allclose(dense @ x, 1, rtol=1e-6)


def test_scipy_finds_eigenvalues_with_a_plan(stiff):
    dense, P = stiff
    assert_allclose(solvers.eigsh(P, 3, v0=np.ones(40))[0], np.linalg.eigvalsh(dense)[-3:])


@pytest.mark.parametrize("unit", [1, 1 + 2j])
def test_scipy_finds_singular_values_and_least_squares_with_a_rectangular_plan(entries, rng, unit):
    dense, P, b = entries.dense() * unit, ts.plan(unit * entries.matrix(), 1, strategy="tiles"), rng.normal(size=13)
    assert_allclose(solvers.svds(P, 2, v0=np.ones(9))[1][::-1], np.linalg.svd(dense)[1][:2])
    x = solvers.lsqr(P, b, atol=1e-13, btol=1e-13, iter_lim=100)[0]
    assert_allclose(x, np.linalg.lstsq(dense, b, rcond=None)[0], atol=1e-8)


def test_a_plan_composes_like_any_linear_operator(entries, rng):
    dense, P, x = entries.dense() * 1j, ts.plan(1j * entries.matrix()), rng.normal(size=9)
    assert solvers.aslinearoperator(P) is P
    assert_allclose((P.H @ P) @ x, dense.conj().T @ dense @ x)
    assert_allclose([(2 * P + P) @ x / 3, P.matvec(x), P.dot(x), P.matmat(x[:, None])[:, 0]], [dense @ x] * 4)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"width": 0}, ValueError, "width must be from 1 .*got 0"),
        ({"width": 1.5}, TypeError, "width must be an integer, got 1.5"),
        ({"width": True}, TypeError, "width must be an integer, got True"),
        ({"dtype": str}, TypeError, "dtype must be a numeric type"),
        ({"device": "cuda:99"}, ValueError, "device 'cuda:99'.* is not available"),
        ({"strategy": "fast"}, ValueError, "strategy must be one of.*'tiles'.*got 'fast'"),
        ({"reorder": "yes"}, ValueError, "reorder must be one of.*got 'yes'"),
        ({"tune": "yes"}, ValueError, "tune must be one of.*got 'yes'"),
        ({"precision": "bf16"}, ValueError, "precision must be one of.*got 'bf16'"),
        ({"width": 2**31 - 1, "tune": True}, ValueError, "cannot fit"),
    ],
)
def test_a_bad_option_is_refused_by_name(options, error, message):
    with pytest.raises(error, match=message):
        ts.plan(ts.from_coo([0], [10**4]), **options)


def test_a_scaled_plan_is_a_plan_that_scales_the_products():
    x = np.array([1.0, 2.0])
    unsigned, pattern = ts.plan(ts.from_coo([0], [1], np.uint8([200]))), ts.plan(ts.from_coo([0], [1]), dtype="float64")
    scaled = [2 * unsigned, unsigned * 2, -unsigned, unsigned / 8, 0.1 * pattern]
    assert [type(P) for P in scaled] == [ts.Plan] * 5
    assert [(P @ x).item() for P in scaled] == [800, 800, -400, 50, 0.2]
    assert ((pattern - unsigned) @ x).item() == -398
