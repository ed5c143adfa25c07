"""Products on index tensors. A matrix and its plan are reused for as long as those tensors hold the same numbers."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.adjacency import Adjacency, adjacency_of_csr
from tilesparse.pyg.memo import memo_of
from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_sparse.indices import ptr2ind
from tilesparse.pyg.torch_sparse.segments import Reduction, integer_means, reduction_named

_NUMBERS_AT_ONCE = 1 << 18  # of the products that are made again to find an extreme's entry; they stay in the cache


def _nodes_first(mat: Tensor) -> Tensor:
    if mat.dim() < 2:
        raise ValueError(f"the dense operand must have shape (..., cols, width), got {tuple(mat.shape)}")
    return mat if mat.dim() == 2 else mat.movedim(-2, 0)


def _nodes_back(result: Tensor) -> Tensor:
    return result if result.dim() == 2 else result.movedim(0, -2).contiguous()


def _product(adjacency: Adjacency, value: Tensor | None, x: Tensor, reduce: Reduction) -> Tensor:
    """The product with `x` of shape `(cols, ...)`. It has the type of `x`, also under autocast, except for integers."""
    if not x.is_floating_point():  # Only NumPy's arrays may hold integers.
        if x.is_complex():
            raise TypeError(f"the dense operand must hold real numbers, got {x.dtype}")
        matrix = adjacency.pattern.with_values(None if value is None else value.to(x.dtype).long())
        return torch.from_numpy(ts.spmm(matrix, x.long().numpy(force=True), reduce=reduce)).to(x.device)
    if torch.is_autocast_enabled(x.device.type):
        with torch.autocast(x.device.type, enabled=False):
            return _product(adjacency, value, x, reduce)
    return ts.spmm(adjacency.operand(x, value), x, reduce=reduce)


@operator("csr::spmm(Tensor rowptr, Tensor col, Tensor? value, Tensor mat, str reduce) -> Tensor")
def csr_spmm(rowptr: Tensor, col: Tensor, value: Tensor | None, mat: Tensor, reduce: str) -> Tensor:
    """Each row's reduction of `value[k] * mat[..., col[k], :]`. `mat` needs only the rows that `col` names."""
    x = _nodes_first(mat)
    adjacency = adjacency_of_csr(rowptr, col, x.shape[0])
    if reduce == "mean" and not x.is_floating_point():
        result = integer_means(_product(adjacency, value, x, "sum"), rowptr)
    else:
        result = _product(adjacency, value, x, reduction_named(reduce))
    return _nodes_back(result.to(mat.dtype))


@operator("csr::coo_spmm(Tensor index, Tensor value, int m, int n, Tensor matrix) -> Tensor")
def coo_spmm(index: Tensor, value: Tensor, m: int, n: int, matrix: Tensor) -> Tensor:
    """The product for entries in any order. `value` has shape `(..., nnz)`, and its type and batch axes broadcast."""
    x = _nodes_first(matrix.unsqueeze(1) if matrix.dim() == 1 else matrix).to(torch.result_type(value, matrix))
    adjacency = memo_of(index).get(("rows first", m, n), lambda: Adjacency(ts.from_coo(*index[:2], shape=(m, n))))
    if value.dim() > 1:
        return _nodes_back(ts.aggregate(adjacency.pattern, x, value.movedim(-1, 0).unsqueeze(-1).to(x.dtype)))
    return _nodes_back(_product(adjacency, value, x, "sum").to(x.dtype))


@operator(
    "csr::spspmm(Tensor rowptr, Tensor col, Tensor? value, Tensor other_rowptr, Tensor other_col, Tensor? other_value,"
    " int cols) -> (Tensor, Tensor, Tensor?)"
)
def csr_spspmm(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    other_rowptr: Tensor,
    other_col: Tensor,
    other_value: Tensor | None,
    cols: int,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`(rowptr, col, value)` of the product of two sparse matrices. That of two patterns is a pattern."""
    left = adjacency_of_csr(rowptr, col, len(other_rowptr) - 1).pattern.with_values(value)
    right = adjacency_of_csr(other_rowptr, other_col, cols).pattern.with_values(other_value)
    product = ts.spgemm(left, right)
    indptr, indices, _ = product.csr()
    return indptr, indices, None if value is None and other_value is None else product.values


def _extremes(rowptr: Tensor, col: Tensor, value: Tensor | None, mat: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    """The product, and the first entry that gives each of its numbers. An empty row has the number of entries."""
    weights = None if value is None else value.to(mat.dtype)
    result, nnz = csr_spmm(rowptr, col, weights, mat, reduce), len(col)
    best, x, row = _nodes_first(result.detach()), _nodes_first(mat.detach()), ptr2ind(rowptr, nnz).long()
    found = torch.full(best.shape, nnz, device=best.device)
    per_entry, step = [-1] + [1] * (x.dim() - 1), 1 + _NUMBERS_AT_ONCE // (1 + x.shape[1:].numel())
    for ids in torch.split(torch.arange(nnz, device=x.device), step):
        products, rows = x.index_select(0, col[ids]), row[ids]
        if weights is not None:
            products *= weights.detach()[ids].view(per_entry)
        candidates = ids.view(per_entry).where((products == best.index_select(0, rows)) | products.isnan(), nnz)
        found.scatter_reduce_(0, rows.view(per_entry).expand_as(candidates), candidates, "amin")
    return result, _nodes_back(found)


@operator("torch_sparse::spmm_min(Tensor rowptr, Tensor col, Tensor? value, Tensor mat) -> (Tensor, Tensor)")
def spmm_min(rowptr: Tensor, col: Tensor, value: Tensor | None, mat: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's least products, and their entries."""
    return _extremes(rowptr, col, value, mat, "min")


@operator("torch_sparse::spmm_max(Tensor rowptr, Tensor col, Tensor? value, Tensor mat) -> (Tensor, Tensor)")
def spmm_max(rowptr: Tensor, col: Tensor, value: Tensor | None, mat: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's greatest products, and their entries."""
    return _extremes(rowptr, col, value, mat, "max")


@operator(
    "torch_sparse::spmm_sum(Tensor? row, Tensor rowptr, Tensor col, Tensor? value, Tensor? colptr, Tensor? csr2csc,"
    " Tensor mat) -> Tensor"
)
def spmm_sum(
    row: Tensor | None,
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    colptr: Tensor | None,
    csr2csc: Tensor | None,
    mat: Tensor,
) -> Tensor:
    """The plain product. The other layouts, which torch_sparse needs for gradients, are not read."""
    return csr_spmm(rowptr, col, value, mat, "sum")


@operator(
    "torch_sparse::spmm_mean(Tensor? row, Tensor rowptr, Tensor col, Tensor? value, Tensor? rowcount, Tensor? colptr,"
    " Tensor? csr2csc, Tensor mat) -> Tensor"
)
def spmm_mean(
    row: Tensor | None,
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    rowcount: Tensor | None,
    colptr: Tensor | None,
    csr2csc: Tensor | None,
    mat: Tensor,
) -> Tensor:
    """As `spmm_sum`, for each row's mean."""
    return csr_spmm(rowptr, col, value, mat, "mean")
