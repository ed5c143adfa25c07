"""Sums, softmaxes and rankings over the nodes or the edges of each graph of a batch.

A batch of small graphs is new at each step, and has few numbers. Checking it for one of tilesparse's operators then
takes longer than the work, so on a CPU it goes to PyTorch's operators instead.
"""

import functools

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.ids import groups_of, pointers
from tilesparse.dgl.ops.segment import segment_reduce
from tilesparse.dgl.precision import common_type, widened

# PyTorch is the quicker below so many numbers: for a sum or a softmax, and for a maximum or attention.
_FEW_TO_ADD, _FEW_TO_COMPARE = 1 << 20, 1 << 17
_MOST_PADDING = 4  # Graphs are padded to one size only if that multiplies the rows by no more than this.


class BatchRows:
    """`total` rows, of which each graph in turn has as many as `counts` says."""

    def __init__(self, counts: Tensor, total: int) -> None:
        sizes = counts.tolist()
        if sum(sizes) != total or min(sizes, default=0) < 0:
            raise DGLError(f"the features must have a row for each of the batch's {sum(sizes)} members, got {total}")
        self.counts, self.total, self._longest = counts.long(), total, max(sizes, default=0)
        self._has_empty = 0 in sizes

    @functools.cached_property
    def _graphs(self) -> Tensor:
        """Each row's graph."""
        return torch.repeat_interleave(self.counts) if self.counts.is_cpu else groups_of(self.counts, self.total)

    @functools.cached_property
    def _matrix(self) -> ts.SparseMatrix:
        """A row for each graph, with an entry in the column of each of its members, in their order."""
        members = torch.arange(self.total, device=self.counts.device)
        return ts.from_csr(pointers(self.counts), members, shape=(len(self.counts), self.total))

    def reduce(self, values: Tensor, op: str) -> Tensor:
        """Each graph's "sum", "mean", "max" or "min", or 0 if it is empty."""
        if op in ("sum", "mean") and self._is_small(values, _FEW_TO_ADD):
            sums = values.new_zeros(len(self.counts), *values.shape[1:]).index_add(0, self._graphs, values)
            return sums if op == "sum" else sums / _along_rows(self.counts.clamp(min=1), sums)
        if op in ("max", "min") and self._is_small(values, _FEW_TO_COMPARE) and self._can_pad and not self._has_empty:
            padded = self._padded(values.detach(), -torch.inf if op == "max" else torch.inf)
            places = (padded.max(1) if op == "max" else padded.min(1)).indices
            return values.gather(0, places + _along_rows(pointers(self.counts)[:-1], places))
        return segment_reduce(self.counts, values, op)

    @translated
    def weighted_sum(self, values: Tensor, weights: Tensor) -> Tensor:
        """Each graph's sum of floating-point `values` times `weights`, which have as many axes."""
        dtype = common_type(values, weights)
        values, weights = widened(values.to(dtype)), widened(weights.to(dtype))
        if self._is_small(values, _FEW_TO_ADD):
            return self.reduce(values * weights, "sum").to(dtype)
        return ts.aggregate(self._matrix, values, weights).to(dtype)

    @translated
    def softmax(self, scores: Tensor) -> Tensor:
        """The softmax within each graph."""
        if not self._is_small(scores, _FEW_TO_COMPARE):
            return ts.edge_softmax(self._matrix, scores)
        index = _along_rows(self._graphs, scores).expand_as(scores)
        peaks = scores.new_full((len(self.counts), *scores.shape[1:]), -torch.inf)
        peaks = peaks.scatter_reduce(0, index, scores.detach(), "amax")
        powers = (scores - peaks.index_select(0, self._graphs)).exp()
        return powers / self.reduce(powers, "sum").index_select(0, self._graphs)

    def attend(self, queries: Tensor, values: Tensor) -> Tensor:
        """Each graph's sum of its rows, weighted by the softmax of their dot products with its query."""
        if self._is_small(values, _FEW_TO_COMPARE):
            scores = (values * queries.index_select(0, self._graphs)).sum(1, keepdim=True)
            return self.weighted_sum(values, self.softmax(scores))
        one_head = values.unsqueeze(1)
        return ts.attention(self._matrix, queries.unsqueeze(1), one_head, one_head, scale=1.0).squeeze(1)

    def top(self, features: Tensor, keys: Tensor, k: int, descending: bool) -> tuple[Tensor, Tensor]:
        """Each graph's `k` best `features`, and their places in it. `keys` has one column, or one for each feature.

        Ties go to the lowest place. A graph with fewer rows is filled up with zeros, at the places after its own.
        """
        if k < 0:
            raise DGLError(f"k must not be negative, got {k}")
        ranks = torch.arange(k, device=features.device)
        is_real = ranks < self.counts[:, None]
        graphs, own_ranks = is_real.nonzero(as_tuple=True)
        best = self._ranked(keys.detach(), descending, graphs, own_ranks)
        rows = best + pointers(self.counts)[graphs, None]
        chosen = features.index_select(0, rows[:, 0]) if keys.shape[1] == 1 else features.gather(0, rows)
        slots = graphs * k + own_ranks
        found = features.new_zeros(is_real.numel(), features.shape[1]).index_copy(0, slots, chosen)
        places = ranks[:, None].repeat(len(self.counts), keys.shape[1]).index_copy(0, slots, best)
        return found.unflatten(0, is_real.shape), places.unflatten(0, is_real.shape)

    def _ranked(self, keys: Tensor, descending: bool, graphs: Tensor, ranks: Tensor) -> Tensor:
        """For each of `graphs` and each column of `keys`, the place in the graph of the row that has this rank."""
        if self._can_pad and keys.is_floating_point():  # Many short sorts are quicker than two long ones.
            padded = self._padded(keys, -torch.inf if descending else torch.nan)  # NaN sorts above all else.
            return padded.mT.contiguous().argsort(dim=2, descending=descending, stable=True)[graphs, :, ranks]
        by_key = keys.T.contiguous().argsort(dim=1, descending=descending, stable=True)
        by_graph = by_key.gather(1, self._graphs[by_key].argsort(dim=1, stable=True))
        firsts = pointers(self.counts)[graphs]
        return by_graph.T[firsts + ranks] - firsts[:, None]

    @property
    def _can_pad(self) -> bool:
        return 0 < len(self.counts) * self._longest <= _MOST_PADDING * self.total

    def _padded(self, values: Tensor, filler: float) -> Tensor:
        """The values in the shape `(graphs, longest, ...)`."""
        is_real = torch.arange(self._longest, device=values.device) < self.counts[:, None]
        padded = values.new_full((is_real.numel(), *values.shape[1:]), filler)
        return padded.index_copy(0, is_real.flatten().nonzero()[:, 0], values).unflatten(0, is_real.shape)

    def _is_small(self, values: Tensor, limit: int) -> bool:
        """PyTorch adds in the values' own type, so it gets only the wide ones."""
        is_wide = values.dtype in (torch.float32, torch.float64)
        return is_wide and values.is_cpu and self.counts.is_cpu and values.numel() < limit


def _along_rows(vector: Tensor, like: Tensor) -> Tensor:
    return vector.reshape(-1, *[1] * (like.ndim - 1))
