"""Multilevel community detection by modularity: Louvain's method with refinement.

Nodes move to the neighbouring community that gains most, communities merge into the nodes of a coarser graph, and so on
until nothing gains. Unlike in Rabbit Order, a merge is not final: every level's nodes may move again during
uncoarsening, which corrects early merges that were made with little information.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.planning.lookahead import entries_of, prefetch_coming_rows
from tilesparse.runtime.generator import inline, kernel, prefetch

_NODES_PER_CALL = 1 << 18  # Ctrl-C is handled between kernel calls.
_SWEEPS_UP, _SWEEPS_DOWN = 6, 2  # More changed the cache misses by under 1% on every graph tried.
_LEVELS = 12  # A level usually shrinks the graph tenfold. The cap keeps the work linear where it does not.
# Coarsening stops if a level keeps more than this share of its nodes. Around a hub whose community can grow no more,
# each further level would merge only a node or two.
_MOST_UNMERGED = 0.99
_MOST_LINKED = 0.9  # If a larger share of nodes have edges, dropping the isolated ones saves too little for a copy.
_CACHED_NODES, _BATCH_EDGES = 1 << 18, 128  # In a graph of more nodes, prefetch for this many edges at a time.

_PULL, _TOTAL = 0, 1


class Graph(NamedTuple):
    """Weighted adjacency lists, and the null model of modularity.

    Under that model, the expected weight between nodes i and j is `volume[i] * share[j]`.
    """

    indptr: Array
    neighbours: Array
    weights: Array
    volume: Array
    share: Array


class Communities(NamedTuple):
    """Each node's community, labelled by a node id, and an order in which every level's communities are contiguous."""

    labels: Array
    order: Array


@inline
def _prefetch_batch(graph: Graph, first: int, last: int, labels: Array, state: Array, active: Array) -> int:
    """Prefetch what the next few active nodes will read, and return the end of that batch of nodes."""
    end, edges = first, 0
    while end < last and edges < _BATCH_EDGES:
        if active[end]:
            edges += graph.indptr[end + 1] - graph.indptr[end] + 1
            for k in range(graph.indptr[end], graph.indptr[end + 1]):
                prefetch(labels, graph.neighbours[k])
        end += 1
    for node in range(first, end):
        if active[node]:
            for k in range(graph.indptr[node], graph.indptr[node + 1]):
                prefetch(state, 2 * labels[graph.neighbours[k]])
    return end


@kernel
def _move(graph: Graph, first: int, last: int, labels: Array, state: Array, active: Array) -> int:
    """Move each active node to the community that gains most modularity, and return how many moved.

    `state` has two numbers for each community, adjacent to share a cache line: the weight of its edges to the current
    node, which is reset to zero between nodes, and its members' total `share`.
    """
    state, moved, prefetched = state.reshape(-1, 2), 0, first if len(labels) > _CACHED_NODES else last
    for node in range(first, last):
        if node == prefetched:
            prefetched = _prefetch_batch(graph, node, last, labels, state, active)
        if not active[node]:
            continue
        active[node] = False
        start, end, home = graph.indptr[node], graph.indptr[node + 1], labels[node]
        for k in range(start, end):
            state[labels[graph.neighbours[k]], _PULL] += graph.weights[k]
        state[home, _TOTAL] -= graph.share[node]
        best, best_gain = home, state[home, _PULL] - graph.volume[node] * state[home, _TOTAL]
        for k in range(start, end):
            label = labels[graph.neighbours[k]]
            gain = state[label, _PULL] - graph.volume[node] * state[label, _TOTAL]
            if gain > best_gain and state[label, _PULL] > 0:
                best, best_gain = label, gain
            state[label, _PULL] = 0
        state[best, _TOTAL] += graph.share[node]
        if best != home:
            labels[node] = best
            moved += 1
            for k in range(start, end):
                active[graph.neighbours[k]] = True
    return moved


def _settle(graph: Graph, labels: Array, sweeps: int) -> None:
    """Move nodes between the communities in `labels`, until at most 1% move in a sweep or the `sweeps` run out."""
    count = len(labels)
    state, active = np.zeros((count, 2), np.float32), np.ones(count, np.bool_)
    for _ in range(sweeps):
        state[:, _TOTAL] = np.bincount(labels, graph.share, count)
        moved = sum(
            _move(graph, first, min(first + _NODES_PER_CALL, count), labels, state, active)
            for first in range(0, count, _NODES_PER_CALL)
        )
        if moved <= count // 100:
            return


@kernel
def _merge_edges(graph: Graph, labels: Array, members: Array, place: Array, coarse: Graph) -> None:
    """Sum the edges between each pair of communities. `members` lists the nodes community by community."""
    filled = 0
    for at in range(len(members)):
        prefetch_coming_rows(graph.indptr, graph.neighbours, members, at)
        prefetch_coming_rows(graph.indptr, graph.weights, members, at)
        start, end = entries_of(graph.indptr, members, at + 4)
        for k in range(start, end):
            prefetch(labels, graph.neighbours[k])
        start, end = entries_of(graph.indptr, members, at + 2)
        for k in range(start, end):
            prefetch(place, labels[graph.neighbours[k]])
        node = members[at]
        label = labels[node]
        for k in range(graph.indptr[node], graph.indptr[node + 1]):
            other = labels[graph.neighbours[k]]
            if other == label:
                continue
            if place[other] < coarse.indptr[label]:
                place[other], coarse.neighbours[filled], coarse.weights[filled] = filled, other, 0
                filled += 1
            coarse.weights[place[other]] += graph.weights[k]
        coarse.indptr[label + 1] = filled


def _contract(graph: Graph, labels: Array, count: int) -> Graph:
    """The coarser graph with a node for each of the `count` communities, none of which is empty."""
    room = min(len(graph.neighbours), count * count)
    coarse = Graph(
        np.zeros(count + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
        np.bincount(labels, graph.volume, count),
        np.bincount(labels, graph.share, count),
    )
    _merge_edges(graph, labels, np.argsort(labels, kind="stable"), np.full(count, -1), coarse)
    for edges in (coarse.neighbours, coarse.weights):
        edges.resize(coarse.indptr[-1], refcheck=False)  # A slice would keep the whole allocation alive.
    return coarse


def _without_isolated(graph: Graph) -> tuple[Graph, Array | None]:
    """The graph without isolated nodes, and a mask of those kept; or the same graph and None, if few are isolated."""
    is_linked = graph.indptr[1:] > graph.indptr[:-1]
    if is_linked.mean() > _MOST_LINKED:
        return graph, None
    is_linked[graph.neighbours] = True  # A sampled graph may list an edge at only one of its ends.
    neighbours = (np.cumsum(is_linked, dtype=np.int32) - 1)[graph.neighbours]
    indptr = graph.indptr[np.append(is_linked, True)]
    return Graph(indptr, neighbours, graph.weights, graph.volume[is_linked], graph.share[is_linked]), is_linked


def _with_isolated(found: Communities, is_linked: Array) -> Communities:
    """Put the isolated nodes back, each as a community of its own."""
    labels, linked = np.arange(len(is_linked), dtype=np.int32), np.flatnonzero(is_linked).astype(np.int32)
    order = np.concatenate([linked[found.order], labels[~is_linked]])
    labels[linked] = linked[found.labels]
    return Communities(labels, order[np.argsort(labels[order], kind="stable")])


def _merge(graph: Graph) -> tuple[Array, Array]:
    """Each node's parent in the coarser graph, and the node that each parent grew from."""
    labels = np.arange(len(graph.volume), dtype=np.int32)
    _settle(graph, labels, _SWEEPS_UP)
    in_use = np.zeros(len(labels), np.bool_)
    in_use[labels] = True
    return (np.cumsum(in_use, dtype=np.int32) - 1)[labels], np.flatnonzero(in_use).astype(np.int32)


def _refine(graph: Graph, coarse: Communities, parents: Array, founders: Array) -> Communities:
    """Hand the coarser graph's communities down to the nodes, and let those move again."""
    rank = np.empty_like(coarse.order)
    rank[coarse.order] = np.arange(len(rank), dtype=np.int32)
    labels = founders[coarse.labels][parents]
    _settle(graph, labels, _SWEEPS_DOWN)
    return Communities(labels, np.lexsort((rank[parents], labels)).astype(np.int32))


def find_communities(graph: Graph, levels: int = _LEVELS) -> Communities:
    """Coarsen recursively, then refine on the way back. The result is deterministic.

    Every level's graph stays in memory until it is refined. So each level drops its isolated nodes, and coarsening ends
    at a level that hardly shrinks.
    """
    if not (len(graph.neighbours) and levels):
        nodes = np.arange(len(graph.volume), dtype=np.int32)
        return Communities(nodes, nodes)
    graph, is_linked = _without_isolated(graph)
    parents, founders = _merge(graph)
    if len(founders) > _MOST_UNMERGED * len(parents):
        found = Communities(founders[parents], np.argsort(parents, kind="stable").astype(np.int32))
    else:
        coarse = find_communities(_contract(graph, parents, len(founders)), levels - 1)
        found = _refine(graph, coarse, parents, founders)
    return found if is_linked is None else _with_isolated(found, is_linked)
