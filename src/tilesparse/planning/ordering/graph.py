"""The weighted graphs in which communities are sought, and the two ways to make one: by sampling and by contraction."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.structure.convert import compress
from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.pieces import even_tasks
from tilesparse.planning.batches import for_each_block
from tilesparse.planning.lookahead import entries_of, prefetch_coming_rows
from tilesparse.runtime.generator import Team, kernel, parallel, prefetch

_TASK_EDGES = 1 << 13
MOST_CELLS = 1 << 16  # in a thread's table of communities, which stays in its cache. More share the cells.


class Graph(NamedTuple):
    """Weighted adjacency lists, and the null model of modularity.

    Under that model, the expected weight between nodes i and j is `volume[i] * share[j]`.
    """

    indptr: Array
    neighbours: Array
    weights: Array
    volume: Array
    share: Array


class _Lists(NamedTuple):
    """Adjacency lists being written. Each task has a range of nodes, and fills the start of its room for edges."""

    task_ptr: Array
    room_ptr: Array
    degrees: Array
    neighbours: Array
    weights: Array


def cells_for(count: int) -> int:
    """The size of a table of `count` communities, which is a power of two."""
    return min(max(1 << count.bit_length(), 64), MOST_CELLS)


def sorted_by(keys: Array, items: Array, count: int) -> Csr:
    """A list for each of `count` keys, with its items in their order."""
    return compress(keys, items, count, len(items)).csr


def _fill(label: str, rooms: Array, write: Callable[..., None], *args: object) -> tuple[Array, Array, Array]:
    """Adjacency lists from a kernel that writes at most `rooms[i]` edges for node `i`, and one more in each task."""
    bounds = np.concatenate([[0], np.cumsum(rooms, dtype=np.int64)])
    task_ptr = even_tasks(bounds, _TASK_EDGES)
    room_ptr, indptr = bounds[task_ptr] + np.arange(len(task_ptr)), np.zeros_like(bounds)
    lists = _Lists(task_ptr, room_ptr, indptr[1:], np.empty(room_ptr[-1], np.int32), np.empty(room_ptr[-1], np.float32))
    for_each_block(label, int(bounds[-1]), task_ptr, write, *args, lists)
    np.cumsum(indptr, out=indptr)
    for edges in lists[3:]:
        for room, (start, end) in zip(room_ptr.tolist(), pairwise(indptr[task_ptr].tolist()), strict=False):
            edges[start:end] = edges[room : room + end - start]
        edges.resize(indptr[-1], refcheck=False)  # A slice would keep the whole allocation alive.
    return indptr, lists.neighbours, lists.weights


@kernel
def _sample(team: Team, first: int, end: int, csr: Csr, groups: Array, most: int, volume: Array, out: _Lists) -> None:
    for task, _ in parallel(team, end - first):
        filled = out.room_ptr[first + task]
        for node in range(out.task_ptr[first + task], out.task_ptr[first + task + 1]):
            own, before = csr.indices[csr.indptr[node] : csr.indptr[node + 1]], filled
            drawn = max(min(len(own), most), 1)
            step, weight = (len(own) << 16) // drawn, len(own) / drawn
            for place in range((node * 0x9E3779B1 >> 7 & 0xFFFF) * step >> 16, drawn * step, max(step, 1)):
                out.neighbours[filled], out.weights[filled] = own[place >> 16], weight
                filled += (groups[own[place >> 16]] == groups[node]) & (own[place >> 16] != node)
            out.degrees[node], volume[node] = filled - before, (filled - before) * weight


def sample(csr: Csr, groups: Array, most: int) -> Graph:
    """Those that stay in its group among an even sample of `most` of each node's edges, weighted to stand for all."""
    volume = np.zeros(csr.rows)
    lists = _fill("Sampling edges", np.minimum(np.diff(csr.indptr), most), _sample, csr, groups, most, volume)
    return Graph(*lists, volume, volume / np.maximum(np.bincount(groups, volume), 1)[groups])


@kernel
def _merge_edges(
    team: Team, first: int, end: int, graph: Graph, labels: Array, members: Csr, cells: int, out: _Lists
) -> None:
    """Sum the edges between each pair of communities. Two that share a cell may be left with parallel edges."""
    places = np.zeros((team.threads, cells), np.int64)
    for task, worker in parallel(team, end - first):
        filled, place_of = out.room_ptr[first + task], places[worker]
        for label in range(out.task_ptr[first + task], out.task_ptr[first + task + 1]):
            before = filled
            for at in range(members.indptr[label], members.indptr[label + 1]):
                prefetch_coming_rows(graph.indptr, graph.neighbours, members.indices, at)
                prefetch_coming_rows(graph.indptr, graph.weights, members.indices, at)
                start, stop = entries_of(graph.indptr, members.indices, at + 3)
                for k in range(start, stop if len(labels) > MOST_CELLS else start):
                    prefetch(labels, graph.neighbours[k])
                for k in range(graph.indptr[members.indices[at]], graph.indptr[members.indices[at] + 1]):
                    other = labels[graph.neighbours[k]]
                    out.neighbours[filled], out.weights[filled] = other, 0
                    place = min(max(place_of[other & len(place_of) - 1], before), filled)
                    place += (filled - place) & (-(out.neighbours[place] ^ other) >> 63)  # without a branch
                    out.weights[place] += graph.weights[k]
                    place_of[other & len(place_of) - 1] = place
                    filled += (place == filled) & (other != label)
            out.degrees[label] = filled - before


def contract(graph: Graph, labels: Array, count: int) -> Graph:
    """The coarser graph with a node for each of the `count` communities."""
    members = sorted_by(labels, np.arange(len(labels), dtype=np.int32), count)
    rooms = np.bincount(labels, np.diff(graph.indptr), count).astype(np.int64)
    lists = _fill("Merging communities", rooms, _merge_edges, graph, labels, members, cells_for(count))
    return Graph(*lists, np.bincount(labels, graph.volume, count), np.bincount(labels, graph.share, count))
