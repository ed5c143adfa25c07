"""SpGEMM on the CPU, by SciPy, MKL and GraphBLAS. Each sorts its rows, as ours does."""

import importlib
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from tilesparse.cli.bench.peers import Forms, mkl


def scipy_forms(left: sp.csr_array, right: sp.csr_array) -> Forms:
    def multiply() -> sp.csr_array:
        result: sp.csr_array = left @ right
        result.sort_indices()
        return result

    return {"csr_array": multiply}


def mkl_forms(left: sp.csr_array, right: sp.csr_array) -> Forms:
    if left.indices.dtype != np.int32:
        return {}
    a, b = (mkl.MklMatrix(side.indptr, side.indices, side.data, side.shape[1]) for side in (left, right))
    return {"spmm and order": partial(a.times_sparse, b)}


def graphblas_forms(left: sp.csr_array, right: sp.csr_array) -> Forms:
    a, b = map(importlib.import_module("graphblas").io.from_scipy_sparse, (left, right))

    def multiply() -> object:
        result = a.mxm(b).new()
        result.wait()  # GraphBLAS sorts only when it has to.
        return result

    return {"mxm": multiply}


def as_scipy(result: Any, shape: tuple[int, int]) -> sp.csr_array:
    """Any peer's result, from the host or a device, as SciPy's matrix."""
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
