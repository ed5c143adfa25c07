"""Expanding, sorting and compressing in batches."""

import tracemalloc

import numpy as np
import pytest
from reference import assert_sparse_product

import tilesparse as ts
from tilesparse.backends.portable.products import spgemm


@pytest.mark.parametrize("size", [1, 7, 100])
@pytest.mark.parametrize("capacity", [2000, 2**40])
def test_a_row_may_span_batches(monkeypatch, entries, size, capacity):
    monkeypatch.setattr(spgemm, "batch_products", lambda device: size)
    monkeypatch.setattr("tilesparse.frameworks.numpy.adapter.capacity", lambda device: capacity)
    with ts.use_backend("portable"):
        assert_sparse_product(entries.matrix() @ entries.matrix().T, entries, entries.T, 1e-14)


def test_memory_does_not_follow_the_products(monkeypatch):
    monkeypatch.setattr(spgemm, "batch_products", lambda device: 4096)
    A = ts.from_coo(*np.indices((100, 100)).reshape(2, -1))
    tracemalloc.start()
    with ts.use_backend("portable"):
        C = A @ A
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (C.values == 100).all()
    assert peak < 2 * 100**3
