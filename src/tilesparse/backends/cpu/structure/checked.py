"""Reading a `Graph` inside a kernel. Each number is read once and then checked, so another writer cannot crash it."""

import math

from tilesparse.formats.csr import Array, entry_at
from tilesparse.formats.sampling import Graph
from tilesparse.runtime.generator import inline

BAD = -1


@inline
def row_range(graph: Graph, row: int) -> tuple[int, int]:
    """A row's first position and its length, which is `BAD` if the row or its pointers are out of range."""
    if row >= len(graph.indptr) - 1:
        return 0, BAD
    first, end = graph.indptr[row], graph.indptr[row + 1]
    return first, end - first if 0 <= first <= end <= len(graph.indices) else BAD


@inline
def column_at(graph: Graph, position: int) -> int:
    """The column at a position, or `BAD`."""
    column = graph.indices[position]
    return int(column) if 0 <= column < graph.cols else BAD


@inline
def weight_at(graph: Graph, position: int) -> float:
    """The weight at a position, or `BAD` if it is negative, infinite or NaN."""
    if graph.weights is None:
        return 1.0
    weight = float(graph.weights[entry_at(graph.entry_ids, position)])
    return weight if 0 <= weight < math.inf else float(BAD)


@inline
def first_fault_in(faults: Array) -> int:
    """The first of the tasks' bad rows, where -1 is none. The error then does not depend on the threads."""
    for row in faults:
        if row >= 0:
            return int(row)
    return -1
