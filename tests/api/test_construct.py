import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import tilesparse as ts


def test_coordinates_keep_their_order_their_duplicates_and_their_zeros():
    A = ts.from_coo([2, 0, 2], [1, 0, 1], [1.0, 0.0, 3.0])
    assert (A.shape, A.nnz, A.dtype, A.device) == ((3, 2), 3, np.float64, "cpu")
    assert [part.tolist() for part in (*A.coo(), A.values)] == [[2, 0, 2], [1, 0, 1], [1, 0, 3]]


def test_a_matrix_without_values_is_a_pattern_of_ones():
    A = ts.from_coo([0, 0], [1, 1], shape=(2, 3))
    assert (A.is_pattern, A.dtype, A.values.tolist()) == (True, None, [1, 1])
    assert A.to_dense().tolist() == [[0, 2, 0], [0, 0, 0]]


def test_empty_lists_make_an_empty_matrix():
    assert ts.from_coo([], []).shape == ts.from_csr([0], []).shape == ts.from_edge_index([[], []]).shape == (0, 0)


def test_unsorted_columns_with_a_repeat_are_summed_and_left_as_given():
    indices, values = np.array([1, 0, 1]), np.array([1.0, 2, 4])
    A = ts.from_csr([0, 3], indices, values)
    assert (A @ np.eye(2)).tolist() == A.to_dense().tolist() == A.to_scipy().toarray().tolist() == [[2, 5]]
    assert indices.tolist() == A.csr().indices.tolist() == [1, 0, 1]
    assert values.tolist() == A.values.tolist() == [1, 2, 4]


def test_an_edge_sends_its_message_from_source_to_destination():
    A = ts.from_edge_index(np.array([[0, 0], [1, 2]]), [2.0, 3.0])
    assert (A.shape, (A @ np.array([1.0, 10, 100])).tolist()) == ((3, 3), [0, 2, 3])
    assert ts.from_edge_index([[0], [1]], num_nodes=5).shape == (5, 5)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_constructors_copy_what_they_are_given(index_type):
    indptr, edges, values = np.array([0, 1, 2], index_type), np.array([[1, 0], [0, 1]], index_type), np.array([1.0, 2])
    foreign = scipy.sparse.csr_array((values, edges[0], indptr), copy=True)
    made = [ts.from_coo(edges[1], edges[0], values), ts.from_csr(indptr, edges[0], values)]
    made += [ts.from_edge_index(edges, values), ts.asmatrix(foreign), made[0].with_values(values)]
    made += [ts.plan(made[0]).with_values(values)]
    for array in (indptr, edges, values, foreign.indptr, foreign.indices, foreign.data):
        array[...] = 10**9
    assert [(A @ np.ones(2)).tolist() for A in made] == [[1, 2]] * 6


@pytest.mark.parametrize(
    ("given", "answered"),
    [("int32", "int32"), ("int64", "int64"), ("uint8", "int32"), ("uint64", "int64"), (">i4", "int32")],
)
def test_accessors_answer_in_the_index_type_that_was_given(given, answered):
    ids = np.array([0, 1, 2], given)
    for A in (ts.from_coo(ids, ids), ts.from_csr(ids, ids[1:]), ts.add_self_loops(ts.from_coo(ids, ids)).T):
        assert {array.dtype.name for array in (*A.coo(), *A.csr(), *ts.reorder(A))} == {answered}


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_every_scipy_format_is_taken(entries, form, kind):
    foreign = getattr(scipy.sparse, f"{form}_{kind}")(entries.dense())
    assert_array_equal(ts.asmatrix(foreign).to_dense(), entries.dense())
    assert_allclose(ts.spmm(foreign, np.ones(9)), entries.dense().sum(1))


@pytest.mark.parametrize("form", ["coo", "csc", "csr"])
def test_entries_are_numbered_as_scipy_stores_them(entries, form):
    foreign = scipy.sparse.coo_array((entries.values, (entries.row, entries.col)), entries.shape).asformat(form)
    A, stored = ts.asmatrix(foreign), foreign.tocoo()
    assert_array_equal([*A.coo(), A.values], [stored.row, stored.col, foreign.data])


def test_a_foreign_matrix_is_read_again_on_every_call():
    foreign = scipy.sparse.csr_array(np.eye(2))
    ts.spmm(foreign, np.ones(2))
    foreign.data[:], foreign.indices[:] = 3, 0
    assert ts.spmm(foreign, np.array([1.0, 0])).tolist() == [3, 3]


def test_a_matrix_or_a_plan_gives_the_matrix_itself(entries):
    A = entries.matrix()
    assert ts.asmatrix(A) is ts.asmatrix(ts.plan(A)) is A


ENDLESS = np.broadcast_to(np.int32(0), 10**13)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ts.from_coo([0], [6], shape=(2, 2)), ValueError, r"col\[0\] is 6.*2 columns"),
        (lambda: ts.from_coo([0, -1], [0, 0]), ValueError, r"row\[1\] is -1"),
        (lambda: ts.from_coo([2**32], [0]), ValueError, r"row\[0\] is 4294967296.*limit"),
        (lambda: ts.from_coo([2**32], [0], shape=(2, 2)), ValueError, r"row\[0\] is 4294967296"),
        (lambda: ts.from_coo(np.array([2**64 - 1], np.uint64), [0]), ValueError, r"row\[0\] is 18446744073709551615"),
        (lambda: ts.from_coo([0.0], [0]), TypeError, "row must hold integers, got float64"),
        (lambda: ts.from_coo([0], [True]), TypeError, "col must hold integers, got bool"),
        (lambda: ts.from_coo(None, [0]), TypeError, "row must be .* got NoneType"),
        (lambda: ts.from_coo([[0]], [0]), ValueError, r"row must be 1-D, got shape \(1, 1\)"),
        (lambda: ts.from_coo([[0], [0, 1]], [0]), ValueError, "row must be a rectangular array"),
        (lambda: ts.from_coo([0, 1], [0]), ValueError, "equally long, got 2 and 1"),
        (lambda: ts.from_coo([0], [0], [1, 2]), ValueError, r"values must have shape \(1,\).*got \(2,\)"),
        (lambda: ts.from_coo([0], [0], ["a"]), TypeError, "values must hold numbers"),
        (lambda: ts.from_coo([0], [0], np.ma.array([1.0], mask=True)), TypeError, "values must not be a masked"),
        (lambda: ts.from_coo([0], [0], shape=3), ValueError, r"shape must be \(rows, cols\), got 3"),
        (lambda: ts.from_coo([0], [0], shape={1, 2}), ValueError, r"shape must be \(rows, cols\)"),
        (lambda: ts.from_coo([0], [0], shape=(1, 2.0)), TypeError, r"shape\[1\] must be an integer, got 2.0"),
        (lambda: ts.from_coo([0], [0], shape=np.ones(2)), TypeError, r"shape\[0\] must be an integer"),
        (lambda: ts.from_coo([], [], shape=(-1, 2)), ValueError, r"shape\[0\] must be at least 0, got -1"),
        (lambda: ts.from_coo([], [], shape=(2**31, 1)), ValueError, "limit is 2,147,483,647"),
        (lambda: ts.from_coo(ENDLESS, ENDLESS), ValueError, "row.*cannot fit"),
        (lambda: ts.from_csr([0, 1, 1], [6], shape=(2, 2)), ValueError, r"indices\[0\] is 6"),
        (lambda: ts.from_csr([0, 1, 1], [-1], shape=(2, 2)), ValueError, r"indices\[0\] is -1"),
        (lambda: ts.from_csr([0, 2, 1], [0]), ValueError, r"indptr must not fall, but indptr\[1\] is 2"),
        (lambda: ts.from_csr([1, 1], [0]), ValueError, "indptr must start with 0, got 1"),
        (lambda: ts.from_csr([0, 5], [0]), ValueError, "indptr must end with 1.*got 5"),
        (lambda: ts.from_csr([], []), ValueError, "indptr must have 1 item"),
        (lambda: ts.from_csr([0, 1], [0], shape=(2, 2)), ValueError, "indptr must have 3 items for 2 rows, got 2"),
        (lambda: ts.from_edge_index(np.zeros((3, 2), int)), ValueError, r"\(2, edges\), got \(3, 2\)"),
        (lambda: ts.from_edge_index([[5], [0]], num_nodes=2), ValueError, r"edge_index\[0\]\[0\] is 5"),
        (lambda: ts.from_edge_index([[0], [0]], num_nodes=1.5), TypeError, "num_nodes must be an integer"),
        (lambda: ts.asmatrix(np.eye(2)), TypeError, "A must be a SparseMatrix.*got ndarray"),
        (lambda: ts.asmatrix(scipy.sparse.coo_array(np.ones(3))), ValueError, "A must be 2-D"),
        (lambda: ts.SparseMatrix(np.eye(2), None), TypeError, "from_coo"),
    ],
)
def test_bad_input_is_refused_by_name(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize("form", ["bsr", "csc", "csr"])
@pytest.mark.parametrize(("array", "number"), [("indices", 6), ("indices", -1), ("indptr", 10**6)])
def test_a_scipy_matrix_with_a_stored_index_out_of_range_is_refused(form, array, number):
    foreign = scipy.sparse.csr_array(np.eye(2)).asformat(form)
    getattr(foreign, array)[1] = number
    with pytest.raises(ValueError, match=str(number)):
        ts.spmm(foreign, np.ones(2))


def test_a_bipartite_edge_index_has_a_row_for_each_destination():
    assert ts.from_edge_index([[2, 0], [0, 1]], num_nodes=(3, 2)).to_dense().tolist() == [[0, 0, 1], [1, 0, 0]]
    with pytest.raises(ValueError, match=r"edge_index\[1\]\[0\] is 2"):
        ts.from_edge_index([[0], [2]], num_nodes=(3, 2))
