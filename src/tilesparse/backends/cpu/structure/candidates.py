"""Which entries of one row neighbour sampling may draw, and the draw itself.

The candidates are a range of the row if it has no weights, and its times are absent or sorted. Otherwise it is scanned.
"""

from typing import cast

import numpy as np

from tilesparse.backends.cpu.structure.checked import BAD, column_at, row_range, weight_at
from tilesparse.backends.cpu.structure.sampling import draw_group, draw_weighted_group, rank
from tilesparse.formats.csr import Array, entry_at
from tilesparse.formats.sampling import BATCH_SHIFT, NODE_MASK, SHARE_BITS, Deadlines, Fanout, Graph
from tilesparse.runtime.generator import inline


def _times_of(graph: Graph) -> Array:
    return cast(Array, graph.entry_times if graph.col_times is None else graph.col_times)


@inline
def _time_at(graph: Graph, position: int) -> float:
    at = entry_at(graph.entry_ids, position) if graph.col_times is None else max(column_at(graph, position), 0)
    return _times_of(graph)[at]  # type: ignore[no-any-return]


@inline
def is_in_time(graph: Graph, deadlines: Deadlines | None, node: int, position: int) -> int:
    """1 if the subgraph of the key `node` may see the entry, 0 if not, or `BAD`."""
    if deadlines is None:
        return 1
    if graph.col_times is not None and column_at(graph, position) < 0:
        return BAD
    time = _time_at(graph, position)
    time = float(time) if _times_of(graph).dtype == np.float32 else time  # Or an integer deadline would be rounded.
    return int(time <= deadlines.times[node >> BATCH_SHIFT])


@inline
def is_candidate(graph: Graph, deadlines: Deadlines | None, node: int, position: int) -> int:
    """The same, where the entry must have a positive weight too."""
    weight = weight_at(graph, position)
    return BAD if weight < 0 else is_in_time(graph, deadlines, node, position) if weight > 0 else 0


@inline
def _is_scanned(graph: Graph, deadlines: Deadlines | None) -> bool:
    return graph.weights is not None or (deadlines is not None and not deadlines.is_sorted)


@inline
def _asked(fanout: Fanout, candidates: int) -> int:
    return fanout.fixed + (candidates * fanout.share + (1 << SHARE_BITS) - 1 >> SHARE_BITS)


@inline
def measure_row(graph: Graph, deadlines: Deadlines | None, fanout: Fanout, node: int) -> tuple[int, int, int]:
    """The first position and the length of what `draw_row` reads, and the number of draws or else `BAD`."""
    first, length = row_range(graph, node & NODE_MASK)
    if length <= 0:
        return first, 0, length
    candidates = length
    if _is_scanned(graph, deadlines):
        for position in range(first, first + length):
            standing = is_candidate(graph, deadlines, node, position)
            if standing < 0:
                return first, 0, BAD
            candidates += standing - 1
    elif deadlines is not None:
        candidates = 0
        while candidates < length:
            middle = (candidates + length) // 2
            standing = is_in_time(graph, deadlines, node, first + middle)
            if standing < 0:
                return first, 0, BAD
            candidates, length = (middle + 1, length) if standing else (candidates, middle)
        if deadlines.takes_last:
            length = min(candidates, _asked(fanout, candidates))
            first += candidates - length
    asked = _asked(fanout, candidates)
    return first, length, asked if fanout.replace and candidates > 0 else min(asked, candidates)


@inline
def _keep_latest(graph: Graph, positions: Array, count: int) -> None:
    """Move the `count` latest of the positions to the front, earliest first. The later position wins a tie."""
    times = _times_of(graph)
    keys, best, last = np.empty(len(positions), times.dtype), np.empty(count, np.int64), len(positions) - 1
    for k in range(len(positions)):
        keys[k] = _time_at(graph, positions[last - k])
    rank(keys, 0, len(keys), best)
    for k in range(count):
        best[k] = positions[last - best[k]]
    for k in range(count):
        positions[k] = best[count - 1 - k]


@inline
def draw_row(
    graph: Graph,
    deadlines: Deadlines | None,
    node: int,
    first: int,
    length: int,
    replace: bool,
    stream: int,
    own: Array,
) -> bool:
    """Fill `own` with positions. False means that the row has changed since it was measured."""
    if not _is_scanned(graph, deadlines):
        draw_group(first, length, stream, replace, own)
        return True
    positions, count = np.empty(length, np.int64), 0
    for position in range(first, first + length):
        positions[count] = position
        count += is_candidate(graph, deadlines, node, position) > 0
    if count < (1 if replace else len(own)):
        return False
    if deadlines is not None and deadlines.takes_last and count > len(own):
        _keep_latest(graph, positions[:count], len(own))
        count = len(own)
    if graph.weights is not None and (replace or count > len(own)):
        weights = np.empty(count, np.float64)
        for k in range(count):
            weights[k] = weight_at(graph, positions[k])
        draw_weighted_group(weights, 0, count, stream, replace, own)
    else:
        draw_group(0, count, stream, replace, own)
    for k in range(len(own)):
        own[k] = positions[own[k]]
    return True
