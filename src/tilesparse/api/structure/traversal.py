"""Walking a graph."""

import itertools
from typing import Any, NamedTuple

from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.structure.query import Query
from tilesparse.api.types import Selection
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced


class Level(NamedTuple):
    """The nodes at one distance, and the entry that first reached each."""

    nodes: Any
    entry_ids: Any


@untraced
def bfs(A: MatrixLike, sources: Selection) -> list[Level]:
    """A `(nodes, entry_ids)` for each level of a breadth-first search. Entry `(i, j)` leads from `i` to `j`.

    The first level is the distinct `sources`, and has no entries. A later one is in the order found: by the nodes of
    the level before, and then by entry id.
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
