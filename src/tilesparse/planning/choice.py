"""Which order of rows to use: the given one or the communities', as it stands or clustered."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import Pieces
from tilesparse.planning.cluster import cluster_rows, neighbourhoods
from tilesparse.planning.device import Device
from tilesparse.planning.locality import Misses, count_misses
from tilesparse.planning.pieces import piece_order
from tilesparse.planning.reorder import locality_orders
from tilesparse.planning.split import Freedom, split

# A step is taken when the model says that it saves this share of a product. Less would drown in its errors.
_WORTHWHILE = 0.03
_SAMPLED_ROWS = 24 << 10  # about so many are clustered on trial


class Choice(NamedTuple):
    """An order of the pieces, and what the model expects of it."""

    order: Array
    reordered: bool
    misses: Misses  # before any clustering
    tile_saving: float


class _Candidate(NamedTuple):
    cost: float
    clustered: bool
    choice: Choice


def row_cost(csr: Csr, device: Device) -> float:
    """What the row engine takes for the whole matrix, if it never misses a cache."""
    return csr.nnz * device.row_entry_cost + csr.rows * device.segment_cost


def choose_order(csr: Csr, pieces: Pieces, device: Device, freedom: Freedom, reorder: bool | str) -> Choice:
    """The cheapest order that `reorder` allows. Of those that cost about the same, the least changed."""
    candidates = []
    if reorder is not True:
        given = np.arange(pieces.csr.rows, dtype=np.int32)
        candidates += _candidates(pieces.csr, given, device, freedom, reordered=False, may_cluster=bool(reorder))
    if reorder is True or (reorder and _communities_may_pay(pieces.csr, candidates, device)):
        order = piece_order(pieces, locality_orders(csr).row_order)
        candidates += _candidates(pieces.csr, order, device, freedom, reordered=True, may_cluster=True)
    best = candidates[0]
    for candidate in candidates:
        if candidate.cost < (1 - _WORTHWHILE) * best.cost:
            best = candidate
    if not best.clustered:
        return best.choice
    return best.choice._replace(order=cluster_rows(pieces.csr, best.choice.order, device.window_rows), reordered=True)


def choose_height(csr: Csr, order: Array, devices: list[Device], freedom: Freedom) -> tuple[Device, float]:
    """Of one device's heights of window, tallest first, the one whose tiles save most in `order`; and how much."""
    rows, block_ptr, weights = _sample(csr, order, devices[0].window_rows)
    savings = [float(split(csr, rows, block_ptr, device, freedom).savings @ weights) for device in devices]
    return devices[savings.index(max(savings))], max(savings)


def _communities_may_pay(csr: Csr, given: list[_Candidate], device: Device) -> bool:
    """Whether there are misses to save, or signs that bringing similar rows nearer would fill the tiles."""
    plain, cheapest = given[0], min(candidate.cost for candidate in given)
    avoidable = plain.choice.misses.cost(device) - csr.rows * device.scatter_cost
    clustering_helps = cheapest < (1 - _WORTHWHILE) * plain.cost
    has_distant_rows = len(neighbourhoods(csr, csr.rows, device.window_rows)) > 2
    return avoidable > 2 * _WORTHWHILE * plain.cost or (clustering_helps and has_distant_rows)


def _candidates(
    csr: Csr, order: Array, device: Device, freedom: Freedom, *, reordered: bool, may_cluster: bool
) -> list[_Candidate]:
    misses = count_misses(csr, order, device)

    def candidate(saving: float, *, clustered: bool) -> _Candidate:
        scatter = csr.rows * device.scatter_cost if reordered or clustered else 0
        cost = row_cost(csr, device) + misses.cost(device) + scatter - saving
        return _Candidate(cost, clustered, Choice(order, reordered, misses, saving))

    if not (freedom.tile_engine and csr.nnz):
        return [candidate(0, clustered=False)]
    rows, block_ptr, weights = _sample(csr, order, device.window_rows)
    trials = [rows, cluster_rows(csr, rows, device.window_rows)] if may_cluster else [rows]
    return [
        candidate(float(split(csr, trial, block_ptr, device, freedom).savings @ weights), clustered=trial is not rows)
        for trial in trials
    ]


def _sample(csr: Csr, order: Array, window_rows: int) -> tuple[Array, Array, Array]:
    """The rows of some neighbourhoods, drawn evenly by entries, with pointers and what each one stands for."""
    bounds = neighbourhoods(csr, len(order), window_rows)
    entries = np.add.reduceat(np.diff(csr.indptr)[order], bounds[:-1])
    samples = _SAMPLED_ROWS // bounds[1]
    if len(entries) <= samples:
        return order, bounds, np.ones(len(entries))
    marks = (np.arange(samples) + 0.5) * csr.nnz / samples
    drawn, draws = np.unique(np.searchsorted(np.cumsum(entries), marks), return_counts=True)
    rows = np.concatenate([order[bounds[block] : bounds[block + 1]] for block in drawn])
    return rows, neighbourhoods(csr, len(rows), window_rows), draws * csr.nnz / samples / entries[drawn]
