"""The products that a PyTorch user has on a device: cuSPARSE on CUDA, and elsewhere a gather and `index_add`."""

from __future__ import annotations

from functools import partial
from operator import matmul
from typing import TYPE_CHECKING

from tilesparse.cli.bench.peers import Forms
from tilesparse.cli.bench.peers.dense import csr_tensor
from tilesparse.cli.bench.problem import Problem

if TYPE_CHECKING:
    from cupyx.scipy.sparse import csr_matrix
    from scipy.sparse import csr_array
    from torch import Tensor

# A plain gather makes entries x width numbers, twice. Past this many, a user would have to work in batches.
_MOST_GATHERED = 1 << 30


def gather_forms(problem: Problem, x: Tensor) -> Forms:
    import torch

    rows = torch.repeat_interleave(torch.from_numpy(problem.indptr).diff().long()).to(x.device)
    columns = torch.from_numpy(problem.indices).to(x.device).long()
    values, x = torch.from_numpy(problem.values).to(x.device).to(x.dtype), x.reshape(len(x), -1)

    def multiply() -> Tensor:
        result, size = x.new_zeros(problem.shape[0], x.shape[1]), max(_MOST_GATHERED // x.shape[1], 1)
        for start in range(0, len(rows), size):
            batch = slice(start, start + size)
            result.index_add_(0, rows[batch], x.index_select(0, columns[batch]).mul_(values[batch, None]))
        return result

    return {"index_add": multiply}


def cusparse_forms(problem: Problem, x: Tensor) -> Forms:
    import torch

    matrix = _sent(problem.to_scipy(), str(x.device), problem.dtype)
    product = torch.addmm if x.ndim == 2 else torch.addmv

    def multiply() -> Tensor:
        out = x.new_empty(problem.shape[0], *x.shape[1:])
        return product(out, matrix, x, beta=0, out=out)

    return {"csr": multiply}


def cupy_forms(problem: Problem, x: Tensor) -> Forms:
    import cupy
    import torch

    matrix = _in_cupy(problem.to_scipy(), str(x.device))
    by_columns = cupy.asfortranarray(cupy.from_dlpack(x))  # CuPy would make this copy on every call.
    return {"csr": lambda: torch.as_tensor(matrix @ by_columns, device=x.device)}


def cusparse_spgemm_forms(left: csr_array, right: csr_array, device: str) -> Forms:
    """cuSPARSE sorts the rows of its result."""
    return {"csr": partial(matmul, _sent(left, device, left.dtype.name), _sent(right, device, right.dtype.name))}


def cupy_spgemm_forms(left: csr_array, right: csr_array, device: str) -> Forms:
    return {"csr": partial(matmul, _in_cupy(left, device), _in_cupy(right, device))}


def _sent(matrix: csr_array, device: str, dtype: str) -> Tensor:
    import torch

    indptr, indices, values = (
        torch.from_numpy(each).to(device) for each in (matrix.indptr, matrix.indices, matrix.data)
    )
    return csr_tensor(indptr, indices, values.to(getattr(torch, dtype)), matrix.shape)


def _in_cupy(matrix: csr_array, device: str) -> csr_matrix:
    import cupy
    import cupyx.scipy.sparse

    sent = _sent(matrix, device, matrix.dtype.name)
    arrays = sent.values(), sent.col_indices(), sent.crow_indices()
    return cupyx.scipy.sparse.csr_matrix(tuple(map(cupy.from_dlpack, arrays)), matrix.shape)
