"""MindSpore tensors as indices, values and dense operands."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import as_numbers, assert_product

import tilesparse as ts

pytestmark = pytest.mark.mindspore

FLOATS = ["float16", "bfloat16", "float32", "float64"]


def of_tensors(ms, entries, index_type="int64"):
    row, col = (ms.Tensor(ids.astype(index_type)) for ids in (entries.row, entries.col))
    return ts.from_coo(row, col, None if entries.values is None else ms.Tensor(entries.values), shape=entries.shape)


def numbers_of(tensor):
    return (tensor.float() if str(tensor.dtype) == "BFloat16" else tensor).asnumpy().tolist()


@pytest.mark.parametrize("index_type", ["int32", "int64"])
@pytest.mark.parametrize("pattern", [False, True])
def test_accessors_answer_in_the_framework_and_index_type_of_the_indices(ms, make_entries, index_type, pattern):
    entries = make_entries(9, 9).holding(None) if pattern else make_entries(9, 9)
    A = of_tensors(ms, entries, index_type)
    kin = [A, A.T, 2 * A, A + entries.matrix(), A - A, ts.normalize(A), ts.add_self_loops(A), copy.deepcopy(A)]
    kin += [A.with_values(np.ones(A.nnz)), pickle.loads(pickle.dumps(ts.plan(A))).matrix]
    for B in kin:
        indices = (*B.coo(), *B.csr(), *ts.reorder(B), B.to_mindspore().indices)
        assert {array.dtype for array in indices} == {getattr(ms, index_type)}
        assert {type(array) for array in (B.values, B.sum(), B.sum(0), B.diagonal(), B.to_dense())} == {ms.Tensor}
        assert B.device == "CPU"


def test_every_constructor_takes_tensors(ms):
    made = [
        ts.from_coo(ms.Tensor([0, 1]), ms.Tensor([1, 1])),
        ts.from_csr(ms.Tensor([0, 1, 2]), ms.Tensor([1, 1])),
        ts.from_edge_index(ms.Tensor([[1, 1], [0, 1]])),
    ]
    assert [numbers_of(A.to_dense()) for A in made] == [[[0, 1], [0, 1]]] * 3


@pytest.mark.parametrize("dtype", [*FLOATS, "bool", "uint8", "uint16", "int32", "uint64", "complex64"])
def test_arithmetic_on_values_of_any_type_is_numpys(ms, dtype):
    plain = ts.from_coo([0, 1, 1, 2], [1, 0, 1, 2], np.array([4, 2, 2, 1], "float32" if "bf" in dtype else dtype))
    A = plain.to("cpu", framework="mindspore").astype(getattr(ms, "bool_" if dtype == "bool" else dtype))
    assert str(A.dtype).lower() == str(A.to_dense().dtype).lower() == dtype
    for derive in (
        lambda B: B,
        ts.normalize,
        ts.gcn_norm,
        ts.add_self_loops,
        lambda B: B + B.T,
        lambda B: 2.5 * B,
        lambda B: -B,
    ):
        B, expected = derive(A), derive(plain)
        for read in (lambda M: M.to_dense(), lambda M: M.sum(), lambda M: M.sum(1), lambda M: M.diagonal(1)):
            assert_allclose(numbers_of(read(B)), read(expected), rtol=1e-2)
    assert numbers_of(A.diagonal(2)) == [0]
    assert_array_equal(A.to_scipy().toarray(), plain.to_dense())


@pytest.mark.parametrize("shape", [(3, 3), (0, 0)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_matrix_without_entries_has_every_method(ms, shape, dtype):
    A = ts.from_coo([], [], shape=shape).to("cpu", framework="mindspore").astype(dtype)
    for B in (A, -A, 2 * A, A + A, ts.normalize(A)):
        assert numbers_of(B.to_dense()) == np.zeros(shape).tolist()
        assert numbers_of(B.sum(0)) == numbers_of(B.diagonal()) == [0] * shape[0]
        assert (numbers_of(B.sum()), B.dtype) == (0, getattr(ms, dtype))
    assert numbers_of(ts.add_self_loops(A).to_dense()) == np.eye(shape[0]).tolist()


def test_a_python_number_keeps_double_precision(ms):
    A, X = ts.from_coo(ms.Tensor([0]), ms.Tensor([0]), np.ones(1)), ms.Tensor(np.ones(1))
    assert [(0.1 * A).values.item(), (A / 3.1).values.item(), (1e300 * A).values.item()] == [0.1, 1 / 3.1, 1e300]
    assert ts.spmm(A, X, out=ms.Tensor(np.ones(1)), alpha=0.1, beta=0.7).item() == 0.1 + 0.7


def test_a_matrix_shares_nothing_with_its_caller(ms):
    row, values = np.array([0, 1]), np.float32([1, 2])
    A = ts.from_coo(ms.Tensor.from_numpy(row), ms.Tensor([0, 1]), ms.Tensor.from_numpy(values))
    row[:], values[:] = 0, 9
    A.values[0] = 7
    A.coo().row[1] = 0
    assert numbers_of(A.to_dense()) == [[1, 0], [0, 2]]


def test_the_result_follows_x_whatever_the_matrix_was_made_of(ms, entries, rng):
    X = rng.normal(size=(9, 3))
    for A in (entries.matrix(), of_tensors(ms, entries), entries.matrix().with_values(ms.Parameter(entries.values))):
        for operand, kind in ((X, np.ndarray), (ms.Tensor(X), ms.Tensor), (ms.Parameter(X), ms.Tensor)):
            assert type(A @ operand) is kind
            assert_product(A @ operand, entries, X)


def test_a_matrix_moves_between_frameworks(ms, entries):
    A = entries.matrix().to("CPU", framework="mindspore")
    assert (type(A.values), type(A.coo().row)) == (ms.Tensor, ms.Tensor)
    assert_array_equal(A.to("cpu", framework="numpy").values, entries.values)
    assert A.astype(ms.bfloat16).to("cpu", framework="numpy").dtype == np.float32


def test_a_tensor_multiplies_from_the_left(ms, entries, rng):
    X = rng.normal(size=(2, 4, 13))
    for side in (entries.matrix(), ts.plan(entries.matrix())):
        for numbers in (X, X[0], X[0, 0]):
            assert_allclose(as_numbers(ms.Tensor(numbers) @ side), numbers @ entries.dense())
    assert numbers_of(ms.Tensor([[1.0, 2.0]]) @ ms.Tensor([[3.0], [4.0]])) == [[11]]


def test_a_plans_scipy_methods_keep_the_framework(ms):
    P, x = ts.plan(ts.from_coo([0], [1], shape=(2, 2))), ms.Tensor([1.0, 2.0]).astype(ms.bfloat16)
    assert [numbers_of(y) for y in (P.matvec(x), P.rmatvec(x), P.dot(x))] == [[2, 0], [0, 1], [2, 0]]


@pytest.mark.parametrize("dtype", FLOATS)
def test_out_may_have_any_type(ms, dtype):
    A, X = ts.from_coo([0, 1], [1, 0]), ms.Tensor([[1.0, 2.0], [3.0, 4.0]]).astype(getattr(ms, dtype))
    out = ms.ops.ones((2, 2), X.dtype)
    assert ts.spmm(A, X, out=out, alpha=2, beta=0.5) is out
    assert (out.dtype, numbers_of(out)) == (X.dtype, [[6.5, 8.5], [2.5, 4.5]])
    assert ts.spmm(A, ms.ops.ones((2, 0), X.dtype), out=ms.ops.ones((2, 0), X.dtype), alpha=2, beta=3).shape == (2, 0)


def test_out_may_lie_beside_x_but_not_on_it(ms):
    A, whole = ts.from_coo([0, 1], [1, 0]), ms.Tensor(np.arange(8, dtype="float32").reshape(4, 2))
    for X, out in ((whole[:2], whole[1:3]), (whole[2:], whole[2:].T), (same := whole[:2] + 1, same)):
        with pytest.raises(ValueError, match="out must not overlap X"):
            ts.spmm(A, X, out=out)
    ts.spmm(A, whole[:2], out=whole[2:])
    assert numbers_of(whole) == [[0, 1], [2, 3], [2, 3], [0, 1]]


def test_a_view_of_a_result_outlives_it(ms):
    A = ts.from_coo(np.arange(1000), np.arange(1000))
    views = [(A @ ms.ops.full((1000, 64), number, dtype=ms.float32))[5:] for number in range(20)]
    gc.collect()
    assert [np.unique(view.asnumpy()).tolist() for view in views] == [[number] for number in range(20)]


def test_several_threads_may_multiply_at_once(ms, entries, rng):
    P, operands = ts.plan(entries.matrix()), [ms.Tensor(X) for X in rng.normal(size=(24, 9, 3))]
    with ThreadPoolExecutor(3) as pool:
        for X, Y in zip(operands, pool.map(P.__matmul__, operands), strict=True):
            assert_product(Y, entries, X)


@pytest.mark.parametrize("dtype", FLOATS)
def test_pickles_and_files_keep_the_values(ms, dtype, tmp_path):
    A = ts.from_coo(ms.Tensor([1, 0]), ms.Tensor([0, 1]), ms.Tensor([1.5, -3.0]).astype(getattr(ms, dtype)))
    for B in (pickle.loads(pickle.dumps(A)), pickle.loads(pickle.dumps(ts.plan(A))).matrix):
        assert (B.dtype, numbers_of(B.values)) == (A.dtype, [1.5, -3])
    ts.save(tmp_path / "a.npz", A)
    ts.plan(A, dtype=A.dtype).save(tmp_path / "a.plan")
    assert ts.load(tmp_path / "a.npz").values.tolist() == [1.5, -3]
    assert (P := ts.load_plan(tmp_path / "a.plan")).matrix.values.tolist() == [1.5, -3]
    assert P.stats.dtype == dtype


def test_sparse_tensors_come_in_with_their_entries_in_order(ms):
    values, X = ms.Tensor([1.0, 2.0, 4.0]), ms.Tensor([10.0, 1.0])
    coo = ms.COOTensor(ms.Tensor([[0, 1], [0, 0], [0, 1]], ms.int32), values, (3, 2))
    csr = ms.CSRTensor(ms.Tensor([0, 3, 3, 3], ms.int32), ms.Tensor([1, 0, 1], ms.int32), values, (3, 2))
    for tensor in (coo, csr):
        A = ts.asmatrix(tensor)
        assert (A.shape, numbers_of(A.values), A.coo().col.dtype) == ((3, 2), [1, 2, 4], ms.int32)
        assert numbers_of(ts.spmm(tensor, X)) == numbers_of(ts.plan(tensor) @ X) == [25, 0, 0]


def test_a_matrix_goes_out_as_a_csr_tensor_with_duplicates_summed(ms, entries):
    tensor, expected = entries.matrix().to_mindspore(), entries.matrix().to_scipy()
    assert (type(tensor), tensor.shape) == (ms.CSRTensor, entries.shape)
    assert (numbers_of(tensor.indptr), numbers_of(tensor.indices)) == (list(expected.indptr), list(expected.indices))
    assert_allclose(numbers_of(tensor.values), expected.data)


def test_bad_input_is_named(ms):
    A, X = ts.from_coo([0], [1], shape=(2, 2)), ms.Tensor([1.0, 2.0])
    outside = ms.COOTensor(ms.Tensor([[0, 6]]), ms.Tensor([1.0]), (2, 2))
    stacked = ms.CSRTensor(ms.Tensor([0, 1]), ms.Tensor([0]), ms.Tensor([[1.0, 2.0]]), (1, 1, 2))
    cases = [
        (TypeError, "a tensor X must be one of", lambda: A @ ms.Tensor([1, 2])),
        (ValueError, r"X must have shape \(2, ...\)", lambda: A @ X[:1]),
        (TypeError, "X must be dense, got a CSRTensor", lambda: ts.spmm(A, A.to_mindspore())),
        (TypeError, "out must be a mindspore array", lambda: ts.spmm(A, X, out=np.zeros(2, "float32"))),
        (TypeError, "out must be float32", lambda: ts.spmm(A, X, out=ms.Tensor(np.zeros(2)))),
        (TypeError, "row must hold integers", lambda: ts.from_coo(X, [0, 1])),
        (TypeError, "values must hold numbers", lambda: A.with_values(ms.Tensor(np.array(["a"])))),
        (TypeError, "dtype must be a numeric type", lambda: A.astype(ms.string)),
        (TypeError, "A must be a SparseMatrix", lambda: ts.asmatrix(X)),
        (ValueError, r"col\[0\] is 6", lambda: ts.asmatrix(outside)),
        (ValueError, "A must be 2-D", lambda: ts.asmatrix(stacked)),
        (ValueError, "no empty sparse tensor", lambda: ts.from_coo([], [], shape=(2, 2)).to_mindspore()),
    ]
    for error, message, call in cases:
        with pytest.raises(error, match=message):
            call()
