"""Random walks. A task advances several in lockstep, so that their cache misses overlap.

A node2vec step is rejection sampling, as in KnightKing (Yang et al., 2019). After about as many rejections as the row
has entries it weighs them all instead, which bounds the work for any `p` and `q` and has the same distribution.
"""

import math
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.structure.checked import BAD, column_at, first_fault_in, row_range, weight_at
from tilesparse.backends.cpu.structure.rows import TASK_WORK
from tilesparse.backends.cpu.structure.sampling import random_bits, uniform
from tilesparse.formats.csr import Array, Compressed, Csr, entry_at
from tilesparse.formats.sampling import BadRowError, Graph
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, inline, kernel, parallel, prefetch, stack_array
from tilesparse.runtime.launch import launch

_TOGETHER = 32  # walks in a task: more than the misses that a core keeps in flight
_ROWS_PER_TASK = 256
_SPARE_TRIES = 16  # With these, a short row is rarely weighed for `p` and `q` from 1/4 to 4.
_DEAD_END = -1  # in place of a position. Below it, `_FAULT - row` names a bad row.
_FAULT = -2
_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)


class _Bias(NamedTuple):
    """The logarithms of node2vec's three factors, the largest of which is 0, and the factors themselves."""

    logs: tuple[float, ...]  # for the previous node, for a node with an entry to it, and for any other
    chances: tuple[float, ...]
    by_column: Csr | None


class _Route(NamedTuple):
    """The graphs of a walk, each perhaps with the running sums of its weights, and the order of their turns."""

    graphs: tuple[Graph, ...]
    tables: tuple[Array | None, ...]
    cycle: Array


@inline
def _sum_weights(graph: Graph, first: int, sums: Array) -> None:
    """The running sums of a row's weights over their largest, so that none overflows. A bad weight ends in `BAD`."""
    largest = lowest = total = 0.0
    for k in range(len(sums)):
        sums[k] = weight = weight_at(graph, first + k)
        largest, lowest = max(largest, weight), min(lowest, weight)
    for k in range(len(sums) if largest > 0 else 0):
        sums[k] = total = total + sums[k] / largest
    if lowest < 0:
        sums[-1] = BAD


@kernel
def _sum_rows(team: Team, graph: Graph, sums: Array) -> None:
    rows = len(graph.indptr) - 1
    for task, _ in parallel(team, -(-rows // _ROWS_PER_TASK)):
        for row in range(task * _ROWS_PER_TASK, min((task + 1) * _ROWS_PER_TASK, rows)):
            first, length = row_range(graph, row)
            if length > 0:
                _sum_weights(graph, first, sums[first : first + length])


@inline
def _propose(length: int, sums: Array | None, mark: float) -> int:
    """An index within a row, from a uniform number: in proportion to the weights, if there are running sums."""
    if sums is None:
        return int(mark * length)
    mark, low = mark * sums[length - 1], 0
    while length > 1:
        low += length // 2 * (sums[low + length // 2 - 1] <= mark)
        length -= length // 2
    return low


@inline
def _has_entry(graph: Graph, by_column: Csr | None, row: int, col: int) -> int:
    """1, 0, or `BAD` if the row's pointers are."""
    first, length = row_range(graph, row)
    if length <= 0:
        return length
    if by_column is None:
        for position in range(first, first + length):
            if graph.indices[position] == col:
                return 1
        return 0
    while length > 1:
        first += length // 2 * (by_column.indices[first + length // 2] <= col)
        length -= length // 2
    return int(by_column.indices[first] == col)


@inline
def _weigh_all(graph: Graph, bias: _Bias, previous: int, row: int, first: int, length: int, stream: int) -> int:
    """The position of a node2vec step by the Gumbel-max trick, whose logarithms cannot overflow."""
    best, chosen = -math.inf, _DEAD_END
    for position in range(first, first + length):
        node, weight = column_at(graph, position), weight_at(graph, position)
        if node < 0:
            return _FAULT - row
        is_near = _has_entry(graph, bias.by_column, node, previous)
        if is_near < 0:
            return _FAULT - node
        score = bias.logs[0] if node == previous else bias.logs[1] if is_near else bias.logs[2]
        score += math.log(weight) - math.log(-math.log(uniform(stream, first - position - 2)))
        if score > best:
            best, chosen = score, position
    return chosen


@inline
def _biased_step(
    graph: Graph, bias: _Bias, sums: Array | None, previous: int, row: int, first: int, length: int, stream: int
) -> int:
    back, near, far = bias.chances
    for attempt in range(length + _SPARE_TRIES):
        position = first + _propose(length, sums, uniform(stream, 2 * attempt))
        node, mark = column_at(graph, position), uniform(stream, 2 * attempt + 1)
        if node < 0:
            return _FAULT - row
        chance = back if node == previous else far
        if node != previous and (mark < near) != (mark < far):  # Otherwise the search could not change the outcome.
            is_near = _has_entry(graph, bias.by_column, node, previous)
            if is_near < 0:
                return _FAULT - node
            chance = near if is_near else far
        if mark < chance:
            return position
    return _weigh_all(graph, bias, previous, row, first, length, stream)


@inline
def _step(graph: Graph, bias: _Bias | None, table: Array | None, path: Array, step: int, key: int, draw: int) -> int:
    """The position by which a walk leaves `path[step]`, or else `_DEAD_END` or a fault."""
    row, sums = path[step], None
    first, length = row_range(graph, row)
    if length <= 0:
        return _FAULT - row if length else _DEAD_END
    if graph.weights is not None:
        sums = np.empty(length, np.float64) if table is None else table[first : first + length]
        if table is None:
            _sum_weights(graph, first, sums)
        if sums[-1] <= 0:
            return _FAULT - row if sums[-1] < 0 else _DEAD_END
    if bias is not None and step > 0 and length > 1:
        return _biased_step(graph, bias, sums, path[step - 1], row, first, length, random_bits(key, draw))
    return first + _propose(length, sums, uniform(key, draw))


@inline
def _advance(
    graph: Graph, bias: _Bias | None, table: Array | None, key: int, first: int, step: int, nodes: Array, entries: Array
) -> int:
    """Take a step in some walks, of which the first has the number `first`. Returns a bad row, or -1."""
    positions, length = stack_array(_TOGETHER, np.int64), entries.shape[1]
    for k in range(len(nodes)):
        position = _DEAD_END
        if step == 0 or entries[k, step - 1] != _DEAD_END:
            position = _step(graph, bias, table, nodes[k], step, key, (first + k) * length + step)
        if position <= _FAULT:
            return _FAULT - position
        positions[k] = position
        prefetch(graph.indices, position)
    for k in range(len(nodes)):
        node, entry = nodes[k, step], _DEAD_END
        if positions[k] != _DEAD_END:
            node, entry = column_at(graph, positions[k]), entry_at(graph.entry_ids, positions[k])
        if node < 0:
            return int(nodes[k, step])
        nodes[k, step + 1], entries[k, step] = node, entry
        prefetch(graph.indptr, node)
    return -1


@inline
def _walk_together(route: _Route, bias: _Bias | None, key: int, first: int, nodes: Array, entries: Array) -> int:
    """Fill in some walks. Returns -1, or a bad row times the number of graphs plus the number of its graph."""
    for step in range(entries.shape[1]):
        turn = route.cycle[step % len(route.cycle)]
        for number, graph in enumerate(route.graphs):
            if number == turn:
                row = _advance(graph, bias, route.tables[number], key, first, step, nodes, entries)
                if row >= 0:
                    return row * len(route.graphs) + number
    return -1


@kernel
def _walk(team: Team, route: _Route, bias: _Bias | None, start: Array, key: int, nodes: Array, entries: Array) -> int:
    faults = np.empty(-(-len(start) // _TOGETHER), np.int64)
    for task, _ in parallel(team, len(faults)):
        first, end = task * _TOGETHER, min((task + 1) * _TOGETHER, len(start))
        for walk in range(first, end):
            nodes[walk, 0] = start[walk]
        faults[task] = _walk_together(route, bias, key, first, nodes[first:end], entries[first:end])
    return first_fault_in(faults)


def _table_for(graph: Graph, steps: int) -> Array | None:
    """The running sums of every row's weights, if so many steps would sum more."""
    if graph.weights is None or steps < len(graph.indptr):
        return None
    table = memory.empty(graph.indices.shape, _FLOAT64)
    launch(_sum_rows, len(table) // TASK_WORK, graph, table)
    return table


def random_walk(
    graphs: tuple[Graph, ...],
    cycle: tuple[int, ...],
    by_column: Compressed | None,
    start: Array,
    length: int,
    logs: tuple[float, ...] | None,
    key: int,
) -> tuple[Array, Array]:
    bias, steps = None, len(start) * length
    if logs is not None:
        bias = _Bias(logs, tuple(map(math.exp, logs)), None if by_column is None else by_column.csr)
    route = _Route(graphs, tuple(_table_for(each, steps // len(graphs)) for each in graphs), np.array(cycle, _INT64))
    nodes, entries = memory.empty((len(start), length + 1), _INT64), memory.empty((len(start), length), _INT64)
    if (fault := launch(_walk, steps // TASK_WORK, route, bias, start, key, nodes, entries)) >= 0:
        raise BadRowError(*divmod(fault, len(graphs)))
    return nodes, entries
