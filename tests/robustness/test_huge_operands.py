"""Dense arrays of over 2^31 numbers. These tests take up to 13 GiB of memory."""

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.backends.cpu import traffic

pytestmark = pytest.mark.long

WIDTH = 1024
COUNT = 2**31 // WIDTH + 64


@pytest.fixture(scope="module")
def huge():
    """A float16 array of 4 GiB, and the ids of rows on both sides of its 2^30th and 2^31st numbers."""
    ids = np.concatenate([np.arange(8), np.arange(2**20 - 4, 2**20 + 4), np.arange(COUNT - 72, COUNT)])
    X = np.full((COUNT, WIDTH), 1000, np.float16)
    X[ids] = np.random.default_rng(0).integers(-2, 3, (len(ids), WIDTH))
    yield X, ids
    ts.release_memory()


@pytest.fixture(params=[None, "rows", "tiles", "hybrid"])
def prepare(request, monkeypatch):
    monkeypatch.setattr(traffic, "WORK_PER_THREAD", 1)  # So few entries would not be prefetched.
    return lambda A: A if request.param is None else ts.plan(A, WIDTH, dtype="float16", strategy=request.param)


def block(ids):
    """Eight rows, which have most of these columns, and the same without the other columns."""
    dense = np.random.default_rng(1).integers(-1, 3, (8, len(ids))).astype(np.float16)
    row, col = dense.nonzero()
    return ts.from_coo(row, ids[col], dense[row, col], shape=(8, COUNT)), dense.astype(np.float32)


def test_a_product_reads_past_2_to_the_31(huge, prepare):
    (X, ids), (A, dense) = huge, block(huge[1])
    np.testing.assert_array_equal(prepare(A) @ X, dense @ X[ids])


def test_a_product_writes_past_2_to_the_31(huge, prepare):
    (X, ids), (A, dense) = huge, block(huge[1])
    Y, expected = prepare(A.T) @ X[:8], dense.T @ X[:8]
    np.testing.assert_array_equal(Y[ids], expected)
    Y[ids] = 0
    assert not Y.view(np.uint16).max()


def test_messages_are_read_past_2_to_the_31(huge):
    (X, ids), (A, dense) = huge, block(huge[1])
    row, col = A.coo()
    np.testing.assert_array_equal(ts.sddmm(A, X[:8], X), (X[row] * X[col]).sum(1, np.float32).astype(np.float16))
    np.testing.assert_array_equal(ts.aggregate(A, X, reduce="max"), [X[ids[own != 0]].max(0) for own in dense])
