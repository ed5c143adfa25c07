"""Simulate the cache misses of an order of rows, to decide whether reordering and prefetching pay."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import Pieces
from tilesparse.planning.cost_model import CostModel
from tilesparse.planning.lookahead import entries_of, prefetch_coming_rows
from tilesparse.runtime.generator import kernel, prefetch


class Misses(NamedTuple):
    """Loads of dense rows that miss the near and the far cache. Compulsory misses are counted apart, in `first`."""

    near: int
    far: int
    first: int

    def cost(self, costs: CostModel) -> float:
        return self.near * costs.near_miss_cost + self.far * costs.far_miss_cost


@kernel
def _simulate(csr: Csr, order: Array, near_rows: int, far_rows: int, loaded_at: Array) -> tuple[int, int, int]:
    """Simulate two FIFO caches. A dense row is still cached if fewer misses than the capacity followed its own."""
    near = far = first = 0
    loaded_at = loaded_at.reshape(-1, 2)
    for at in range(len(order)):
        prefetch_coming_rows(csr.indptr, csr.indices, order, at)
        start, end = entries_of(csr.indptr, order, at + 3)
        for k in range(start, end):
            prefetch(loaded_at, 2 * csr.indices[k])
        for k in range(csr.indptr[order[at]], csr.indptr[order[at] + 1]):
            column = csr.indices[k]
            near_at, far_at = loaded_at[column, 0], loaded_at[column, 1]
            fresh = near_at == 0
            near_miss, far_miss = fresh | (near - near_at >= near_rows), fresh | (far - far_at >= far_rows)
            near, far, first = near + near_miss, far + far_miss, first + fresh
            loaded_at[column, 0] = near if near_miss else near_at
            loaded_at[column, 1] = far if far_miss else far_at
    return near - first, far - first, first


def count_misses(csr: Csr, order: Array, costs: CostModel) -> Misses:
    """The misses from visiting the rows in `order`. All are zero if the operand fits the near cache."""
    if csr.cols <= costs.near_rows:
        return Misses(0, 0, 0)
    return Misses(*_simulate(csr, order, costs.near_rows, costs.far_rows, np.zeros((csr.cols, 2), np.int64)))


def misses_within_reach(pieces: Pieces, costs: CostModel) -> Misses:
    """The misses of the given order that reordering whole rows could avoid.

    A hub flushes the caches wherever it stands, so the other rows are simulated without the hubs. And no order can save
    a hub more misses than a cache holds rows.
    """
    is_hub, hubs = pieces.targets >= pieces.rows, len(pieces.hubs)
    given = np.arange(pieces.csr.rows, dtype=np.int32)
    short, long = count_misses(pieces.csr, given[~is_hub], costs), count_misses(pieces.csr, given[is_hub], costs)
    near, far = min(long.near, hubs * costs.near_rows), min(long.far, hubs * costs.far_rows)
    return Misses(short.near + near, short.far + far, short.first + long.first)
