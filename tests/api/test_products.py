from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_product

import tilesparse as ts


@pytest.fixture(params=["matrix", "tiles"])
def prepare(request):
    return lambda A: A if request.param == "matrix" else ts.plan(A, strategy="tiles", reorder=True)


def misaligned(X):
    moved = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    moved[...] = X
    return moved


VIEWS = {
    "columns": lambda X: np.repeat(X, 2, axis=-1)[..., ::2],
    "reversed": lambda X: np.flip(np.flip(X).copy()),
    "fortran": np.asfortranarray,
    "misaligned": misaligned,
    "byte-swapped": lambda X: X.astype(X.dtype.newbyteorder()),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shape", [(9,), (9, 3), (9, 1, 3)])
def test_any_layout_gives_the_bits_that_a_copy_gives(entries, rng, prepare, view, shape):
    A, X = prepare(entries.matrix()), rng.normal(size=shape)
    assert_array_equal(A @ VIEWS[view](X), A @ X, strict=True)


def test_an_expanded_scalar_a_column_and_a_list_are_operands(entries, rng, prepare):
    A, X = prepare(entries.matrix()), rng.normal(size=(9, 3))
    for given in (np.broadcast_to(2.0, (9, 3)), X[:, 1], X[:, 1:2], X.tolist()):
        assert_product(A @ given, entries, given)


def test_a_read_only_memory_map_is_an_operand(entries, rng, prepare, tmp_path):
    np.save(tmp_path / "X.npy", X := rng.normal(size=(9, 3)))
    Y = prepare(entries.matrix()) @ np.load(tmp_path / "X.npy", mmap_mode="r")
    assert (type(Y), Y.flags.writeable) == (np.ndarray, True)
    assert_product(Y, entries, X)


def test_the_operand_is_left_as_it_was(entries, rng, prepare):
    X = rng.normal(size=(9, 3))
    before = X.copy()
    prepare(entries.matrix()) @ X
    assert X.flags.writeable
    assert_array_equal(X, before)


def test_large_results_that_are_alive_together_share_no_memory():
    A, X = ts.from_coo(np.arange(50_000), np.zeros(50_000, int)), np.ones((1, 3))
    kept = [(A @ (k * X))[-1] for k in range(12)]
    ts.release_memory()
    assert [row.tolist() for row in kept] == [[k] * 3 for k in range(12)]


@pytest.mark.parametrize("trailing", [(), (1,), (3, 1), (1, 3, 1), (0,), (2, 0, 3)])
def test_other_axes_are_kept_on_either_side(entries, rng, prepare, trailing):
    A, X, Z = prepare(entries.matrix()), rng.normal(size=(9, *trailing)), rng.normal(size=(*trailing, 13))
    assert_product(ts.spmm(A, X), entries, X)
    assert (Z @ A).shape == (*trailing, 9)
    assert_allclose(Z @ A, Z @ entries.dense(), atol=1e-12)


def test_shapes_at_the_edges(prepare):
    assert (np.ones(2) @ prepare(ts.from_coo([], [], shape=(2, 5)))).tolist() == [0] * 5
    assert (prepare(ts.from_coo([], [], shape=(0, 5))) @ np.ones((5, 3))).shape == (0, 3)
    assert (prepare(ts.from_coo([], [], shape=(2, 0))) @ np.ones((0, 3))).tolist() == [[0] * 3] * 2
    assert (prepare(ts.from_coo([1], [1], [1j])) @ np.ones((2, 0))).shape == (2, 0)


TYPES = ["bool", "int8", "uint8", "int32", "int64", "uint64", "float32", "float64", "complex64", "complex128"]


@pytest.mark.parametrize("of_x", TYPES)
@pytest.mark.parametrize("of_values", TYPES)
def test_types_promote_as_in_scipy(rng, of_values, of_x):
    def numbers(shape, dtype):
        real, imaginary = rng.integers(0 if dtype[0] in "bu" else -100, 2 if dtype == "bool" else 100, (2, *shape))
        return (real + 1j * imaginary if dtype[0] == "c" else real).astype(dtype)

    foreign, X = scipy.sparse.csr_array(numbers((5, 6), of_values)), numbers((6, 1), of_x)
    assert_array_equal(ts.asmatrix(foreign) @ X, foreign @ X, strict=True)


@pytest.mark.parametrize("dtype", [*TYPES, "float16", "bfloat16"])
def test_a_pattern_promotes_nothing_but_narrow_integers(dtype):
    Y = ts.from_coo([0, 0], [0, 1]) @ np.array([1, 0]).astype(dtype)
    assert (Y.dtype.name, Y.item()) == ({"int8": "int64", "int32": "int64", "uint8": "uint64"}.get(dtype, dtype), 1)


@pytest.mark.parametrize(
    ("of_values", "of_x", "result"),
    [
        ("float16", "float16", "float16"),
        ("bfloat16", "bfloat16", "bfloat16"),
        ("float32", "float16", "float32"),
        ("float16", "bfloat16", "float32"),
        ("bfloat16", "float64", "float64"),
    ],
)
def test_half_types_promote_to_what_holds_both(of_values, of_x, result):
    Y = ts.from_coo([0], [0], np.full(1, 3, of_values)) @ np.full(1, 5, of_x)
    assert (Y.dtype.name, Y.item()) == (result, 15)


def test_large_integers_are_exact(prepare):
    assert (prepare(ts.from_coo([0, 0], [0, 1], [2**60 + 1, 1])) @ np.array([3, 1])).tolist() == [3 * 2**60 + 4]
    assert (prepare(ts.from_coo([0], [0], np.array([2**64 - 1], "u8"))) @ np.ones(1, "u8")).tolist() == [2**64 - 1]


def test_256_true_terms_are_true():
    assert (ts.from_coo([0] * 256, [0] * 256) @ np.array([True])).tolist() == [True]


@pytest.mark.parametrize("view", [None, *VIEWS])
@pytest.mark.parametrize(
    ("alpha", "beta"), [(1, 0), (2.5, 0), (1, 1), (-1, 0.5), (0, 2), (Fraction(1, 2), np.float32(3))]
)
def test_out_receives_the_scaled_sum_and_is_returned(entries, rng, prepare, view, alpha, beta):
    X, before = rng.normal(size=(9, 3, 1)), rng.normal(size=(13, 3, 1))
    out = VIEWS.get(view, np.copy)(before.copy())
    assert ts.spmm(prepare(entries.matrix()), X, out=out, alpha=alpha, beta=beta) is out
    assert_allclose(out, float(alpha) * reference.spmm(*entries, X) + beta * before, atol=1e-12)


@pytest.mark.parametrize("alpha", [1, 2])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64"])
def test_out_is_not_read_when_beta_is_zero_even_without_entries(prepare, dtype, alpha):
    out = np.full((2, 1), np.nan, dtype)
    ts.spmm(prepare(ts.from_coo([], [], shape=(2, 2))), np.ones((2, 1), dtype), out=out, alpha=alpha)
    assert out.tolist() == [[0], [0]]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("beta", [0, 2])
def test_out_may_be_a_memory_map_a_numpy_matrix_or_of_a_wider_type(tmp_path, beta):
    for out in (
        np.memmap(tmp_path / "Y", "f8", "w+", shape=(1, 3)),
        np.matrix(np.ones((1, 3))),
        np.ones((1, 3), "c16"),
    ):
        out[...] = 1
        assert ts.spmm(ts.from_coo([0], [0], [2.0]), np.ones((1, 3)), out=out, beta=beta).tolist() == [[2 + beta] * 3]


def test_out_may_be_other_columns_of_the_array_that_holds_x(rng):
    both = rng.normal(size=(2, 6))
    ts.spmm(ts.from_coo([0, 1], [1, 0]), both[:, :3], out=both[:, 3:])
    assert_array_equal(both[:, 3:], both[::-1, :3])


@pytest.mark.parametrize(
    ("dtype", "alpha", "result"),
    [
        ("f2", 2.0, "f2"),
        ("f4", np.float64(2), "f4"),
        ("i1", 2, "i1"),
        ("i1", 2.0, "f8"),
        ("i1", 1.0, "f8"),
        ("f4", 2j, "c8"),
    ],
)
def test_alpha_may_change_the_kind_of_the_result_but_not_its_precision(dtype, alpha, result):
    Y = ts.spmm(ts.from_coo([0], [0], np.ones(1, dtype)), np.full(1, 3, dtype), alpha=alpha)
    assert (Y.dtype, Y.item()) == (result, 3 * alpha)


def test_a_half_result_is_rounded_after_it_is_scaled():
    A = ts.from_coo([0] * 4, [0] * 4)
    assert ts.spmm(A, np.full(1, 60_000, np.float16), alpha=0.25).tolist() == [60_000]


SQUARE = np.ones((2, 3))


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda A: A @ np.ones((3, 2)), ValueError, r"X must have shape \(2, ...\).*got \(3, 2\)"),
        (lambda A: np.ones((2, 3)) @ A, ValueError, r"X must have shape \(..., 2\).*got \(2, 3\)"),
        (lambda A: A @ 2.0, ValueError, r"X must have shape.*got \(\)"),
        (lambda A: A @ None, TypeError, "X must be a dense array of numbers, got NoneType"),
        (lambda A: A @ np.array(["a", "b"]), TypeError, "X must hold numbers.*<U1"),
        (lambda A: A @ np.ones(2, "m8[s]"), TypeError, "X must hold numbers.*timedelta"),
        (lambda A: A @ np.ones(2, ml_dtypes.float8_e5m2), TypeError, "X must hold numbers.*float8"),
        (lambda A: A @ np.ma.ones(2), TypeError, "X must not be a masked array"),
        (lambda A: ts.spmm(A, scipy.sparse.eye(2)), TypeError, "X must be dense"),
        (lambda A: A @ np.broadcast_to(1.0, (2, 10**13)), ValueError, "cannot fit"),
        (lambda A: A @ np.broadcast_to(1, (2, 10**13)), ValueError, "cannot fit"),
        (lambda A: A @ np.broadcast_to(1j, (2, 10**13)), ValueError, "cannot fit"),
        (lambda A: A @ np.broadcast_to(np.ones(2), (2, 10**13, 2)), ValueError, "cannot fit"),
        (lambda A: A.with_values(None) @ np.broadcast_to(np.int8(1), (2, 10**13)), ValueError, "cannot fit"),
        (lambda A: ts.spmm(A, SQUARE, alpha="2"), TypeError, "alpha must be a number, got str"),
        (lambda A: ts.spmm(A, SQUARE, alpha=np.ones(3)), TypeError, "alpha must be a number, got ndarray"),
        (lambda A: ts.spmm(A, SQUARE, beta=1), ValueError, "beta must be 0 when there is no out"),
        (
            lambda A: ts.spmm(A.with_values(np.ones(A.nnz, "u1")), np.ones(2, "u1"), alpha=-1),
            ValueError,
            "alpha must fit in uint8",
        ),
        (lambda A: ts.spmm(A, SQUARE, out=np.ones((3, 2))), ValueError, r"out must have shape \(2, 3\), got \(3, 2\)"),
        (lambda A: ts.spmm(A, SQUARE, out=SQUARE.tolist()), TypeError, "out must be a numpy array.*got list"),
        (lambda A: ts.spmm(A, SQUARE, out=np.ones((2, 3), int)), TypeError, "out must .* float64, got int64"),
        (lambda A: ts.spmm(A, SQUARE, out=SQUARE.copy(), alpha=1j), TypeError, "out must .* complex128, got float64"),
        (lambda A: ts.spmm(A, SQUARE, out=np.broadcast_to(0.0, (2, 3))), ValueError, "out must be writable"),
        (lambda A: ts.spmm(A, SQUARE, out=np.ndarray((2, 3), buffer=np.ones(3), strides=(0, 8))), ValueError, "itself"),
        (lambda A: ts.spmm(A, SQUARE, out=SQUARE), ValueError, "out must not overlap X"),
        (lambda A: ts.spmm(A, SQUARE[:, :2], out=SQUARE[::-1, 1:]), ValueError, "out must not overlap X"),
    ],
)
def test_bad_input_is_refused_by_name(prepare, use, error, message):
    with pytest.raises(error, match=message):
        use(prepare(ts.from_coo([0, 1], [1, 0], [1.0, 2.0])))
