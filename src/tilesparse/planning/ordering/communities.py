"""Multilevel community detection by modularity: Louvain's method with refinement.

Nodes move to the neighbouring community that gains most, communities merge into the nodes of a coarser graph, and so on
until nothing gains. Unlike in Rabbit Order, a merge is not final: every level's nodes may move again during
uncoarsening, which corrects early merges that were made with little information.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.planning.ordering.graph import MOST_CELLS, Graph, cells_for, contract, sorted_by
from tilesparse.runtime.generator import Team, inline, kernel, parallel, prefetch
from tilesparse.runtime.launch import launch

_NODES_PER_CALL = 1 << 18  # Ctrl-C is handled between kernel calls.
# The nodes of a batch choose side by side, and then move in turn. Batches never depend on the thread count.
_BATCHES, _MOST_BATCH, _TASK_NODES, _EDGES_PER_THREAD = 32, 1 << 14, 64, 1 << 11
_SWEEPS_UP, _SWEEPS_DOWN = 2, 1  # More hardly changed the cache misses on any graph tried.
_LEVELS = 12  # A level usually shrinks the graph tenfold. The cap keeps the work linear where it does not.
# Coarsening stops if a level keeps more than this share of its nodes. Around a hub whose community can grow no more,
# each further level would merge only a node or two.
_MOST_UNMERGED = 0.99
_MOST_LINKED = 0.9  # If a larger share of nodes have edges, dropping the isolated ones saves too little for a copy.


class Communities(NamedTuple):
    """Each node's community, labelled by a node id, and an order in which every level's communities are contiguous."""

    labels: Array
    order: Array


class _State(NamedTuple):
    """The communities, while nodes move between them."""

    labels: Array
    totals: Array  # of each community's members' `share`
    guides: Array  # for each node of a batch, a neighbour whose community it would join
    gains: Array  # in weight of edges, from that move
    followed: Array  # for each node, the start of the last batch in which another node has followed it


@inline
def _choose(graph: Graph, node: int, state: _State, pulls: Array) -> tuple[int, float]:
    """A neighbour in the community that gains most modularity, or the node itself; and the gain in edges.

    `pulls` takes the weight of its edges to each community, and is zero before and after.
    """
    labels, totals, last = state.labels, state.totals, len(pulls) - 1
    start, end, home = graph.indptr[node], graph.indptr[node + 1], labels[node]
    for k in range(start, end if len(labels) > MOST_CELLS else start):
        prefetch(labels, graph.neighbours[min(k + 64, len(graph.neighbours) - 1)])
        prefetch(totals, labels[graph.neighbours[min(k + 32, len(graph.neighbours) - 1)]])
    for k in range(start, end):
        pulls[labels[graph.neighbours[k]] & last] += graph.weights[k]
    # A gain in fixed point and its edge make one integer, whose maximum needs no branch.
    at_home, unit = pulls[home & last], np.float32(2**24 / max(graph.volume[node], 1.0))
    best = int(at_home * unit - (totals[home] - graph.share[node]) * 2**24) + 1 << 32
    for k in range(start, end):
        label = labels[graph.neighbours[k]]
        best = max(best, int(pulls[label & last] * unit - totals[label] * 2**24) << 32 | end - k)
    guide = graph.neighbours[end - (best & 0xFFFFFFFF)] if best & 0xFFFFFFFF else node
    gain = pulls[labels[guide] & last] - at_home
    for k in range(start, end):
        pulls[labels[graph.neighbours[k]] & last] = 0
    return guide, gain


@kernel
def _move(team: Team, graph: Graph, first: int, end: int, batch: int, cells: int, state: _State) -> int:
    """Move a range of nodes, each to the community that gains most, and return how many moved.

    A node stays if its guide has left, if it is a guide itself, or if earlier moves have used up its gain.
    """
    labels, totals, moved = state.labels, state.totals, 0
    pulls = np.zeros((team.threads, cells), np.float32)
    for start in range(first, end, batch):
        count = min(batch, end - start)
        for task, worker in parallel(team, -(-count // _TASK_NODES)):
            for at in range(task * _TASK_NODES, min((task + 1) * _TASK_NODES, count)):
                guide, state.gains[at] = _choose(graph, start + at, state, pulls[worker])
                state.guides[at, 0], state.guides[at, 1] = guide, labels[guide]
        for node in range(start, start + count):
            guide, best, home = state.guides[node - start, 0], state.guides[node - start, 1], labels[node]
            if best == home or labels[guide] != best or state.followed[node] == start:
                continue
            if state.gains[node - start] > graph.volume[node] * (totals[best] - totals[home] + graph.share[node]):
                totals[home], totals[best] = totals[home] - graph.share[node], totals[best] + graph.share[node]
                labels[node], state.followed[guide], moved = best, start, moved + 1
    return moved


def _settle(graph: Graph, labels: Array, sweeps: int) -> None:
    """Move nodes between the communities in `labels`, until few move in a sweep or the `sweeps` run out."""
    count = len(labels)
    batch = min(count // _BATCHES + 1, _MOST_BATCH)
    scratch = np.empty((batch, 2), np.int32), np.empty(batch, np.float32)
    threads = 1 + len(graph.neighbours) * batch // count // _EDGES_PER_THREAD
    for _ in range(sweeps):
        totals = np.bincount(labels, graph.share, count).astype(np.float32)
        state = _State(labels, totals, *scratch, np.full(count, -1, np.int32))
        moved = sum(
            launch(_move, threads, graph, first, min(first + _NODES_PER_CALL, count), batch, cells_for(count), state)
            for first in range(0, count, _NODES_PER_CALL)
        )
        if moved <= count // 20:
            return


def grouped(order: Array, labels: Array) -> Array:
    """An order of the nodes, sorted stably by their labels."""
    return sorted_by(labels[order], order, len(labels)).indices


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
    return Communities(labels, grouped(order, labels))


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
    order = grouped(np.arange(len(parents), dtype=np.int32), rank[parents])
    labels = founders[coarse.labels][parents]
    _settle(graph, labels, _SWEEPS_DOWN)
    return Communities(labels, grouped(order, labels))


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
        found = Communities(founders[parents], grouped(np.arange(len(parents), dtype=np.int32), parents))
    else:
        coarse = find_communities(contract(graph, parents, len(founders)), levels - 1)
        found = _refine(graph, coarse, parents, founders)
    return found if is_linked is None else _with_isolated(found, is_linked)
