"""One hop of neighbour sampling. Threads draw from the rows, and then one numbers the nodes in the order found."""

from inspect import unwrap

import numpy as np

from tilesparse.backends.cpu.simd.lookahead import upcoming
from tilesparse.backends.cpu.structure.candidates import draw_row, is_candidate, is_in_time, measure_row
from tilesparse.backends.cpu.structure.checked import BAD, column_at, first_fault_in
from tilesparse.backends.cpu.structure.rows import TASK_WORK
from tilesparse.backends.cpu.structure.sampling import random_bits
from tilesparse.backends.cpu.structure.tables import Table, add_id, empty_table, number_of, prefetch_slot
from tilesparse.formats.csr import Array, entry_at
from tilesparse.formats.sampling import EVERY_ENTRY, NODE_MASK, BadRowError, Deadlines, Fanout, Graph
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fill, full, inline, kernel, parallel, prefetch
from tilesparse.runtime.launch import launch
from tilesparse.runtime.limits import MAX_DIMENSION, TooLargeError, check_fits

_ROWS_PER_TASK = 64  # What their draws prefetch stays in the L1 cache until it is read.
_ROWS_PER_THREAD = 2048
_LEAST_ROOM = 256  # so that a small sample makes one table
_MOST_DRAWS = 1 << 61  # A total stops here, instead of wrapping.
_INT64 = np.dtype(np.int64)


@inline
def _tasks(nodes: Array) -> int:
    return -(-len(nodes) // _ROWS_PER_TASK)


@inline
def _rows_of(task: int, nodes: Array) -> tuple[int, int]:
    return task * _ROWS_PER_TASK, min((task + 1) * _ROWS_PER_TASK, len(nodes))


@inline
def measure_rows(
    team: Team, graph: Graph, deadlines: Deadlines | None, fanout: Fanout, nodes: Array, ranges: Array
) -> int:
    """Fill `ranges` with the rows' first positions, lengths and pointers to their draws. Returns a total or `~row`."""
    firsts, lengths, indptr = ranges[0], ranges[1], ranges[2]
    for task, _ in parallel(team, _tasks(nodes)):
        begin, end = _rows_of(task, nodes)
        for k in range(begin, end):
            prefetch(graph.indptr, upcoming(nodes, k, 16) & NODE_MASK)
            firsts[k], lengths[k], indptr[k + 1] = measure_row(graph, deadlines, fanout, nodes[k])
    total = indptr[0] = 0
    for k in range(len(nodes)):
        if indptr[k + 1] < 0:
            return int(~(nodes[k] & NODE_MASK))
        total = indptr[k + 1] = min(total + indptr[k + 1], _MOST_DRAWS)
    return total


@inline
def draw_rows(
    team: Team,
    graph: Graph,
    deadlines: Deadlines | None,
    replace: bool,
    key: int,
    nodes: Array,
    offset: int,
    ranges: Array,
    table: Table,
    count: int,
    found: Array,
    done: int,
) -> int:
    """Fill `found` after `done` entries, and add the new nodes to a table of `count`. Returns its count, or `~row`."""
    firsts, lengths, indptr = ranges[0], ranges[1], ranges[2]
    rows, cols, entries = found[0, done:], found[1, done : done + indptr[len(nodes)]], found[2, done:]
    faults = full(_tasks(nodes), -1, np.int64)
    for task, _ in parallel(team, len(faults)):
        begin, end = _rows_of(task, nodes)
        for k in range(begin, end):
            own = entries[indptr[k] : indptr[k + 1]]
            if len(own) and not draw_row(
                graph, deadlines, nodes[k], firsts[k], lengths[k], replace, random_bits(key, k), own
            ):
                faults[task] = nodes[k] & NODE_MASK
                fill(own, firsts[k])
            for at in range(indptr[k], indptr[k + 1]):
                rows[at] = offset + k
                prefetch(graph.indices, entries[at])
        for at in range(indptr[begin], indptr[end]):
            node, position = nodes[rows[at] - offset], entries[at]
            column = column_at(graph, position)
            if column < 0 or is_in_time(graph, deadlines, node, position) <= 0:
                faults[task] = node & NODE_MASK
            cols[at], entries[at] = node & ~NODE_MASK | column, entry_at(graph.entry_ids, position)
    row = first_fault_in(faults)
    if row >= 0:
        return ~row
    for at in range(len(cols)):
        prefetch_slot(table, upcoming(cols, at, 16))
        cols[at] = number = add_id(table, cols[at], count)
        count += number == count
    return count


@kernel
def _sift(
    team: Team, graph: Graph, deadlines: Deadlines | None, nodes: Array, ranges: Array, table: Table, kept: Array
) -> int:
    """Keep the candidates whose column is in the table, and replace each length by their number.

    Each task packs pairs of a position and a column's number at the start of its part of `kept`, whose other pages are
    never touched. Returns the total, or `~row`.
    """
    firsts, lengths, indptr = ranges[0], ranges[1], ranges[2]
    for task, _ in parallel(team, _tasks(nodes)):
        begin, end = _rows_of(task, nodes)
        at = indptr[begin]
        for k in range(begin, end):
            prefetch(graph.indices, firsts[min(k + 4, end - 1)])
            node, before, is_bad = nodes[k], at, False
            for position in range(firsts[k], firsts[k] + lengths[k]):
                column, standing = column_at(graph, position), is_candidate(graph, deadlines, node, position)
                if column < 0 or standing < 0:
                    is_bad = True
                    break
                number = number_of(table, node & ~NODE_MASK | column)
                kept[2 * at], kept[2 * at + 1] = position, number
                at += (number >= 0) & (standing > 0)
            lengths[k] = BAD if is_bad else at - before
    total = 0
    for k in range(len(nodes)):
        if lengths[k] < 0:
            return int(~(nodes[k] & NODE_MASK))
        total += lengths[k]
    return total


@kernel
def _close(entry_ids: Array | None, nodes: Array, ranges: Array, kept: Array, found: Array) -> None:
    """Copy what `_sift` kept into the result."""
    done = 0
    for task in range(_tasks(nodes)):
        begin, end = _rows_of(task, nodes)
        at = ranges[2, begin]
        for k in range(begin, end):
            for _ in range(ranges[1, k]):
                found[0, done], found[1, done], found[2, done] = k, kept[2 * at + 1], entry_at(entry_ids, kept[2 * at])
                at, done = at + 1, done + 1


@inline
def insert_keys(table: Table, keys: Array) -> None:
    """Number keys by their places. One that is listed again keeps its first number."""
    for k in range(len(keys)):
        add_id(table, keys[k], k)


# Python calls these, and `small_sample` inlines them.
_measure, _draw, _insert = kernel(unwrap(measure_rows)), kernel(unwrap(draw_rows)), kernel(unwrap(insert_keys))


def _checked(result: int) -> int:
    if result < 0:
        raise BadRowError(~result)
    return result


def _ranges_of(graph: Graph, deadlines: Deadlines | None, fanout: Fanout, nodes: Array) -> tuple[Array, int]:
    ranges = np.empty((3, len(nodes) + 1), np.int64)
    return ranges, _checked(launch(_measure, len(nodes) // _ROWS_PER_THREAD, graph, deadlines, fanout, nodes, ranges))


class NodeTable:
    """The contract's `NodeSet`, as a hash table that grows with the sample."""

    def __init__(self, keys: Array, bound: int) -> None:
        self.keys, self._bound, self._most = keys, bound, len(keys) + bound
        self._table: Table | None = None

    def draw(
        self, graph: Graph, deadlines: Deadlines | None, nodes: Array, offset: int, fanout: Fanout, key: int
    ) -> Array | None:
        ranges, total = _ranges_of(graph, deadlines, fanout, nodes)
        if not total:
            return None
        found, count = memory.empty((3, total), _INT64), len(self.keys)
        table, room = self._table, min(count + total, self._most)
        if table is None or room >= len(table.ids):
            table = self._table = self._table_for(max(room, 2 * count, _LEAST_ROOM), total)
        arguments = graph, deadlines, fanout.replace, key, nodes, offset, ranges, table, count, found, 0
        self.keys = table.ids[: _checked(launch(_draw, total // TASK_WORK, *arguments))]
        return found

    def induce(self, graph: Graph, deadlines: Deadlines | None, nodes: Array) -> Array | None:
        ranges, total = _ranges_of(Graph(*graph[:4]), None, EVERY_ENTRY, nodes)
        check_fits(16 * total, f"searching {total:,} entries")
        table, kept = self._table_for(len(self.keys), total), np.empty(2 * total, np.int64)
        count = _checked(launch(_sift, total // TASK_WORK, graph, deadlines, nodes, ranges, table, kept))
        found = memory.empty((3, count), _INT64)
        _close(graph.entry_ids, nodes, ranges, kept, found)
        return found if count else None

    def _table_for(self, room: int, lookups: int) -> Table:
        if room > MAX_DIMENSION:
            raise TooLargeError(f"a sample may have at most {MAX_DIMENSION:,} nodes of a type")
        table = empty_table(room, self._bound, lookups)
        _insert(table, self.keys)
        return table
