"""The chances that a random walk returns to its start, as a positional encoding."""

from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.transforms.common import check_count, edge_weights
from tilesparse.dgl.transforms.host import Adjacency, Floats, float32_like

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    Sparse = csr_matrix[np.float64]

__all__ = ["random_walk_pe"]

# Dense powers are quicker for a graph with at most so many nodes, or so many pairs of nodes for each edge.
_DENSE_NODES, _DENSE_PAIRS = 200, 256
_ENTRIES_AT_ONCE = 1 << 22


def random_walk_pe(g: DGLGraph, k: int, eweight_name: str | None = None) -> Tensor:
    """For each node, the chance that a walk from it is back after 1 to `k` steps (Dwivedi and others, 2022).

    The walk takes an outgoing edge evenly, or in proportion to a feature. The result has no gradient.
    """
    adjacency, steps = Adjacency.of(g, "random_walk_pe"), check_count(k, "k", 1)
    weights = adjacency.weights
    if eweight_name is not None:
        weights = edge_weights(g._edges(None), eweight_name).cpu().double().numpy(force=True)
    totals = np.bincount(adjacency.src, weights, adjacency.size)[adjacency.src]
    chances = adjacency._replace(weights=weights / np.where(totals == 0, np.inf, totals))
    returns = np.zeros((adjacency.size, steps))
    if adjacency.size <= _DENSE_NODES or adjacency.size**2 <= _DENSE_PAIRS * len(weights):
        _fill_dense(returns, chances.dense())
    else:
        _fill_sparse(returns, chances.sparse())
    return float32_like(g, returns)


def _fill_dense(returns: Floats, transition: Floats) -> None:
    """The diagonal of a power is the row sums of one half of it times the other's transpose, entry by entry."""
    lower = higher = transition
    returns[:, 0] = transition.diagonal()
    for step in range(1, returns.shape[1]):
        if step % 2:
            lower = higher
        else:
            higher = higher @ transition
        returns[:, step] = np.einsum("ij,ji->i", higher, lower)


def _fill_sparse(returns: Floats, transition: "Sparse") -> None:
    """The same by halves: walks from each node meet walks into it. The nodes are split whenever those grow too many."""
    from scipy.sparse import identity

    moves = transition, transition.T.tocsr()
    starts = identity(len(returns), format="csr")
    pending = [(returns, [starts, starts])]
    while pending:
        unfilled, walks = pending.pop()
        if len(unfilled) > 1 and walks[0].nnz + walks[1].nnz > _ENTRIES_AT_ONCE:
            middle = len(unfilled) // 2
            pending += [(unfilled[half], [each[half] for each in walks]) for half in np.s_[:middle, middle:]]
        elif unfilled.size:
            side = unfilled.shape[1] % 2
            walks[side] = walks[side] @ moves[side]
            unfilled[:, 0] = np.asarray(walks[0].multiply(walks[1]).sum(1)).ravel()
            pending.append((unfilled[:, 1:], walks))
