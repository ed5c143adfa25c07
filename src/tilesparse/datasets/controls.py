"""Grids, and matrices on which planning has nothing to find or something to trip over."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tilesparse.datasets.pattern import CHUNK, Ids, Pattern, check_count, check_size, mirror_and_merge

_SHIFTS = list(itertools.product(range(3), repeat=3))


def uniform(rows: int, *, per_row: int = 16, seed: int = 0) -> Pattern:
    """A square matrix with exactly `per_row` entries in each row, in columns drawn uniformly."""
    check_count("per_row", per_row, 0)
    check_count("rows", rows, per_row)
    check_count("seed", seed, 0)
    check_size(rows, rows * per_row)
    rng = np.random.default_rng(seed)
    columns = rng.integers(rows, size=(rows, per_row), dtype=np.int32)
    columns.sort(axis=1)
    for row in np.flatnonzero((columns[:, 1:] == columns[:, :-1]).any(axis=1)):
        columns[row] = np.sort(rng.choice(rows, per_row, replace=False))
    return Pattern(np.arange(rows + 1, dtype=np.int64) * per_row, columns.ravel(), (rows, rows))


def stencil(side: int) -> Pattern:
    """The 27-point stencil on a cubic grid of `side` points along each axis, in natural order."""
    check_count("side", side, 1)
    rows = side**3
    check_size(rows, 27 * rows)
    return _without_gaps(_neighbours(side, _SHIFTS))


def fem(side: int, *, unknowns: int = 3) -> Pattern:
    """Linear finite elements on a cubic grid of `side` nodes along each axis, with each cube cut into six tetrahedra.

    A node has so many `unknowns`, so the matrix is made of dense blocks: 15 in a row of them, away from the faces.
    """
    check_count("side", side, 1)
    check_count("unknowns", unknowns, 1)
    rows = side**3 * unknowns
    check_size(rows, 15 * unknowns * rows)
    # Two nodes share a tetrahedron where one is reached from the other by steps that all go one way.
    nodes = _neighbours(side, [shift for shift in _SHIFTS if max(shift) - min(shift) < 2])
    columns = (nodes[:, :, None] * unknowns + np.arange(unknowns, dtype=np.int32)).reshape(len(nodes), -1)
    return _without_gaps(np.repeat(columns, unknowns, axis=0))


def _neighbours(side: int, shifts: list[tuple[int, ...]]) -> NDArray[np.int32]:
    """For each point of the grid, the one at each shift, or -1."""
    ids = np.pad(np.arange(side**3, dtype=np.int32).reshape(side, side, side), 1, constant_values=-1)
    return np.stack([ids[x : x + side, y : y + side, z : z + side].ravel() for x, y, z in shifts], 1)


def _without_gaps(columns: NDArray[np.int32]) -> Pattern:
    present = columns >= 0
    indptr = np.concatenate([[0], np.cumsum(present.sum(axis=1))]).astype(np.int64)
    return Pattern(indptr, columns[present], (len(columns), len(columns)))


def hub_graph(nodes: int, *, background: int = 8, seed: int = 0) -> Pattern:
    """An undirected graph with one node joined to all others, which average `background` more edges."""
    check_count("nodes", nodes, 1)
    check_count("background", background, 0)
    check_count("seed", seed, 0)
    check_size(nodes, nodes * (background + 2))
    rng = np.random.default_rng(seed)
    edges = nodes * background // 2

    def batches() -> Iterator[tuple[Ids, Ids]]:
        yield np.full(nodes, rng.integers(nodes)), np.arange(nodes)
        for start in range(0, edges, CHUNK):
            first, second = rng.integers(nodes, size=(2, min(CHUNK, edges - start)))
            yield first, second

    return mirror_and_merge(nodes, nodes + edges, batches())
