"""A matrix's data from a caller's arrays or from another library's matrix, checked and copied."""

import copy
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tilesparse.api.checks.arguments import check_shape, integers
from tilesparse.api.checks.index_copy import copy_ids_to, copy_indptr, copy_indptr_to, copy_values
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.types import Ids, Numbers
from tilesparse.formats.csr import Compressed
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_named, framework_of, is_scipy_sparse
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Indices, Structure

if TYPE_CHECKING:
    import torch

_NARROW = ("int8", "uint8", "int16", "uint16", "int32")


def from_pairs(
    row: Ids,
    col: Ids,
    values: Numbers | None,
    shape: Sequence[int] | None,
    names: tuple[str, str] = ("row", "col"),
    *,
    square: bool = False,
) -> MatrixData:
    """The implementation of `from_coo`. Errors call the two index arguments by `names`."""
    row_ids, col_ids = integers(row, names[0]), integers(col, names[1])
    if row_ids.shape != col_ids.shape:
        lengths = f"{row_ids.shape[0]:,} and {col_ids.shape[0]:,}"
        raise ValueError(f"{names[0]} and {names[1]} must be equally long, got {lengths}")
    spec, sizes = _spec_of(row_ids, col_ids), (None, None) if shape is None else check_shape(shape)
    on = spec.executor(can_be_forced=False)
    row_ids, rows = copy_ids_to(on, row_ids, names[0], sizes[0], "rows")
    col_ids, cols = copy_ids_to(on, col_ids, names[1], sizes[1], "columns")
    return assemble((max(rows, cols),) * 2 if square else (rows, cols), (row_ids, col_ids), values, spec)


def from_compressed(indptr: Ids, indices: Ids, values: Numbers | None, shape: Sequence[int] | None) -> MatrixData:
    """The implementation of `from_csr`."""
    pointers, ids = integers(indptr, "indptr"), integers(indices, "indices")
    spec, ends = _spec_of(pointers, ids), pointers.shape[0]
    rows, cols = (max(ends - 1, 0), None) if shape is None else check_shape(shape)
    if ends != rows + 1:
        raise ValueError(f"indptr must have {rows + 1:,} items for {rows:,} rows, got {ends:,}")
    on = spec.executor(can_be_forced=False)
    pointers = copy_indptr_to(on, pointers, "indptr", ids.shape[0])
    ids, cols = copy_ids_to(on, ids, "indices", cols, "columns")
    return assemble(check_shape((rows, cols)), Compressed.of(pointers, ids, cols), values, spec)


def assemble(shape: tuple[int, int], indices: Indices, values: Numbers | None, spec: IndexSpec) -> MatrixData:
    """A matrix's data from indices that are already checked and copied, and from the caller's values."""
    structure = Structure(shape, indices, spec.executor(can_be_forced=False))
    own = copy_values(values, structure.nnz, framework_named(spec.framework), spec.device)
    return MatrixData(Operand.of(structure, own), spec)


def data_of(obj: Any) -> MatrixData:
    """The implementation of `asmatrix`."""
    if isinstance(obj, MatrixData):
        return obj
    if isinstance(getattr(obj, "_operand", None), Operand):  # a plan
        return data_of(obj.matrix)
    if is_scipy_sparse(obj):
        return _from_scipy(obj)
    if framework_of(obj).NAME == "torch" and str(obj.layout).startswith("torch.sparse"):
        return _from_torch(obj)
    if (mindspore := sys.modules.get("mindspore")) and isinstance(obj, (mindspore.COOTensor, mindspore.CSRTensor)):
        return _from_mindspore(obj)
    raise TypeError(
        "A must be a SparseMatrix, a Plan, a SciPy sparse matrix, or a PyTorch or MindSpore sparse tensor, "
        f"got {type(obj).__name__}"
    )


def _spec_of(first: Tensor, second: Tensor) -> IndexSpec:
    lead = second if framework_of(first).NAME == "numpy" else first
    narrow = all(framework_of(array).type_name(array) in _NARROW for array in (first, second))
    return IndexSpec(framework_of(lead).NAME, "int32" if narrow else "int64", framework_of(lead).device_of(lead))


@untraced
def _from_scipy(matrix: Any) -> MatrixData:
    if matrix.ndim != 2:
        raise ValueError(f"A must be 2-D, got shape {matrix.shape}")
    if matrix.format == "csr":
        return from_compressed(matrix.indptr, matrix.indices, matrix.data, matrix.shape)
    if matrix.format == "csc":
        return from_compressed(matrix.indptr, matrix.indices, matrix.data, matrix.shape[::-1])._transposed()
    if matrix.format == "bsr":  # SciPy would expand the blocks without looking at the pointers.
        copy_indptr(matrix.indptr, "indptr", len(matrix.indices))
    value_type = matrix.dtype.newbyteorder("=")
    if matrix.format in ("bsr", "dia"):  # SciPy holds float16 and either byte order, but cannot convert them.
        matrix = copy.copy(matrix)
        matrix.data = matrix.data.astype("float32" if value_type == "float16" else value_type, copy=False)
    matrix = matrix.tocoo()
    return from_pairs(matrix.row, matrix.col, matrix.data.astype(value_type, copy=False), matrix.shape)


def _from_mindspore(tensor: Any) -> MatrixData:
    if len(tensor.shape) != 2:
        raise ValueError(f"A must be 2-D, got shape {tuple(tensor.shape)}")
    if hasattr(tensor, "indptr"):
        return from_compressed(tensor.indptr, tensor.indices, tensor.values, tensor.shape)
    cells = tensor.indices
    return from_pairs(cells[:, 0], cells[:, 1], tensor.values, tensor.shape)


@untraced
def _from_torch(tensor: "torch.Tensor") -> MatrixData:
    if tensor.ndim != 2 or tensor.dense_dim():
        raise ValueError(f"A must have two sparse axes and no others, got shape {tuple(tensor.shape)}")
    shape, (first, second, values) = tuple(tensor.shape), _torch_parts(tensor)
    if str(tensor.layout) == "torch.sparse_csr":
        matrix = from_compressed(first, second, values, shape)
    elif str(tensor.layout) == "torch.sparse_csc":
        matrix = from_compressed(first, second, values, shape[::-1])._transposed()
    else:
        matrix = from_pairs(first, second, values, shape)
    if not framework_of(tensor).is_live(tensor):
        return matrix
    return matrix._with_source(Live(_torch_values, tensor, first.clone(), second.clone()))


def _torch_parts(tensor: "torch.Tensor") -> tuple["torch.Tensor", ...]:
    """A sparse tensor's two index arrays and its values."""
    layout = str(tensor.layout).removeprefix("torch.sparse_")
    if layout == "csr":
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    if layout == "csc":
        return tensor.ccol_indices(), tensor.row_indices(), tensor.values()
    is_live = tensor.requires_grad
    tensor = tensor if layout == "coo" else tensor.to_sparse_coo()  # type: ignore[no-untyped-call]
    if is_live:  # PyTorch differentiates the values of a coalesced tensor only.
        tensor = tensor.coalesce()
        return tensor.indices()[0], tensor.indices()[1], tensor.values()
    # Despite the underscores, PyTorch documents these as the way to read an uncoalesced tensor.
    return tensor._indices()[0], tensor._indices()[1], tensor._values()


@untraced
def _torch_values(tensor: "torch.Tensor", first: "torch.Tensor", second: "torch.Tensor") -> Tensor:
    """A sparse tensor's current values. An optimiser's step replaces its arrays, so they are read at each use."""
    parts = _torch_parts(tensor)
    if not (parts[0].equal(first) and parts[1].equal(second)):
        raise ValueError("a sparse tensor must keep its entries' places while a matrix refers to it; convert it again")
    return parts[2]
