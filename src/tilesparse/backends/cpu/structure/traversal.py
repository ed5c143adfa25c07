"""Breadth-first search. It runs on one thread, to keep the order within each level that a single queue gives."""

import numpy as np

from tilesparse.formats.csr import Array, Compressed, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.generator import inline, kernel, prefetch

_GLANCE = 8  # neighbours that are tested together for an unvisited one


@inline
def _visit(indices: Array, first: int, end: int, is_new: Array, queue: Array, found: Array, tail: int) -> int:
    """Enqueue the unvisited neighbours without branching: each is written at the tail, which advances only if new.

    They go four at a time, repeating the last, so that a short row has no branch to mispredict.
    """
    for four in range(first, end, 4):
        for k in tuple(range(4)):
            position = min(four + k, end - 1)
            neighbour = indices[position]
            queue[tail], found[tail] = neighbour, position
            tail += is_new[neighbour]
            is_new[neighbour] = 0
    return tail


@kernel
def _search(given: Compressed, sources: Array, is_new: Array, queue: Array, entries: Array, ends: Array) -> int:
    ((indptr, indices, _), ids), head, tail, levels = given, 0, len(sources), 0
    for k in range(tail):
        queue[k], is_new[sources[k]] = sources[k], 0
    while head < tail:
        ends[levels], levels, end = tail, levels + 1, tail
        for at in range(head, end):
            prefetch(indptr, queue[min(at + 16, tail - 1)])
            prefetch(indices, indptr[queue[min(at + 8, tail - 1)]])
            first, last = indptr[queue[at]], indptr[queue[at] + 1]
            while first + _GLANCE <= last:  # In a long row most neighbours are visited already, and need no store.
                any_new = 0
                for k in tuple(range(_GLANCE)):
                    any_new |= is_new[indices[first + k]]
                if any_new:
                    tail = _visit(indices, first, first + _GLANCE, is_new, queue, entries, tail)
                first += _GLANCE
            tail = _visit(indices, first, last, is_new, queue, entries, tail)
            if tail == len(is_new):
                break
        head = end
    if ids is not None:
        for at in range(len(sources), tail):
            entries[at] = ids[entries[at]]
    return levels


def bfs(given: Compressed, sources: Array) -> tuple[Array, Array, list[int]]:
    nodes = given.csr.rows
    if not given.csr.nnz:
        return sources, sources[:0], [len(sources)]
    queue, entries, ends = (
        memory.long_lived(nodes + 1, np.dtype(id_type(max(given.csr.nnz, nodes)))) for _ in range(3)
    )
    levels = _search(given, sources, np.ones(nodes, np.uint8), queue, entries, ends)
    return queue[: ends[levels - 1]], entries[len(sources) : ends[levels - 1]], ends[:levels].tolist()
