"""Graphs with planted communities and heavy-tailed degrees."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesparse.api.checks.arguments import check_count
from tilesparse.datasets.pattern import CHUNK, Ids, Pattern, check_size, mirror_and_merge
from tilesparse.runtime.limits import check_fits

WEIGHT_SIGMA = 1.1
SIZE_SIGMA = 0.8
BLOCK_NODES = 400
BLOCK_CHANCE = 0.4

# A weighted draw is one look-up in a table where each node has slots in proportion to its weight, this many on
# average. Fewer than one node in a thousand would round to no slot; those get one.
_SLOTS = 32
# Edges drawn to estimate how many repeats the merge will drop. The estimate is then good to about 0.5%.
_PROBES = 1 << 16
# A graph that needs more draws than this for each edge that it keeps is too dense for its communities.
_MAX_DRAWS_PER_EDGE = 16


class _PlantedOrder(NamedTuple):
    """The planted order of the nodes, in which each community is a contiguous range, and its shuffle."""

    sizes: NDArray[np.int64]  # of each community
    label: NDArray[np.int32]  # the id that each node has in the shuffled graph


def community_graph(nodes: int, nnz: int, *, communities: int, inside: float, seed: int = 0) -> Pattern:
    """Generate an undirected graph with planted communities, heavy-tailed degrees and shuffled node ids.

    Node weights and community sizes are log-normal. Both ends of an edge are drawn in proportion to weight: the second
    either from the first's community (and then, 40% of the time, from its block of 400 nodes) or from the whole graph.

    Parameters
    ----------
    nodes : int
        At least `communities`.
    nnz : int
        The approximate number of entries, which is twice the number of edges.
    communities : int
        The number of communities.
    inside : float
        The approximate fraction of edges that lie inside a community, after repeated edges are merged.
    seed : int
        Fixes the graph.

    Returns
    -------
    Pattern
        Symmetric, and without loops.

    Raises
    ------
    ValueError
        If the communities are too small to hold that many distinct edges.

    Examples
    --------
    >>> graph = ts.datasets.community_graph(1000, 10_000, communities=4, inside=0.8)
    >>> graph.shape, round(len(graph.indices), -3)
    ((1000, 1000), 10000)
    """
    _check_sizes(nodes, communities, seed)
    check_count(nnz, "nnz", 0)
    if not 0 <= inside <= 1:
        raise ValueError(f"inside must be a share from 0 to 1, got {inside}")
    check_size(nodes, nnz)
    check_fits(4 * _SLOTS * nodes, f"generating {nodes:,} nodes")
    rng = np.random.default_rng(seed)
    planted = _plant(nodes, communities, rng)
    sampler = _EdgeSampler(planted.sizes, rng)
    draws, stay = _calibrate(sampler, nnz // 2, inside)
    check_size(nodes, 2 * draws)

    def batches() -> Iterator[tuple[Ids, Ids]]:
        for first, second in sampler.sweep(draws, stay):
            yield planted.label[first], planted.label[second]

    return mirror_and_merge(nodes, draws, batches())


def community_labels(nodes: int, *, communities: int, seed: int = 0) -> NDArray[np.int32]:
    """The community of each node of a `community_graph`.

    Parameters
    ----------
    nodes, communities, seed : int
        As given to `community_graph`.

    Returns
    -------
    int32 array of shape (nodes,)
        Community ids, from 0.

    Examples
    --------
    >>> np.unique(ts.datasets.community_labels(1000, communities=4)).tolist()
    [0, 1, 2, 3]
    """
    _check_sizes(nodes, communities, seed)
    planted = _plant(nodes, communities, np.random.default_rng(seed))
    labels = np.empty(nodes, np.int32)
    labels[planted.label] = np.repeat(np.arange(communities, dtype=np.int32), planted.sizes)
    return labels


def _check_sizes(nodes: int, communities: int, seed: int) -> None:
    check_count(communities, "communities", 1)
    check_count(nodes, "nodes", communities)
    check_count(seed, "seed", 0)
    check_size(nodes, 0)


def _plant(nodes: int, communities: int, rng: np.random.Generator) -> _PlantedOrder:
    shares = rng.lognormal(sigma=SIZE_SIGMA, size=communities)
    sizes = 1 + rng.multinomial(nodes - communities, shares / shares.sum())
    return _PlantedOrder(sizes, rng.permutation(nodes).astype(np.int32))


class _EdgeSampler:
    """Draws edges between nodes in planted order, where a block or a community is a range of the table's slots.

    `stay` is the probability that an edge's second end is drawn from the community of its first.
    """

    def __init__(self, sizes: NDArray[np.int64], rng: np.random.Generator) -> None:
        nodes = int(sizes.sum())
        weights = rng.lognormal(sigma=WEIGHT_SIGMA, size=nodes)
        self._rng = rng
        self._slots = np.maximum(1, np.rint(weights * (_SLOTS / weights.mean()))).astype(np.int64)
        self._table = np.repeat(np.arange(nodes, dtype=np.int32), self._slots)

        # For each node, the range of slots of its three pools: its block, its community and the whole graph.
        end = np.repeat(np.cumsum(sizes), sizes)
        start = end - np.repeat(sizes, sizes)
        block = start + (np.arange(nodes) - start) // BLOCK_NODES * BLOCK_NODES
        before = np.concatenate([[0], np.cumsum(self._slots)])
        self._low = before[np.stack([block, start, np.zeros_like(start)], axis=1)]
        stop = np.stack([np.minimum(block + BLOCK_NODES, end), end, np.full_like(end, nodes)], axis=1)
        self._span = before[stop] - self._low

    def sweep(self, draws: int, stay: float) -> Iterator[tuple[Ids, Ids]]:
        """Draw edges in batches, ordered by their first end so that most look-ups are near the last."""
        counts = self._rng.multinomial(draws, self._slots / len(self._table))
        cuts = np.searchsorted(np.cumsum(counts), np.arange(CHUNK, draws, CHUNK))
        for run in np.split(np.arange(len(counts)), cuts):
            first = np.repeat(run, counts[run])
            yield first, self._partners(first, stay)

    def probe(self, count: int, stay: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Sample node pairs for calibration, without loops.

        For each pair, returns the probability that one draw gives it if the draw stays in the community, and the
        probability if the draw is from the whole graph.
        """
        first = self._table[self._rng.integers(len(self._table), size=count)]
        second = self._partners(first, stay)
        first, second = first[first != second], second[first != second]
        block, community, graph = ((self._low[first] == self._low[second]) / self._span[first]).T
        either_way = 2 * self._slots[first] * self._slots[second] / len(self._table)
        return either_way * (BLOCK_CHANCE * block + (1 - BLOCK_CHANCE) * community), either_way * graph

    def _partners(self, first: Ids, stay: float) -> Ids:
        uniform = self._rng.random(len(first))
        pool = 3 * first.astype(np.int64) + (uniform >= stay * BLOCK_CHANCE) + (uniform >= stay)
        offset = (self._rng.random(len(first)) * self._span.take(pool)).astype(np.int64)
        partners: Ids = self._table.take(self._low.take(pool) + offset)
        return partners


def _calibrate(sampler: _EdgeSampler, edges: int, inside: float) -> tuple[int, float]:
    """The number of draws and the `stay` that leave `edges` distinct edges, with the fraction `inside` in communities.

    Repeats fall mostly inside communities, so merging lowers both figures. After m draws, a pair of probability
    q is present with probability 1 - exp(-m q); a weighted sample of pairs estimates the sum of that.
    """
    if edges == 0:
        return 0, inside
    probes = min(_PROBES, 1000 + 4 * edges)
    staying, leaving = sampler.probe(probes, 0.5)
    pairs_per_probe = 2 / (staying + leaving) / probes
    most = _MAX_DRAWS_PER_EDGE * edges

    def present(draws: float, stay: float) -> NDArray[np.float64]:
        return -np.expm1(-draws * (stay * staying + (1 - stay) * leaving)) * pairs_per_probe

    def draws_for(stay: float) -> float:
        return _solve(lambda draws: present(draws, stay).sum(), edges, edges, most)

    def share(stay: float) -> float:
        return float(present(draws_for(stay), stay)[staying > 0].sum()) / edges

    stay = 1.0 if inside == 1 else _solve(share, inside, 0, 1)
    if present(most, stay).sum() < edges:
        raise ValueError(f"nnz={2 * edges:,} is too dense for so few nodes in each community")
    return round(draws_for(stay)), stay


def _solve(rising: Callable[[float], float], target: float, low: float, high: float) -> float:
    """Where a rising function reaches `target`, by bisection; `high` if it never does."""
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return high
