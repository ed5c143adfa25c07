import numpy as np
import pytest

import tilesparse as ts

torch = pytest.importorskip("torch")


class Sizes(torch.utils._python_dispatch.TorchDispatchMode):
    """The operators that ran, and the most numbers that one of them made."""

    def __init__(self):
        super().__init__()
        self.names, self.largest = [], 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        self.names.append(func.overloadpacket.__name__)
        self.largest = max(self.largest, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


@pytest.fixture(autouse=True)
def portable():
    with ts.use_backend("portable"):
        yield


@pytest.mark.parametrize("strategy", ["rows", "tiles"])
def test_memory_does_not_grow_with_the_entries(rng, strategy):
    largest = []
    for nnz in (200_000, 400_000):
        P = ts.plan(ts.from_coo(*rng.integers(2000, size=(2, nnz))), strategy=strategy)
        values, X = torch.ones(nnz, requires_grad=True), torch.ones(2000, 128, requires_grad=True)
        with Sizes() as sizes:
            (P.with_values(values) @ X).sum().backward()
        largest.append(sizes.largest)
    assert largest[0] == largest[1] < 200_000 * 128 / 20


def test_one_flag_is_read_on_the_host_and_only_for_tiles(entries):
    for strategy, flags in (("tiles", 1), ("rows", 0)):
        P = ts.plan(entries.matrix(), strategy=strategy)
        with Sizes() as sizes:
            P @ torch.ones(9, 600)
        assert (sizes.names.count("_local_scalar_dense"), "bmm" in sizes.names) == (flags, flags)


@pytest.mark.parametrize(
    ("setting", "precision", "tiled"), [("high", None, 0), ("high", "tf32", 1), ("medium", "tf32", 0)]
)
def test_tiles_are_left_out_where_pytorch_would_round_them_unasked(setting, precision, tiled):
    P = ts.plan(ts.from_coo([0], [0], np.float32([3])), strategy="tiles", precision=precision)
    torch.set_float32_matmul_precision(setting)
    try:
        with Sizes() as sizes:
            Y = P @ torch.ones(1, 2)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert (Y.tolist(), sizes.names.count("bmm")) == ([[3, 3]], tiled)
