"""Tensors as indices, values and dense operands."""

import copy
import pickle
from multiprocessing.reduction import ForkingPickler

import ml_dtypes
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_product

import tilesparse as ts

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning", "ignore:.*nested tensors:UserWarning")


def of_tensors(entries, index_type=torch.int64):
    row, col = (torch.tensor(ids, dtype=index_type) for ids in (entries.row, entries.col))
    return ts.from_coo(row, col, None if entries.values is None else torch.tensor(entries.values), shape=entries.shape)


@pytest.mark.parametrize("index_type", [torch.int32, torch.int64])
@pytest.mark.parametrize("pattern", [False, True])
def test_accessors_answer_in_the_framework_and_index_type_of_the_indices(make_entries, index_type, pattern):
    entries = make_entries(9, 9).holding(None) if pattern else make_entries(9, 9)
    A = of_tensors(entries, index_type)
    kin = [A, A.T, 2 * A, A + entries.matrix(), A - A, ts.normalize(A), ts.add_self_loops(A), copy.deepcopy(A)]
    kin += [A.with_values(np.ones(A.nnz)), pickle.loads(pickle.dumps(ts.plan(A))).matrix]
    for B in kin:
        assert {array.dtype for array in (*B.coo(), *B.csr(), *ts.reorder(B), B.to_torch().col_indices())} == {
            index_type
        }
        assert {type(array) for array in (B.values, B.sum(), B.sum(0), B.diagonal(), B.to_dense())} == {torch.Tensor}
        assert B.device == torch.device("cpu")


def test_a_pattern_plus_a_matrix_of_the_other_framework_answers_in_its_own(entries):
    A = entries.holding(None).matrix() + of_tensors(entries)
    assert type(A.values) is np.ndarray
    assert_allclose(A.to_dense(), entries.dense() + entries.holding(None).dense())


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32, torch.bfloat16, torch.complex64])
def test_values_of_any_type_are_summed_and_exported(dtype):
    A = ts.from_coo(torch.tensor([0, 1]), torch.tensor([1, 0]), torch.ones(2, dtype=dtype))
    for dense in (A.to_dense(), A.to_torch().to_dense(), A.to_scipy().toarray(), ts.normalize(A).to_dense()):
        assert dense.tolist() == [[0, 1], [1, 0]]
    assert (A.dtype, A.to_dense().dtype, A.sum(0).tolist(), A.sum().item()) == (dtype, dtype, [1, 1], 2)


def test_the_result_follows_x_whatever_the_matrix_was_made_of(entries, rng):
    X = rng.normal(size=(9, 3))
    for A in (
        entries.matrix(),
        of_tensors(entries),
        entries.matrix().with_values(torch.tensor(entries.values).requires_grad_()),
    ):
        assert (type(A @ X), type(A @ torch.tensor(X))) == (np.ndarray, torch.Tensor)
        assert_array_equal(A @ X, (A @ torch.tensor(X)).detach())


def test_a_matrix_moves_between_frameworks_and_keeps_its_entries(entries):
    there = entries.matrix().to(torch.device("cpu"), framework="torch")
    back = there.to("cpu", framework="numpy")
    assert (there.dtype, type(there.coo().row), type(back.values)) == (torch.float64, torch.Tensor, np.ndarray)
    assert_array_equal([*back.coo(), back.values], entries[1:])
    assert back.astype(ml_dtypes.bfloat16).to("cpu", framework="torch").dtype == torch.bfloat16
    assert (there.astype(np.float16).dtype, back.astype(torch.float16).dtype) == (torch.float16, np.float16)


def test_tensors_are_copied_in_and_out():
    edges, values = torch.tensor([[1, 0], [0, 1]], dtype=torch.int32), torch.tensor([1.0, 2])
    A = ts.from_edge_index(edges, values)
    foreign = A.to_torch()
    for tensor in (edges, values, *A.coo(), *A.csr(), A.values, foreign.values(), foreign.col_indices()):
        tensor.fill_(10**9)
    assert (A @ torch.tensor([1.0, 10])).tolist() == [10, 2]


def test_a_matrix_survives_being_sent_to_another_process():
    count = 1 << 20  # So many values that their memory goes back to the system if it is freed.
    A = ts.from_csr(torch.tensor([0, count]), torch.zeros(count, dtype=torch.int64), torch.ones(count))
    before = A @ torch.ones(1)
    received = pickle.loads(ForkingPickler.dumps(A))
    torch.zeros(count)
    assert (A @ torch.ones(1)).item() == (received @ torch.ones(1)).item() == before.item() == count


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "bsc"])
def test_every_sparse_layout_is_taken(entries, layout):
    blocks = {"blocksize": (1, 3)} if layout[0] == "b" else {}
    foreign = torch.tensor(entries.dense()).to_sparse(layout=getattr(torch, f"sparse_{layout}"), **blocks)
    assert_array_equal(ts.asmatrix(foreign).to_dense(), entries.dense())
    assert_allclose(ts.spmm(foreign, torch.ones(9, dtype=torch.float64)), entries.dense().sum(1))


def test_an_uncoalesced_tensor_keeps_its_entries_and_an_export_sums_them(entries):
    A = ts.asmatrix(torch.sparse_coo_tensor(np.array(entries[1:3]), entries.values, entries.shape))
    assert_array_equal([*A.coo(), A.values], entries[1:])
    foreign = A.to_torch()
    torch.sparse_csr_tensor(
        foreign.crow_indices(), foreign.col_indices(), foreign.values(), A.shape, check_invariants=True
    )
    assert_allclose(foreign.to_dense(), entries.dense())


def negated(X):
    """A view whose memory holds the opposite numbers."""
    return torch.complex(X, -X).conj().imag


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_any_strides_give_the_bits_that_a_copy_gives(entries, rng, dtype):
    A, X = entries.matrix(), torch.tensor(rng.normal(size=(18, 14))).to(dtype)
    views = [X[::2, ::2], X[:9, 1], X.T[:9, :7], X[0, 0].expand(9, 7), X[9:, None, 7:], X[:9, :0]]
    for view in [*views, negated(X[:9, :7].float())]:
        assert torch.equal(A @ view, A @ view.resolve_neg().clone(memory_format=torch.contiguous_format))


@pytest.mark.parametrize("leading", [(), (3,), (1, 3)])
def test_a_tensor_multiplies_from_the_left(entries, rng, leading):
    X = torch.tensor(rng.normal(size=(*leading, 13)))
    for A in (entries.matrix(), ts.plan(entries.matrix())):
        torch.testing.assert_close(X @ A, X @ torch.tensor(entries.dense()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_the_result_has_the_type_of_x_whatever_the_values_have(entries, rng, dtype):
    X = torch.tensor(rng.normal(size=(9, 41))).to(dtype)
    Y = of_tensors(entries) @ X
    assert Y.dtype == dtype
    assert_product(Y, entries, X)


@pytest.mark.parametrize("view", [torch.clone, negated, lambda out: out.T.contiguous().T])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (2, 0), (torch.tensor(0.5), -1)])
def test_out_receives_the_scaled_sum_and_is_returned(entries, rng, view, alpha, beta):
    X, before = rng.normal(size=(9, 3)), rng.normal(size=(13, 3))
    out = view(torch.tensor(before))
    assert ts.spmm(entries.matrix(), torch.tensor(X), out=out, alpha=alpha, beta=beta) is out
    assert_allclose(out.resolve_neg(), float(alpha) * reference.spmm(*entries, X) + beta * before, atol=1e-12)


def test_autograd_notices_that_out_was_written():
    weight, out = torch.ones(1, requires_grad=True), torch.ones(1)
    loss = (weight * out).sum()
    ts.spmm(ts.from_coo([0], [0]), torch.ones(1), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_under_autocast_float32_is_narrowed_unless_there_is_an_out():
    A, X = ts.from_coo([0] * 4096, [0] * 4096, np.ones(4096, np.float32)), torch.ones(1)
    with torch.autocast("cpu", torch.bfloat16):
        results = [A @ X, X @ A, ts.spmm(A, X, alpha=1.0), A @ X.double(), ts.spmm(A, X, out=torch.empty(1))]
    assert [Y.dtype for Y in results] == [torch.bfloat16] * 3 + [torch.float64, torch.float32]
    assert [Y.item() for Y in results] == [4096] * 5


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:This DataLoader will create")
def test_forked_loader_workers_multiply_as_their_parent_did(make_entries, threads):
    threads(2)
    P = ts.plan(of_tensors(make_entries(2000, 2000, 100_000, np.float32)), 41, strategy="hybrid")
    X = torch.rand(2000, 41, generator=torch.Generator().manual_seed(0))
    expected = P @ X
    loader = torch.utils.data.DataLoader(
        range(4), num_workers=2, collate_fn=lambda _: (P @ X, P.matrix), multiprocessing_context="fork", timeout=120
    )
    assert [torch.equal(Y, expected) and torch.equal(A @ X, P.matrix @ X) for Y, A in loader] == [True] * 4


ONES = torch.ones(2)


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda A: A @ torch.ones(3), ValueError, r"X must have shape \(2, ...\).*got \(3,\)"),
        (lambda A: torch.ones(3) @ A, ValueError, r"X must have shape \(..., 2\).*got \(3,\)"),
        (lambda A: A @ ONES.long(), TypeError, "X must be one of float16.*got torch.int64"),
        (lambda A: A @ ONES.to(torch.float8_e5m2), TypeError, "X must be one of float16.*float8"),
        (lambda A: A @ ONES.to("meta"), ValueError, "X must be on a device that holds numbers, got meta"),
        (lambda A: ts.spmm(A, torch.eye(2).to_sparse()), TypeError, "X must be a dense tensor"),
        (lambda A: A @ torch.nested.nested_tensor([ONES, ONES]), TypeError, "X must be a dense tensor"),
        (lambda A: A @ ONES[:, None].expand(2, 10**13), ValueError, "cannot fit"),
        (lambda A: (1j * A) @ ONES, TypeError, "complex values needs a NumPy array"),
        (lambda A: ts.spmm(A, ONES, alpha=1j), TypeError, "alpha and beta must be real"),
        (lambda A: ts.spmm(A, ONES, alpha=torch.ones((), requires_grad=True)), TypeError, "alpha must be a number"),
        (lambda A: ts.spmm(A, ONES, out=np.ones(2)), TypeError, "out must be a torch array.*got ndarray"),
        (lambda A: ts.spmm(A, np.ones(2), out=ONES), TypeError, "out must be a numpy array.*got Tensor"),
        (lambda A: ts.spmm(A, ONES, out=ONES.double()), TypeError, "out must be float32.*got torch.float64"),
        (lambda A: ts.spmm(A, ONES, out=ONES), ValueError, "out must not overlap X"),
        (lambda A: ts.spmm(A, ONES, out=torch.ones(1).expand(2)), ValueError, "out must not overlap itself"),
        (lambda A: A.with_values(ONES.to("meta")), ValueError, "values must be on a device that holds numbers"),
        (lambda A: A.with_values(ONES.to(torch.float8_e5m2)), TypeError, "type of values must be"),
        (lambda A: A.with_values((1j * ONES).requires_grad_()), TypeError, "require gradients must be one of"),
        (lambda A: ts.from_coo(ONES.bfloat16(), ONES), TypeError, "row must hold integers, got bfloat16"),
        (lambda A: ts.asmatrix(torch.eye(2)), TypeError, "A must be a SparseMatrix.*got Tensor"),
        (lambda A: ts.asmatrix(torch.ones(2, 2, 2).to_sparse()), ValueError, "A must have two sparse axes"),
        (
            lambda A: ts.asmatrix(torch.sparse_csr_tensor([0, 1, 1], [6], [1.0], (2, 2))),
            ValueError,
            r"indices\[0\] is 6",
        ),
    ],
)
def test_bad_input_is_refused_by_name(use, error, message):
    with pytest.raises(error, match=message):
        use(ts.from_coo([0, 1], [1, 0], [1.0, 2.0]))


def test_a_repeated_product_with_a_vector_skips_nothing_that_pytorch_would_see(entries):
    P, x = ts.plan(entries.matrix().astype("float32"), 1, strategy="amb"), torch.arange(9.0)
    y = P @ x
    assert torch.equal(P @ x, y)
    assert torch.equal(P @ torch._neg_view(x), -y)
    assert (P @ x.clone().requires_grad_()).requires_grad
    assert torch.equal(torch.func.jvp(P.__matmul__, (x,), (x,))[1], y)
    assert torch.equal(torch.fx.experimental.proxy_tensor.make_fx(lambda v: P @ v)(0 * x)(x), y)
    assert torch.equal(torch.compile(lambda v: P @ v, fullgraph=True, backend="aot_eager")(x), y)
    with torch.autocast("cpu"):
        assert (P @ x).dtype == torch.bfloat16
    wide = P.with_values(entries.values)
    assert [(wide @ each).dtype for each in (x, x.numpy())] == [torch.float32, "float64"]


def test_an_npus_sort_by_digits_is_exact_and_stable(monkeypatch, rng):
    from tilesparse.frameworks.torch import array_ops

    monkeypatch.setattr(array_ops, "SORT_FLOATS_ONLY", ("cpu",))
    keys = rng.choice([-(2**63), -(2**24) - 1, -1, 0, 1, 2**24, 2**24 + 1, 2**48 + 1, 2**63 - 2, 2**63 - 1], 200)
    assert array_ops.stable_argsort(torch.from_numpy(keys), 64).tolist() == keys.argsort(kind="stable").tolist()
    assert array_ops.sort(torch.from_numpy(keys)).tolist() == sorted(keys.tolist())
