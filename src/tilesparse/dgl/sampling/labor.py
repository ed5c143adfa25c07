"""Layer-neighbour sampling, or LABOR (Balin and Çatalyürek, 2023).

Each node has one random number, and an edge from it is taken if that is below the edge's chance. Seeds thus tend to
choose the same neighbours, while each one's estimate has the variance that neighbour sampling would give it.
"""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device, Ids
from tilesparse.dgl.ids import as_tensor, pointers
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
    for ends, ((matrix, rows, count), feature, barred) in zip(g._types.ends, options, strict=True):
        if (count := operator.index(count)) < -1:
            raise DGLError(f"fanout must be a number of edges, or -1 for all, got {count}")
        layer = _Layer(matrix, rows, matrix.nnz if count < 0 else count)
        if not count:
            layer.keep(torch.zeros_like(layer.edges, dtype=torch.bool))
        if barred is not None:
            layer.keep(torch.isin(layer.edges, barred, invert=True))
        shares = None if feature is None else layer.weigh(feature)
        chances = layer.even_chances() if shares is None else layer.chances(shares, shares)
        if rounds:
            shares = layer.spread(1 / layer.degrees.float()) if shares is None else shares
            chances = layer.concentrated(chances, shares, rounds)
        taken = layer.keep(variates.of(layer.nodes, ends[edge_dir == "out"]) < chances)
        drawn.append(Drawn(pointers(layer.degrees), layer.edges))
        if shares is not None:
            shares = shares.index_select(0, taken) / chances.index_select(0, taken).clamp(max=1)
            shares = shares * layer.spread(layer.degrees / layer.summed(shares))
        weights.append(shares)
    return drawn, weights


class _Layer:
    """The edges of one type that the seeds may still take, seed by seed. A chance above 1 counts as 1."""

    def __init__(self, matrix: ts.SparseMatrix, seeds: Tensor, fanout: int) -> None:
        rows, self.edges = ts.slice_rows(matrix, seeds)
        self.owners, self.nodes = (each.long() for each in rows.coo())  # each edge's seed's place, and its other end
        self.degrees, self.fanout, self.bound = ts.row_nnz(rows), fanout, matrix.shape[1]

    def keep(self, is_kept: Tensor) -> Tensor:
        """Drop the other edges, and return the old places of these."""
        places = is_kept.nonzero()[:, 0]
        self.edges, self.owners, self.nodes = (
            ids.index_select(0, places) for ids in (self.edges, self.owners, self.nodes)
        )
        self.degrees = self.owners.bincount(minlength=len(self.degrees))
        return places

    def spread(self, of_seeds: Tensor) -> Tensor:
        """Each edge's seed's number."""
        return of_seeds.index_select(0, self.owners)

    def summed(self, of_edges: Tensor) -> Tensor:
        """Each seed's sum over its edges."""
        return of_edges.new_zeros(len(self.degrees)).scatter_add_(0, self.owners, of_edges)

    def weigh(self, feature: Tensor) -> Tensor:
        """Drop the edges of weight 0, and return each other's share of its seed's weights."""
        weights = feature.detach().index_select(0, self.edges)
        weights = widened(weights) if weights.is_floating_point() else weights.float()
        lowest, highest = map(float, weights.aminmax()) if len(weights) else (1, 1)
        if not 0 <= lowest <= highest < math.inf:
            raise DGLError(f"prob must be finite and not negative, got numbers from {lowest} to {highest}")
        if not lowest:
            weights = weights.index_select(0, self.keep(weights > 0))
        limits = torch.finfo(weights.dtype)
        if highest * len(weights) > limits.max:  # A sum might overflow.
            weights = (weights / len(weights)).clamp(min=limits.tiny)
        return (weights / self.spread(self.summed(weights))).clamp(min=limits.tiny**0.5)  # Squares must not vanish.

    def even_chances(self) -> Tensor:
        return self.spread(self.fanout / self.degrees.float())

    def chances(self, shares: Tensor, priorities: Tensor) -> Tensor:
        """The priorities times a factor for each seed, which gives its mean the variance of neighbour sampling.

        That is, `sum(shares**2 * (1 / chances - 1)) == 1 / fanout - 1 / degree`. Each round solves this without the
        edges whose chance has reached 1. The factors only rise, so it ends when no more edges get there.
        """
        degrees, squares = self.degrees.to(shares.dtype), shares * shares
        variances = (degrees - self.fanout) / (degrees * self.fanout)
        ratios, is_open = squares / priorities, self.spread(variances) > 0
        while True:
            factors = self.summed(ratios * is_open) / (variances + self.summed(squares * is_open))
            chances = priorities * self.spread(factors)
            was_open, is_open = is_open, is_open & (chances < 1)
            if is_open.equal(was_open):
                return torch.where(is_open, chances, chances.fmax(chances.new_ones(())))

    def concentrated(self, chances: Tensor, shares: Tensor, rounds: int) -> Tensor:
        """Importance sampling: each round gives a node's edges its highest chance as their priority."""
        (distinct, places), expected = numbered(self.nodes, self.bound), math.inf
        while rounds:
            highest = chances.new_zeros(len(distinct)).scatter_reduce_(0, places, chances, "amax")
            before, expected = expected, float(highest.clamp(max=1).sum())
            if not expected < before * (1 - _CONVERGED):
                break
            chances, rounds = self.chances(shares, highest.index_select(0, places)), rounds - 1
        return chances


def _uniform(key: int, counters: Tensor) -> Tensor:
    """A hash of the key and each counter, whose products wrap in int64."""
    bits = (counters * _STEP).add_((key * _SECOND + 2**63) % 2**64 - 2**63)
    for shift, factor in ((30, _FIRST), (27, _SECOND)):
        bits.bitwise_xor_((bits >> shift).bitwise_and_((1 << 64 - shift) - 1)).mul_(factor)
    return bits.bitwise_right_shift_(64 - _BITS).float().add_(2 ** (_BITS - 1) + 0.5).mul_(2.0**-_BITS)
