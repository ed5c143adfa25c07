"""The products that a PyTorch user has on a device without us."""

import importlib.util
from functools import partial
from typing import Any

from tilesparse.bench.peers import Forms, Problem, csr_tensor

# A plain gather makes entries x width numbers, twice. Past so many, a user would have to cut it up.
_MOST_GATHERED = 1 << 30


def device_peers(problem: Problem, x: Any) -> dict[str, Forms]:
    """Each peer's ways to multiply `x`: cuSPARSE on CUDA, and elsewhere a gather and `index_add`."""
    import torch

    indptr, indices, values = (torch.from_numpy(array).to(x.device) for array in problem[:3])
    values, shape = values.to(x.dtype), (len(indptr) - 1, len(x))
    if not x.is_cuda:
        rows = torch.repeat_interleave(torch.from_numpy(problem.indptr).diff().long()).to(x.device)
        add = partial(_gather_and_add, shape[0], rows, indices.long(), values, x.reshape(len(x), -1))
        return {"gather": {"index_add": add}}
    matrix, product = csr_tensor(indptr, indices, values, shape), torch.addmm if x.ndim == 2 else torch.addmv
    forms: Forms = {"PyTorch": lambda: product(out := x.new_empty(shape[0], *x.shape[1:]), matrix, x, beta=0, out=out)}
    if importlib.util.find_spec("cupy") and problem.dtype in ("float32", "float64"):
        import cupy

        theirs, by_columns = (
            _in_cupy(matrix),
            cupy.asfortranarray(cupy.from_dlpack(x)),
        )  # It would copy `x` on every call.
        forms["CuPy"] = lambda: torch.as_tensor(theirs @ by_columns, device=x.device)
    return {"cuSPARSE": forms}


def cusparse_products(left: Any, right: Any, device: str) -> Forms:
    """The product of two of SciPy's matrices, taken on a GPU. cuSPARSE sorts its rows."""
    import torch

    def sent(side: Any) -> Any:
        indptr, indices, values = (torch.from_numpy(each).to(device) for each in (side.indptr, side.indices, side.data))
        return csr_tensor(indptr, indices, values, side.shape)

    a, b = sent(left), sent(right)
    forms: Forms = {"PyTorch": lambda: a @ b}
    if importlib.util.find_spec("cupy"):
        forms["CuPy"] = partial(_in_cupy(a).__matmul__, _in_cupy(b))
    return forms


def _in_cupy(matrix: Any) -> Any:
    import cupy
    import cupyx.scipy.sparse

    arrays = matrix.values(), matrix.col_indices(), matrix.crow_indices()
    return cupyx.scipy.sparse.csr_matrix(tuple(map(cupy.from_dlpack, arrays)), tuple(matrix.shape))


def _gather_and_add(count: int, rows: Any, columns: Any, values: Any, x: Any) -> Any:
    result, size = x.new_zeros(count, x.shape[1]), max(_MOST_GATHERED // x.shape[1], 1)
    for row, column, weights in zip(rows.split(size), columns.split(size), values.split(size), strict=True):
        result.index_add_(0, row, x.index_select(0, column).mul_(weights[:, None]))
    return result
