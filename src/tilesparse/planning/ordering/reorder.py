"""Global reordering: put rows that use the same columns side by side.

A nearly symmetric structure is taken as an adjacency matrix, and any other as the bipartite graph of its rows and
columns. Communities are found twice: in the whole graph, and then inside each community, because modularity's
resolution limit hides groups that are small beside the whole, and those are the ones that fit a cache.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.structure.convert import compress, expand_rows
from tilesparse.formats.csr import Array, Csr
from tilesparse.planning.ordering.communities import find_communities, grouped
from tilesparse.planning.ordering.graph import sample
from tilesparse.runtime.generator import kernel
from tilesparse.runtime.limits import MAX_DIMENSION
from tilesparse.runtime.memory import release_idle
from tilesparse.runtime.progress import step

# At most this many edges of a node are sampled. They reveal its community, and bound the cost of dense rows and hubs.
_NEIGHBOURS = 32
_SYMMETRY_SAMPLE, _MIRRORED_SHARE, _GOLDEN = 128, 0.75, (5**0.5 - 1) / 2


class Orders(NamedTuple):
    """Permutations, each with `order[new] = old`."""

    row_order: Array
    col_order: Array


@kernel
def _count_mirrored(csr: Csr, rows: Array, positions: Array) -> tuple[int, int]:
    """How many of these entries have a mirror image, and how many were checked before that took as long as a scan."""
    found = checked = scanned = 0
    while checked < len(rows) and scanned <= len(csr.indices) + _SYMMETRY_SAMPLE**2:
        column, is_mirrored = csr.indices[positions[checked]], False
        for other in csr.indices[csr.indptr[column] : csr.indptr[column + 1]]:
            is_mirrored |= other == rows[checked]
        found, checked = found + is_mirrored, checked + 1
        scanned += csr.indptr[column + 1] - csr.indptr[column]
    return found, checked


def _is_symmetric(csr: Csr) -> bool:
    """Whether a sample is nearly so. A mistake would only give a poorer order."""
    if csr.rows != csr.cols:
        return False
    positions = (np.arange(_SYMMETRY_SAMPLE) * _GOLDEN % 1 * csr.nnz).astype(np.int64)
    found, checked = _count_mirrored(csr, np.searchsorted(csr.indptr, positions, side="right") - 1, positions)
    return found >= _MIRRORED_SHARE * checked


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
def _join_rows(first: Csr, second: Csr, indices: Array) -> None:
    filled = 0
    for row in range(len(first.indptr) - 1):
        for csr in (first, second):
            for k in range(csr.indptr[row], csr.indptr[row + 1]):
                indices[filled] = csr.indices[k]
                filled += 1


def _undirected(csr: Csr) -> Csr:
    """The structure of A + A.T for a square A, or A itself if it is nearly symmetric."""
    if _is_symmetric(csr):
        return csr
    transposed, indices = _transposed(csr), np.empty(2 * csr.nnz, np.int32)
    _join_rows(csr, transposed, indices)
    return Csr(csr.indptr + transposed.indptr, indices, csr.cols)


def _community_order(nodes: Csr) -> Array:
    release_idle()  # The freed transpose would otherwise be a quarter of peak memory.
    with step("Finding communities", 2) as advance:
        coarse = find_communities(sample(nodes, np.zeros(nodes.rows, np.int32), _NEIGHBOURS)).labels
        advance(1)
        fine = find_communities(sample(nodes, coarse, _NEIGHBOURS)).order
        advance(1)
    return grouped(fine, coarse)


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
