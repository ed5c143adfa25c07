"""Making matrices. Constructors check and copy what they are given."""

from collections.abc import Sequence
from typing import Protocol

from scipy.sparse import sparray, spmatrix

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.matrix.conversion import data_of, from_compressed, from_pairs
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, wrap
from tilesparse.api.types import Ids, Numbers
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.operand import Operand
from tilesparse.runtime.limits import MAX_DIMENSION


class HasMatrix(Protocol):
    """A `Plan`."""

    @property
    def matrix(self) -> SparseMatrix: ...


# The tensor is a sparse one of PyTorch or MindSpore.
MatrixLike = SparseMatrix | HasMatrix | sparray | spmatrix | Tensor


@untraced
def from_coo(
    row: Ids, col: Ids, values: Numbers | None = None, *, shape: tuple[int, int] | None = None
) -> SparseMatrix:
    """A matrix from each entry's row and column, in any order. Without `values` it is a pattern of ones.

    By default `shape` just holds the entries.
    """
    return wrap(from_pairs(row, col, values, shape))


@untraced
def from_csr(
    indptr: Ids, indices: Ids, values: Numbers | None = None, *, shape: tuple[int, int] | None = None
) -> SparseMatrix:
    """A matrix from compressed rows. Columns need not be sorted."""
    return wrap(from_compressed(indptr, indices, values, shape))


@untraced
def from_edge_index(
    edge_index: Tensor | Sequence[Ids], values: Numbers | None = None, *, num_nodes: int | None = None
) -> SparseMatrix:
    """A square matrix from PyG's `(2, edges)` array. The edge `u -> v` is entry `(v, u)`.

    Rows are destinations, so `A @ X` sends messages along the edges.
    """
    if not (isinstance(edge_index, tuple | list) and len(edge_index) == 2):
        edge_index = framework_of(edge_index).accept(edge_index, "edge_index")
        if edge_index.ndim != 2 or edge_index.shape[0] != 2:
            raise ValueError(f"edge_index must have shape (2, edges), got {tuple(edge_index.shape)}")
    nodes = None if num_nodes is None else check_count(num_nodes, "num_nodes", 0, MAX_DIMENSION)
    shape, names = None if nodes is None else (nodes, nodes), ("edge_index[1]", "edge_index[0]")
    return wrap(from_pairs(edge_index[1], edge_index[0], values, shape, names, square=True))


def asmatrix(obj: MatrixLike) -> SparseMatrix:
    """A matrix from any SciPy sparse format, or from a PyTorch or MindSpore sparse tensor.

    Entries are numbered in the order that `obj` stores them. A `SparseMatrix` is returned as it is, and a plan gives
    its matrix.
    """
    return wrap(data_of(obj))


def operand_of(A: MatrixLike, framework: Framework | None = None) -> Operand:
    """What an operator runs on, with its plan if it has one. Given the call's `framework`, with any forced back end."""
    operand = getattr(A, "_operand", None)
    operand = operand if isinstance(operand, Operand) else data_of(A)._operand
    return operand if framework is None else operand.with_forced_backend(framework)
