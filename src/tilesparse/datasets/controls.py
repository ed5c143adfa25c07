"""Grids, and matrices that test the planner: a random one without locality, and a graph with one very long row."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tilesparse.api.checks.arguments import check_count
from tilesparse.datasets.pattern import CHUNK, Ids, Pattern, check_size, mirror_and_merge

_SHIFTS = list(itertools.product(range(3), repeat=3))


def uniform(rows: int, *, per_row: int = 16, seed: int = 0) -> Pattern:
    """Generate a square matrix with the same number of uniformly random columns in each row.

    Parameters
    ----------
    rows : int
        The number of rows and of columns. At least `per_row`.
    per_row : int
        The number of distinct entries in each row.
    seed : int
        Fixes the columns.

    Returns
    -------
    Pattern

    Examples
    --------
    >>> ts.datasets.uniform(4, per_row=2).indptr
    array([0, 2, 4, 6, 8])
    """
    check_count(per_row, "per_row", 0)
    check_count(rows, "rows", per_row)
    check_count(seed, "seed", 0)
    check_size(rows, rows * per_row)
    rng = np.random.default_rng(seed)
    columns = rng.integers(rows, size=(rows, per_row), dtype=np.int32)
    columns.sort(axis=1)
    for row in np.flatnonzero((columns[:, 1:] == columns[:, :-1]).any(axis=1)):
        columns[row] = np.sort(rng.choice(rows, per_row, replace=False))
    return Pattern(np.arange(rows + 1, dtype=np.int64) * per_row, columns.ravel(), (rows, rows))


def stencil(side: int) -> Pattern:
    """Generate the 27-point stencil on a cubic grid, in natural order.

    Parameters
    ----------
    side : int
        The number of grid points along each axis, so the matrix has `side ** 3` rows.

    Returns
    -------
    Pattern

    Examples
    --------
    >>> lengths = np.diff(ts.datasets.stencil(3).indptr)
    >>> lengths[[0, 13]]  # a corner, and the centre
    array([ 8, 27])
    """
    check_count(side, "side", 1)
    rows = side**3
    check_size(rows, 27 * rows)
    return _without_gaps(_neighbours(side, _SHIFTS))


def fem(side: int, *, unknowns: int = 3) -> Pattern:
    """Generate the structure of linear finite elements on a cubic grid, with six tetrahedra to a cube.

    Parameters
    ----------
    side : int
        The number of nodes along each axis.
    unknowns : int
        The number of unknowns at each node, which is the size of the matrix's dense blocks. An interior node's block
        row has 15 blocks.

    Returns
    -------
    Pattern
        With `side ** 3 * unknowns` rows.

    Examples
    --------
    >>> indptr, indices, shape = ts.datasets.fem(3)
    >>> shape, int(np.diff(indptr).max())
    ((81, 81), 45)
    """
    check_count(side, "side", 1)
    check_count(unknowns, "unknowns", 1)
    rows = side**3 * unknowns
    check_size(rows, 15 * unknowns * rows)
    # Two nodes share a tetrahedron where one is reached from the other by steps that all go one way.
    nodes = _neighbours(side, [shift for shift in _SHIFTS if max(shift) - min(shift) < 2])
    columns = (nodes[:, :, None] * unknowns + np.arange(unknowns, dtype=np.int32)).reshape(len(nodes), -1)
    return _without_gaps(np.repeat(columns, unknowns, axis=0))


def _neighbours(side: int, shifts: list[tuple[int, ...]]) -> NDArray[np.int32]:
    """For each grid point, the id of its neighbour at each shift, or -1 outside the grid."""
    ids = np.pad(np.arange(side**3, dtype=np.int32).reshape(side, side, side), 1, constant_values=-1)
    return np.stack([ids[x : x + side, y : y + side, z : z + side].ravel() for x, y, z in shifts], 1)


def _without_gaps(columns: NDArray[np.int32]) -> Pattern:
    """The pattern for a table with a row of columns for each row, in which negative numbers are padding."""
    present = columns >= 0
    indptr = np.concatenate([[0], np.cumsum(present.sum(axis=1))]).astype(np.int64)
    return Pattern(indptr, columns[present], (len(columns), len(columns)))


def hub_graph(nodes: int, *, background: int = 8, seed: int = 0) -> Pattern:
    """Generate an undirected random graph with one hub, which is joined to every other node.

    Parameters
    ----------
    nodes : int
        The number of nodes, including the hub.
    background : int
        The mean degree of the random graph without the hub's edges, before loops and repeated edges are dropped.
    seed : int
        Fixes the hub and the random edges.

    Returns
    -------
    Pattern

    Examples
    --------
    >>> int(np.diff(ts.datasets.hub_graph(100).indptr).max())
    99
    """
    check_count(nodes, "nodes", 1)
    check_count(background, "background", 0)
    check_count(seed, "seed", 0)
    check_size(nodes, nodes * (background + 2))
    rng = np.random.default_rng(seed)
    edges = nodes * background // 2

    def batches() -> Iterator[tuple[Ids, Ids]]:
        yield np.full(nodes, rng.integers(nodes)), np.arange(nodes)
        for start in range(0, edges, CHUNK):
            first, second = rng.integers(nodes, size=(2, min(CHUNK, edges - start)))
            yield first, second

    return mirror_and_merge(nodes, nodes + edges, batches())
