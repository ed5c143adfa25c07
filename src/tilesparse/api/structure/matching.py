"""Coarsening a graph by matching its nodes in pairs."""

from typing import Any

import numpy as np

from tilesparse.api.checks.arguments import random_key
from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.structure.query import Query
from tilesparse.api.structure.sampling import weights_of
from tilesparse.api.types import Numbers
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.limits import check_fits


@untraced
def graclus(A: MatrixLike, *, weights: Numbers | None = None, seed: int | None = None) -> Any:
    """Cluster a graph's nodes into pairs of neighbours, by Graclus's greedy matching.

    The nodes take turns in a random order. One that is still unmatched takes an unmatched column of its row: that of
    the heaviest entry, and among equals the first in the order. In the end no entry joins two unmatched nodes.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (n, n)
        Only its structure is used, without its diagonal. To match by its values, pass them as `weights`.
    weights : list, array or tensor of shape (nnz,), optional
        Real numbers, in entry order. By default all are equal.
    seed : int, optional
        Fixes the order, on every back end. By default it comes from the generator of the matrix's framework.

    Returns
    -------
    array or tensor of integers, of shape (n,)
        Each node's cluster, which is the lower id of its pair, or its own id if it is unmatched.

    Raises
    ------
    ValueError
        If a weight is NaN.

    Examples
    --------
    >>> A = ts.from_coo([0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2], [5.0, 5.0, 1.0, 1.0, 4.0, 4.0])
    >>> ts.graclus(A, weights=A.values)
    array([0, 0, 2, 2])
    """
    query = Query(A)
    if query.rows != query.cols:
        raise ValueError(f"A must be square to be matched, got shape {query.matrix.shape}")
    check_fits(24 * query.rows, f"matching {query.rows:,} nodes")
    v, nnz = query.vectors, query.matrix.nnz
    order = np.random.default_rng(random_key(seed, query.matrix._spec.framework)).permutation(query.rows)
    checked = None if weights is None else weights_of(query, weights, v.arange(nnz), ranked=True)
    return query.result(
        query.kernels.match(query.compressed(), checked, v.upload(order)) if nnz else v.arange(query.rows)
    )
