"""Breadth-first search on a device, a level at a time."""

from typing import Any

from tilesparse.backends.portable.structure.selection import take_rows
from tilesparse.backends.portable.vector_ops import Vectors
from tilesparse.formats.csr import Compressed


def bfs(v: Vectors, given: Compressed, sources: Any) -> tuple[Any, Any, list[int]]:
    """The nodes in the order found, the entry that led to each after the sources, and where each level ends."""
    framework, levels, entries, ends = v.framework, [sources], [v.zeros(0)], [sources.shape[0]]
    visits = v.steps.zeros((given.csr.rows,), framework.ones((1,), "float32", v.device))
    while True:
        ids = framework.cast(levels[-1], v.steps.ROW_IDS)
        visits = v.steps.add_rows(visits, ids, framework.ones((ids.shape[0],), "float32", v.device))
        csr, entry_ids = take_rows(v, given, levels[-1])
        fresh = v.places(v.pick(visits, csr.indices) == 0) if csr.nnz else v.zeros(0)
        if not fresh.shape[0]:
            return v.join(levels), v.join(entries), ends
        nodes = v.take(csr.indices, fresh)
        firsts = v.places(v.earliest(nodes) == v.arange(nodes.shape[0]))
        levels.append(v.pick(nodes, firsts))
        entries.append(v.take(entry_ids, v.pick(fresh, firsts)))
        ends.append(ends[-1] + firsts.shape[0])
