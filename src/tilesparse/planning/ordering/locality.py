"""Simulate the cache misses of an order of rows, to decide whether reordering and prefetching pay."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import PIECE, Pieces
from tilesparse.planning.cost_model import CostModel
from tilesparse.planning.lookahead import prefetch_coming_rows
from tilesparse.runtime.generator import kernel, prefetch

_FEWEST_CACHED, _MOST_THINNING = 128, 5
_BATCH = 1024  # of sampled loads, which are drawn without a branch and then simulated


class Misses(NamedTuple):
    """Loads of dense rows that miss the near and the far cache. Compulsory misses are counted apart, in `first`."""

    near: int
    far: int
    first: int

    def cost(self, costs: CostModel) -> float:
        return self.near * costs.near_miss_cost + self.far * costs.far_miss_cost


@kernel
def _simulate(
    csr: Csr, order: Array, near_rows: int, far_rows: int, thinning: int, loaded_at: Array
) -> tuple[int, int, int]:
    """Simulate two FIFO caches for one column in `1 << thinning`.

    A dense row is still cached if fewer misses than the capacity followed its own.
    """
    near = far = first = at = count = 0
    drawn = np.empty(_BATCH + PIECE, np.int32)
    position = csr.indptr[order[0]]
    while at < len(order):
        prefetch_coming_rows(csr.indptr, csr.indices, order, at)
        end = min(csr.indptr[order[at] + 1], position + PIECE)
        for column in csr.indices[position:end]:
            cell = column >> thinning
            drawn[count] = cell
            count += not (column + (cell * 0x9E3779B1 >> 20)) & (1 << thinning) - 1
        position = end
        if position == csr.indptr[order[at] + 1]:
            at, position = at + 1, csr.indptr[order[min(at + 1, len(order) - 1)]]
        if count < _BATCH and at < len(order):
            continue
        for k in range(count):
            prefetch(loaded_at, 2 * drawn[min(k + 16, count - 1)])
            near_at, far_at = loaded_at[drawn[k], 0], loaded_at[drawn[k], 1]
            fresh = near_at == 0
            near_miss, far_miss = fresh | (near - near_at >= near_rows), fresh | (far - far_at >= far_rows)
            near, far, first = near + near_miss, far + far_miss, first + fresh
            loaded_at[drawn[k], 0] = near if near_miss else near_at
            loaded_at[drawn[k], 1] = far if far_miss else far_at
        count = 0
    return near - first, far - first, first


def count_misses(csr: Csr, order: Array, costs: CostModel) -> Misses:
    """The misses from visiting the rows in `order`. All are zero if the operand fits the near cache.

    They are estimated from a sample of the columns, in caches that are as much smaller.
    """
    if csr.cols <= costs.near_rows or not len(order):
        return Misses(0, 0, 0)
    thinning = min((costs.near_rows // _FEWEST_CACHED).bit_length(), _MOST_THINNING)
    sizes = costs.near_rows >> thinning, costs.far_rows >> thinning
    loaded_at = np.zeros(((csr.cols >> thinning) + 1, 2), np.int64)
    return Misses(*(count << thinning for count in _simulate(csr, order, *sizes, thinning, loaded_at)))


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
