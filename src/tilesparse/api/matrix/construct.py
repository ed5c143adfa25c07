"""Making matrices. Constructors check and copy what they are given."""

from collections.abc import Sequence

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.matrix.conversion import data_of, from_compressed, from_pairs
from tilesparse.api.matrix.sparse_matrix import SparseLike, SparseMatrix, wrap
from tilesparse.api.types import Ids, Numbers
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.operand import Operand
from tilesparse.runtime.limits import MAX_DIMENSION

MatrixLike = SparseLike | Tensor  # The tensor is a sparse one of PyTorch or MindSpore.


@untraced
def from_coo(row: Ids, col: Ids, values: Numbers | None = None, *, shape: Sequence[int] | None = None) -> SparseMatrix:
    """Make a sparse matrix from coordinates (COO format).

    The arguments are checked and copied, except for live values. Entry `k` is `(row[k], col[k])`.

    Parameters
    ----------
    row, col : list, array or tensor of integers, of shape (nnz,)
        In any order. Duplicates stay separate entries. The matrix's accessors use their framework and device.
    values : list, array or tensor of shape (nnz,), optional
        By default the matrix is a pattern, in which every entry counts as one. Values that require gradients or are a
        parameter are live: the matrix holds them by reference.
    shape : (int, int), optional
        By default, the smallest that holds the entries.

    Returns
    -------
    SparseMatrix

    Raises
    ------
    ValueError
        If an index is negative or outside `shape`, or the lengths differ.

    Examples
    --------
    >>> ts.from_coo([1, 0, 0], [1, 2, 0], [3.0, 2.0, 1.0]).to_dense()
    array([[1., 0., 2.],
           [0., 3., 0.]])
    """
    return wrap(from_pairs(row, col, values, shape))


@untraced
def from_csr(
    indptr: Ids, indices: Ids, values: Numbers | None = None, *, shape: Sequence[int] | None = None
) -> SparseMatrix:
    """Make a sparse matrix from compressed rows (CSR format).

    Parameters
    ----------
    indptr : list, array or tensor of integers, of shape (m + 1,)
        Row `i` has the entries from `indptr[i]` up to `indptr[i + 1]`.
    indices : list, array or tensor of integers, of shape (nnz,)
        Each entry's column. They need not be sorted or distinct within a row.
    values : list, array or tensor of shape (nnz,), optional
        As for `from_coo`. By default the matrix is a pattern.
    shape : (int, int), optional
        By default, `m` rows and the fewest columns that hold the entries.

    Returns
    -------
    SparseMatrix

    Raises
    ------
    ValueError
        If `indptr` decreases or does not run from 0 to `nnz`, or a column is out of range.

    Examples
    --------
    >>> ts.from_csr([0, 2, 3], [0, 2, 1], [1.0, 2.0, 3.0]).to_dense()
    array([[1., 0., 2.],
           [0., 3., 0.]])
    """
    return wrap(from_compressed(indptr, indices, values, shape))


@untraced
def from_edge_index(
    edge_index: Tensor | Sequence[Ids], values: Numbers | None = None, *, num_nodes: int | tuple[int, int] | None = None
) -> SparseMatrix:
    """Make a graph's adjacency matrix from an edge list in PyG's layout.

    The edge `u -> v` is entry `(v, u)`. Rows are destinations, so `A @ X` sends messages along the edges.

    Parameters
    ----------
    edge_index : array or tensor of integers of shape (2, nnz), or a pair of vectors
        The sources, then the destinations. Edge `k` is entry `k`.
    values : list, array or tensor of shape (nnz,), optional
        The edge weights, as for `from_coo`. By default the matrix is a pattern.
    num_nodes : int or (int, int), optional
        By default, one more than the highest node id. A pair `(sources, destinations)` makes a bipartite graph.

    Returns
    -------
    SparseMatrix of shape (destinations, sources)

    Examples
    --------
    >>> A = ts.from_edge_index([[0, 1], [2, 2]])  # 0 -> 2 and 1 -> 2
    >>> A @ np.array([1.0, 10.0, 100.0])
    array([ 0.,  0., 11.])
    """
    if not (isinstance(edge_index, tuple | list) and len(edge_index) == 2):
        edge_index = framework_of(edge_index).accept(edge_index, "edge_index")
        if edge_index.ndim != 2 or edge_index.shape[0] != 2:
            raise ValueError(f"edge_index must have shape (2, edges), got {tuple(edge_index.shape)}")
    shape, names = None, ("edge_index[1]", "edge_index[0]")
    if num_nodes is not None:
        sides = num_nodes if isinstance(num_nodes, tuple | list) else (num_nodes, num_nodes)
        if len(sides) != 2:
            raise ValueError(f"num_nodes must be a number or (sources, destinations), got {num_nodes!r}")
        shape = [check_count(side, "num_nodes", 0, MAX_DIMENSION) for side in reversed(sides)]
    return wrap(from_pairs(edge_index[1], edge_index[0], values, shape, names, square=shape is None))


def asmatrix(obj: MatrixLike) -> SparseMatrix:
    """Convert another library's sparse matrix to a `SparseMatrix`.

    Parameters
    ----------
    obj : SparseMatrix, Plan or sparse array
        A sparse array is a SciPy matrix or array of any format, or a 2-D sparse tensor of PyTorch or MindSpore. It is
        copied, except for live values, and its entries are numbered in the order that it stores them. An uncoalesced
        PyTorch tensor that requires gradients is coalesced first.

    Returns
    -------
    SparseMatrix
        `obj` itself if it is one, and `obj.matrix` for a plan.

    Raises
    ------
    TypeError
        If `obj` is anything else, such as a dense array.

    Examples
    --------
    >>> import scipy.sparse
    >>> ts.asmatrix(scipy.sparse.csr_array(np.eye(3)))
    <SparseMatrix 3 x 3, 3 entries, float64>
    """
    return wrap(data_of(obj))


def operand_of(A: MatrixLike, framework: Framework | None = None) -> Operand:
    """The operand of `A`, with its plan if it has one. Given the call's `framework`, a forced back end is applied."""
    operand = getattr(A, "_operand", None)
    operand = operand if isinstance(operand, Operand) else data_of(A)._operand
    return operand if framework is None else operand.with_forced_backend(framework)
