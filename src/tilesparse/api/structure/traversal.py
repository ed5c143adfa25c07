"""Walking a graph."""

import itertools
from typing import Any, NamedTuple

from tilesparse.api.structure.query import Indexed
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced


class Level(NamedTuple):
    """The nodes at one distance, and the entry that first reached each."""

    nodes: Any
    entry_ids: Any


@untraced
def bfs(A: Any, sources: Any) -> list[Level]:
    """A `(nodes, entry_ids)` for each level of a breadth-first search. Entry `(i, j)` leads from `i` to `j`.

    The first level is the distinct `sources`, and has no entries. A later one is in the order found: by the nodes of
    the level before, and then by entry id.
    """
    it = Indexed(A)
    if it.rows != it.cols:
        raise ValueError(f"A must be square to be searched, got shape {it.matrix.shape}")
    starts = it.ids(sources, "sources", "rows", distinct=True)
    if not starts.shape[0]:
        return []
    nodes, entry_ids, ends = it.site.run("traversal.bfs", it.compressed(), starts)
    nodes, entry_ids = it.matrix._home.indices(nodes, 0), it.answer(entry_ids, it.matrix.nnz)
    lengths, split = [end - start for start, end in itertools.pairwise([0, *ends])], framework_of(nodes).steps.split
    by_level = [
        it.answer(it.vectors.zeros(0), it.matrix.nnz),
        *(split(entry_ids, lengths[1:]) if len(ends) > 1 else ()),
    ]
    return list(map(Level, split(nodes, lengths), by_level))
