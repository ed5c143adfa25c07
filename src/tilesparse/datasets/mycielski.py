"""Mycielski graphs: free of triangles, yet with many rows that share most of their columns."""

import numpy as np

from tilesparse.api.checks.arguments import check_count
from tilesparse.datasets.pattern import CHUNK, Pattern, check_size, mirror_and_merge

# One more would have over 2^31 nodes.
_MAX_ORDER = 31


def mycielskian(order: int, *, shuffle: bool = True, seed: int = 0) -> Pattern:
    """Generate a Mycielski graph, which has no triangles but many rows that share most of their columns.

    Parameters
    ----------
    order : int
        The chromatic number, from 2 (one edge) to 31. The graph has `3 * 2 ** (order - 2) - 1` nodes.
    shuffle : bool
        Permute the node ids at random. Otherwise they are in the order of the construction.
    seed : int
        Fixes that permutation.

    Returns
    -------
    Pattern

    Examples
    --------
    >>> np.diff(ts.datasets.mycielskian(3).indptr)  # the degrees of the 5-cycle
    array([2, 2, 2, 2, 2])
    """
    check_count(order, "order", 2)
    check_count(seed, "seed", 0)
    if order > _MAX_ORDER:
        raise ValueError(f"the order of a Mycielski graph must be at most {_MAX_ORDER}, got {order}")
    check_size(3 * 2 ** (order - 2) - 1, 7 * 3 ** (order - 2) - 3 * 2 ** (order - 1) + 1)

    nodes, u, v = 2, np.array([0], np.int32), np.array([1], np.int32)
    for _ in range(order - 2):
        # Each node gains a shadow joined to its neighbours, and one new node is joined to all shadows.
        shadows = np.arange(nodes, 2 * nodes, dtype=np.int32)
        u, v = (
            np.concatenate([u, u, v, shadows]),
            np.concatenate([v, shadows[v], shadows[u], np.full_like(shadows, 2 * nodes)]),
        )
        nodes = 2 * nodes + 1

    label = np.random.default_rng(seed).permutation(nodes) if shuffle else np.arange(nodes)
    batches = ((label[u[at : at + CHUNK]], label[v[at : at + CHUNK]]) for at in range(0, len(u), CHUNK))
    return mirror_and_merge(nodes, len(u), batches)
