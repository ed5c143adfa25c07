"""Graph traversal."""

import itertools
from typing import Any, NamedTuple

from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.structure.query import Query
from tilesparse.api.types import Selection
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced


class Level(NamedTuple):
    """One level of a breadth-first search, as `bfs` returns it.

    Attributes
    ----------
    nodes : array or tensor
        The nodes at one distance from the sources.
    entry_ids : array or tensor
        The entry that first reached each node. It is empty for the first level.

    Examples
    --------
    >>> ts.bfs(ts.from_coo([0, 0], [2, 1], shape=(3, 3)), 0)[1]
    Level(nodes=array([2, 1]), entry_ids=array([0, 1]))
    """

    nodes: Any
    entry_ids: Any


@untraced
def bfs(A: MatrixLike, sources: Selection) -> list[Level]:
    """Breadth-first search, level by level.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (n, n)
        Entry `(i, j)` leads from `i` to `j`. To follow the edges of `from_edge_index` forwards, pass `A.T`.
    sources : int, slice, or list, array or tensor of integers
        Distinct nodes to start from.

    Returns
    -------
    list of Level
        `(nodes, entry_ids)` for each distance, starting with `sources`. Later levels list their nodes in the order of
        discovery: by the node of the previous level, and then by entry id.

    Raises
    ------
    IndexError
        If a source is negative or out of range.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [1, 2, 3], shape=(4, 4))
    >>> [level.nodes.tolist() for level in ts.bfs(A, 0)]
    [[0], [1, 2], [3]]
    """
    query = Query(A)
    if query.rows != query.cols:
        raise ValueError(f"A must be square to be searched, got shape {query.matrix.shape}")
    starts = query.ids(sources, "sources", "rows", distinct=True)
    if not starts.shape[0]:
        return []
    nodes, entry_ids, ends = query.kernels.bfs(query.compressed(), starts)
    nodes, entry_ids = query.matrix._spec.indices(nodes, 0), query.result(entry_ids, query.matrix.nnz)
    lengths, split = [end - start for start, end in itertools.pairwise([0, *ends])], framework_of(nodes).ops.split
    by_level = [
        query.result(query.vectors.zeros(0), query.matrix.nnz),
        *(split(entry_ids, lengths[1:]) if len(ends) > 1 else ()),
    ]
    return list(map(Level, split(nodes, lengths), by_level))
