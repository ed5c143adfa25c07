"""Choose the row order by the cost model: the given order or one by communities, each with or without clustering."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr, expand
from tilesparse.formats.pieces import piece_order
from tilesparse.formats.schedule import Pieces
from tilesparse.planning.cost_model import CostModel
from tilesparse.planning.ordering.cluster import cluster_rows, neighbourhoods
from tilesparse.planning.ordering.locality import Misses, count_misses, misses_within_reach
from tilesparse.planning.ordering.reorder import locality_orders
from tilesparse.planning.split import SplitOptions, split

# A change must save this share of a product's modelled time. Less is within the model's error.
_WORTHWHILE = 0.03
_DENSE = 0.2  # With this share of entries there can be only a few communities, and clustering finds those.
_SAMPLED_ROWS, _FEWEST_NEIGHBOURHOODS = 4 << 10, 4  # that are clustered on trial
_SAMPLED_ENTRIES, _FEWEST_WINDOWS = 48 << 10, 16  # that are split on trial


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
        may_search = bool(reorder) and csr.nnz < _DENSE * csr.rows * csr.cols
        wants_communities = may_search and _has_misses_to_save(pieces, misses, costs)
        choice = Choice(given, False, misses, 0)
        candidates += _candidates(rows, choice, costs, allowed, may_cluster=bool(reorder) and not wants_communities)
        wants_communities = wants_communities or (may_search and _has_tiles_to_fill(rows, candidates, costs))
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
    weights = np.ones(len(order))
    savings = [_tile_saving(csr, order, weights, costs, allowed) for costs in cost_models]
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
    if not may_cluster:
        return [priced(choice._replace(tile_saving=_tile_saving(csr, choice.order, np.ones(csr.rows), costs, allowed)))]
    bounds = neighbourhoods(csr, csr.rows, costs.window_rows)
    count = max(_SAMPLED_ROWS // bounds[1], _FEWEST_NEIGHBOURHOODS)
    count = len(bounds) if len(bounds) <= 2 * count else count  # A large sample would double the work of the whole.
    rows, ptr, scales = _sample(choice.order, bounds, np.diff(csr.indptr)[choice.order], count)
    trial, is_sample = cluster_rows(csr, rows, costs.window_rows), rows is not choice.order
    before, after = (_tile_saving(csr, each, np.repeat(scales, np.diff(ptr)), costs, allowed) for each in (rows, trial))
    clustered = Choice(choice.order if is_sample else trial, True, choice.misses, after)
    return [priced(choice._replace(tile_saving=before)), priced(clustered)._replace(needs_clustering=is_sample)]


def _tile_saving(csr: Csr, rows: Array, weights: Array, costs: CostModel, allowed: SplitOptions) -> float:
    """The modelled saving from tiles, by a sample of the windows of `rows`. Each row stands for so many `weights`."""
    bounds, lengths = np.append(np.arange(0, len(rows), costs.window_rows), len(rows)), np.diff(csr.indptr)[rows]
    if not lengths.any():
        return 0.0
    # Windows are drawn by their entries, so a drawn one is as long as the window of an average entry.
    entries = np.add.reduceat(lengths, bounds[:-1]).astype(float)
    count = max(int(_SAMPLED_ENTRIES * entries.sum() / (entries * entries).sum()), _FEWEST_WINDOWS)
    places, ptr, scales = _sample(np.arange(len(rows)), bounds, lengths * weights, count)
    return float(split(csr, rows[places], ptr, costs, allowed).savings @ (scales * weights[places[ptr[:-1]]]))


def _sample(items: Array, bounds: Array, sizes: Array, count: int) -> tuple[Array, Array, Array]:
    """Draw `count` ranges of `items` by their `sizes`: their items, pointers, and factors to scale up by."""
    totals = np.add.reduceat(sizes, bounds[:-1])
    if len(totals) <= count:
        return items, bounds, np.ones(len(totals))
    step = totals.sum() / count
    drawn, draws = np.unique(np.searchsorted(np.cumsum(totals), (np.arange(count) + 0.5) * step), return_counts=True)
    lengths = np.diff(bounds)[drawn]
    number, within = expand(lengths)
    return items[bounds[drawn][number] + within], np.append(0, np.cumsum(lengths)), draws * step / totals[drawn]
