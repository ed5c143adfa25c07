"""Making matrices. Constructors check and copy what they are given."""

import copy
import sys
from typing import Any

import scipy.sparse

from tilesparse.api.checks.arguments import check_count, check_shape, integers, own_indptr
from tilesparse.api.checks.index_copy import ids_at, indptr_at
from tilesparse.api.matrix.index_spec import Home
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, assemble
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live
from tilesparse.ops.operand import Operand
from tilesparse.runtime.limits import MAX_DIMENSION

_NARROW = ("int8", "uint8", "int16", "uint16", "int32")


@untraced
def from_coo(row: Any, col: Any, values: Any = None, *, shape: tuple[int, int] | None = None) -> SparseMatrix:
    """A matrix from each entry's row and column, in any order. Without `values` it is a pattern of ones.

    By default `shape` just holds the entries.
    """
    return _from_pairs(row, col, ("row", "col"), values, shape)


@untraced
def from_csr(indptr: Any, indices: Any, values: Any = None, *, shape: tuple[int, int] | None = None) -> SparseMatrix:
    """A matrix from compressed rows. Columns need not be sorted."""
    pointers, ids = integers(indptr, "indptr"), integers(indices, "indices")
    home, ends = _home(pointers, ids), pointers.shape[0]
    rows, cols = (max(ends - 1, 0), None) if shape is None else check_shape(shape)
    if ends != rows + 1:
        raise ValueError(f"indptr must have {rows + 1:,} items for {rows:,} rows, got {ends:,}")
    pointers = indptr_at(home.birthplace(), pointers, "indptr", ids.shape[0])
    ids, cols = ids_at(home.birthplace(), ids, "indices", cols, "columns")
    return assemble(check_shape((rows, cols)), Compressed(Csr(pointers, ids, cols), None), values, home)


@untraced
def from_edge_index(edge_index: Any, values: Any = None, *, num_nodes: int | None = None) -> SparseMatrix:
    """A square matrix from PyG's `(2, edges)` array. The edge `u -> v` is entry `(v, u)`.

    Rows are destinations, so `A @ X` sends messages along the edges.
    """
    if not (isinstance(edge_index, tuple | list) and len(edge_index) == 2):
        edge_index = framework_of(edge_index).accept(edge_index, "edge_index")
        if edge_index.ndim != 2 or edge_index.shape[0] != 2:
            raise ValueError(f"edge_index must have shape (2, edges), got {tuple(edge_index.shape)}")
    names = ("edge_index[1]", "edge_index[0]")
    nodes = None if num_nodes is None else check_count(num_nodes, "num_nodes", 0, MAX_DIMENSION)
    shape = None if nodes is None else (nodes, nodes)
    return _from_pairs(edge_index[1], edge_index[0], names, values, shape, square=True)


def asmatrix(obj: Any) -> SparseMatrix:
    """A matrix from any SciPy sparse format, or from a PyTorch or MindSpore sparse tensor.

    Entries are numbered in the order that `obj` stores them. A `SparseMatrix` is returned as it is, and a plan gives
    its matrix.
    """
    if isinstance(obj, SparseMatrix):
        return obj
    if isinstance(getattr(obj, "_operand", None), Operand):
        matrix: SparseMatrix = obj.matrix
        return matrix
    if scipy.sparse.issparse(obj):
        return _from_scipy(obj)
    if framework_of(obj).NAME == "torch" and str(obj.layout).startswith("torch.sparse"):
        return _from_torch(obj)
    if (mindspore := sys.modules.get("mindspore")) and isinstance(obj, (mindspore.COOTensor, mindspore.CSRTensor)):
        return _from_mindspore(obj)
    raise TypeError(
        "A must be a SparseMatrix, a Plan, a SciPy sparse matrix, or a PyTorch or MindSpore sparse tensor, "
        f"got {type(obj).__name__}"
    )


def operand_of(A: Any) -> Operand:
    """What an operator runs on. A plan stays a plan."""
    operand = getattr(A, "_operand", None)
    return operand if isinstance(operand, Operand) else asmatrix(A)._operand


def _home(first: Any, second: Any) -> Home:
    lead = second if framework_of(first).NAME == "numpy" else first
    narrow = all(framework_of(array).type_name(array) in _NARROW for array in (first, second))
    return Home(framework_of(lead).NAME, "int32" if narrow else "int64", framework_of(lead).device_of(lead))


def _from_pairs(
    row: Any, col: Any, names: tuple[str, str], values: Any, shape: Any, *, square: bool = False
) -> SparseMatrix:
    row_ids, col_ids = integers(row, names[0]), integers(col, names[1])
    if row_ids.shape != col_ids.shape:
        lengths = f"{row_ids.shape[0]:,} and {col_ids.shape[0]:,}"
        raise ValueError(f"{names[0]} and {names[1]} must be equally long, got {lengths}")
    home = _home(row_ids, col_ids)
    rows, cols = (None, None) if shape is None else check_shape(shape)
    row_ids, rows = ids_at(home.birthplace(), row_ids, names[0], rows, "rows")
    col_ids, cols = ids_at(home.birthplace(), col_ids, names[1], cols, "columns")
    return assemble((max(rows, cols),) * 2 if square else (rows, cols), (row_ids, col_ids), values, home)


@untraced
def _from_scipy(matrix: Any) -> SparseMatrix:
    if matrix.ndim != 2:
        raise ValueError(f"A must be 2-D, got shape {matrix.shape}")
    if matrix.format == "csr":
        return from_csr(matrix.indptr, matrix.indices, matrix.data, shape=matrix.shape)
    if matrix.format == "csc":
        return from_csr(matrix.indptr, matrix.indices, matrix.data, shape=matrix.shape[::-1]).T
    if matrix.format == "bsr":  # SciPy would expand the blocks without looking at the pointers.
        own_indptr(matrix.indptr, "indptr", len(matrix.indices))
    value_type = matrix.dtype.newbyteorder("=")
    if matrix.format in ("bsr", "dia"):  # SciPy holds float16 and either byte order, but cannot convert them.
        matrix = copy.copy(matrix)
        matrix.data = matrix.data.astype("float32" if value_type == "float16" else value_type, copy=False)
    matrix = matrix.tocoo()
    return from_coo(matrix.row, matrix.col, matrix.data.astype(value_type, copy=False), shape=matrix.shape)


def _from_mindspore(tensor: Any) -> SparseMatrix:
    if len(tensor.shape) != 2:
        raise ValueError(f"A must be 2-D, got shape {tuple(tensor.shape)}")
    if hasattr(tensor, "indptr"):
        return from_csr(tensor.indptr, tensor.indices, tensor.values, shape=tensor.shape)
    cells = tensor.indices
    return from_coo(cells[:, 0], cells[:, 1], tensor.values, shape=tensor.shape)


@untraced
def _from_torch(tensor: Any) -> SparseMatrix:
    if tensor.ndim != 2 or tensor.dense_dim():
        raise ValueError(f"A must have two sparse axes and no others, got shape {tuple(tensor.shape)}")
    shape, (first, second, values) = tuple(tensor.shape), _torch_parts(tensor)
    if str(tensor.layout) == "torch.sparse_csr":
        matrix = from_csr(first, second, values, shape=shape)
    elif str(tensor.layout) == "torch.sparse_csc":
        matrix = from_csr(first, second, values, shape=shape[::-1]).T
    else:
        matrix = from_coo(first, second, values, shape=shape)
    if not framework_of(tensor).is_live(tensor):
        return matrix
    return matrix._holding(Live(_torch_values, tensor, first.clone(), second.clone()))


def _torch_parts(tensor: Any) -> tuple[Any, Any, Any]:
    """A sparse tensor's two index arrays and its values."""
    layout = str(tensor.layout).removeprefix("torch.sparse_")
    if layout == "csr":
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    if layout == "csc":
        return tensor.ccol_indices(), tensor.row_indices(), tensor.values()
    is_live, tensor = tensor.requires_grad, tensor if layout == "coo" else tensor.to_sparse_coo()
    if is_live:  # PyTorch differentiates the values of a coalesced tensor only.
        tensor = tensor.coalesce()
        return tensor.indices()[0], tensor.indices()[1], tensor.values()
    return tensor._indices()[0], tensor._indices()[1], tensor._values()


@untraced
def _torch_values(tensor: Any, first: Any, second: Any) -> Any:
    """The values of the moment. An optimiser's step replaces a sparse tensor's arrays, so none can be held."""
    parts = _torch_parts(tensor)
    if not (parts[0].equal(first) and parts[1].equal(second)):
        raise ValueError("a sparse tensor must keep its entries' places while a matrix refers to it; convert it again")
    return parts[2]
