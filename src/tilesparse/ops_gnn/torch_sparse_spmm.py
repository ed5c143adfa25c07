"""ops-gnn's form of torch_sparse's products, with a weight for each feature and a choice of the result's type."""

from typing import cast

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops_gnn.checks import check_ids, check_per_edge, check_tensors, endpoints
from tilesparse.ops_gnn.products import spmm
from tilesparse.pyg import torch_scatter
from tilesparse.pyg.torch_sparse import product_operators
from tilesparse.pyg.torch_sparse.indices import extent, lengths_of, ptr2ind
from tilesparse.pyg.torch_sparse.segments import Reduction, reduction_named

__all__ = ["coo_spmm", "coo_to_csr", "csr_spmm"]


@untraced
def csr_spmm(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    mat: Tensor,
    reduce: str = "sum",
    *,
    output_dtype: torch.dtype | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Each row's reduction of `value[k] * mat[..., col[k], :]`. "min" and "max" skip NaN, and add each one's edge."""
    check_ids(rowptr=rowptr, col=col)
    _check_dense(mat, "mat")
    reduction, dtype = reduction_named(reduce), output_dtype or (torch.int32 if mat.dtype == torch.int8 else mat.dtype)
    x = mat.to(torch.promote_types(mat.dtype, dtype))
    if reduction in ("sum", "mean"):
        return _sums(rowptr, col, _weights(value, len(col), x), x, reduction).to(dtype)
    x = x.float() if x.dtype in (torch.float16, torch.bfloat16) else x  # Rounded products would tie.
    found, edges = _extremes(rowptr, col, _weights(value, len(col), x), x, reduction)
    return found.to(dtype), edges


@untraced
def coo_spmm(index: Tensor, value: Tensor | None, m: int, n: int, matrix: Tensor) -> Tensor:
    """The plain product, for edges in any order."""
    _check_dense(matrix, "matrix")
    if matrix.shape[-2] != n:
        raise ValueError(f"matrix must have shape (..., {n}, width), got {tuple(matrix.shape)}")
    weights = _weights(value, len(endpoints(index, "index")[0]), matrix)
    if weights is not None and weights.dim() == 1 and matrix.is_floating_point():
        return product_operators.coo_spmm(index, weights, m, n, matrix)  # It keeps the sorted edges between calls.
    return cast(Tensor, csr_spmm(*coo_to_csr(index, value, m), matrix))


def coo_to_csr(index: Tensor, value: Tensor | None, m: int) -> tuple[Tensor, Tensor, Tensor | None]:
    """`(rowptr, col, value)`. The edges of a row keep their order."""
    row, col = endpoints(index, "index")
    rowptr, indices, order = ts.from_coo(row, col, shape=(m, extent(col, None, "index[1]"))).csr()
    if value is not None:
        check_per_edge(len(col), value=value)
    return rowptr, indices, None if value is None else value[order]


def _check_dense(dense: Tensor, name: str) -> None:
    check_tensors(**{name: dense})
    if dense.dim() < 2:
        raise ValueError(f"{name} must have shape (..., cols, width), got {tuple(dense.shape)}")


def _weights(value: Tensor | None, edges: int, x: Tensor) -> Tensor | None:
    """In the type of `x`, and of shape `(edges,)` or `(edges, width)`."""
    if value is None:
        return None
    check_per_edge(edges, value=value)
    if not torch.can_cast(value.dtype, x.dtype):
        raise TypeError(f"value must hold numbers of the dense operand's kind, {x.dtype}, got {value.dtype}")
    if (width := value.shape[1:].numel()) not in (1, x.shape[-1]):
        raise ValueError(f"value must have 1 or {x.shape[-1]} weights for each edge, got shape {tuple(value.shape)}")
    return (value if value.dim() == 1 else value.reshape(edges, width).squeeze(1)).to(x.dtype)


def _sums(rowptr: Tensor, col: Tensor, weights: Tensor | None, x: Tensor, reduce: Reduction) -> Tensor:
    if weights is None or weights.dim() == 1:
        return product_operators.csr_spmm(rowptr, col, weights, x, reduce)
    if x.is_floating_point():
        return spmm(rowptr, col, x.movedim(-2, 0), "mul", reduce, rhs=weights).movedim(0, -2).contiguous()
    lengths_of(rowptr, len(col))
    return torch_scatter.segment_csr(_products(col, weights, x), rowptr.expand(*x.shape[:-2], -1), reduce=reduce)


def _extremes(rowptr: Tensor, col: Tensor, weights: Tensor | None, x: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    if weights is None or weights.dim() == 1:
        fused = product_operators.spmm_max if reduce == "max" else product_operators.spmm_min
        found, edges = fused(rowptr, col, weights, x)
        if not found.isnan().any():
            return found, edges
    # NaN goes to one more row, which is dropped.
    products, rows = _products(col, weights, x), len(rowptr) - 1
    groups = ptr2ind(rowptr, len(col)).unsqueeze(1).where(~products.isnan(), rows)
    scatter = torch_scatter.scatter_max if reduce == "max" else torch_scatter.scatter_min
    found, edges = scatter(products, groups, -2, dim_size=rows + 1)
    return found[..., :rows, :].contiguous(), edges[..., :rows, :].contiguous()


def _products(col: Tensor, weights: Tensor | None, x: Tensor) -> Tensor:
    """All of them, as `(..., edges, width)`."""
    gathered = ts.gather(x.movedim(-2, 0), col).movedim(0, -2)
    return gathered if weights is None else gathered * (weights.unsqueeze(1) if weights.dim() == 1 else weights)
