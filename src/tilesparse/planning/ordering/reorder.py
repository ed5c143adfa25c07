"""Global reordering: put rows that use the same columns side by side.

A symmetric structure is taken as an adjacency matrix, and any other as the bipartite graph of its rows and columns.
Communities are found twice: in the whole graph, and then inside each community, because modularity's resolution
limit hides groups that are small beside the whole, and those are the ones that fit a cache.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.structure.convert import compress, expand_rows
from tilesparse.formats.csr import Array, Csr
from tilesparse.planning.ordering.communities import Graph, find_communities
from tilesparse.runtime.generator import kernel
from tilesparse.runtime.limits import MAX_DIMENSION
from tilesparse.runtime.memory import release_idle
from tilesparse.runtime.progress import step

# At most this many edges of a node are sampled. They reveal its community, and bound the cost of dense rows and hubs.
_NEIGHBOURS = 96


class Orders(NamedTuple):
    """Permutations, each with `order[new] = old`."""

    row_order: Array
    col_order: Array


@kernel
def _mirror_balance(csr: Csr) -> int:
    """The sum of hashes of all (i, j), less that of all (j, i). It is zero for a symmetric structure."""
    balance = 0
    for row in range(len(csr.indptr) - 1):
        for k in range(csr.indptr[row], csr.indptr[row + 1]):
            here, there = (
                (row << 32 | csr.indices[k]) * 0x2545F4914F6CDD1D,
                (csr.indices[k] << 32 | row) * 0x2545F4914F6CDD1D,
            )
            balance += (here ^ here >> 29) * (here | 1) - (there ^ there >> 29) * (there | 1)
    return balance


def _is_symmetric(csr: Csr) -> bool:
    return csr.rows == csr.cols and _mirror_balance(csr) == 0  # A collision would only give a poorer order.


def _transposed(csr: Csr) -> Csr:
    return compress(csr.indices, expand_rows(csr), csr.cols, csr.rows).csr


def _as_graph(csr: Csr) -> Csr:
    """The adjacency to search: the structure itself if symmetric, or else the bipartite graph, row nodes first."""
    if _is_symmetric(csr):
        return csr
    transposed = _transposed(csr)
    indptr = np.concatenate([csr.indptr, transposed.indptr[1:] + csr.nnz])
    indices = np.concatenate([csr.indices, transposed.indices])
    indices[: csr.nnz] += csr.rows
    return Csr(indptr, indices, csr.rows + csr.cols)


@kernel
def _sample_edges(csr: Csr, groups: Array, found: Array, graph: Graph) -> None:
    filled = 0
    for node in range(len(groups)):
        degree = 0
        for k in range(csr.indptr[node], csr.indptr[node + 1]):
            found[degree] = csr.indices[k]
            degree += (groups[csr.indices[k]] == groups[node]) & (csr.indices[k] != node)
        kept = degree if degree < _NEIGHBOURS else _NEIGHBOURS
        phase = (node * 0x9E3779B1 >> 7) % (degree + 1) - 1
        for k in range(kept):
            graph.neighbours[filled + k] = found[k if kept == degree else (k * degree + abs(phase)) // kept]
            graph.weights[filled + k] = degree / kept
        filled += kept
        graph.indptr[node + 1], graph.volume[node] = filled, degree


def _sample(csr: Csr, groups: Array) -> Graph:
    """An even sample of each node's edges within its group, weighted to stand for all of them."""
    degrees = np.diff(csr.indptr)
    room = int(np.minimum(degrees, _NEIGHBOURS).sum())
    volume = np.zeros(csr.rows)
    graph = Graph(np.zeros_like(csr.indptr), np.empty(room, np.int32), np.empty(room, np.float32), volume, volume)
    _sample_edges(csr, groups, np.empty(degrees.max() + 1, np.int32), graph)
    used, share = graph.indptr[-1], volume / np.maximum(np.bincount(groups, volume), 1)[groups]
    return graph._replace(neighbours=graph.neighbours[:used], weights=graph.weights[:used], share=share)


@kernel
def _join_rows(first: Csr, second: Csr, indices: Array) -> None:
    filled = 0
    for row in range(len(first.indptr) - 1):
        for csr in (first, second):
            for k in range(csr.indptr[row], csr.indptr[row + 1]):
                indices[filled] = csr.indices[k]
                filled += 1


def _undirected(csr: Csr) -> Csr:
    """The structure of A + A.T for a square A, or A itself if it is symmetric."""
    if _is_symmetric(csr):
        return csr
    transposed, indices = _transposed(csr), np.empty(2 * csr.nnz, np.int32)
    _join_rows(csr, transposed, indices)
    return Csr(csr.indptr + transposed.indptr, indices, csr.cols)


def _community_order(nodes: Csr) -> Array:
    release_idle()  # The freed transpose would otherwise be a quarter of peak memory.
    with step("Finding communities", 2) as advance:
        coarse = find_communities(_sample(nodes, np.zeros(nodes.rows, np.int32))).labels
        advance(1)
        fine = find_communities(_sample(nodes, coarse)).order
        advance(1)
    return np.asarray(fine[np.argsort(coarse[fine], kind="stable")])


def node_order(csr: Csr) -> Array:
    """One order for both the rows and the columns of a square structure, taken as an undirected graph."""
    if not csr.nnz:
        return np.arange(csr.rows, dtype=np.int32)
    return _community_order(_undirected(csr))


def locality_orders(csr: Csr) -> Orders:
    """Orders of the rows and of the columns in which communities are contiguous."""
    if not csr.nnz or csr.rows + csr.cols > MAX_DIMENSION:
        return Orders(np.arange(csr.rows, dtype=np.int32), np.arange(csr.cols, dtype=np.int32))
    nodes = _as_graph(csr)
    order = _community_order(nodes)
    if nodes is csr:
        return Orders(order, order)
    return Orders(order[order < csr.rows], order[order >= csr.rows] - np.int32(csr.rows))
