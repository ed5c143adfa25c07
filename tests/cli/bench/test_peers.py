import importlib.metadata
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from tilesparse.cli.bench.peers import CUPY, CUSPARSE, PREPROCESSED, Peers, cusparse, device, mkl
from tilesparse.cli.bench.peers.catalog import dense_forms, load_peers, shared_operand
from tilesparse.cli.bench.peers.spgemm import as_scipy
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.harness.operands import aligned_empty, to_numpy


def forms_of(peers, dtype):
    """[[1, 0, 2], [0, 0, 0], [0, 3, 0], [0, 0, 0]] times [[1, 2], [3, 4], [5, 6]]."""
    indptr, indices = np.int32([0, 2, 2, 3, 3]), np.int32([0, 2, 1])
    problem = Problem("small", indptr, indices, np.array([1, 2, 3], dtype), (4, 3), dtype)
    operand = shared_operand(peers, np.arange(1, 7, dtype=dtype).reshape(3, 2), Settings(dtype=dtype))
    return dense_forms(peers, problem, operand)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("peer", ["scipy", "torch.sparse", "embedding_bag", "mkl"])
def test_every_form_of_a_peer_gives_the_product(peer, dtype):
    peers = load_peers("spmm", Settings(dtype=dtype))
    if peers.absent.get(peer) == "not installed":
        pytest.skip(f"{peer} is not installed")
    forms = forms_of(peers, dtype)[peer]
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
    peers = load_peers("spmm", Settings())
    assert peers.absent == dict.fromkeys(["torch.sparse", "embedding_bag", "mkl"], "not installed")
    assert list(forms_of(peers, "float32")) == ["scipy"]
    with pytest.raises(ValueError, match="no installed peer has float16"):
        load_peers("spmm", Settings(dtype="float16"))


def test_peers_without_half_precision_say_so():
    pytest.importorskip("torch")
    absent = load_peers("spmm", Settings(dtype="float16")).absent
    assert absent["scipy"] == absent["mkl"] == "has no float16"


def test_the_peers_on_cuda_are_cusparse_through_each_library(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(cusparse, "version", str)
    for op in ("spmm", "spmv", "spgemm"):
        peers, expected = load_peers(op, Settings(device="cuda:0", backend="triton")), [CUSPARSE, PREPROCESSED]
        assert (list(peers.versions), peers.absent) == (expected[: 1 + (op != "spgemm")], {CUPY: "not installed"})


def test_cusparse_preprocesses_each_algorithm_once_and_may_refuse_one(monkeypatch):
    pytest.importorskip("torch")
    calls = []

    class Library:
        def __getattr__(self, name):
            return lambda *args: calls.append(name[8:]) or (name == "cusparseSpMM_preprocess" and args[9] == 12)

    monkeypatch.setattr(cusparse, "library", Library)
    forms = forms_of(Peers({CUSPARSE: "1", PREPROCESSED: "1"}, {}), "float32")[PREPROCESSED]
    assert forms["ALG2"]().shape == forms["ALG2"]().shape == (4, 2)
    assert calls[-4:] == ["SpMM_bufferSize", "SpMM_preprocess", "SpMM", "SpMM"]
    with pytest.raises(RuntimeError, match="SpMM_preprocess failed"):
        forms["ALG3"]()


def test_the_calls_that_reach_cusparse_give_the_product_on_a_cpu_too():
    pytest.importorskip("torch")
    [call] = forms_of(Peers({CUSPARSE: "1"}, {}), "float32")[CUSPARSE].values()
    assert call().tolist() == [[11, 14], [0, 0], [9, 12], [0, 0]]
    square = sp.csr_array(np.float32([[1, 2], [0, 3]]))
    [call] = device.cusparse_spgemm_forms(square, square, "cpu").values()
    assert as_scipy(call(), (2, 2)).toarray().tolist() == [[1, 8], [0, 9]]


@pytest.mark.parametrize("rows", [1, 3, 1000])
def test_an_aligned_array_starts_on_a_cache_line(rows):
    array = aligned_empty((rows, 5), np.float32)
    assert array.shape == (rows, 5)
    assert array.ctypes.data % 64 == 0
