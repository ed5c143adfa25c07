"""The products that a PyTorch user has on a device: cuSPARSE on CUDA, and elsewhere a gather and `index_add`."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable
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


def device_forms(problem: Problem, x: Tensor) -> dict[str, dict[str, Callable[[], Tensor]]]:
    """Each peer's forms of the product with `x`, which is the problem's operand on the device."""
    import torch

    indptr, indices, values = (torch.from_numpy(array).to(x.device) for array in problem[:3])
    values, shape = values.to(x.dtype), problem.shape
    if not x.is_cuda:
        rows = torch.repeat_interleave(torch.from_numpy(problem.indptr).diff().long()).to(x.device)
        add = partial(_gather_and_add, shape[0], rows, indices.long(), values, x.reshape(len(x), -1))
        return {"gather": {"index_add": add}}
    matrix, product = csr_tensor(indptr, indices, values, shape), torch.addmm if x.ndim == 2 else torch.addmv

    def in_torch() -> Tensor:
        out = x.new_empty(shape[0], *x.shape[1:])
        return product(out, matrix, x, beta=0, out=out)

    forms: dict[str, Callable[[], Tensor]] = {"PyTorch": in_torch}
    if importlib.util.find_spec("cupy") and problem.dtype in ("float32", "float64"):
        import cupy

        theirs = _in_cupy(matrix)
        by_columns = cupy.asfortranarray(cupy.from_dlpack(x))  # CuPy would make this copy on every call.
        forms["CuPy"] = lambda: torch.as_tensor(theirs @ by_columns, device=x.device)
    return {"cuSPARSE": forms}


def cusparse_spgemm_forms(left: csr_array, right: csr_array, device: str) -> Forms:
    """The product of two of SciPy's matrices, taken on a GPU. cuSPARSE sorts its rows."""
    import torch

    def sent(side: csr_array) -> Tensor:
        indptr, indices, values = (torch.from_numpy(each).to(device) for each in (side.indptr, side.indices, side.data))
        return csr_tensor(indptr, indices, values, side.shape)

    a, b = sent(left), sent(right)
    forms: Forms = {"PyTorch": lambda: a @ b}
    if importlib.util.find_spec("cupy"):
        forms["CuPy"] = partial(matmul, _in_cupy(a), _in_cupy(b))
    return forms


def _in_cupy(matrix: Tensor) -> csr_matrix:
    import cupy
    import cupyx.scipy.sparse

    arrays = matrix.values(), matrix.col_indices(), matrix.crow_indices()
    return cupyx.scipy.sparse.csr_matrix(tuple(map(cupy.from_dlpack, arrays)), tuple(matrix.shape))


def _gather_and_add(count: int, rows: Tensor, columns: Tensor, values: Tensor, x: Tensor) -> Tensor:
    result, size = x.new_zeros(count, x.shape[1]), max(_MOST_GATHERED // x.shape[1], 1)
    for start in range(0, len(rows), size):
        batch = slice(start, start + size)
        result.index_add_(0, rows[batch], x.index_select(0, columns[batch]).mul_(values[batch, None]))
    return result
