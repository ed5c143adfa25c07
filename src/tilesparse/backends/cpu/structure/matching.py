"""Greedy matching. It runs on one thread, since each choice depends on those before it."""

import numpy as np

from tilesparse.backends.cpu.operands import contiguous
from tilesparse.formats.csr import Array, Compressed, entry_at
from tilesparse.runtime.generator import kernel, prefetch

_MATCHED = 2**31 - 1  # in place of a node's turn


@kernel
def _match(given: Compressed, weights: Array | None, order: Array, turns: Array, clusters: Array) -> None:
    (indptr, indices, _), entry_ids = given
    for turn in range(len(order)):
        turns[order[turn]] = clusters[turn] = turn
    for turn in range(len(order)):
        prefetch(indptr, order[min(turn + 16, len(order) - 1)])
        prefetch(indices, indptr[order[min(turn + 8, len(order) - 1)]])
        node = order[turn]
        if turns[node] == _MATCHED:
            continue
        turns[node], earliest = _MATCHED, _MATCHED  # A loop then leads to no free node.
        if weights is not None:
            heaviest = weights[0]
        for position in range(indptr[node], indptr[node + 1]):
            other = turns[indices[position]]
            if weights is None:
                earliest = min(earliest, other)
            elif other != _MATCHED:
                weight = weights[entry_at(entry_ids, position)]
                if earliest == _MATCHED or weight > heaviest or (weight == heaviest and other < earliest):
                    earliest, heaviest = other, weight
        if earliest == _MATCHED:
            turns[node] = turn
        else:
            partner = order[earliest]
            turns[partner] = _MATCHED
            clusters[node] = clusters[partner] = min(node, partner)


def match(given: Compressed, weights: Array | None, order: Array) -> Array:
    clusters = np.empty(len(order), np.int64)
    _match(given, None if weights is None else contiguous(weights), order, np.empty(len(order), np.int32), clusters)
    return clusters
