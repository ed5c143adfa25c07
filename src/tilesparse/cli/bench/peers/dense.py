"""SpMM and SpMV on the CPU, by SciPy, PyTorch and MKL."""

from __future__ import annotations

import warnings
from functools import partial
from operator import matmul
from typing import TYPE_CHECKING

import numpy as np

from tilesparse.cli.bench.peers import Forms, mkl
from tilesparse.cli.bench.problem import Problem
from tilesparse.formats.csr import Array

if TYPE_CHECKING:
    from torch import Tensor


def scipy_forms(problem: Problem, operand: Array | Tensor) -> Forms:
    """SciPy has one form, on one thread. Like MKL, it reads a tensor's memory in place."""
    return {"csr_array": partial(matmul, problem.to_scipy(), np.asarray(operand))}


def mkl_forms(problem: Problem, operand: Array | Tensor) -> Forms:
    if problem.indices.dtype != np.int32:
        return {}
    operand = np.asarray(operand)
    make = partial(mkl.MklMatrix, problem.indptr, problem.indices, problem.values, len(operand))
    if operand.ndim == 2:
        return {"inspector-executor": partial(make(width=operand.shape[1]).times, operand)}
    return {  # Optimising for a vector may choose a format that is slower.
        "inspector-executor": partial(make(width=1).times_vector, operand),
        "plain": partial(make().times_vector, operand),
    }


def torch_sparse_forms(problem: Problem, operand: Tensor) -> Forms:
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


def embedding_bag_forms(problem: Problem, operand: Tensor) -> Forms:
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
