"""Each rank holds its results to the whole matrix's dense ones. Functions named `check_` run on the ranks."""

import copy
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilesparse as ts
from tilesparse.distributed import product

torch = pytest.importorskip("torch")
dist = torch.distributed


def random(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


def one_long_row():
    """Row 0 is most of the work, so a rank of three gets no rows."""
    return ts.from_coo([0] * 60 + [1, 2], [*[0, 1, 2] * 20, 0, 1], np.linspace(1, 2, 62))


@pytest.fixture
def matrices(make_entries):
    square = make_entries(30, 30, 90)
    return {
        "unsymmetric": square.matrix(),
        "pattern": square.holding(None).matrix(),
        "tall": make_entries(40, 11, 60).matrix(),
        "wide": make_entries(9, 50, 60).matrix(),
        "long row": one_long_row(),
        "no entries": ts.from_coo([], [], shape=(5, 4)),
    }


def check_products(folder, dense, options):
    D, A = ts.distributed.load(folder, **options), torch.from_numpy(dense)
    X, W = random(A.shape[1], 5), random(A.shape[0], 5, seed=1)
    x = X[D.cols].requires_grad_()
    y = D @ x
    (y * W[D.rows]).sum().backward()
    assert_allclose(y.detach(), (A @ X)[D.rows], atol=1e-12)
    assert_allclose(x.grad, (A.T @ W)[D.cols], atol=1e-12)
    assert_allclose(D.T @ W[D.rows], x.grad, atol=1e-12)
    assert_allclose(W[D.rows].T @ D, x.grad.T, atol=1e-12)

    (slope,) = torch.autograd.grad((D @ x).square().sum(), x, create_graph=True)
    (curvature,) = torch.autograd.grad(slope.sum(), x)
    assert_allclose(curvature, (2 * A.T @ A @ torch.ones_like(X))[D.cols], atol=1e-9)
    assert (D.shape, D.T.shape) == (A.shape, A.T.shape)
    return D.rows, D.cols


@pytest.mark.parametrize("size", [1, 2, 3])
def test_results_and_gradients_are_those_of_one_process(ranks, cut, matrices, size):
    for name, A in matrices.items():
        options = {"width": 5, "strategy": "tiles"} if name == "wide" else {}
        rows, cols = zip(
            *ranks.run(size, check_products, cut(A, size), A.to_dense().astype(float), options), strict=True
        )
        assert sorted(np.concatenate(rows)) == list(range(A.shape[0]))
        assert sorted(np.concatenate(cols)) == list(range(A.shape[1]))
        if (name, size) == ("long row", 3):
            assert 0 in map(len, rows)


def check_operands(folder, dense):
    D, X = ts.distributed.load(folder), random(dense.shape[1], 2, 3).numpy()
    for whole in (X, X[:, 0, 0], X[:, :0], X[:, ::-1, 1], X + 1j * X[::-1], (9 * X).astype(np.int64)):
        expected, found = np.tensordot(dense, whole, 1)[D.rows], D @ whole[D.cols]
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert_allclose(found, expected, atol=1e-12)
        assert_allclose(D.T @ whole[D.rows], np.tensordot(dense.T, whole, 1)[D.cols], atol=1e-12)
    assert (D @ torch.zeros(len(D.cols), 0)).shape == (len(D.rows), 0)

    # These sums are exact in float32 and not in bfloat16, so they show any second rounding.
    whole = (40 * random(dense.shape[1], 4)).round().bfloat16()
    for matrix, A in ((D, dense), (D.T, dense.T)):
        expected = (torch.from_numpy(A).float() @ whole.float()).bfloat16()[matrix.rows]
        assert torch.equal(matrix @ whole[matrix.cols], expected)
        with torch.autocast("cpu"):
            assert torch.equal(matrix @ whole[matrix.cols].float(), expected)


@pytest.mark.parametrize("name", ["pattern", "long row"])
def test_operands_of_every_shape_and_type(ranks, cut, matrices, name):
    A = ts.from_coo(*matrices[name].coo(), shape=matrices[name].shape)
    ranks.run(3, check_operands, cut(A, 3), A.to_dense().astype(np.int64))


def check_narrow_types(folder):
    """Node 0 meets every node both ways. Each rank's share of its sum is past float16, and the shares cancel."""
    D = ts.distributed.load(folder)
    whole = torch.where(torch.arange(600) < 300, 4096.0, -4096.0).index_fill(0, torch.tensor([0, 599]), 1).half()
    x = whole[D.cols].requires_grad_()
    y = D @ x
    y.backward(x.detach())
    for found in (y.detach(), x.grad, D.T @ x.detach(), torch.from_numpy(D @ x.detach().numpy())):
        assert (found.dtype, found.tolist()) == (torch.float16, np.where(D.rows, 1, 2).tolist())
    for matrix in (D, D.T):
        counts = np.where(D.rows, 1, 600).astype(np.uint64)
        assert_array_equal(matrix @ np.ones(len(D.cols), np.uint8), counts, strict=True)


def test_no_partial_sum_is_held_in_a_narrow_type(ranks, cut):
    others = list(range(1, 600))
    ranks.run(3, check_narrow_types, cut(ts.from_coo([0] * 600 + others, [0, *others] + [0] * 599), 3))


def check_labels(folder, names):
    D = ts.distributed.load(folder)
    assert D.labels.tolist() == D.T.labels.tolist() == [names[row] for row in D.rows]


@pytest.mark.parametrize("names", [["a\0", "", "é" * 2000], [2**63, 0, 1], [2**70, "7", 7]])
def test_labels_of_every_kind_reach_their_ranks(ranks, cut, names):
    ranks.run(3, check_labels, cut(one_long_row().with_labels(names), 3), names)


def check_labels_of_both_sides(folder):
    D = ts.distributed.load(folder)
    assert D.labels.tolist() == [["ann", "bob"][row] for row in D.rows]
    assert D.T.labels.tolist() == [7 + col for col in D.cols]


def test_each_side_of_a_rectangle_has_its_own_labels(ranks, cut):
    ratings = ts.from_coo([0, 1, 1], [2, 0, 1]).with_labels(rows=["ann", "bob"], cols=[7, 8, 9])
    ranks.run(2, check_labels_of_both_sides, cut(ratings, 2))


def check_traffic(folder):
    D, real, fetched = ts.distributed.load(folder), dist.batch_isend_irecv, []

    def counting(messages):
        fetched.extend(message.tensor for message in messages if message.op is dist.irecv)
        return real(messages)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dist, "batch_isend_irecv", counting)
        D @ torch.from_numpy(D.cols).double()
    return D.rows, D.cols, [int(col) for rows in fetched for col in rows]


def test_a_rank_fetches_each_remote_row_that_it_needs_once(ranks, tmp_path, matrices):
    A = matrices["unsymmetric"]
    stats, (row, col) = ts.distributed.partition(A, 3, tmp_path / "parts"), A.coo()
    for rank, (rows, cols, fetched) in enumerate(ranks.run(3, check_traffic, tmp_path / "parts")):
        assert sorted(fetched) == np.setdiff1d(col[np.isin(row, rows)], cols).tolist()
        assert len(fetched) == stats.fetched[rank] > 0


def check_order_of_work(folder):
    D, events, swap, spmm = ts.distributed.load(folder), [], product._swap, product.spmm

    def start(*arguments):
        events.append("start")
        finish = swap(*arguments)
        return lambda: events.append("wait") or finish()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(product, "_swap", start)
        patch.setattr(product, "spmm", lambda *arguments: events.append(arguments[1].shape) or spmm(*arguments))
        D @ np.ones((len(D.cols), 2))
    assert events[1:4] == ["start", (len(D.rows), len(D.cols)), "wait"]


def test_the_local_part_is_multiplied_while_the_rows_travel(ranks, cut, matrices):
    ranks.run(2, check_order_of_work, cut(matrices["tall"], 2))


def check_subgroup(folder, dense):
    group = dist.new_group([0, 2])
    if dist.get_rank() == 1:
        with pytest.raises(TypeError, match="a process group that this rank belongs to"):
            ts.distributed.load(folder, group)
    else:
        D, X = ts.distributed.load(folder, group), random(dense.shape[1], 3).numpy()
        assert_allclose(D @ X[D.cols], (dense @ X)[D.rows], atol=1e-12)
    dist.barrier()


def test_some_of_the_ranks_can_be_a_group(ranks, cut, entries):
    ranks.run(3, check_subgroup, cut(entries.matrix(), 2), entries.dense())


def check_compiled(folder, dense):
    D, A, X = ts.distributed.load(folder), torch.from_numpy(dense), random(dense.shape[1], 3)
    x = X[D.cols].requires_grad_()
    y = torch.compile(lambda x: D @ (D @ x).relu(), fullgraph=True, backend="aot_eager")(x)
    y.sum().backward()
    expected = A @ (A @ X.requires_grad_()).relu()
    expected.sum().backward()
    assert_allclose(y.detach(), expected.detach()[D.rows], atol=1e-9)
    assert_allclose(x.grad, X.grad[D.cols], atol=1e-9)


def test_a_compiled_function_has_no_break_even_on_a_rank_without_rows(ranks, cut):
    ranks.run(3, check_compiled, cut(one_long_row(), 3), one_long_row().to_dense())


def check_manners(folder):
    D = ts.distributed.load(folder)
    assert_array_equal(D.labels, np.array(["a", "b", "c"])[D.rows])
    assert repr(D).startswith(f"<DistributedMatrix 3 x 3, 62 entries; rank {dist.get_rank()} of 2")
    assert copy.deepcopy({"graph": D})["graph"] is D
    with pytest.raises(TypeError, match="load its folder again"):
        pickle.dumps(D)
    (model := torch.nn.Module()).forward = lambda x: D @ x
    with pytest.raises(TypeError, match="cannot be exported"):
        torch.export.export(model, (torch.ones(len(D.cols), 2),), strict=False)
    with pytest.raises(ValueError, match=r"as X\[D.cols\] has; got \(3, 2\)"):
        D @ np.ones((3, 2))
    with pytest.raises(ValueError, match=r"as X\[..., D.rows\] has; got \(2, 3\)"):
        np.ones((2, 3)) @ D


def test_names_copies_and_a_whole_operand(ranks, cut):
    ranks.run(2, check_manners, cut(one_long_row().with_labels(["a", "b", "c"]), 2))


def check_stored_folder(folder):
    D = ts.distributed.load(folder)
    assert (D.shape, D.nnz) == ((5, 4), 7)
    y = D @ np.array([1.0, 10, 100, 1000])[D.cols]
    return dict(zip(D.rows.tolist(), y.tolist(), strict=True))


def test_a_partition_of_version_1_opens_for_ever(ranks):
    # Never write this folder again: it stands for those that users have.
    first, second = ranks.run(2, check_stored_folder, Path(__file__).with_name("version-1"))
    assert first | second == {0: 21, 1: 3040, 2: 0, 3: 5600, 4: 7}


def test_the_example_has_the_same_losses_under_torchrun(request, data_dir, tmp_path):
    def losses(*launcher, parts=()):
        example = [request.config.rootpath / "examples/distributed_gcn.py", data_dir / "graphs/cora.npz"]
        output = subprocess.check_output([sys.executable, *launcher, *example, "--epochs", "30", *parts], text=True)
        return [float(loss) for loss in re.findall(r"loss (\S+)", output)]

    alone = losses()
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    assert_allclose(losses(*torchrun, parts=["--parts", tmp_path / "parts"]), alone, atol=1e-4)
    assert alone[29] < alone[0] / 2
