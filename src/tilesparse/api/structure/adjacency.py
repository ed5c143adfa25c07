"""Self-loops and normalisation of an adjacency matrix."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.promotion import is_exact
from tilesparse.api.matrix import arithmetic
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.matrix.values import gather_values, ids_for_live
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert_like, framework_of
from tilesparse.frameworks.adapter import HALF_TYPES
from tilesparse.frameworks.mindspore.fallbacks import needs_numpy, through_numpy
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Values, derive
from tilesparse.ops.messages.aggregate import EdgeCombine
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure
from tilesparse.runtime.limits import check_fits


@untraced
def add_self_loops(A: MatrixLike) -> SparseMatrix:
    """Add a loop of weight one to every node, which gives `A + I`.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (n, n)
        A node that has a loop already gets a second entry in that cell.

    Returns
    -------
    SparseMatrix
        The entries of `A` with their ids, and then the `n` loops. A pattern stays a pattern.

    Examples
    --------
    >>> ts.add_self_loops(ts.from_coo([0, 0], [0, 1], [5.0, 7.0], shape=(2, 2))).to_dense()
    array([[6., 7.],
           [0., 1.]])
    """
    matrix = asmatrix(A)
    nodes, operand = _check_room_for_loops(matrix), matrix._operand
    values = None if operand.is_pattern else derive(arithmetic.join, 0, operand.source, nodes)
    return _with_loops(matrix, *operand.coordinates(), values)


def normalize(A: MatrixLike, kind: Literal["sym", "row", "col"] = "sym") -> SparseMatrix:
    """Scale a matrix's values by its row sums, its column sums or both.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
    kind : {"sym", "row", "col"}
        Divide entry `(i, j)` by the sum of row `i` ("row"), by that of column `j` ("col"), or by the square root of
        their product ("sym"). A sum of zero gives zeros.

    Returns
    -------
    SparseMatrix
        Of the same structure. A pattern gives float32, and integers give float64. Gradients reach live values.

    Raises
    ------
    ValueError
        If `kind` is "sym" and a sum is negative.

    Examples
    --------
    >>> ts.normalize(ts.from_coo([0, 0, 1], [0, 1, 1], [1.0, 3.0, 5.0]), "row").values
    array([0.25, 0.75, 1.  ])
    """
    check_choice(kind, "kind", ("sym", "row", "col"))
    return _normalize(asmatrix(A), kind)


def gcn_norm(A: MatrixLike, *, add_self_loops: bool = True, improved: bool = False) -> SparseMatrix:
    """The normalised adjacency matrix of a graph convolutional network, as PyG's `gcn_norm` gives it.

    Entry `(i, j)` is divided by the square roots of the sums of rows `i` and `j`, which are the two nodes' weighted
    in-degrees. A sum of zero gives zeros.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (n, n)
        Rows are destinations, as in `from_edge_index`.
    add_self_loops : bool
        First give a loop to each node that has none. The other entries keep their order, and one loop for each node
        follows them. Of several loops on one node, only the last is kept.
    improved : bool
        The new loops weigh 2 instead of 1.

    Returns
    -------
    SparseMatrix
        Of float32 for a pattern, and of float64 for integers. Gradients reach live values.

    Raises
    ------
    ValueError
        If a row's sum is negative.

    Examples
    --------
    >>> ts.gcn_norm(ts.from_edge_index([[0, 1, 2], [3, 3, 3]])).to_dense()[3]
    array([0.5 , 0.5 , 0.5 , 0.25], dtype=float32)
    """
    check_choice(add_self_loops, "add_self_loops", (False, True))
    check_choice(improved, "improved", (False, True))
    matrix = asmatrix(A)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A must be square to be a graph's adjacency, got shape {matrix.shape}")
    return _normalize(_one_loop_each(matrix, 2 if improved else 1) if add_self_loops else matrix, "gcn")


def _check_room_for_loops(matrix: SparseMatrix) -> int:
    """Check that the matrix is square and fits in memory with its loops, and return the number of nodes."""
    nodes = matrix.shape[0]
    if matrix.shape[1] != nodes:
        raise ValueError(f"A must be square to have self-loops, got shape {matrix.shape}")
    check_fits(20 * (matrix.nnz + nodes), f"adding {nodes:,} self-loops")
    return nodes


def _with_loops(matrix: SparseMatrix, row: Array, col: Array, values: Values | None) -> SparseMatrix:
    """Like `matrix`, with these entries and then a loop for each node."""
    row, col = (np.concatenate([ids, np.arange(matrix.shape[0], dtype=np.int32)]) for ids in (row, col))
    return SparseMatrix(Operand.of(Structure(matrix.shape, (row, col)), values), matrix._spec, matrix._labels)


@untraced
def _one_loop_each(matrix: SparseMatrix, new_weight: int) -> SparseMatrix:
    nodes, (row, col) = _check_room_for_loops(matrix), matrix._operand.coordinates()
    loops, edges = np.flatnonzero(row == col), np.flatnonzero(row != col)
    last_loop = np.full(nodes, -1)
    np.maximum.at(last_loop, row[loops], loops)
    values = derive(_appended, matrix._source(), new_weight)
    sources = np.concatenate([edges, np.where(last_loop < 0, matrix.nnz, last_loop)])
    return _with_loops(matrix, row[edges], col[edges], derive(gather_values, values, ids_for_live(sources, values)))


def _appended(values: Tensor, number: int) -> Tensor:
    """The values with `number` appended. Booleans become integers, since it may be 2."""
    return arithmetic.join(0, values, arithmetic.scale(arithmetic.ones_like(values, 1), number))


def _normalize(matrix: SparseMatrix, kind: str) -> SparseMatrix:
    operand, is_live = matrix._operand.with_live(None), matrix._operand.live is not None
    return matrix._with_source(derive(_normalized, operand, matrix._source(), kind, is_live))


def _normalized(operand: Operand, values: Tensor, kind: str, is_live: bool) -> Tensor:
    if needs_numpy(values):
        return through_numpy(lambda numbers: _normalized(operand, numbers, kind, is_live), values)
    framework = framework_of(values)
    element = "float64" if is_exact(framework.type_name(values)) else framework.type_name(values)
    values = framework.cast(values, "float32" if element in HALF_TYPES else element)
    by_row = _divisors(operand, values, kind, "row", is_live)
    by_col = by_row if kind == "gcn" else _divisors(operand.transposed(), values, kind, "col", is_live)
    # Unlike indexing, this can be compiled, has a gradient with repeatable bits, and sends no ids to the device.
    if framework.is_live(values) or framework.NAME == "mindspore":
        divisors = EdgeCombine("mul").apply(operand, by_row[:, None], by_col[:, None]).reshape(operand.nnz)
    else:
        row, col = (convert_like(ids, values) for ids in operand.coordinates())
        divisors = by_row[row] * by_col[col]
    return framework.cast(_unless_zero(divisors, lambda safe: values / safe), element)


def _divisors(operand: Operand, values: Tensor, kind: str, axis: str, is_live: bool) -> Tensor:
    """The divisor of each row of `operand`, which is the matrix if `axis` is "row" and its transpose if "col"."""
    framework = framework_of(values)
    takes_roots = kind in ("sym", "gcn")
    if kind != axis and not takes_roots:
        return framework.xp.broadcast_to(arithmetic.ones_like(values, 1), operand.shape[:1])
    sums = arithmetic.row_sums(operand, values)
    # Live values are normalised again in every product, where checking the sums would synchronise an accelerator.
    can_check = not framework.is_tracing() and (framework.device_of(sums) == "cpu" or not is_live)
    if takes_roots and "complex" not in framework.type_name(sums) and can_check and (sums < 0).any():
        at = int(np.argmax(framework.to_numpy(sums) < 0))
        needer = "gcn_norm" if kind == "gcn" else "kind='sym'"
        raise ValueError(f"{needer} needs sums that are not negative, but {axis} {at} sums to {sums[at].item():g}")
    return _unless_zero(sums, framework.xp.sqrt) if takes_roots else sums


def _unless_zero(numbers: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """`function(numbers)`, with 0 where a number is 0. It never sees that 0, which would make its gradient NaN."""
    where = framework_of(numbers).xp.where
    return where(numbers == 0, 0, function(where(numbers == 0, 1, numbers)))
