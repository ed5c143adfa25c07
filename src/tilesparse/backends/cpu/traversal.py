"""Breadth-first search. The order within a level is that of one queue, so it runs on one thread."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.selection import arrays_of
from tilesparse.backends.cpu.templates import prefetch_row, slot
from tilesparse.backends.cpu.vectors import item
from tilesparse.formats.csr import Array, Compressed
from tilesparse.runtime import memory
from tilesparse.runtime.jit import kernel


@kernel
def _search(source: Any, sources: Array, is_new: Array, queue: Array, entries: Array, ends: Array) -> int:
    """Every neighbour is written after the queue's end, which moves on only if it is new. That needs no branch."""
    (indptr, indices, ids), head, tail, levels = source, 0, len(sources), 0
    for k in range(tail):
        queue[k], is_new[sources[k]] = sources[k], 0
    while head < tail:
        ends[levels], levels, end = tail, levels + 1, tail
        for at in range(head, end if tail < len(is_new) else head):
            prefetch_row(indptr, item(queue, min(at + 16, tail - 1)), 1)
            prefetch_row(indices, min(item(indptr, item(queue, min(at + 8, tail - 1))), len(indices) - 1), 1)
            node = item(queue, at)
            for k in range(item(indptr, node), item(indptr, node + 1)):
                neighbour = np.uint32(item(indices, k))
                queue[np.uint64(tail)], entries[np.uint64(tail)] = neighbour, k
                tail += is_new[neighbour]
                is_new[neighbour] = 0
            if tail == len(is_new):
                break
        head = end
    for k in range(len(sources), tail):
        entries[k] = slot(ids, entries[k], 0)
    return levels


def bfs(given: Compressed, sources: Array) -> tuple[Array, Array, list[int]]:
    """The nodes in the order found, the entry that led to each after the sources, and where each level ends."""
    nodes = given.csr.rows
    if not given.csr.nnz:
        return sources, sources[:0], [len(sources)]
    queue, entries, ends = (memory.empty((nodes + 1,), np.dtype(np.int64)) for _ in range(3))
    levels = _search(arrays_of(given), flatten(sources), np.ones(nodes, np.uint8), queue, entries, ends)
    return queue[: ends[levels - 1]], entries[len(sources) : ends[levels - 1]], ends[:levels].tolist()
