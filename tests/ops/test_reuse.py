import numpy as np
import pytest
import torch
from structures import HOST, planted

import tilesparse as ts
from tilesparse.formats.schedule import PIECE
from tilesparse.ops import reuse
from tilesparse.ops.products import fast_path
from tilesparse.planning import planner
from tilesparse.runtime import memory


def weight_gradient(A, x):
    """Of a layer with one output, whose sparse products have one column."""
    weight = torch.ones(x.shape[1], 1, requires_grad=True)
    return torch.autograd.grad(ts.graph_conv(A, torch.from_numpy(x), weight).square().sum(), weight)[0].numpy()


PRODUCTS = {
    "matmul": lambda A, x: A @ x,
    "transpose": lambda A, x: A.T @ x,
    "out": lambda A, x: ts.spmm(A, x, out=np.empty_like(x)),
    "tensor": lambda A, x: (A @ torch.from_numpy(x).requires_grad_()).detach().numpy(),
    "mean": lambda A, x: ts.aggregate(A, x, reduce="mean"),
    "layer": lambda A, x: ts.graph_conv(A, x, x[: x.shape[1]]),
}


@pytest.fixture
def A(rng, monkeypatch):
    """Shuffled communities and a hub, on a machine where the fourth product of width 32 makes an order worthwhile."""
    monkeypatch.setattr(planner, "describe_host", lambda: HOST._replace(l2_bytes=32 << 10, l3_bytes=128 << 10))
    monkeypatch.setattr(reuse, "_COLUMNS_TO_ORDER", 4 * 32)
    monkeypatch.setattr(reuse, "_WORK_TO_ORDER", 0)
    for module in (reuse, fast_path):
        monkeypatch.setattr(module, "CACHED_BYTES", 32 << 10)
    csr = planted(rng, 40, 100, 100, 8, symmetric=True)[0]
    row = np.concatenate([np.repeat(np.arange(csr.rows), np.diff(csr.indptr)), [7] * (PIECE + 5)])
    col = np.concatenate([csr.indices, rng.integers(csr.cols, size=PIECE + 5)])
    return ts.from_coo(row, col, rng.normal(size=len(row)).astype(np.float32))


@pytest.fixture
def orders(monkeypatch):
    """What each search for an order has found."""
    found, search = [], reuse.reordered_rows
    monkeypatch.setattr(reuse, "reordered_rows", lambda *given: found.append(search(*given)) or found[-1])
    return found


@pytest.mark.parametrize("name", PRODUCTS)
def test_rows_are_ordered_once_and_no_bit_changes(A, orders, rng, name):
    x, counts = rng.normal(size=(A.shape[1], 32)).astype(np.float32), []
    first = PRODUCTS[name](A, x)
    for _ in range(6):
        np.testing.assert_array_equal(PRODUCTS[name](A, x), first)
        counts.append(len(orders))
    assert counts == [0, 0, 1, 1, 1, 1]
    constants = A._operand.constants.pattern or A._operand.constants
    assert {id(matrix.layout) for matrix, _ in constants.on_cpu.values()} == {id(orders[0].layout)}


@pytest.mark.parametrize("reason", ["vector", "small operand", "plan", "short of memory"])
def test_no_order_is_sought_where_it_cannot_pay(A, orders, monkeypatch, reason):
    x = np.ones((A.shape[1], {"vector": 1, "small operand": 2}.get(reason, 32)), np.float32)
    monkeypatch.setattr(reuse, "_COLUMNS_TO_ORDER", 1)
    if reason == "vector":
        monkeypatch.setattr(reuse, "CACHED_BYTES", 0)
    if reason == "short of memory":
        monkeypatch.setattr(memory, "SPARE_BYTES", 20 * A.nnz)
    (ts.plan(A) if reason == "plan" else A) @ x
    assert not orders


def test_no_bit_of_a_gradient_changes(A, rng):
    x = rng.normal(size=(A.shape[1], 32)).astype(np.float32)
    first = weight_gradient(A, x)
    for side in (A, A.T):
        reuse.order_rows(side._operand, 32, 4)
    assert all(A._operand.constants.reordered.values())
    np.testing.assert_array_equal(weight_gradient(A, x), first)
