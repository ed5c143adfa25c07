"""SpMM and SpMV on the CPU, by SciPy, PyTorch and MKL."""

from __future__ import annotations

import importlib.metadata
import warnings
from functools import partial
from operator import matmul
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from tilesparse.cli.bench.peers import Forms, Peers, mkl
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.harness.operands import aligned_empty, to_framework
from tilesparse.formats.csr import Array

if TYPE_CHECKING:
    from torch import Tensor


def load_peers(dtype: str, threads: int) -> Peers:
    """Import the peers that are installed and have `dtype`, and give each `threads` threads."""
    absent = {}
    try:
        import torch

        torch.set_num_threads(threads)
    except ImportError:
        absent = dict.fromkeys(("torch.sparse", "embedding_bag"), "not installed")
    try:
        mkl.library().MKL_Set_Num_Threads(threads)
    except ImportError:
        absent["mkl"] = "not installed"
    except OSError as error:
        absent["mkl"] = str(error)
    if dtype not in ("float32", "float64"):
        absent |= dict.fromkeys(("scipy", "mkl"), f"has no {dtype}")
    packages = {"scipy": "scipy", "torch.sparse": "torch", "embedding_bag": "torch", "mkl": "mkl"}
    versions = {name: importlib.metadata.version(package) for name, package in packages.items() if name not in absent}
    return Peers(versions, absent)


def dense_forms(peers: Peers, problem: Problem) -> dict[str, Forms]:
    """Each peer's forms of the product. They share one operand, which is aligned and in huge pages."""
    if peers.has_torch:
        return forms_with_tensor(peers, problem, to_framework(problem.operand, "torch", problem.dtype))
    operand = aligned_empty(problem.operand.shape, problem.operand.dtype)
    operand[...] = problem.operand
    return {name: _ON_ARRAYS[name](problem, operand) for name in peers.versions}


def forms_with_tensor(peers: Peers, problem: Problem, operand: Tensor) -> dict[str, Forms]:
    """`dense_forms` where PyTorch holds the operand. SciPy and MKL read the tensor's memory."""
    return {
        name: _ON_TENSORS[name](problem, operand) if name in _ON_TENSORS else _ON_ARRAYS[name](problem, operand.numpy())
        for name in peers.versions
        if name in _ON_TENSORS or name in _ON_ARRAYS
    }


def scipy_forms(problem: Problem, operand: Array) -> Forms:
    """SciPy has one form, on one thread."""
    matrix = sp.csr_array((problem.values, problem.indices, problem.indptr), shape=problem.shape)
    return {"csr_array": partial(matmul, matrix, operand)}


def _mkl_forms(problem: Problem, operand: Array) -> Forms:
    if problem.indices.dtype != np.int32:
        return {}
    make = partial(mkl.MklMatrix, problem.indptr, problem.indices, problem.values, len(operand))
    if operand.ndim == 2:
        return {"inspector-executor": partial(make(width=operand.shape[1]).times, operand)}
    return {  # Optimising for a vector may choose a format that is slower.
        "inspector-executor": partial(make(width=1).times_vector, operand),
        "plain": partial(make().times_vector, operand),
    }


def _torch_sparse_forms(problem: Problem, operand: Tensor) -> Forms:
    import torch

    def addmm(matrix: Tensor) -> Tensor:
        """The kernel behind `matrix @ operand`, which would first fill its result with zeros."""
        result = torch.empty(matrix.shape[0], operand.shape[1], dtype=operand.dtype)
        return torch.addmm(result, matrix, operand, beta=0, out=result)

    forms: Forms = {}
    for index_type, arrays in csr_as_tensors(problem).items():
        matrix = csr_tensor(*arrays, problem.shape)
        if operand.ndim == 1:
            forms[f"mv, {index_type}"] = partial(torch.mv, matrix, operand)
            continue
        forms[f"mm with reduce, {index_type}"] = partial(torch.sparse.mm, matrix, operand, "sum")
        if problem.dtype in ("float32", "float64") and index_type == problem.indices.dtype.name:
            forms[f"addmm, {index_type}"] = partial(addmm, matrix)
    return forms


def _embedding_bag_forms(problem: Problem, operand: Tensor) -> Forms:
    import torch

    bag = partial(torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True)
    return {
        index_type: partial(bag, indices, operand, indptr, per_sample_weights=values)
        for index_type, (indptr, indices, values) in csr_as_tensors(problem).items()
    }


def csr_as_tensors(problem: Problem) -> dict[str, tuple[Tensor, Tensor, Tensor]]:
    """`(indptr, indices, values)` as tensors, for each index type that can hold the matrix."""
    import torch

    values = torch.from_numpy(problem.values).to(getattr(torch, problem.dtype))
    indptr, indices = torch.from_numpy(problem.indptr), torch.from_numpy(problem.indices)
    return {problem.indices.dtype.name: (indptr, indices, values), "int64": (indptr.long(), indices.long(), values)}


def csr_tensor(indptr: Tensor, indices: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """PyTorch's sparse matrix over these tensors."""
    import torch

    with warnings.catch_warnings(action="ignore"):  # PyTorch announces that CSR is in beta.
        return torch.sparse_csr_tensor(indptr, indices, values, shape, check_invariants=False)


_ON_ARRAYS = {"scipy": scipy_forms, "mkl": _mkl_forms}
_ON_TENSORS = {"torch.sparse": _torch_sparse_forms, "embedding_bag": _embedding_bag_forms}
