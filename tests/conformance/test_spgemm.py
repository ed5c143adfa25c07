"""Every back end against the plain sparse product."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import as_numbers, assert_sparse_product, spgemm

import tilesparse as ts

pytestmark = [pytest.mark.rigs(where=lambda rig: not rig.as_ascend), pytest.mark.usefixtures("hash_kernels")]
TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 1e-6, "float64": 1e-14}


def matrix_at(rig, entries, dtype="float32"):
    shape, row, col, values = entries
    values = None if values is None else rig.array(values, dtype)
    return ts.from_coo(rig.integers(row), rig.integers(col), values, shape=shape)


@pytest.fixture
def pair(make_entries):
    return make_entries(5, 4, 2), make_entries(4, 6, 3, seed=1)


def test_entries_in_any_order_give_sorted_rows_without_duplicates(rig, dtype, pair):
    A, B = (matrix_at(rig, entries, dtype) for entries in pair)
    C = A @ B
    assert (type(C.values), C.values.dtype, type(C.coo().row)) == (type(A.values), A.values.dtype, type(A.coo().row))
    assert_sparse_product(C, pair[0].holding(A.values), pair[1].holding(B.values), TOLERANCES[dtype])


def test_patterns_count_paths_and_transposes_are_operands(rig, pair):
    left, right = pair[1].T.holding(None), pair[0].T.holding(None)
    C = ts.spgemm(matrix_at(rig, left.T).T, matrix_at(rig, right.T).T)
    assert "float32" in str(C.dtype).lower()
    assert_sparse_product(C, left, right)


def test_cancelled_entries_stay_and_infinities_go_only_where_entries_lead(rig, entries):
    left = entries._make([(3, 3), [0, 0, 1, 2], [0, 1, 2, 2], [1, -1, 0, 2]])
    right = entries._make([(3, 2), [0, 1, 2, 2], [1, 1, 0, 1], [5, 5, np.inf, 1]])
    C = matrix_at(rig, left) @ matrix_at(rig, right)
    assert [each.tolist() for each in C.coo()] == [[0, 1, 1, 2, 2], [1, 0, 1, 0, 1]]
    np.testing.assert_array_equal(as_numbers(C.values), [0, np.nan, 0, np.inf, 2])


def test_a_product_may_have_no_entries(rig, entries):
    first, second = (matrix_at(rig, entries._make([(2, 2), [0], [column], [1.0]])) for column in (0, 1))
    for C in (second @ first, first @ ts.from_coo([], [], shape=(2, 2))):
        assert (C.shape, C.nnz, C.csr().indptr.tolist(), tuple(C.values.shape)) == ((2, 2), 0, [0, 0, 0], (0,))


def test_the_widest_matrix_costs_no_more_than_its_entries(rig, entries):
    left = entries._make([(1, 2), [0, 0], [1, 0], [2, 3]])
    columns = [2**31 - 2, *range(0, 2**30, 2**26)]
    right = entries._make([(2, 2**31 - 1), [0] * 17 + [1] * 3, columns + columns[:3], np.arange(20)])
    assert_sparse_product(matrix_at(rig, left) @ matrix_at(rig, right), left, right)


def test_the_numeric_half_has_gradients_for_both_sides(rig, pair, check):
    numeric = ts.plan_spgemm(*(matrix_at(rig, entries) for entries in pair))
    counts = [(len(entries.row),) for entries in pair]
    check(lambda a, b: numeric(a, b).values, lambda a, b: spgemm(pair[0].holding(a), pair[1].holding(b))[3], *counts)
    check(lambda b: numeric(None, b).values, lambda b: spgemm(pair[0].holding(None), pair[1].holding(b))[3], counts[1])


@pytest.mark.rigs(where=lambda rig: rig.framework != "numpy" and not rig.as_ascend)
def test_a_product_of_learnt_values_stays_in_the_graph(rig):
    def product(a, b):
        return (ts.from_coo([0], [0], a) @ ts.from_coo([0], [0], b)).values

    found = rig.gradients(product, [rig.array([2]), rig.array([5])], rig.array([1]))
    assert [each.tolist() for each in found] == [[5], [2]]


@pytest.mark.rigs(where=lambda rig: rig.device in ("cuda", "npu"))
def test_rows_of_every_length_and_their_gradients(rig, rng):
    """The longest outgrow a GPU's shared memory."""
    lengths = np.unique(np.geomspace(1, 400, 40).astype(int))
    shapes = (len(lengths), 500), (500, 200_000)
    rows = np.repeat(np.arange(len(lengths)), lengths), np.repeat(np.arange(500), 150)
    left, right = (
        sp.csr_array((np.ones(len(row)), (row, rng.integers(shape[1], size=len(row)))), shape)
        for row, shape in zip(rows, shapes, strict=True)
    )
    numeric = ts.plan_spgemm(*(ts.asmatrix(each).to(rig.device, framework="torch") for each in (left, right)))
    values, expected = [rig.array(each.data) for each in (left, right)], (left @ right).sorted_indices()
    found = numeric(*values)
    assert [each.tolist() for each in found.csr()[:2]] == [expected.indptr.tolist(), expected.indices.tolist()]
    assert found.values.tolist() == expected.data.tolist()
    gradients = rig.gradients(lambda a, b: numeric(a, b).values, values, rig.array(np.ones(expected.nnz)))
    assert gradients[0].tolist() == right.sum(1)[left.indices].tolist()
    assert gradients[1].tolist() == left.sum(0)[right.tocoo().row].tolist()
