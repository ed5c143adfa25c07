"""Choose the row order by the cost model: the given order or one by communities, each with or without clustering."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.pieces import piece_order
from tilesparse.formats.schedule import Pieces
from tilesparse.planning.cost_model import CostModel
from tilesparse.planning.ordering.cluster import cluster_rows, neighbourhoods
from tilesparse.planning.ordering.locality import Misses, count_misses, misses_within_reach
from tilesparse.planning.ordering.reorder import locality_orders
from tilesparse.planning.split import SplitOptions, split

# A change must save this share of a product's modelled time. Less is within the model's error.
_WORTHWHILE = 0.03
_SAMPLED_ROWS = 12 << 10  # about this many rows are clustered to estimate the gain
_FEWEST_SAMPLES = 3  # neighbourhoods in a sample


class Choice(NamedTuple):
    """An order of the pieces, with its modelled cache misses and saving from tiles."""

    order: Array
    reordered: bool
    misses: Misses  # before any clustering
    tile_saving: float


class _Candidate(NamedTuple):
    cost: float
    choice: Choice
    needs_clustering: bool = False  # Only a sample was clustered, so the whole order still has to be.


def row_cost(csr: Csr, costs: CostModel) -> float:
    """The row engine's cost for the whole matrix, without cache misses."""
    return csr.nnz * costs.row_entry_cost + csr.rows * costs.segment_cost


def choose_order(csr: Csr, pieces: Pieces, costs: CostModel, allowed: SplitOptions, reorder: bool | str) -> Choice:
    """The cheapest order that `reorder` allows. Among near ties, the one closest to the given order wins."""
    rows, candidates = pieces.csr, []
    wants_communities = reorder is True
    if not wants_communities:
        given = np.arange(rows.rows, dtype=np.int32)
        misses = count_misses(rows, given, costs)
        wants_communities = bool(reorder) and _has_misses_to_save(pieces, misses, costs)
        choice = Choice(given, False, misses, 0)
        candidates += _candidates(rows, choice, costs, allowed, may_cluster=bool(reorder) and not wants_communities)
        wants_communities = wants_communities or (bool(reorder) and _has_tiles_to_fill(rows, candidates, costs))
    if wants_communities:
        order = piece_order(pieces, locality_orders(csr).row_order)
        choice = Choice(order, True, count_misses(rows, order, costs), 0)
        candidates += _candidates(rows, choice, costs, allowed, may_cluster=True)
    best = candidates[0]
    for candidate in candidates:
        if candidate.cost < (1 - _WORTHWHILE) * best.cost:
            best = candidate
    if best.needs_clustering:
        return best.choice._replace(order=cluster_rows(rows, best.choice.order, costs.window_rows))
    return best.choice


def choose_height(
    csr: Csr, order: Array, cost_models: list[CostModel], allowed: SplitOptions
) -> tuple[CostModel, float]:
    """The cost model, one for each window height, whose tiles save most in `order`; and that saving."""
    rows, block_ptr, weights = _sample(csr, order, cost_models[0].window_rows)
    savings = [float(split(csr, rows, block_ptr, costs, allowed).savings @ weights) for costs in cost_models]
    return cost_models[savings.index(max(savings))], max(savings)


def _has_misses_to_save(pieces: Pieces, misses: Misses, costs: CostModel) -> bool:
    """Whether the given order has enough avoidable cache misses to repay a search for communities."""
    csr = pieces.csr
    needed = csr.rows * costs.scatter_cost + 2 * _WORTHWHILE * (row_cost(csr, costs) + misses.cost(costs))
    if misses.cost(costs) > needed and len(pieces.hubs):
        misses = misses_within_reach(pieces, costs)
    return misses.cost(costs) > needed


def _has_tiles_to_fill(csr: Csr, given: list[_Candidate], costs: CostModel) -> bool:
    """Whether there are signs that bringing similar rows nearer would fill the tiles."""
    misses = given[0].choice.misses
    clustering_helps = given[-1].cost < (1 - _WORTHWHILE) * given[0].cost
    has_distant_rows = len(neighbourhoods(csr, csr.rows, costs.window_rows)) > 2
    is_local = misses.near < misses.first  # Rows that share a column are near each other already.
    return clustering_helps and has_distant_rows and not is_local


def _candidates(
    csr: Csr, choice: Choice, costs: CostModel, allowed: SplitOptions, *, may_cluster: bool
) -> list[_Candidate]:
    """Price an order as it stands and, if allowed, after clustering."""

    def priced(choice: Choice) -> _Candidate:
        scatter = csr.rows * costs.scatter_cost if choice.reordered else 0
        return _Candidate(row_cost(csr, costs) + choice.misses.cost(costs) + scatter - choice.tile_saving, choice)

    if not (allowed.tile_engine and csr.nnz):
        return [priced(choice)]
    rows, block_ptr, weights = _sample(csr, choice.order, costs.window_rows)

    def saving(trial: Array) -> float:
        return float(split(csr, trial, block_ptr, costs, allowed).savings @ weights)

    plain = priced(choice._replace(tile_saving=saving(rows)))
    if not may_cluster:
        return [plain]
    trial, is_sample = cluster_rows(csr, rows, costs.window_rows), rows is not choice.order
    clustered = Choice(choice.order if is_sample else trial, True, choice.misses, saving(trial))
    return [plain, priced(clustered)._replace(needs_clustering=is_sample)]


def _sample(csr: Csr, order: Array, window_rows: int) -> tuple[Array, Array, Array]:
    """Sample neighbourhoods in proportion to their entries: their rows, pointers, and weights to scale up by."""
    bounds = neighbourhoods(csr, len(order), window_rows)
    entries = np.add.reduceat(np.diff(csr.indptr)[order], bounds[:-1])
    samples = max(_SAMPLED_ROWS // bounds[1], _FEWEST_SAMPLES)
    if len(entries) <= samples:
        return order, bounds, np.ones(len(entries))
    marks = (np.arange(samples) + 0.5) * csr.nnz / samples
    drawn, draws = np.unique(np.searchsorted(np.cumsum(entries), marks), return_counts=True)
    rows = np.concatenate([order[bounds[block] : bounds[block + 1]] for block in drawn])
    return rows, neighbourhoods(csr, len(rows), window_rows), draws * csr.nnz / samples / entries[drawn]
