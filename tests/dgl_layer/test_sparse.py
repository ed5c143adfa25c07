"""`dgl.sparse` against dense tensors. DGL's own does not load beside a current PyTorch."""

import pytest
import torch
from dgl_programs import with_gradients
from torch.testing import assert_close

import tilesparse.dgl.sparse as dglsp
from tilesparse.dgl import DGLError

INDICES = torch.tensor([[2, 0, 0, 2, 3], [1, 2, 0, 2, 0]])


def sparse(val):
    return dglsp.spmatrix(INDICES, val, (4, 3))


def dense(val):
    return val.new_zeros(4, 3, *val.shape[1:]).index_put(tuple(INDICES), val)


@pytest.fixture
def A():
    return sparse(torch.tensor([1.0, 2, 3, -4, 5]))


def test_every_form_is_the_same_matrix(A):
    (indptr, indices, ids), (starts, rows, by_column) = A.csr(), A.csc()
    others = [
        dglsp.from_csr(indptr, indices, A.val[ids], A.shape),
        dglsp.from_csc(starts, rows, A.val[by_column], A.shape),
        A.T.t(),
    ]
    exports = dglsp.to_torch_sparse_coo, dglsp.to_torch_sparse_csr, dglsp.to_torch_sparse_csc
    for other in (*others, *(dglsp.from_torch_sparse(export(A)) for export in exports), A.double().float()):
        assert other.to_dense().tolist() == [[3, 0, 2], [0, 0, 0], [0, 1, -4], [5, 0, 0]]
    twice = dglsp.from_coo(torch.tensor([1, 0, 1]), torch.tensor([1, 1, 1]))
    assert (twice.has_duplicate(), A.has_duplicate(), twice.coalesce().val.tolist()) == (True, False, [1, 2])
    assert dglsp.identity((2, 3), d=2).to_dense()[..., 1].equal(torch.eye(2, 3))


def test_selections(A):
    assert A.index_select(1, torch.tensor([2, 0, 2])).to_dense().equal(A.to_dense()[:, [2, 0, 2]])
    assert A.range_select(0, slice(1, 3)).to_dense().equal(A.to_dense()[1:3])
    drawn = dglsp.val_like(A, A.val.relu()).sample(0, 1, torch.tensor([2, 1]), bias=True)
    assert drawn.to_dense().tolist() == [[0, 1, 0], [0, 0, 0]]


def _softmax(v, dim):
    return dense(v).masked_fill(dense(torch.ones(5)) == 0, -1e9).softmax(dim)[tuple(INDICES)]


@pytest.mark.parametrize(
    ("ours", "theirs", "shapes"),
    [
        (lambda v, x: sparse(v) @ x, lambda v, x: dense(v) @ x, [(5,), (3, 2)]),
        (lambda v, x: dglsp.spmm(sparse(v), x), lambda v, x: dense(v) @ x, [(5,), (3,)]),
        (lambda v, x: dglsp.matmul(x, sparse(v)), lambda v, x: x @ dense(v), [(5,), (2, 4)]),
        (
            lambda v, x: dglsp.bspmm(sparse(v), x),
            lambda v, x: torch.einsum("ijk,jnk->ink", dense(v), x),
            [(5, 2), (3, 3, 2)],
        ),
        (lambda v, w: (sparse(v) @ sparse(w).T).to_dense(), lambda v, w: dense(v) @ dense(w).T, [(5,), (5,)]),
        (
            lambda v, d: (dglsp.diag(d) ** 2 @ sparse(v)).to_dense(),
            lambda v, d: d[:, None] ** 2 * dense(v),
            [(5,), (4,)],
        ),
        (
            lambda v, x, y: dglsp.sddmm(sparse(v), x, y).to_dense(),
            lambda v, x, y: x @ y * dense(v),
            [(5,), (4, 3), (3, 3)],
        ),
        (
            lambda v, x, y: dglsp.sddmm(sparse(v), x, y).to_dense(),
            lambda v, x, y: x.outer(y) * dense(v),
            [(5,), (4,), (3,)],
        ),
        (
            lambda v, x, y: dglsp.bsddmm(sparse(v), x, y).to_dense(),
            lambda v, x, y: torch.einsum("imk,mjk->ijk", x, y) * dense(v)[..., None],
            [(5,), (4, 3, 2), (3, 3, 2)],
        ),
        (lambda v: sparse(v).softmax().val, lambda v: _softmax(v, 1), [(5,)]),
        (lambda v: dglsp.softmax(sparse(v), 0).val, lambda v: _softmax(v, 0), [(5,)]),
        (lambda v: sparse(v).sum(0), lambda v: dense(v).sum(0), [(5, 2)]),
        (lambda v, r: dglsp.sp_mul_v(sparse(v), r).to_dense(), lambda v, r: dense(v) * r, [(5,), (3,)]),
        (lambda v, c: dglsp.sp_div_v(sparse(v), c).to_dense(), lambda v, c: dense(v) / c[..., None], [(5, 2), (4, 1)]),
        (
            lambda v, d: (2 * sparse(v) - dglsp.diag(d, (4, 3)) / 4).to_dense(),
            lambda v, d: 2 * dense(v) - torch.eye(4, 3) * d / 4,
            [(5,), (3,)],
        ),
        (
            lambda v, d: (sparse(v) * dglsp.diag(d, (4, 3))).to_dense(),
            lambda v, d: dense(v) * torch.eye(4, 3) * d,
            [(5,), (3,)],
        ),
        (lambda v, w: (sparse(v) / sparse(w).coalesce()).val, lambda v, w: v / w, [(5,), (5,)]),
        (lambda d: (-dglsp.diag(d).inv()).to_dense(), lambda d: torch.diag(-1 / d), [(3,)]),
    ],
)
def test_an_operator_and_its_gradients(ours, theirs, shapes):
    operands = [torch.rand(shape, generator=torch.Generator().manual_seed(at)) + 0.5 for at, shape in enumerate(shapes)]
    assert_close(with_gradients(ours, *operands), with_gradients(theirs, *operands))


def test_reductions_see_only_stored_entries(A):
    found = [getattr(A, name)(1).tolist() for name in ("sum", "smax", "smin", "smean", "sprod")]
    assert found == [[5, 0, -3, 5], [3, 0, 1, 5], [2, 0, -4, 5], [2.5, 0, -1.5, 5], [6, 0, -4, 5]]
    assert (A.smax(0).tolist(), A.reduce(rtype="sprod").item(), A.long().sum(0).tolist()) == (
        [5, 1, 2],
        -120,
        [8, 1, -2],
    )
    assert dglsp.sp_sub_v(A, torch.tensor([[1.0, 2, 3]])).val.tolist() == [-1, -1, 2, -7, 4]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda A: A @ torch.ones(4),
        lambda A: A @ A,
        lambda A: A + A.T,
        lambda A: A + 1,
        lambda A: A / dglsp.identity((4, 3)),
        lambda A: A.sum(2),
        lambda A: A.inv(),
        lambda A: dglsp.val_like(A, torch.ones(4)),
        lambda A: dglsp.sp_add_v(A, torch.ones(4)),
        lambda A: dglsp.spmatrix(INDICES, shape=(2, 2)),
    ],
)
def test_misuse_is_a_dgl_error(A, misuse):
    with pytest.raises(DGLError):
        misuse(A)


def test_a_matrix_prints_with_its_lines_aligned():
    assert repr(dglsp.from_coo(torch.tensor([0]), torch.tensor([1]))).splitlines() == [
        "SparseMatrix(indices=tensor([[0],",
        "                             [1]]),",
        "             values=tensor([1.]),",
        "             shape=(1, 2), nnz=1)",
    ]
