"""Layer-neighbour sampling, or LABOR (Balin and Çatalyürek, 2023).

Each node has one random number, and an edge from it is taken if that is below the edge's chance. Seeds thus tend to
choose the same neighbours, while each one's estimate has the variance that neighbour sampling would give it.
"""

import math
import operator
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device, Ids
from tilesparse.dgl.ids import as_tensor
from tilesparse.dgl.precision import widened
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.sampling.blocks import Drawn, numbered
from tilesparse.dgl.sampling.hints import Edges, Fanout, Nodes
from tilesparse.dgl.sampling.neighbor import exclusions, frontier_of, probabilities, requests, seeds_of

__all__ = ["sample_labors"]

_CONVERGED = 1e-4  # the share by which a round of importance sampling must lower the expected number of nodes
# SplitMix64's constants, from Steele, Lea and Flood, as int64.
_STEP, _FIRST, _SECOND = (word - 2**64 for word in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_BITS = 23  # of a random number, so that float32 holds the middle of each step


class Variates(NamedTuple):
    """The nodes' random numbers. As `share` goes from 0 to 1, they move from the first key's to the second's."""

    keys: Sequence[int]
    share: float = 0.0

    def of(self, nodes: Tensor, ntype: int) -> Tensor:
        """Numbers strictly between 0 and 1, which depend on nothing else in the call."""
        counters = nodes.long() + (ntype << 32)
        if not self.share:
            return _uniform(self.keys[0], counters)
        # A rotation of two independent normal numbers is normal, so every mixture is uniform again.
        first, second = (torch.special.ndtri(_uniform(key, counters)) for key in (self.keys[0], self.keys[-1]))
        angle = self.share * math.pi / 2
        return torch.special.ndtr(first * math.cos(angle) + second * math.sin(angle))


def sample_labors(
    g: DGLGraph,
    nodes: Nodes,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    importance_sampling: int = 0,
    random_seed: Ids | None = None,
    seed2_contribution: float = 0,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    exclude_edges: Edges | None = None,
    output_device: Device = None,
) -> tuple[DGLGraph, list[Tensor]]:
    """As `sample_neighbors`, with about `fanout` edges for each of `nodes`, which reach fewer distinct nodes.

    Parameters
    ----------
    importance_sampling : int
        Rounds in which to move the chances towards nodes that many seeds share. If negative, as many as help.
    random_seed : tensor, optional
        One or two integers. Calls with the same ones give each node the same random number.
    seed2_contribution : float
        From 0 to 1, how far those numbers are from the first seed's towards the second's.

    Returns
    -------
    (sample, weights)
        For each type of edge, the weights of its sampled edges in a mean over a seed's edges. They are empty unless
        that type has `prob` or there is importance sampling.
    """
    keys = [next_seed()] if random_seed is None else as_tensor(random_seed, "random_seed").tolist()
    if len(keys) not in (1, 2) or not 0 <= seed2_contribution <= 1:
        raise DGLError("random_seed must hold one or two integers, and seed2_contribution be from 0 to 1")
    variates = Variates(keys, seed2_contribution if len(keys) == 2 else 0)
    drawn, weights = draw_labors(
        g, seeds_of(g, nodes), fanout, edge_dir, prob, importance_sampling, variates, exclude_edges
    )
    sample = frontier_of(g, [each.edges for each in drawn], copy_ndata, copy_edata).to(output_device)
    return sample, [torch.empty(0, device=sample.device) if own is None else own.to(sample.device) for own in weights]


@translated
def draw_labors(
    g: DGLGraph,
    seeds: list[Tensor],
    fanout: Fanout,
    edge_dir: str,
    prob: str | None,
    rounds: int,
    variates: Variates,
    exclude: Edges | None,
) -> tuple[list[Drawn], list[Tensor | None]]:
    """The sampled edges of each type, and their weights unless they are all alike."""
    drawn, weights = [], []
    options = zip(requests(g, seeds, fanout, edge_dir), probabilities(g, prob), exclusions(g, exclude), strict=True)
    for relation, ends, ((matrix, rows, count), feature, barred) in zip(
        g._relations, g._types.ends, options, strict=True
    ):
        if (count := operator.index(count)) < -1:
            raise DGLError(f"fanout must be a number of edges, or -1 for all, got {count}")
        candidates = Drawn(*ts.sample_rows(matrix, rows, -1 if count else 0, weights=feature, exclude=barred, seed=0))
        others = (relation.src if edge_dir == "in" else relation.dst).index_select(0, candidates.edges)
        own = None if feature is None else widened(feature.detach().index_select(0, candidates.edges))
        layer = _Layer(candidates, matrix.nnz if count < 0 else count)
        numbers = variates.of(others, ends[edge_dir == "out"])
        if own is None and not rounds:
            drawn.append(layer.taking(numbers < layer.even_chances())[0])
            weights.append(None)
            continue
        shares = layer.shares_of(torch.ones_like(numbers) if own is None else own)
        chances = layer.even_chances() if own is None else layer.chances(shares, shares)
        if rounds and len(others):
            chances = layer.concentrated(chances, shares, numbered(others, matrix.shape[1]), rounds)
        taken, places = layer.taking(numbers < chances)
        drawn.append(taken)
        weights.append(_with_mean_one(shares[places] / chances[places].clamp(max=1), taken))
    return drawn, weights


class _Layer:
    """The edges of one type that the seeds may take. A chance above 1 counts as 1."""

    def __init__(self, candidates: Drawn, fanout: int) -> None:
        self.candidates, self.fanout, self.degrees = candidates, fanout, candidates.indptr.diff()

    def spread(self, of_seeds: Tensor) -> Tensor:
        """Each edge's seed's number."""
        return ts.segment_gather(of_seeds, self.candidates.indptr)

    def reduced(self, of_edges: Tensor, how: Literal["sum", "max"] = "sum") -> Tensor:
        return ts.segment_reduce(of_edges, self.candidates.indptr, reduce=how)

    def even_chances(self) -> Tensor:
        return self.spread(self.fanout / self.degrees.float())

    def shares_of(self, weights: Tensor) -> Tensor:
        """Each weight over the sum of its seed's."""
        weights = weights if weights.is_floating_point() else weights.float()
        weights = weights / self.spread(self.reduced(weights, "max"))  # The plain sum might overflow.
        return (weights / self.spread(self.reduced(weights))).clamp(min=torch.finfo(weights.dtype).tiny ** 0.5)

    def chances(self, shares: Tensor, priorities: Tensor) -> Tensor:
        """The priorities, times the factor for each seed at which `sum(shares**2 * (1 / chances - 1))` is the variance
        of neighbour sampling, `1 / fanout - 1 / degree`.

        Each round solves that with the edges left out whose chance has reached 1. The factors only rise, so it ends
        when no more edges get there.
        """
        degrees, squares = self.degrees.to(shares.dtype), shares * shares
        variances = (degrees - self.fanout) / (degrees * self.fanout)
        ratios, is_certain = squares / priorities, self.spread(variances) <= 0
        while True:
            sums = [self.reduced(each.masked_fill(is_certain, 0)) for each in (ratios, squares)]
            chances = priorities * self.spread(sums[0] / (variances + sums[1]))
            reached = is_certain | (chances >= 1)
            if reached.equal(is_certain):
                return torch.where(is_certain, torch.fmax(chances, chances.new_ones(())), chances)
            is_certain = reached

    def concentrated(self, chances: Tensor, shares: Tensor, nodes: tuple[Tensor, Tensor], rounds: int) -> Tensor:
        """Importance sampling: each round gives a node's edges its highest chance as their priority."""
        (distinct, places), expected = nodes, math.inf
        while rounds:
            highest = ts.scatter(chances, places, len(distinct), reduce="max")
            before, expected = expected, float(highest.clamp(max=1).sum())
            if not expected < before * (1 - _CONVERGED):
                break
            chances, rounds = self.chances(shares, highest.index_select(0, places)), rounds - 1
        return chances

    def taking(self, is_taken: Tensor) -> tuple[Drawn, Tensor]:
        """Those edges, and their places among the candidates."""
        (indptr, edges), places = self.candidates, is_taken.nonzero()[:, 0]
        return Drawn(torch.searchsorted(places, indptr.long()), edges.index_select(0, places)), places


def _with_mean_one(weights: Tensor, drawn: Drawn) -> Tensor:
    return weights / ts.segment_gather(ts.segment_reduce(weights, drawn.indptr, reduce="mean"), drawn.indptr)


def _uniform(key: int, counters: Tensor) -> Tensor:
    """A hash of the key and each counter, whose products wrap in int64."""
    bits = (counters * _STEP).add_((key * _SECOND + 2**63) % 2**64 - 2**63)
    for shift, factor in ((30, _FIRST), (27, _SECOND)):
        bits.bitwise_xor_((bits >> shift).bitwise_and_((1 << 64 - shift) - 1)).mul_(factor)
    return bits.bitwise_right_shift_(64 - _BITS).float().add_(2 ** (_BITS - 1) + 0.5).mul_(2.0**-_BITS)
