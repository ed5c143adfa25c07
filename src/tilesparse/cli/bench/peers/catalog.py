"""Which peers take which product, and how each is loaded."""

from __future__ import annotations

import importlib
import importlib.metadata
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import scipy.sparse as sp

from tilesparse import get_num_threads
from tilesparse.cli.bench.peers import CUPY, CUSPARSE, PREPROCESSED, Forms, Peers, cusparse, dense, device, mkl, spgemm
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.harness.operands import aligned_empty, to_framework
from tilesparse.formats.csr import Array

if TYPE_CHECKING:
    from torch import Tensor

_ON_HOST = {
    "spmm": ("scipy", "torch.sparse", "embedding_bag", "mkl"),
    "spmv": ("scipy", "torch.sparse", "mkl"),
    "spgemm": ("scipy", "mkl", "graphblas"),
}
_WITHOUT_HALF_TYPES = ("scipy", "mkl", CUPY)
_DENSE: dict[str, Callable[..., Forms]] = {
    "scipy": dense.scipy_forms,
    "torch.sparse": dense.torch_sparse_forms,
    "embedding_bag": dense.embedding_bag_forms,
    "mkl": dense.mkl_forms,
    "gather": device.gather_forms,
    CUSPARSE: device.cusparse_forms,
    CUPY: device.cupy_forms,
    PREPROCESSED: cusparse.forms,
}
_SPGEMM_ON_HOST = {"scipy": spgemm.scipy_forms, "mkl": spgemm.mkl_forms, "graphblas": spgemm.graphblas_forms}
_SPGEMM_ON_CUDA = {CUSPARSE: device.cusparse_spgemm_forms, CUPY: device.cupy_spgemm_forms}


def load_peers(op: str, settings: Settings) -> Peers:
    """Import the peers of `op` that are installed and have the type, and give them as many threads as we have."""
    names = _ON_HOST[op]
    if settings.on_cuda:
        names = (CUSPARSE, CUPY) if op == "spgemm" else (CUSPARSE, CUPY, PREPROCESSED)
    elif not settings.on_host and op != "spgemm":  # Other devices have no SpGEMM, so the host's are timed.
        names = ("gather",)
    with suppress(ImportError):  # PyTorch comes first, so that MKL and we run on its threads.
        importlib.import_module("torch").set_num_threads(get_num_threads())
    versions, absent = {}, {}
    for name in names:
        if name in _WITHOUT_HALF_TYPES and settings.dtype not in ("float32", "float64"):
            absent[name] = f"has no {settings.dtype}"
            continue
        try:
            versions[name] = _load(name)
        except ModuleNotFoundError:
            absent[name] = "not installed"
        except (ImportError, OSError) as error:
            absent[name] = str(error)
    if not versions:
        raise ValueError(f"no installed peer has {settings.dtype}: pip install torch")
    return Peers(versions, absent)


def _load(peer: str) -> str:
    """Returns its version."""
    if peer == "mkl":
        mkl.library().MKL_Set_Num_Threads(get_num_threads())
        return importlib.metadata.version("mkl")
    if peer == PREPROCESSED:
        return cusparse.version()
    if peer == "graphblas":
        importlib.import_module("graphblas").ss.config["nthreads"] = get_num_threads()
        return importlib.metadata.version("suitesparse-graphblas")
    return str(importlib.import_module({"scipy": "scipy", CUPY: "cupy"}.get(peer, "torch")).__version__)


def shared_operand(peers: Peers, operand: Array, settings: Settings) -> Array | Tensor:
    """The copy of the operand that all peers read. It is aligned and in huge pages."""
    if peers.has_torch:
        tensor: Tensor = to_framework(operand, "torch", settings.dtype, settings.device)
        return tensor
    copy = aligned_empty(operand.shape, operand.dtype)
    copy[...] = operand
    return copy


def dense_forms(peers: Peers, problem: Problem, operand: Array | Tensor) -> dict[str, Forms]:
    """Each peer's forms of the product with the shared operand."""
    return {name: _DENSE[name](problem, operand) for name in peers.versions if name in _DENSE}


def spgemm_forms(peers: Peers, left: sp.csr_array, right: sp.csr_array, on: str) -> dict[str, Forms]:
    """Each peer's forms of the product of two of SciPy's matrices. Each leaves the result in its own format."""
    if CUSPARSE in peers.versions:
        return {name: _SPGEMM_ON_CUDA[name](left, right, on) for name in peers.versions}
    return {name: _SPGEMM_ON_HOST[name](left, right) for name in peers.versions}
