"""Every back end's gradients, against those of the plain product."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import spmm

import tilesparse as ts

pytestmark = pytest.mark.rigs(where=lambda rig: rig.framework != "numpy")
only_torch = pytest.mark.rigs(where=lambda rig: rig.framework == "torch")


@pytest.fixture
def small(make_entries, rng):
    """Entries with duplicates, and small integers for the values, an X and an upstream gradient."""
    entries = make_entries()
    shapes = (len(entries.row),), (9, 19), (13, 19)
    return entries, *(rng.integers(-2, 3, shape) for shape in shapes)


def test_gradients_reach_x_and_each_value(rig, dtype, prepare, small):
    (shape, row, col, _), values, X, upstream = small
    side = prepare(ts.from_coo(row, col, shape=shape))
    arrays = rig.array(values, dtype), rig.array(X, dtype)
    for_values, for_x = rig.gradients(lambda v, x: side.with_values(v) @ x, arrays, rig.array(upstream, dtype))
    assert_array_equal(for_values, (upstream[row] * X[col]).sum(1))
    assert_array_equal(for_x, spmm(shape[::-1], col, row, values, upstream))


def test_gradients_pass_through_a_transpose(rig, prepare, small):
    (shape, row, col, _), values, upstream, X = small
    side = prepare(ts.from_coo(row, col, shape=shape))
    arrays = rig.array(values), rig.array(X)
    for_values, for_x = rig.gradients(lambda v, x: side.with_values(v).T @ x, arrays, rig.array(upstream))
    assert_array_equal(for_values, (upstream[col] * X[row]).sum(1))
    assert_array_equal(for_x, spmm(shape, row, col, values, upstream))


def test_a_wide_operand_gives_each_value_its_whole_gradient(rig, rng):
    A, (X, upstream) = ts.from_coo([1, 0, 1], [0, 1, 1]), rng.integers(-2, 3, (2, 2, 300))
    (found,) = rig.gradients(lambda v: A.with_values(v) @ rig.array(X), [rig.array([1, 1, 1])], rig.array(upstream))
    assert_array_equal(found, (upstream[[1, 0, 1]] * X[[0, 1, 1]]).sum(1))


def test_the_values_gradient_needs_no_dense_matrix(rig):
    A, X = ts.from_coo([7], [999_999], shape=(10, 10**6)), rig.array(np.ones((10**6, 3)))
    (found,) = rig.gradients(lambda v: A.with_values(v) @ X, [rig.array([2])], rig.array(np.ones((10, 3))))
    assert found.tolist() == [3]


@only_torch
def test_there_is_a_second_derivative(rig, prepare):
    A, x = prepare(ts.from_edge_index([[0, 1], [2, 2]])), rig.array([1, 2, 0]).requires_grad_()
    (first,) = rig.module.autograd.grad((A @ x).square().sum(), x, create_graph=True)
    assert first.tolist() == [6, 6, 0]
    assert rig.module.autograd.grad(first.sum(), x)[0].tolist() == [4, 4, 0]


@only_torch
def test_a_result_may_be_changed_in_place(rig, prepare):
    A, x = prepare(ts.from_coo([0, 1], [1, 0])), rig.array([[1, -1], [-1, 1]]).requires_grad_()
    (A @ x).relu_().sum().backward()
    assert x.grad.tolist() == [[1, 0], [0, 1]]


@only_torch
def test_autocast_lowers_the_result_but_not_the_sums(rig, prepare):
    A, X = prepare(ts.from_coo([0] * 3, [0, 1, 2], np.float32([1, 1, -1]))), rig.array([[512], [1], [512]])
    with rig.module.autocast(rig.device, rig.module.bfloat16):
        Y = A @ X
    assert (Y.dtype, Y.tolist()) == (rig.module.bfloat16, [[1]])


@only_torch
def test_a_compiled_function_has_the_same_gradients(rig, small):
    (shape, row, col, _), values, X, upstream = small
    A = ts.from_coo(row, col, shape=shape)
    rig.module.compiler.reset()
    layer = rig.module.compile(lambda v, x: ts.spmm(A.with_values(v), x), fullgraph=True, backend="aot_eager")
    for_values, for_x = rig.gradients(layer, [rig.array(values), rig.array(X)], rig.array(upstream))
    assert_array_equal(for_values, (upstream[row] * X[col]).sum(1))
    assert_array_equal(for_x, spmm(shape[::-1], col, row, values, upstream))


@pytest.mark.rigs(where=lambda rig: rig.framework == "torch" and not rig.as_ascend)
@pytest.mark.parametrize("is_made_inside", [False, True])
@pytest.mark.parametrize("operator", ["spmm", "spgemm", "max"])
def test_a_matrix_first_used_in_a_transform_works_there_and_afterwards(rig, hash_kernels, operator, is_made_inside):
    matrix = functools.cache(lambda: ts.from_coo(rig.integers([1, 0, 1]), rig.integers([0, 1, 1])))
    if not is_made_inside:
        matrix()

    def total(values):
        A, ones = matrix().with_values(values), rig.array([[1], [1]])
        assert A.T.csr().indptr.shape == (3,)
        if operator == "max":
            return ts.aggregate(matrix(), values[:2, None], reduce="max").sum()
        return (A @ ones if operator == "spmm" else (A @ matrix()).values).sum()

    values, expected = rig.array([2, 3, 5]), {"spmm": [1, 1, 1], "spgemm": [1, 2, 2], "max": [0, 2, 0]}[operator]
    assert rig.module.func.grad(total)(values).tolist() == expected
    assert rig.gradients(total, [values], rig.array(1))[0].tolist() == expected
