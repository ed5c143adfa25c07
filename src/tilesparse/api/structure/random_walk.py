"""Random walks: uniform, weighted and node2vec."""

import math
from typing import Any, NamedTuple

from tilesparse.api.checks.arguments import check_count, check_number, random_key
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.structure.csr_view import CsrView, Reader
from tilesparse.api.types import Ids, Numbers
from tilesparse.formats.sampling import BadRowError
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.limits import check_fits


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
    A: MatrixLike | CsrView,
    start: Ids,
    length: int,
    *,
    p: float = 1,
    q: float = 1,
    weights: Numbers | None = None,
    seed: int | None = None,
) -> Walks:
    """Take a random walk from each of some nodes: uniform, weighted, or biased as in node2vec.

    Parameters
    ----------
    A : SparseMatrix, Plan, sparse array or CsrView of shape (n, n)
        Entry `(i, j)` leads from `i` to `j`. To follow the edges of `from_edge_index` forwards, pass `A.T`.
    start : list, array or tensor of integers
        A node that is listed twice starts two independent walks.
    length : int
        The number of steps.
    p, q : float
        node2vec's return and in-out parameters, which are positive. After a step from `t`, the weight of an entry to
        `x` is divided by `p` if `x` is `t`, by 1 if there is an entry `(x, t)`, and otherwise by `q`.
    weights : list, array or tensor of shape (nnz,), optional
        Unnormalised probabilities, in entry order. By default all are 1. A row with no positive weight is a dead end.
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
    """
    given = A if isinstance(A, CsrView) else asmatrix(A)
    reader, length, logs = Reader(given), check_count(length, "length", 0, 2**40), _bias_logs(p, q)
    graph, by_column = reader.graph(given, "A"), None
    if not isinstance(given, CsrView):
        if given.shape[0] != given.shape[1]:
            raise ValueError(f"A must be square to be walked, got shape {given.shape}")
        if logs is not None:
            by_column = given._operand.structure.indices(reader.on).sorted_rows(given._operand.is_transposed)
    if weights is not None:
        graph = graph._replace(weights=reader.per_entry(weights, "weights", graph))
    nodes, key = reader.ids(start, "start", graph.cols), random_key(seed, reader.spec.framework)
    count = nodes.shape[0]
    check_fits(16 * count * length, "the result")
    if not (count and length):
        steps = reader.result(reader.on.vectors.zeros(0))
        return Walks(reader.result(nodes).reshape(count, length + 1), steps.reshape(count, length))
    try:
        nodes, entry_ids = reader.on.structure.random_walk(graph, by_column, nodes, length, logs, key)
    except BadRowError as error:
        raise reader.error_in(graph, error.row) from None
    return Walks(reader.result(nodes), reader.result(entry_ids, graph.indices.shape[0]))


def _bias_logs(p: float, q: float) -> tuple[float, ...] | None:
    """The logarithms of 1/p, 1 and 1/q over the largest of them, or None if they are equal."""
    logs = -_log_of(p, "p"), 0.0, -_log_of(q, "q")
    return tuple(log - max(logs) for log in logs) if any(logs) else None


def _log_of(given: float, name: str) -> float:
    number = check_number(given, name)
    if not isinstance(number, int | float) or not 0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite, got {number}")
    return math.log(number)
