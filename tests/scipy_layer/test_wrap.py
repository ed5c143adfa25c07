"""A wrapped array is SciPy's in all but speed: same results, same classes, same buffers, and no crash."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from everyday import assert_same, pair

import tilesparse as ts
from tilesparse.scipy import wrap

CLASSES = pytest.mark.parametrize("name", ["csr_array", "csc_array", "csr_matrix", "csc_matrix"])


def is_wrapped(matrix):
    return type(matrix).__module__.startswith("tilesparse.scipy")


def sample(name, seed=3, shape=(12, 12), dtype="float64"):
    return getattr(scipy.sparse, name)(pair(seed, shape, dtype=dtype)[1])


@CLASSES
@pytest.mark.parametrize(
    ("own", "other"),
    [("f8", "f8"), ("f4", "f4"), ("i4", "f4"), ("f4", "i8"), ("?", "?"), ("i1", "i8"), ("c16", "f4"), ("g", "f8")],
)
def test_products_are_scipys(name, own, other):
    for seed in range(7):
        S = getattr(scipy.sparse, name)(pair(seed, has_specials=own == "f8")[1].astype(own))
        W, rng, (rows, cols) = wrap(S), np.random.default_rng(seed), S.shape
        for trailing in ((), (1,), (3,), (0,)):
            X, Y = (rng.integers(3, size=(size, *trailing)).astype(other) for size in (cols, rows))
            assert_same(W @ X, S @ X)
            assert_same(W.T.dot(Y[::-1]), S.T.dot(Y[::-1]))
            assert_same(Y.T @ W, Y.T @ S)
        for layout in ("csr", "csc", "coo"):
            T = pair(seed + 1, (cols, rows), dtype=other)[1].asformat(layout)
            for found, expected in ((W @ T, S @ T), (W.__rmatmul__(T), T @ S)):
                assert_same(found, expected)
                assert found.nnz == expected.nnz
            assert is_wrapped(W @ T)
            assert (W @ T).format == S.format


@pytest.mark.parametrize("width", [1, 2, 11, 32, 75])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_large_products_have_the_same_bits_on_any_number_of_threads(width, index_type, threads):
    S = scipy.sparse.random_array((900, 700), density=0.3, rng=0, format="csr", dtype=np.float32)
    S.indices, S.indptr = S.indices[::-1].astype(index_type), S.indptr.astype(index_type)  # unsorted, with duplicates
    for matrix in (S, S.T):
        X, results = np.random.default_rng(0).random((matrix.shape[1], width), np.float32), []
        for count in (1, 2, 5):
            threads(count)
            results.append(wrap(matrix) @ X)
        assert_same(results[0], matrix @ X)
        assert all(np.array_equal(each, results[0]) for each in results)


@CLASSES
def test_it_stays_wrapped(name):
    W = wrap(S := sample(name))
    assert isinstance(W, type(S))
    for derive in (
        lambda M: M.T,
        lambda M: M[2:5],
        lambda M: M[:, [3, 1]],
        lambda M: M.astype("float32"),
        lambda M: M.copy(),
        lambda M: M.tocsc().tocsr(),
        lambda M: M.asformat("csc"),
        lambda M: 2 * M + M.T,
        lambda M: M * M,
        copy.deepcopy,
        lambda M: pickle.loads(pickle.dumps(M)),
    ):
        found, expected = derive(W), derive(S)
        assert is_wrapped(found)
        assert isinstance(found, type(expected))
        assert_same(found, expected)


@CLASSES
def test_edits_are_seen_at_once(name):
    W, x = wrap(S := sample(name)), np.arange(12.0)
    for edit in (lambda: np.negative(S.data, out=S.data), lambda: S.indices.fill(1), lambda: W.data.fill(2)):
        before = W @ x
        edit()
        assert_same(W @ x, S @ x)
        assert not np.array_equal(W @ x, before)


@CLASSES
@pytest.mark.parametrize(
    ("array", "at", "value"),
    [
        ("indices", 5, 12),
        ("indices", 0, -1),
        ("indices", -1, 2**31 - 1),
        ("indptr", 3, 2**30),
        ("indptr", 0, -4),
        ("indptr", -1, 999),
        ("indptr", 7, 0),
    ],
)
def test_an_edit_out_of_range_is_an_error(name, array, at, value):
    W = wrap(sample(name))
    getattr(W, array)[at] = value
    other = W.tocsc if W.format == "csr" else W.tocsr
    uses = [lambda X=X: W @ X for X in (np.ones(12), np.ones((12, 32), "f4"), np.ones(12, complex), [1] * 12, W)]
    for use in (*uses, lambda: np.ones(12) @ W, W.toarray, other):
        with pytest.raises(ValueError, match=r"ind(ices|ptr|ex pointer)"):
            use()


def test_arrays_of_the_wrong_length_are_an_error_and_spare_room_is_not():
    W = wrap(S := sample("csr_array"))
    W.data, W.indices = np.append(S.data, 9), np.append(S.indices, np.int32(-5))
    assert_same(W @ np.ones(12), S @ np.ones(12))
    assert_same(W @ S, S @ S)
    W.data = S.data[:-1]
    with pytest.raises(ValueError, match="as many as data"):
        W @ np.ones(12)


@CLASSES
def test_misuse_raises_what_scipy_does(name):
    W = wrap(S := sample(name))
    for operand in (np.ones(5), np.ones((5, 2)), sample(name, shape=(5, 5)), 2, np.ones((12, 2, 2))):
        with pytest.raises(ValueError) as expected:  # noqa: PT011
            S @ operand
        with pytest.raises(ValueError) as found:  # noqa: PT011
            W @ operand
        assert str(found.value) == str(expected.value)


def test_other_matrices_are_copied_to_csr():
    A, S = pair(3)
    for given in (A, S.tocoo(), scipy.sparse.lil_matrix(S)):
        assert (wrap(given).format, isinstance(wrap(given), scipy.sparse.spmatrix)) == (
            "csr",
            isinstance(given, scipy.sparse.spmatrix),
        )
        assert_same(wrap(given), S)
    assert_same(wrap(S) @ A, S @ S)
    with pytest.raises(TypeError, match="got ndarray"):
        wrap(np.eye(2))


def test_a_product_by_columns_takes_little_more_than_its_result():
    W = wrap(scipy.sparse.random_array((2000, 2000), density=0.25, rng=0, format="csr")).T
    for x in (np.ones(2000), np.ones((2000, 16))):
        W @ x
        ts.release_memory()
        tracemalloc.start()
        try:
            W @ x
            assert (
                tracemalloc.get_traced_memory()[1] < W.indices.nbytes // 3
            )  # A transposed copy takes nine times that.
        finally:
            tracemalloc.stop()


def test_scikit_learn_keeps_it_and_gets_the_same_fits():
    pytest.importorskip("sklearn")
    from sklearn.decomposition import NMF, TruncatedSVD
    from sklearn.linear_model import LogisticRegression
    from sklearn.utils import check_array

    S, y = scipy.sparse.random_array((60, 30), density=0.3, rng=0, format="csr"), np.arange(60) % 3
    assert is_wrapped(check_array(wrap(S), accept_sparse="csc", dtype=np.float32, copy=True))
    for fit in (
        lambda X: TruncatedSVD(3, random_state=0).fit(X).components_,
        lambda X: NMF(3, random_state=0, tol=1e-2).fit(X).components_,
        lambda X: LogisticRegression().fit(X, y).coef_,
    ):
        assert_same(fit(wrap(S)), fit(S))


@CLASSES
def test_an_edit_of_the_structure_shows_in_both(name):
    S = getattr(scipy.sparse, name)([[0.0, 2], [0, 3]])
    W = wrap(S)
    with pytest.warns(scipy.sparse.SparseEfficiencyWarning):
        S[0, 0] = 5
    assert (W @ np.ones(2)).tolist() == [7, 3]
    W.data[0] = 0
    W.eliminate_zeros()
    assert (S.sum(), S.tocoo().toarray().tolist()) == (5, [[0, 2], [0, 3]])


@CLASSES
@pytest.mark.parametrize("value", [2**30, -1])
def test_scipys_own_code_meets_no_index_out_of_range(name, value):
    S = getattr(scipy.sparse, name)(np.eye(6))
    W = wrap(S.copy())
    W.indices[3] = value
    for call in (
        lambda: scipy.sparse.diags_array(np.ones(6)) @ W,
        lambda: S.tocoo() @ W,
        lambda: W[::2, ::2],
        lambda: W[:, [0, 1]] if W.format == "csr" else W[[0, 1]],
        lambda: W + np.ones((6, 6)),
        lambda: S - W,
        lambda: wrap(S) != W,
        lambda: W.tobsr((2, 2)),
    ):
        with pytest.raises(ValueError, match=r"indices\[3\] is"):
            call()


def test_a_sparse_product_keeps_wide_indices():
    S = scipy.sparse.csr_array(np.eye(3))
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    assert (wrap(S) @ S).indices.dtype == (S @ S).indices.dtype == np.int64
