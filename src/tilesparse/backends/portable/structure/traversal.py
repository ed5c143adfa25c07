"""Breadth-first search on a device, a level at a time."""

from tilesparse.backends.portable.structure.selection import take_rows
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Compressed
from tilesparse.formats.tensor import Tensor


def bfs(v: VectorOps, given: Compressed, sources: Tensor) -> tuple[Tensor, Tensor, list[int]]:
    framework, levels, entries, ends = v.framework, [sources], [v.zeros(0)], [sources.shape[0]]
    visits = v.ops.zeros((given.csr.rows,), framework.ones((1,), "float32", v.device))
    while True:
        ids = framework.cast(levels[-1], v.ops.ROW_IDS)
        visits = v.ops.index_add(visits, ids, framework.ones((ids.shape[0],), "float32", v.device))
        csr, entry_ids = take_rows(v, given, levels[-1])
        fresh = v.nonzero(v.gather(visits, csr.indices) == 0) if csr.nnz else v.zeros(0)
        if not fresh.shape[0]:
            return v.concatenate(levels), v.concatenate(entries), ends
        nodes = v.take(csr.indices, fresh)
        firsts = v.nonzero(v.first_occurrence(nodes) == v.arange(nodes.shape[0]))
        levels.append(v.gather(nodes, firsts))
        entries.append(v.take(entry_ids, v.gather(fresh, firsts)))
        ends.append(ends[-1] + firsts.shape[0])
