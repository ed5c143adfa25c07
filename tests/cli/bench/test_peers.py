import importlib.metadata
import sys

import numpy as np
import pytest

from tilesparse import get_num_threads
from tilesparse.cli.bench.peers import mkl
from tilesparse.cli.bench.peers.dense import dense_forms, load_peers
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.harness.operands import aligned_empty, to_numpy


def problem(dtype):
    """[[1, 0, 2], [0, 0, 0], [0, 3, 0], [0, 0, 0]] times [[1, 2], [3, 4], [5, 6]]."""
    indptr, indices = np.int32([0, 2, 2, 3, 3]), np.int32([0, 2, 1])
    return Problem(indptr, indices, np.array([1, 2, 3], dtype), np.arange(1, 7, dtype=dtype).reshape(3, 2), dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("peer", ["scipy", "torch.sparse", "embedding_bag", "mkl"])
def test_every_form_of_a_peer_gives_the_product(peer, dtype):
    peers = load_peers(dtype, get_num_threads())
    if peers.absent.get(peer) == "not installed":
        pytest.skip(f"{peer} is not installed")
    forms = dense_forms(peers, problem(dtype))[peer]
    assert forms
    for call in forms.values():
        result = to_numpy(call())
        assert result.dtype == dtype
        assert result.tolist() == [[11, 14], [0, 0], [9, 12], [0, 0]]


def test_peers_that_are_not_installed_are_listed_as_absent(monkeypatch):
    def missing():
        raise importlib.metadata.PackageNotFoundError("mkl")

    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(mkl, "library", missing)
    peers = load_peers("float32", 1)
    assert peers.absent == dict.fromkeys(["torch.sparse", "embedding_bag", "mkl"], "not installed")
    assert list(dense_forms(peers, problem("float32"))) == ["scipy"]


def test_peers_without_half_precision_say_so():
    absent = load_peers("float16", get_num_threads()).absent
    assert absent["scipy"] == absent["mkl"] == "has no float16"


@pytest.mark.parametrize("rows", [1, 3, 1000])
def test_an_aligned_array_starts_on_a_cache_line(rows):
    array = aligned_empty((rows, 5), np.float32)
    assert array.shape == (rows, 5)
    assert array.ctypes.data % 64 == 0
