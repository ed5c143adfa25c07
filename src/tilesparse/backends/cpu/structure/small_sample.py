"""All the hops of a small uniform sample in one kernel. It draws what `NodeTable` does hop by hop."""

import numpy as np

from tilesparse.backends.cpu.structure.sample_neighbors import draw_rows, insert_keys, measure_rows
from tilesparse.backends.cpu.structure.tables import table_over
from tilesparse.formats.csr import Array
from tilesparse.formats.sampling import Fanout, Graph, key_at
from tilesparse.runtime.generator import Team, kernel


@kernel
def draw_hops(
    indptr: Array, indices: Array, start: Array, replace: bool, key: int, counts: Array, found: Array
) -> tuple[int, int]:
    """Returns the numbers of nodes and of entries, `(~row, 0)` for a bad row, or `(0, 0)` for a start out of range.

    `counts` has each hop's fanout, which gives way to its number of entries, and then room for its number of new nodes.
    `found` gets the entries' rows, columns and ids, and the nodes. It must be longer than there can be nodes.
    """
    graph, team, nodes, hops = Graph(indptr, indices, None, len(indptr) - 1), Team(1), found[3], len(counts) // 2
    for k in range(len(start)):
        nodes[k] = start[k]
        if not 0 <= nodes[k] < graph.cols:
            return 0, 0
    offset, count, done = 0, len(start), 0
    for hop in range(hops):
        frontier, ranges = nodes[offset:count], np.empty((3, count - offset + 1), np.int64)
        total = measure_rows(team, graph, None, Fanout(counts[hop], 0, replace), frontier, ranges)
        if total < 0:
            return total, 0
        table = table_over(nodes, min(count + total, graph.cols))
        insert_keys(table, nodes[:count])
        grown = draw_rows(
            team, graph, None, replace, key_at(key, hop), frontier, offset, ranges, table, count, found, done
        )
        if grown < 0:
            return grown, 0
        counts[hop], counts[hops + hop] = total, grown - count
        offset, count, done = count, grown, done + total
    return count, done
