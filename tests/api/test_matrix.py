import copy
import pickle
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilesparse as ts

COPIES = [copy.copy, copy.deepcopy, lambda A: pickle.loads(pickle.dumps(A))]


def test_compressing_rows_does_not_renumber_entries():
    indptr, indices, entry_ids = ts.from_coo([2, 0, 1, 0], [1, 2, 0, 1]).csr()
    assert (indptr.tolist(), indices.tolist(), entry_ids.tolist()) == ([0, 2, 3, 4], [2, 1, 0, 1], [1, 3, 2, 0])


@pytest.mark.parametrize(
    "convert",
    [
        *COPIES,
        lambda A: A.T.T,
        lambda A: copy.deepcopy(A.T).T,
        lambda A: A.astype(np.float32).astype(float),
        lambda A: 0.5 * (A * 2),
        lambda A: A.with_values(A.values),
        lambda A: A.to("cpu"),
        lambda A: ts.plan(A, strategy="tiles", reorder=True).matrix,
        lambda A: copy.deepcopy(ts.plan(A, strategy="tiles", reorder=True).T).T.matrix,
    ],
)
def test_entries_keep_their_ids_through_every_conversion(entries, convert):
    ids = np.arange(len(entries.row))
    A = convert(entries.holding(ids.astype(float)).matrix())
    assert A.shape == entries.shape
    assert_array_equal([*A.coo(), A.values], [entries.row, entries.col, ids])
    for side, given in ((A, entries), (A.T, entries.T)):
        indptr, indices, entry_ids = side.csr()
        assert_array_equal(entry_ids, np.argsort(given.row, kind="stable"))
        assert_array_equal(indices, given.col[entry_ids])
        assert_array_equal(np.diff(indptr), np.bincount(given.row, minlength=given.shape[0]))


def test_the_transpose_of_compressed_rows_keeps_their_ids():
    T = ts.from_csr([0, 2, 3], [1, 0, 1], [1.0, 2, 3]).T
    assert [part.tolist() for part in (*T.coo(), T.values)] == [[1, 0, 1], [0, 0, 1], [1, 2, 3]]
    assert T.csr().entry_ids.tolist() == [1, 0, 2]


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_writing_to_what_an_accessor_gave_does_not_reach_the_matrix(index_type):
    A = ts.from_csr(np.array([0, 1, 2], index_type), np.array([1, 0], index_type), [1.0, 2.0])
    foreign = A.to_scipy()
    for array in (*A.coo(), *A.csr(), *A.T.csr(), *ts.reorder(A), foreign.indptr, foreign.indices, foreign.data):
        array[:] = 10**9
    with pytest.raises(ValueError, match="read-only"):
        A.values[0] = 5
    with pytest.raises(ValueError, match="WRITEABLE"):
        A.values.setflags(write=True)
    assert (A @ np.array([1.0, 10])).tolist() == [10, 2]


@pytest.mark.parametrize("name", ["shape", "nnz", "dtype", "device", "values", "T"])
def test_a_matrix_has_no_attribute_to_assign(entries, name):
    with pytest.raises(AttributeError):
        setattr(entries.matrix(), name, None)


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_copy_keeps_the_pattern_the_index_type_and_the_labels(duplicate):
    ids = np.array([1, 0], np.int32)
    A = duplicate(ts.from_coo(ids, ids[::-1]).with_labels(["a", "b"]))
    assert (A.is_pattern, A.coo().row.dtype, A.labels.tolist()) == (True, np.int32, ["a", "b"])
    assert (A @ np.array([1.0, 2])).tolist() == [2, 1]


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_labels_may_be_strings_of_variable_width():
    assert ts.from_coo([1], [1]).with_labels(np.array(["a", "bc"], "T")).labels.tolist() == ["a", "bc"]


def test_a_pickle_holds_no_more_after_products_than_before(entries):
    A = entries.matrix()
    before = pickle.dumps(A)
    np.ones(13) @ A, A @ np.ones(9)
    assert pickle.dumps(A) == before


def test_exports_sum_duplicates(entries):
    A, foreign = entries.matrix(), entries.matrix().to_scipy()
    assert (foreign.format, foreign.has_canonical_format, foreign.nnz) == (
        "csr",
        True,
        np.count_nonzero(entries.dense()),
    )
    assert_allclose(
        [foreign.toarray(), A.to_dense(), A.T.to_dense().T, A.T.to_scipy().toarray().T], [entries.dense()] * 4
    )


@pytest.mark.parametrize("k", [0, 1, -2, 8, 9, -13, 10**12])
def test_a_diagonal_is_that_of_the_dense_matrix(entries, k):
    assert_allclose(entries.matrix().diagonal(k), entries.dense().diagonal(min(k, 100)))


@pytest.mark.parametrize("axis", [None, 0, 1, -1, -2])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "float32", "float64", "complex128"])
def test_sums_have_the_numbers_and_the_type_that_scipy_gives(dtype, axis):
    A = ts.from_coo([1, 0, 1, 0], [0, 2, 1, 0], np.array([100, 100, 100, 90]).astype(dtype), shape=(3, 3))
    total, expected = A.sum(axis), A.to_scipy().sum(axis)
    assert total.dtype == expected.dtype
    assert_array_equal(total, expected)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_sums_of_half_values_do_not_stall(dtype):
    A = ts.from_coo([0] * 4096, [0] * 4096, np.ones(4096, dtype))
    for total in (A.sum(), A.sum(0), A.sum(1), A.diagonal(), A.to_dense(), (A + 0 * A).values):
        assert (total.dtype, total.item()) == (dtype, 4096)
    assert A.to_scipy().data.tolist() == [4096]


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (2, 3)])
def test_a_matrix_without_entries_does_everything(shape):
    A = ts.from_coo([], [], [], shape=shape)
    for B in (A, A + A, 2 * A, ts.normalize(A), copy.deepcopy(A), copy.deepcopy(ts.plan(A)).matrix):
        assert_array_equal(B.to_dense(), np.zeros(shape), strict=True)
    assert (A.sum(), A.sum(0).shape, A.sum(1).shape, len(A.diagonal())) == (0, shape[1:], shape[:1], min(shape))
    assert (A.to_scipy().shape, A.csr().indptr.tolist()) == (shape, [0] * (shape[0] + 1))


def test_sums_and_scalings_are_those_of_the_dense_matrices(make_entries):
    first, second = make_entries(seed=1), make_entries(seed=2)
    A, B, a, b = first.matrix(), second.matrix(), first.dense(), second.dense()
    found = [A + B, A - B, -A, 3 * A, A * 0.5, A / 4, np.float32(2) * A, np.array(2.0) * A, Fraction(1, 4) * A, 1j * A]
    assert_allclose([C.to_dense() for C in found], [a + b, a - b, -a, 3 * a, a / 2, a / 4, 2 * a, 2 * a, a / 4, 1j * a])


def test_a_sum_has_one_entry_for_each_cell_in_row_order_even_if_it_cancels():
    C = ts.from_coo([1, 0, 1], [0, 1, 0], [1.0, 2, 3]) + ts.from_coo([0, 1], [1, 1], [-2.0, 5])
    assert [part.tolist() for part in (*C.coo(), C.values)] == [[0, 1, 1], [1, 0, 1], [0, 4, 5]]


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        (None, None, "float32"),
        (None, "float16", "float16"),
        ("int8", None, "int8"),
        ("float32", "uint8", "float32"),
        ("int64", "uint8", "int64"),
        ("float32", "int64", "float64"),
        ("bfloat16", "float16", "float32"),
    ],
)
def test_sums_and_differences_promote_and_a_pattern_promotes_nothing(first, second, result):
    A = ts.from_coo([0, 0], [0, 0], first and np.ones(2, first))
    B = ts.from_coo([0], [0], second and np.ones(1, second))
    assert [(C.dtype.name, C.values.item()) for C in (A + B, A - B, B - A)] == [(result, 3), (result, 1), (result, -1)]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("factor", [2, 2.0, np.float64(2)])
def test_a_factor_keeps_the_precision_of_the_values(dtype, factor):
    A = factor * ts.from_coo([0], [0], np.ones(1, dtype))
    assert (A.dtype.name, A.values.dtype.name, A.values.item()) == (dtype, dtype, 2)


def test_other_values_leave_the_first_matrix_as_it_was():
    A = ts.from_coo([0], [0], [2.0])
    x = np.ones(1)
    assert [(B @ x).item() for B in (A, A.with_values([5.0]), A.with_values(None), 3 * A, A)] == [2, 5, 1, 6, 2]


def test_a_matrix_describes_itself():
    assert repr(ts.from_coo([0], [1500], [1.0])) == "<SparseMatrix 1 x 1,501, 1 entries, float64>"


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda A: A.with_values([1.0]), ValueError, r"values must have shape \(63,\).*got \(1,\)"),
        (lambda A: A.with_values(np.ones(63, ml_dtypes.float8_e4m3b11fnuz)), TypeError, "values must hold numbers"),
        (lambda A: A.with_labels(["a"]), ValueError, "labels must name each node"),
        (lambda A: A.astype("text"), TypeError, "dtype must be a numeric type.*'text'"),
        (lambda A: A.astype(None), TypeError, "dtype must be a numeric type"),
        (lambda A: A.to("cuda", framework="numpy"), ValueError, "device must be 'cpu'.*'cuda'"),
        (lambda A: A.to("cpu", framework="jax"), ValueError, "framework must be one of.*'jax'"),
        (lambda A: A.sum(2), ValueError, "axis must be from -2 to 1, got 2"),
        (lambda A: A.diagonal(0.5), TypeError, "k must be an integer"),
        (lambda A: A + A.T, ValueError, r"got \(13, 9\) and \(9, 13\)"),
        (lambda A: A + 1, TypeError, "adds to another sparse matrix, got int"),
        (lambda A: A - "a", TypeError, "adds to another sparse matrix, got str"),
        (lambda A: A * A, TypeError, "a product is `@`"),
        (lambda A: np.ones(9) * A, TypeError, "a product is `@`"),
        (lambda A: A * "2", TypeError, "factor must be a number, got str"),
        (lambda A: A / 0, ValueError, "other than zero, got 0"),
        (lambda A: A * 10**400, ValueError, "factor must fit in float64"),
        (lambda A: 300 * A.astype(np.int8), ValueError, "factor must fit in int8.*300"),
        (lambda A: ts.from_coo([0], [0], shape=(10**8, 10**8)).to_dense(), ValueError, "dense.*cannot fit"),
    ],
)
def test_bad_input_is_refused_by_name(entries, use, error, message):
    with pytest.raises(error, match=message):
        use(entries.matrix())


def test_division_divides():
    assert (ts.from_coo([0], [0], [49.0]) / 49).values.tolist() == [1]
    assert (ts.from_coo([0], [0], np.int8([100])) / 400).values.tolist() == [0.25]


def test_a_half_type_is_scaled_by_a_number_that_it_could_not_hold():
    A = ts.from_coo([0], [0], np.float16([2**-10]))
    assert (A / 2**-20).values.tolist() == (A * 2**20).values.tolist() == [1024]


@pytest.mark.parametrize("wrap", [ts.asmatrix, ts.plan])
def test_numpys_functions_refuse_a_matrix(wrap):
    with pytest.raises(TypeError, match="multiply it with `@`"):
        np.dot(wrap(ts.from_coo([0, 1], [1, 0])), np.ones(2))


def test_labels_of_mixed_kinds_keep_them():
    assert ts.from_coo([0, 1], [1, 0]).with_labels(["a", 1]).labels.tolist() == ["a", 1]
