"""Matrices on which planning has nothing to find, or something to trip over."""

import itertools
from collections.abc import Iterator

import numpy as np

from tilesparse.datasets.pattern import CHUNK, Ids, Pattern, check_count, check_size, mirror_and_merge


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
    ids = np.pad(np.arange(rows, dtype=np.int32).reshape(side, side, side), 1, constant_values=-1)
    shifts = itertools.product(range(3), repeat=3)
    neighbours = np.stack([ids[x : x + side, y : y + side, z : z + side].ravel() for x, y, z in shifts], 1)
    present = neighbours >= 0
    indptr = np.concatenate([[0], np.cumsum(present.sum(axis=1))]).astype(np.int64)
    return Pattern(indptr, neighbours[present], (rows, rows))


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
