"""SpGEMM by SciPy, MKL, GraphBLAS and cuSPARSE. Each sorts its rows, as ours does."""

import importlib.metadata
import importlib.util
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from tilesparse.cli.bench.peers import Forms, Peers, mkl
from tilesparse.cli.bench.peers.dense import load_peers
from tilesparse.cli.bench.peers.device import cusparse_spgemm_forms


def load_spgemm_peers(threads: int, device: str) -> Peers:
    """On a GPU, cuSPARSE. Other accelerators have none, so the host's are timed."""
    found = load_peers("float32", threads)
    if device.startswith("cuda"):
        return Peers({"cuSPARSE": f"of PyTorch {found.versions['torch.sparse']}"}, {})
    versions, absent = (
        {name: side[name] for name in side if name in ("scipy", "mkl")} for side in (found.versions, found.absent)
    )
    if not importlib.util.find_spec("graphblas"):
        return Peers(versions, absent | {"graphblas": "not installed"})
    importlib.import_module("graphblas").ss.config["nthreads"] = threads
    return Peers(versions | {"graphblas": importlib.metadata.version("suitesparse-graphblas")}, absent)


def spgemm_forms(peer: str, left: sp.csr_array, right: sp.csr_array, device: str) -> Forms:
    """A peer's ways to multiply two of SciPy's matrices, each leaving the result in its own form."""
    if peer == "cuSPARSE":
        return cusparse_spgemm_forms(left, right, device)
    if peer == "scipy":
        return {"csr_array": partial(_in_scipy, left, right)}
    if peer == "graphblas":
        return _graphblas_forms(left, right)
    if left.indices.dtype != np.int32:
        return {}
    a, b = (mkl.MklMatrix(side.indptr, side.indices, side.data, side.shape[1]) for side in (left, right))
    return {"spmm and order": partial(a.times_sparse, b)}


def _in_scipy(left: sp.csr_array, right: sp.csr_array) -> sp.csr_array:
    result: sp.csr_array = left @ right
    result.sort_indices()
    return result


def _graphblas_forms(left: sp.csr_array, right: sp.csr_array) -> Forms:
    a, b = map(importlib.import_module("graphblas").io.from_scipy_sparse, (left, right))

    def multiply() -> object:
        result = a.mxm(b).new()
        result.wait()  # GraphBLAS sorts only when it has to.
        return result

    return {"mxm": multiply}


def as_scipy(result: Any, shape: tuple[int, int]) -> sp.csr_array:
    """The result of any of those forms, as SciPy's matrix."""
    if isinstance(result, sp.csr_array):
        return result
    if isinstance(result, mkl.MklProduct):
        indptr, indices, values = result.arrays()
    elif hasattr(result, "to_csr"):
        indptr, indices, values = result.to_csr()
    elif hasattr(result, "crow_indices"):
        indptr, indices, values = (
            each.numpy(force=True) for each in (result.crow_indices(), result.col_indices(), result.values())
        )
    else:
        return sp.csr_array(result.get())  # CuPy's
    return sp.csr_array((values, indices, indptr), shape)
