"""Message passing and products, against loops over the edges."""

import itertools
import math

import pytest

torch = pytest.importorskip("torch")

from tilesparse import ops_gnn  # noqa: E402
from tilesparse.ops_gnn.torch_sparse_spmm import coo_spmm, coo_to_csr, csr_spmm  # noqa: E402

pytestmark = pytest.mark.usefixtures("backend")
T, close = torch.tensor, torch.testing.assert_close
PTR, ROW, COL = T([0, 3, 3, 5]), T([0, 0, 0, 2, 2]), T([3, 0, 3, 1, 0])  # 3 x 4, with an empty row and a duplicate
OPS = {"add": torch.add, "sub": torch.sub, "mul": torch.mul, "div": torch.div}
OPS |= {"copy_lhs": lambda left, _: left, "copy_rhs": lambda _, right: right}
REDUCTIONS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}


def learnt(*shape):
    return (torch.rand(shape, dtype=torch.float64) + 0.5).requires_grad_()


def by_rows(messages, reduce):
    messages = torch.stack(list(messages))
    rows = [messages[first:end] for first, end in itertools.pairwise(PTR)]
    return torch.stack([REDUCTIONS[reduce](row, 0) if len(row) else torch.zeros_like(messages[0]) for row in rows])


def check(found, expected, *inputs):
    """The values, and the gradients of the inputs that take part."""
    close(found, expected)
    inputs, upstream = [each for each in inputs if each is not None], torch.randn_like(expected)
    close(*(torch.autograd.grad(result, inputs, upstream) for result in (found, expected)))


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("op", OPS)
def test_spmm_reduces_each_rows_messages(op, reduce):
    for function, left, right in ((ops_gnn.spmm, (), ()), (ops_gnn.spmm, (2,), ()), (ops_gnn.bspmm, (3, 1), (2, 3, 2))):
        x, rhs = learnt(4, *left), learnt(5, *right)
        expected = by_rows((OPS[op](x[col], rhs[edge]) for edge, col in enumerate(COL)), reduce)
        x, rhs = None if op == "copy_rhs" else x, None if op == "copy_lhs" else rhs
        check(function(PTR.int(), COL.int(), x, op, reduce, rhs=rhs), expected, x, rhs)


def test_spmm_takes_edge_features_as_x_and_writes_to_out():
    out = torch.full((3,), math.nan)
    assert ops_gnn.spmm(PTR, COL, T([1.0, 2, 4, 8, 16]), "copy_rhs", "sum", out) is out
    assert out.tolist() == [7, 0, 24]
    assert ops_gnn.spmm_max_csr(PTR, COL, T([[-1.0], [-2], [-3], [-4]]).half()).tolist() == [[-1], [0], [-1]]


def test_an_edit_of_the_indices_is_seen_by_the_next_call():
    indptr, indices, x = T([0, 1]), T([0]), T([2.0, 3.0])
    for col in (0, 1):
        indices.numpy()[0] = col
        assert ops_gnn.spmm(indptr, indices, x) == x[col]
        assert ops_gnn.sddmm_csr(indptr, indices, x, x) == 2 * x[col]


@pytest.mark.slow
def test_a_compiled_function_sees_an_edit_too():
    indptr, indices, x = T([0, 1]), T([0]), T([2.0, 3.0])
    spmm, sddmm = ops_gnn.spmm, ops_gnn.sddmm_csr
    both = torch.compile(lambda x: spmm(indptr, indices, x) + sddmm(indptr, indices, x, x), backend="eager")
    for col in (0, 0, 1):
        indices.numpy()[0] = col
        assert both(x) == 3 * x[col]


@pytest.mark.parametrize("op", [*OPS, "dot"])
def test_sddmm_reads_each_operand_at_its_target(op):
    targets = [("u", ROW, 3), (1, range(5), 5), ("DST", COL, 4)]
    combine = OPS.get(op, lambda left, right: (left * right).sum())
    for (left, lefts, m), (right, rights, n), trailing in itertools.product(targets, targets, [(), (2,)]):
        lhs, rhs = learnt(m, *trailing), learnt(n, *trailing)
        expected = torch.stack([combine(lhs[i], rhs[j]) for i, j in zip(lefts, rights, strict=True)])
        lhs, rhs = None if op == "copy_rhs" else lhs, None if op == "copy_lhs" else rhs
        check(ops_gnn.sddmm_csr(PTR, COL, lhs, rhs, op, left, right), expected, lhs, rhs)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_a_sparse_product_is_sorted_and_keeps_a_cell_that_cancels(dtype):
    a, b = T([3, 1, 1, 1], dtype=dtype, requires_grad=True), T([-4, 2, 5], dtype=dtype)
    index, value = ops_gnn.spspmm(T([[1, 0, 0, 0], [0, 0, 1, 0]]), a, T([[1, 0, 1], [0, 0, 1]]), b, 2, 2, 2)
    assert index.tolist() == [[0, 0, 1], [0, 1, 0]]
    close(value, T([0, 5, 6], dtype=dtype))
    assert torch.autograd.grad(value.sum(), a)[0].tolist() == [2, 2, 1, 2]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_the_exponential_of_a_nilpotent_matrix_is_a_short_series(dtype):
    a, out = T([[[0, 2, 0], [0, 0, 3], [0, 0, 0]]], dtype=dtype), torch.empty(1, 3, 3, dtype=dtype).mT
    assert ops_gnn.matrix_exp(a, out=out) is out
    close(out, T([[[1, 2, 3], [0, 1, 3], [0, 0, 1]]], dtype=dtype))
    check(ops_gnn.matrix_exp(single := learnt(4, 1, 1)), single.exp(), single)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("trailing", [(), (1, 1), (3,)])
def test_torch_sparses_product_takes_one_weight_or_one_for_each_feature(reduce, trailing):
    value, mat = learnt(5, *trailing), learnt(2, 4, 3)
    products = torch.stack([value[edge].flatten() * mat[:, col] for edge, col in enumerate(COL)])
    found = csr_spmm(PTR, COL, value, mat, reduce)
    if reduce in ("max", "min"):
        found, edges = found
        close(torch.cat([products, products[:1] * 0]).movedim(0, 1).gather(1, edges), found)
    if reduce == "sum":
        close(coo_spmm(torch.stack([ROW, COL]).flip(1), value.flip(0), 3, 4, mat), found)
    check(found, by_rows(products, reduce).movedim(0, 1), value, mat)


def test_torch_sparses_extremes_skip_nan():
    mat = T([[-math.inf, math.nan], [2, math.nan], [0, 0], [math.nan, 7]])
    found, edges = csr_spmm(PTR, COL, None, mat, "max")
    assert (found.tolist(), edges.tolist()) == ([[-math.inf, 7], [0, 0], [2, 0]], [[1, 0], [5, 5], [3, 5]])


@pytest.mark.parametrize("trailing", [(), (2,)])
def test_torch_sparses_product_widens_narrow_types(trailing):
    value, mat = torch.full((5, *trailing), -99, dtype=torch.int8), T([[101, 1], [100, 0], [0, 0], [0, 0]]).char()
    close(csr_spmm(PTR, COL, value, mat), T([[-9999, -99], [0, 0], [-19899, -99]], dtype=torch.int32))
    assert csr_spmm(PTR, COL, value, mat, "mean")[2].tolist() == [-9949, -49]
    assert csr_spmm(PTR, COL, value, mat, "min")[0][2].tolist() == [-9999, -99]
    close(csr_spmm(PTR, COL, value, mat, "mean", output_dtype=torch.float32)[2], T([-9949.5, -49.5]))
    close(csr_spmm(PTR, COL, value.half(), mat.half() * 8, output_dtype=torch.float32)[2], T([-159192.0, -792]))


def test_compressing_keeps_the_order_within_a_row():
    found = coo_to_csr(T([[2, 0, 2], [5, 1, 0]]), T([7, 8, 9]), 4)
    assert [each.tolist() for each in found] == [[0, 1, 1, 3, 3], [1, 5, 0], [8, 7, 9]]
    assert coo_to_csr(T([[0, 1], [1, 0]]), T([7, 8]), 2)[2].tolist() == [7, 8]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops_gnn.spmm(PTR, COL, x[:3]), r"indices\[0\] is 3"),
        (lambda x: ops_gnn.spmm(T([0, 6]), COL, x), "indptr"),
        (lambda x: ops_gnn.spmm(PTR, COL, x, "copy_rhs"), "a row for each of the 5 edges"),
        (lambda x: ops_gnn.spmm(PTR, COL, x, rhs=x), "takes x, got x and rhs"),
        (lambda x: ops_gnn.spmm(PTR, COL, x, "mul"), "takes x and rhs, got x"),
        (lambda x: ops_gnn.spmm(PTR, COL, x, reduce="std"), "reduce must be one of"),
        (lambda x: ops_gnn.spmm(PTR, COL, x, out=x), "out must be like the result"),
        (lambda x: ops_gnn.sddmm_csr(PTR, COL, x, x[:3]), "is 3"),
        (lambda x: ops_gnn.sddmm_csr(PTR, -COL, None, x, "copy_rhs"), "is -3"),
        (lambda x: ops_gnn.sddmm_csr(T([0, 4]), COL, x, x, "dot", "v"), "pointers must run from 0"),
        (lambda x: ops_gnn.sddmm_csr(PTR, COL, x, x, lhs_target=True), "lhs_target must be one of"),
        (lambda x: ops_gnn.spspmm(T([[0], [2]]), x[0, :1], T([[0], [0]]), x[0, :1], 1, 2, 1), "below 2"),
        (lambda x: ops_gnn.matrix_exp(x), r"shape \(..., n, n\)"),
        (lambda x: csr_spmm(PTR, COL + 1, torch.ones(5, 2), x, "max"), "is 4"),
        (lambda x: csr_spmm(PTR, COL, torch.ones(5, 3), x), "1 or 2 weights"),
        (lambda x: coo_spmm(T([[3], [0]]), None, 3, 4, x), "is 3"),
        (lambda x: coo_spmm(T([[0], [0]]), None, 3, 5, x), "matrix must have shape"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, IndexError), match=message):
        call(torch.ones(4, 2))
