"""Products of a `SparseTensor` with a dense tensor or with another."""

from typing import overload

from torch import Tensor

from tilesparse.frameworks.torch.private import script_overload
from tilesparse.pyg.torch_sparse import product_operators
from tilesparse.pyg.torch_sparse.product_operators import csr_spmm, csr_spspmm
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method


@method()
def spmm(src: SparseTensor, other: Tensor, reduce: str = "sum") -> Tensor:
    """The product with a tensor of shape `(..., cols, width)`, by each row's "sum", "mean", "min" or "max"."""
    rowptr, col, value = src.csr()
    return csr_spmm(rowptr, col, value, other, reduce)


def spmm_sum(src: SparseTensor, other: Tensor) -> Tensor:
    return spmm(src, other, "sum")


def spmm_mean(src: SparseTensor, other: Tensor) -> Tensor:
    return spmm(src, other, "mean")


def spmm_min(src: SparseTensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's least products, and their entries."""
    return product_operators.spmm_min(src.storage.rowptr(), src.storage.col(), src.storage.value(), other)


def spmm_max(src: SparseTensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's greatest products, and their entries."""
    return product_operators.spmm_max(src.storage.rowptr(), src.storage.col(), src.storage.value(), other)


def spspmm_sum(src: SparseTensor, other: SparseTensor) -> SparseTensor:
    if src.size(1) != other.size(0):
        raise ValueError(f"other must have {src.size(1)} rows, one for each column of src, got {other.size(0)}")
    left, right = src.csr(), other.csr()
    rowptr, col, value = csr_spspmm(left[0], left[1], left[2], right[0], right[1], right[2], other.size(1))
    return SparseTensor(None, rowptr, col, value, (src.size(0), other.size(1)), True, True)


spmm_add, spspmm_add = spmm_sum, spspmm_sum


@method()
def spspmm(src: SparseTensor, other: SparseTensor, reduce: str = "sum") -> SparseTensor:
    """The product of two sparse matrices, with gradients for the values of both."""
    if reduce in ["mean", "min", "max"]:
        raise NotImplementedError(f"a product of sparse matrices can only sum, got reduce='{reduce}'")
    if reduce not in ["sum", "add"]:
        raise ValueError(f"reduce must be 'sum' or 'add', got '{reduce}'")
    return spspmm_sum(src, other)


@overload
@script_overload
def matmul(src: SparseTensor, other: Tensor, reduce: str = "sum") -> Tensor: ...
@overload
@script_overload
def matmul(src: SparseTensor, other: SparseTensor, reduce: str = "sum") -> SparseTensor: ...
@method("matmul", "__matmul__")
def matmul(src: SparseTensor, other: Tensor | SparseTensor, reduce: str = "sum") -> Tensor | SparseTensor:
    """`spmm` for a dense `other`, and `spspmm` for a sparse one."""
    if isinstance(other, Tensor):
        return spmm(src, other, reduce)
    elif isinstance(other, SparseTensor):  # noqa: RET505  (TorchScript compiles only the branch of the type.)
        return spspmm(src, other, reduce)
    raise TypeError("other must be a Tensor or a SparseTensor")
