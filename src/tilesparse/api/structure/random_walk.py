"""Random walks: uniform, weighted, node2vec and along metapaths."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from tilesparse.api.checks.arguments import check_count, check_number, random_key
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.structure.csr_view import CsrView, Reader
from tilesparse.api.types import Ids, Numbers
from tilesparse.formats.sampling import BadRowError, Graph
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.limits import MAX_DIMENSION, check_fits


class Walks(NamedTuple):
    """The result of `random_walk`, with a row for each walk.

    Attributes
    ----------
    nodes : array or tensor of shape (len(start), length + 1)
        The nodes visited, beginning with the start. A walk stays at a dead end.
    entry_ids : array or tensor of shape (len(start), length)
        The entry of each step, or -1 at a dead end.

    Examples
    --------
    >>> ts.random_walk(ts.from_coo([0], [1], shape=(2, 2)), [0], 2)
    Walks(nodes=array([[0, 1, 1]]), entry_ids=array([[ 0, -1]]))
    """

    nodes: Any
    entry_ids: Any


@untraced
def random_walk(
    A: MatrixLike | CsrView | list[MatrixLike | CsrView],
    start: Ids,
    length: int,
    *,
    p: float = 1,
    q: float = 1,
    weights: Numbers | Sequence[Numbers | None] | None = None,
    seed: int | None = None,
) -> Walks:
    """Take a random walk from each of some nodes: uniform, weighted, or biased as in node2vec.

    Parameters
    ----------
    A : SparseMatrix, Plan, sparse array or CsrView of shape (n, n), or a list of them
        Entry `(i, j)` leads from `i` to `j`. To follow the edges of `from_edge_index` forwards, pass `A.T`. A list is a
        metapath: the steps take its matrices in turn, over and over, and one's columns are the next one's rows.
    start : list, array or tensor of integers
        A node that is listed twice starts two independent walks.
    length : int
        The number of steps.
    p, q : float
        node2vec's return and in-out parameters, which are positive. After a step from `t`, the weight of an entry to
        `x` is divided by `p` if `x` is `t`, by 1 if there is an entry `(x, t)`, and otherwise by `q`. They are
        for one matrix, and not for a list.
    weights : list, array or tensor of shape (nnz,), optional
        Unnormalised probabilities, in entry order. By default all are 1. A row with no positive weight is a dead end.
        For a metapath, a list with such weights or None for each matrix.
    seed : int, optional
        Fixes the walks on a back end, at any thread count. By default it comes from PyTorch's generator if the graph's
        indices are its tensors, and otherwise from NumPy's global one.

    Returns
    -------
    Walks
        `(nodes, entry_ids)`.

    Raises
    ------
    IndexError
        If a start is out of range, or a view's index that a walk meets.
    ValueError
        If a walk meets a weight that is negative, infinite or NaN, or a view's pointer that is out of place.

    Examples
    --------
    >>> A = ts.from_coo([0, 1, 1, 2], [1, 0, 2, 0])
    >>> ts.random_walk(A, [0, 2], 3, weights=[1, 0, 1, 1]).nodes
    array([[0, 1, 2, 0],
           [2, 0, 1, 2]])
    >>> wrote = ts.from_coo([0, 1], [2, 0])  # two authors and three papers
    >>> ts.random_walk([wrote, wrote.T], [0], 3).nodes
    array([[0, 2, 0, 2]])
    """
    length, logs = check_count(length, "length", 0, 2**40), _bias_logs(p, q)
    if isinstance(A, list) and logs is not None:
        raise ValueError(f"p and q must be 1 for a list of matrices, got {p} and {q}")
    legs, cycle = _metapath(A, weights) if isinstance(A, list) else ([_leg(A, cast("Numbers | None", weights))], (0,))
    first = legs[0].matrix
    reader, by_column = Reader(first), None
    graphs = _graphs(reader, legs, cycle, length if isinstance(A, list) else 2)
    if logs is not None and isinstance(first, SparseMatrix):
        by_column = first._operand.structure.indices(reader.on).sorted_rows(first._operand.is_transposed)
    nodes, key = reader.ids(start, "start", _rows(graphs[0])), random_key(seed, reader.spec.framework)
    count = nodes.shape[0]
    check_fits(16 * count * length, "the result")
    if not (count and length):
        steps = reader.result(reader.on.vectors.zeros(0))
        return Walks(reader.result(nodes).reshape(count, length + 1), steps.reshape(count, length))
    try:
        nodes, entry_ids = reader.on.structure.random_walk(graphs, cycle, by_column, nodes, length, logs, key)
    except BadRowError as error:
        raise reader.error_in(graphs[error.relation], error.row, legs[error.relation].suffix) from None
    return Walks(reader.result(nodes), reader.result(entry_ids, max(each.indices.shape[0] for each in graphs)))


class _Leg(NamedTuple):
    """A matrix that a walk steps through. `suffix` picks it and its weights from the arguments, for errors."""

    matrix: SparseMatrix | CsrView
    weights: Numbers | None
    suffix: str


def _leg(A: MatrixLike | CsrView, weights: Numbers | None, suffix: str = "") -> _Leg:
    return _Leg(A if isinstance(A, CsrView) else asmatrix(A), weights, suffix)


def _metapath(matrices: list[MatrixLike | CsrView], weights: object) -> tuple[list[_Leg], tuple[int, ...]]:
    """The distinct legs, since a kernel is compiled for their number, and which of them each place in the list is."""
    if not matrices:
        raise ValueError("A must have at least one matrix, got an empty list")
    weights = [None] * len(matrices) if weights is None else weights
    if not isinstance(weights, list | tuple) or len(weights) != len(matrices):
        raise ValueError(f"weights must be a list with an item for each of the {len(matrices)} matrices of A")
    numbers: dict[tuple[int, int], int] = {}
    legs: list[_Leg] = []
    cycle = []
    for place, (matrix, own) in enumerate(zip(matrices, weights, strict=True)):
        cycle.append(numbers.setdefault((id(matrix), id(own)), len(numbers)))
        if len(legs) < len(numbers):
            legs.append(_leg(matrix, own, f"[{place}]"))
    return legs, tuple(cycle)


def _graphs(reader: Reader, legs: list[_Leg], cycle: tuple[int, ...], steps: int) -> tuple[Graph, ...]:
    """The legs on the reader's device, checked to lead into each other for so many steps."""
    graphs = []
    for matrix, weights, suffix in legs:
        graph = reader.graph(matrix, "A" + suffix)
        if isinstance(matrix, CsrView) and len(legs) > 1:  # A view has no shape, so the next leg checks its columns.
            graph = graph._replace(cols=MAX_DIMENSION)
        graphs.append(graph._replace(weights=reader.per_entry(weights, "weights" + suffix, graph)))
    turns = (*cycle, cycle[0])[:steps]
    for before, after in dict.fromkeys(itertools.pairwise(turns)):
        matrix, rows = legs[before].matrix, _rows(graphs[after])
        if isinstance(matrix, CsrView):
            graphs[before] = graphs[before]._replace(cols=min(graphs[before].cols, rows))
        elif matrix.shape[1] != rows:
            fault = (
                "be square" if before == after else f"have a column for each of A{legs[after].suffix}'s {rows:,} rows"
            )
            raise ValueError(f"A{legs[before].suffix} must {fault} to be walked, got shape {matrix.shape}")
    return tuple(graphs)


def _rows(graph: Graph) -> int:
    return int(graph.indptr.shape[0]) - 1


def _bias_logs(p: float, q: float) -> tuple[float, ...] | None:
    """The logarithms of 1/p, 1 and 1/q over the largest of them, or None if they are equal."""
    logs = -_log_of(p, "p"), 0.0, -_log_of(q, "q")
    return tuple(log - max(logs) for log in logs) if any(logs) else None


def _log_of(given: float, name: str) -> float:
    number = check_number(given, name)
    if not isinstance(number, int | float) or not 0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite, got {number}")
    return math.log(number)
