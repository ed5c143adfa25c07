"""Indexing, arithmetic, statistics and stacking have SciPy's meaning, in every framework and with gradients."""

import contextlib
import operator
import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from everyday import LAYOUTS, assert_same, dense, pair

import tilesparse as ts

SEEDS = range(21)
FUNCTIONS = (
    "sqrt log1p expm1 sign floor ceil rint trunc sin tan arcsin arctan sinh tanh arcsinh arctanh deg2rad rad2deg conj"
)


@pytest.fixture(params=["numpy", "torch", "portable", pytest.param("mindspore", marks=pytest.mark.mindspore)])
def framework(request):
    name = "torch" if request.param == "portable" else request.param
    pytest.importorskip(name)
    with ts.use_backend("portable") if request.param == "portable" else contextlib.nullcontext():
        yield name


@pytest.fixture
def pairs(framework):
    def make(seed, *args, **options):
        A, S = pair(seed, *args, **options)
        return A.to("cpu", framework=framework), S

    return make


@pytest.fixture
def seeds(framework):
    return SEEDS if framework == "numpy" else SEEDS[:7]


def keys_for(rng, size):
    """Ways to choose along an axis that keep it."""
    ids = rng.integers(-size, size, 5) if size else np.zeros(0, int)
    slices = [slice(None), slice(1, -1), slice(None, None, -2), slice(3, 2), slice(2, 99)]
    return [*slices, ids, rng.permutation(size)[:4].tolist(), rng.random(size) < 0.5]


def test_hand_worked_indexing():
    A = ts.from_coo([0, 0, 1, 0], [0, 2, 1, 2], [1.0, 2.0, 3.0, 4.0]).with_labels(rows=["a", "b"], cols=["x", "y", "z"])
    assert (A[0, 2], A[-1, -2], A[1, 0]) == (6, 3, 0)
    assert (A[1].shape, A[:, 2].toarray().tolist(), A[..., [2, 2]].toarray().tolist()) == (
        (1, 3),
        [[6], [0]],
        [[6, 6], [0, 0]],
    )
    assert (A[[0, 1], [2, 2]].tolist(), A[A > 2].tolist(), A[0, [0, 1]].tolist()) == ([6, 0], [6, 3], [1, 0])
    assert (A[::-1, 1:].row_labels.tolist(), A.T[[2, 0]].row_labels.tolist()) == (["b", "a"], ["z", "x"])
    assert [row.nnz for row in A] == [3, 1]


def test_rows_and_columns_by_slices_ids_and_masks(pairs, seeds, framework):
    for seed in seeds:
        (A, S), rng = pairs(seed), np.random.default_rng(seed)
        cells, (rows, cols) = S.toarray(), (keys_for(rng, size) for size in S.shape)
        for row in rows:
            assert_same(A[row], cells[row])
            for col in cols if framework == "numpy" else cols[1::2]:
                key = (row, col) if slice in (type(row), type(col)) else np.ix_(np.asarray(row), np.asarray(col))
                assert_same(A[key], cells[row][:, col])
        assert type(A[:, 1:].values) is type(A.values)


def test_cells_by_pairs_and_masks(pairs, seeds):
    for seed in seeds:
        (A, S), rng = pairs(seed, (6, 8), dtype=("float64", "int32")[seed % 2]), np.random.default_rng(seed)
        cells, row, col = S.toarray(), rng.integers(-6, 6, (3, 4)), rng.integers(-8, 8, (3, 4))
        for key in (
            (row[0], col[0]),
            (row, col),
            (row, col[0]),
            (2, col[0]),
            (3, 4),
            cells > 0,
            (row[0, :0], col[0, :0]),
        ):
            assert_same(A[key], cells[key])
        assert_same(A[S != 0], cells[cells != 0])


@pytest.mark.parametrize(
    "key",
    [2, -3, (0, 3), ([0, 2], 0), (0, 0, 0), 0.5, [0.5], "a", None, [True], ([0, 1], [0, 1, 2]), np.ones((2, 2), bool)],
)
def test_a_bad_index_raises_index_error(key):
    with pytest.raises(IndexError):
        ts.from_coo([0, 1], [0, 2])[key]


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "bool"])
def test_two_matrices_cell_by_cell(pairs, seeds, dtype):
    for seed in seeds:
        A, S = pairs(seed, dtype=dtype, has_specials=dtype == "float32")
        B, T = pairs(seed + 100, S.shape, dtype=dtype)
        assert_same(A + B, S + T)
        assert_same(A - T, S.astype("int64") - T if dtype == "bool" else S - T)
        for name in ("multiply", "maximum", "minimum", "__ne__", "__lt__", "__gt__"):
            found, expected = getattr(A, name)(B), getattr(S, name)(T)
            if name in ("maximum", "minimum"):  # SciPy loses a NaN on one side.
                expected = scipy.sparse.csr_array(getattr(np, name)(S.toarray(), T.toarray()))
            assert_same(found, expected)
            assert found.nnz == expected.nnz


def test_long_rows_are_merged_and_filtered_by_several_threads(threads):
    threads(3)
    S = scipy.sparse.random_array((600, 600), density=0.5, rng=0, format="csr")
    A = ts.asmatrix(S)
    assert_same(A + A.T, S + S.T)
    assert_same(A.multiply(A.T), S * S.T)
    assert_same(ts.hstack([ts.triu(A), A > 0.5]), scipy.sparse.hstack([scipy.sparse.triu(S), S > 0.5]))
    assert_same(A.argmin(axis=0), S.toarray().argmin(axis=0))
    unsorted = ts.from_csr(S.indptr, np.append(S.indices[:-2], S.indices[-1:-3:-1]), shape=S.shape)
    assert ts.sort(unsorted).matrix.coo().col.tolist() == S.indices.tolist()


def test_multiply_broadcasts(pairs, seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        for own, other in (
            ((4, 5), (5,)),
            ((4, 5), (4, 1)),
            ((4, 5), (4, 5)),
            ((1, 5), (4, 5)),
            ((4, 1), (1, 5)),
            ((4, 5), (1, 1)),
        ):
            (A, S), factor = pairs(seed, own), rng.integers(-2, 3, other).astype(float)
            assert_same(A.multiply(factor), S.toarray() * factor)
            assert_same(A.multiply(scipy.sparse.csr_array(np.atleast_2d(factor))), S.toarray() * factor)
        assert_same(A.multiply(2), 2 * S)
    with pytest.raises(ValueError, match="inconsistent shapes"):
        A.multiply(np.ones(3))


def test_functions_of_each_cell_sum_duplicates_first(pairs):
    A, S = pairs(2, (6, 6), "duplicates")
    A, cells = A / 16, S.toarray() / 16
    with np.errstate(all="ignore"):
        for name in FUNCTIONS.split():
            assert_same(getattr(A, name)(), getattr(np, name)(cells))
    assert_same(abs(A), abs(cells))
    assert_same(A.power(3, "float32"), cells.astype("float32") ** 3)
    assert_same(A.maximum(-0.1).minimum(0.1), cells.clip(-0.1, 0.1))
    assert_same(A > 0.1, cells > 0.1)
    assert_same(A.real - A.imag, cells)
    with pytest.raises(NotImplementedError, match="other than 0"):
        A.power(0)
    with pytest.raises(ValueError, match="not 0 in empty cells"):
        A.maximum(1)


def test_complex_values():
    A = ts.from_coo([0, 0, 1], [1, 1, 0], [3, 4j, -2j])
    assert (abs(A).values.tolist(), A.real.values.tolist(), A.imag.values.tolist()) == ([5, 2], [3, 0, 0], [0, 4, -2])
    assert A.multiply(A.T.conj()).toarray().tolist() == [[0, -8 + 6j], [-8 - 6j, 0]]
    assert A.mean() == 0.75 + 0.5j


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool"])
def test_statistics_count_empty_cells_as_zeros(pairs, seeds, dtype):
    for seed in seeds:
        A, S = pairs(seed, dtype=dtype, has_specials=dtype == "float32" and seed % 2)
        cells = S.toarray()
        for axis in (None, 0, -1):
            assert_same(A.count_nonzero(axis), np.count_nonzero(cells, axis))
            if cells.size:
                with np.errstate(invalid="ignore"):
                    for name in ("max", "min", "argmax", "argmin", *["mean"] * (dtype != "bool")):
                        assert_same(getattr(A, name)(axis), getattr(cells, name)(axis))
        assert [dense(each).tolist() for each in A.nonzero()] == [each.tolist() for each in cells.nonzero()]


def test_extremes_by_hand():
    A = ts.from_coo([0, 0, 2], [1, 2, 0], np.array([2**63 + 1, 2**63, 7], np.uint64))
    assert (A.max(), A.min(1, explicit=True).tolist(), A.argmin(explicit=True)) == (2**63 + 1, [2**63, 0, 7], 6)
    assert ts.from_coo([0, 0], [1, 1]).max(axis=1).tolist() == [2]
    with pytest.raises(ValueError, match="no cells"):
        ts.eye(3, 0).max(axis=1)
    with pytest.raises(ValueError, match="axis"):
        A.mean(axis=2)


def test_triangles_and_zeros(pairs, seeds):
    for seed in seeds:
        A, S = pairs(seed)
        for k in (-2, 0, 1, 2**40):
            assert_same(ts.triu(A, k), np.triu(S.toarray(), min(k, 99)))
            assert_same(ts.tril(A, k), np.tril(S.toarray(), min(k, 99)))
        assert_same(kept := A.eliminate_zeros(), S)
        assert kept.nnz == np.count_nonzero(dense(A.values))


def test_stacking(pairs, seeds):
    for seed in seeds:
        (A, S), (B, T) = pairs(seed), pairs(seed + 7, dtype="float32", layout=LAYOUTS[seed // 3 % 3])
        for name in ("hstack", "vstack"):
            found = getattr(ts, name)([A, T, B.with_values(None)])
            assert_same(found, getattr(np, name)([S.toarray(), T.toarray(), dense(B.with_values(None))]))
    named = ts.eye(2).with_labels(["a", "b"])
    assert (ts.hstack([named, named]).col_labels.tolist(), ts.vstack([named, ts.eye(2)]).row_labels) == (
        list("abab"),
        None,
    )
    with pytest.raises(ValueError, match=r"matrices\[1\] must have 2 rows"):
        ts.hstack([named, ts.eye(3)])
    with pytest.raises(ValueError, match="same labels"):
        ts.vstack([named, named.with_labels(["b", "a"])])


def test_simple_matrices(pairs, seeds):
    for seed in seeds:
        A, S = pairs(seed, has_specials=True)
        assert_same(made := ts.from_dense(A.toarray()), S)
        assert (made.nnz, type(made.values)) == (np.count_nonzero(S.toarray()), type(A.values))
    for arguments in ((3,), (2, 4, 1), (4, 2, -3), (2, 2, 2)):
        assert_same(ts.eye(*arguments), np.eye(*arguments))
    assert_same(ts.diags([1, 2], -1), np.diag([1, 2], -1))
    given = [[1.0, 2, 3], [4], 5], [0, 2, -1], (3, 4)
    assert_same(ts.diags(*given), scipy.sparse.diags_array(given[0], offsets=given[1], shape=given[2]))
    for wrong in (([[1, 2]], [0], (3, 3)), ([1, 2], [0, 0], (3, 3)), ([1], [5], (3, 3))):
        with pytest.raises(ValueError, match="offset"):
            ts.diags(*wrong)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_conversions_are_canonical_and_share_nothing(pairs, seeds, layout):
    for seed in seeds:
        A, S = pairs(seed)
        found, expected = getattr(A, f"to{layout}")(), S.asformat(layout)
        assert (found.format, found.data.tolist()) == (layout, expected.data.tolist())
        assert_same(found, S)
        found.data[:] = 9
        for ids in found.coords if layout == "coo" else (found.indices, found.indptr):
            ids[:] = 0
        assert_same(A, S)


OPERATIONS = {
    "rows": lambda A: A[1:3],
    "outer": lambda A: A[[[3], [0], [3]], [1, 1, 2]],
    "pairs": lambda A: A[[0, 1, 2, 3], [1, 1, 0, 3]],
    "sum": lambda A: A - 2 * A.T,
    "product": lambda A: A.multiply(A.T),
    "broadcast": lambda A: A.multiply(A.sum(axis=0)).multiply(A[:, :1]),
    "maximum": lambda A: A.maximum(A.T * 0.5),
    "functions": lambda A: abs(A).sqrt().power(3).tanh(),
    "max": lambda A: A.max(axis=0) + A.min(axis=1) + A.mean(axis=1) + A.max(),
    "triangle": lambda A: ts.triu(A.T).eliminate_zeros(),
    "stacks": lambda A: ts.vstack([ts.hstack([A, ts.eye(4)]), ts.hstack([A.T, A])]),
    "dense": lambda A: ts.from_dense(A.toarray()) + ts.diags(A.sum(axis=1)),
}


@pytest.mark.parametrize("backend", ["cpu", "portable"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_gradients_reach_the_values(name, backend):
    torch = pytest.importorskip("torch")
    values = torch.tensor([0.7, -1.3, 0.4, 2.1, -0.6, 1.7, 0.9], dtype=torch.float64, requires_grad=True)

    def run(values):
        result = OPERATIONS[name](ts.from_coo([2, 0, 1, 0, 3, 1, 2], [0, 1, 0, 1, 3, 2, 1], values))
        return result.toarray() if isinstance(result, ts.SparseMatrix) else result

    with ts.use_backend(backend):
        assert torch.autograd.gradcheck(run, values)
        assert_same(run(values), run(values.detach().numpy()))


@pytest.mark.parametrize("name", ["rows", "outer", "sum", "product", "maximum", "functions", "triangle", "stacks"])
def test_a_derived_matrix_follows_its_parameter_also_in_a_pickle(name):
    torch = pytest.importorskip("torch")
    weight = torch.nn.Parameter(torch.arange(1.0, 8.0))
    A = ts.from_coo([2, 0, 1, 0, 3, 1, 2], [0, 1, 0, 1, 3, 2, 1], weight)
    weight, derived = pickle.loads(pickle.dumps((weight, OPERATIONS[name](A))))
    with torch.no_grad():
        weight -= 4.5
    assert_same(derived, OPERATIONS[name](A.with_values(weight.detach())))


@pytest.mark.parametrize("kind", ["float64", "float32", "int64", "pattern", "complex128"])
def test_scipys_solvers_take_any_matrix(kind):
    A = ts.diags([1, 1, 1], [-1, 0, 1], (12, 12)) + 3 * ts.eye(12)
    A = ts.from_coo(*(np.repeat(ids, A.values.astype(int)) for ids in A.coo())) if kind == "pattern" else A.astype(kind)
    linalg, spectrum, b = scipy.sparse.linalg, 4 + 2 * np.cos(np.pi * np.arange(1, 13) / 13), np.arange(12.0)
    assert_same(linalg.svds(A, 2, rng=0)[1], spectrum[1::-1], has_type=False)
    assert_same(np.sort(linalg.eigsh(A, 2, return_eigenvectors=False)), spectrum[1::-1], has_type=False)
    for solve in (linalg.cg, linalg.gmres, linalg.lsqr):
        np.testing.assert_allclose(A @ solve(A, b)[0], b, atol=1e-3)


def test_pytorchs_functions_for_products():
    torch = pytest.importorskip("torch")
    A, X = ts.from_coo([0, 1], [1, 1], [2.0, 3.0]), torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    assert (torch.sparse.mm(A, X).tolist(), torch.mm(X, A).tolist()) == ([[6, 8], [9, 12]], [[0, 8], [0, 18]])
    assert torch.autograd.grad(torch.sparse.mm(ts.plan(A), X).sum(), X)[0].tolist() == [[0, 0], [5, 5]]


def test_comparing_with_a_number_keeps_scipys_meaning(pairs):
    A, S = pairs(2, (5, 5), "duplicates", has_specials=True)
    for relation, number in ((operator.ne, 0), (operator.gt, 1), (operator.eq, 1), (operator.le, -1)):
        assert_same(relation(A, number), relation(S.toarray(), number))


def test_duplicates_are_summed_before_they_are_multiplied():
    def twice(values):
        return ts.from_coo([0, 0], [0, 0], values)

    assert twice(None).multiply(np.array([[True]])).toarray().tolist() == [[2]]
    assert twice([True, True]).multiply([[3.0]]).toarray().tolist() == [[3]]
    assert twice([2.0, -1]).multiply(np.inf).toarray().tolist() == [[np.inf]]
    assert twice([True, True]).mean() == 1
    assert twice([True, True]).multiply(True).dtype == twice([True, True]).conj().dtype == bool


def test_a_diagonal_is_copied_beside_a_live_one():
    upper = np.ones(2)
    A = ts.diags([pytest.importorskip("torch").ones(3, requires_grad=True), upper], [0, 1])
    upper[:] = 7
    assert A.values.tolist() == [1] * 5


def test_python_sums_matrices():
    A = ts.from_coo([0, 1], [1, 0], [2.0, 3.0])
    assert sum([A, A.copy(), A.dot(A)]).toarray().tolist() == [[6, 4], [6, 6]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_rows_and_large_matrices_take_the_kernels_wider_paths(dtype, monkeypatch):
    monkeypatch.setattr("tilesparse.backends.cpu.structure.extremes._SHARED", 1 << 15)
    rng = np.random.default_rng(0)
    cells = [rng.normal(-3, 2, (700, 500)) * (rng.random((700, 500)) < rng.random((700, 1)) ** 3 + 0.001) for _ in "AB"]
    cells[0][5], cells[0][9, 300:] = -1 - rng.random(500), np.nan
    X, Y = (each.astype(dtype) for each in cells)
    A, B = ts.from_dense(X), ts.from_dense(Y)
    for found, expected in [
        (A + B, X + Y),
        (B != A, Y != X),
        (A[:, 37:411], X[:, 37:411]),
        (ts.triu(A, -3), np.triu(X, -3)),
        (ts.vstack([A, B, A]), np.vstack([X, Y, X])),
        (ts.hstack([A, B]), np.hstack([X, Y])),
    ]:
        np.testing.assert_array_equal(found.toarray(), expected)
    for axis in (None, 0, 1):
        for matrix, array in ((A, X), (B, Y), (-abs(B), -abs(Y))):
            np.testing.assert_array_equal(matrix.max(axis), array.max(axis))
            np.testing.assert_array_equal(matrix.min(axis), array.min(axis))
