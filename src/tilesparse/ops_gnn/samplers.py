"""Choosing edges from some rows, at random or by weight.

`num_samples` and `k` may be -1 for all edges. An edge's id is its item of `data`, or without that its position, and
weights are read by id. Results have the type of the graph's indices.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.api.checks.arguments import check_count
from tilesparse.ops_gnn.checks import check_ids, check_per_edge, check_tensors
from tilesparse.pyg.torch_sparse.indices import entries_of, extent

Edges = tuple[Tensor, Tensor, Tensor]  # rows, columns and ids

_MASK_TYPES = (torch.bool, torch.int8, torch.uint8)


class _Choice(NamedTuple):
    row: Tensor
    col: Tensor
    edge_ids: Tensor
    indptr: Tensor  # of the edges of each of the rows that were asked for
    places: Tensor  # of each edge's row among those


class _Candidates:
    """The edges of some rows. No others are read, so a call's time does not depend on the size of the graph."""

    def __init__(self, indptr: Tensor, indices: Tensor, rows: Tensor, data: Tensor | None) -> None:
        check_ids(indptr=indptr, indices=indices, rows=rows)
        _check_data(data, len(indices))
        extent(rows, max(len(indptr) - 1, 0), "rows")
        pointers, self._places, self._entries = entries_of(indptr, rows, len(indices))
        self._rows, self._indices = rows, indices
        self._edge_ids = self._entries if data is None else data[self._entries]
        self._matrix = ts.from_csr(pointers, torch.zeros_like(self._entries), shape=(len(rows), 1))

    def sample(self, num_samples: int, prob: Tensor | None, replace: bool, seed: int | None) -> _Choice:
        weights = None if prob is None else self._weights(prob, "prob")
        if weights is not None and weights.dtype in _MASK_TYPES:
            weights = (weights != 0).float()
        elif weights is not None:
            weights = weights.where((weights > 0) & (weights < math.inf), 0)
        fanout = check_count(num_samples, "num_samples", -1)
        drawn = ts.sample_rows(self._matrix, slice(None), fanout, weights=weights, replace=replace, seed=seed)
        return self._choice(*drawn)

    def top(self, k: int, weight: Tensor, ascending: bool) -> _Choice:
        weights = self._weights(weight, "weight")
        if k == -1:  # ops-gnn does not rank them then.
            return self.sample(-1, None, False, 0)
        return self._choice(*ts.topk_rows(self._matrix, slice(None), k, weights, largest=not ascending))

    def _weights(self, given: Tensor, name: str) -> Tensor:
        check_tensors(**{name: given})
        if given.dim() != 1 or len(given) < len(self._indices):
            edges = len(self._indices)
            raise ValueError(f"{name} must have a number for each of {edges:,} edges, got shape {tuple(given.shape)}")
        extent(self._edge_ids, len(given), f"data, as an index of {name},")
        return given.detach()[self._edge_ids]

    def _choice(self, indptr: Tensor, chosen: Tensor) -> _Choice:
        places = self._places[chosen]
        parts = self._rows[places], self._indices[self._entries[chosen]], self._edge_ids[chosen], indptr, places
        return _Choice(*(part.to(self._indices.dtype) for part in parts))


def csr_row_wise_sampling(
    indptr: Tensor,
    indices: Tensor,
    rows: Tensor,
    num_samples: int,
    prob: Tensor,
    replace: bool = False,
    data: Tensor | None = None,
    seed: int | None = None,
) -> Edges:
    """`(row, col, id)` of edges drawn in proportion to `prob`, among those where it is positive and finite."""
    return _Candidates(indptr, indices, rows, data).sample(num_samples, prob, replace, seed)[:3]


def csr_row_wise_sampling_uniform(
    indptr: Tensor,
    indices: Tensor,
    rows: Tensor,
    num_samples: int,
    replace: bool = False,
    data: Tensor | None = None,
    seed: int | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`(row, col, id)` of edges drawn uniformly, and the pointers of those from each of `rows`."""
    return _Candidates(indptr, indices, rows, data).sample(num_samples, None, replace, seed)[:4]


def csr_row_wise_sampling_uniform_fused(
    indptr: Tensor,
    indices: Tensor,
    rows: Tensor,
    num_samples: int,
    replace: bool = False,
    data: Tensor | None = None,
    seed_mapping: Tensor | None = None,
    seed: int | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor | None, Tensor | None]:
    """`(indptr, place in rows, col, id, seed_mapping, a copy of rows)` of a uniform draw.

    `seed_mapping[r]` is set to the last place of `r` in `rows`. Without it, the last two results are None.
    """
    drawn = _Candidates(indptr, indices, rows, data).sample(num_samples, None, replace, seed)
    block = drawn.indptr, drawn.places, drawn.col, drawn.edge_ids
    if seed_mapping is None:
        return *block, None, None
    check_ids(seed_mapping=seed_mapping)
    if len(seed_mapping) < len(indptr) - 1:
        raise ValueError(f"seed_mapping must cover the graph's {len(indptr) - 1:,} rows, got {len(seed_mapping):,}")
    places = torch.arange(len(rows), dtype=seed_mapping.dtype, device=rows.device)
    return *block, seed_mapping.scatter_reduce_(0, rows.long(), places, "amax", include_self=False), rows.clone()


def csr_row_wise_topk(
    indptr: Tensor,
    indices: Tensor,
    rows: Tensor,
    k: int,
    weight: Tensor,
    ascending: bool = False,
    data: Tensor | None = None,
) -> Edges:
    """`(row, col, id)` of the `k` heaviest edges of each of `rows`, or if `ascending` the lightest, best first."""
    return _Candidates(indptr, indices, rows, data).top(k, weight, ascending)[:3]


def coo_row_wise_sampling(
    row: Tensor,
    col: Tensor,
    rows: Tensor,
    num_samples: int,
    prob: Tensor,
    replace: bool = False,
    seed: int | None = None,
) -> Edges:
    """`csr_row_wise_sampling` for edges in any order."""
    check_ids(row=row, col=col, rows=rows)
    last = extent(row, None, "row")  # an empty row, which stands for all that lie beyond the edges
    indptr, indices, edge_ids = ts.from_coo(row, col, shape=(last + 1, extent(col, None, "col"))).csr()
    return csr_row_wise_sampling(indptr, indices, rows.clamp(max=last), num_samples, prob, replace, edge_ids, seed)


def coo_row_wise_per_etype_sampling(
    row: Tensor,
    col: Tensor,
    rows: Tensor,
    eid2etype_offset: Sequence[int],
    num_samples: int | Sequence[int],
    prob_or_mask: Sequence[Tensor | None] | None = None,
    replace: bool = False,
    data: Tensor | None = None,
    seed: int | None = None,
) -> Edges:
    """`coo_row_wise_sampling` for each run of edges between two offsets in turn, with its own count and weights."""
    check_ids(row=row, col=col)
    check_per_edge(len(row), col=col)
    _check_data(data, len(row))
    offsets = [int(offset) for offset in eid2etype_offset]
    if (types := len(offsets) - 1) < 1 or offsets != sorted(offsets) or (offsets[0], offsets[-1]) != (0, len(row)):
        raise ValueError(f"eid2etype_offset must rise from 0 to the number of edges, {len(row):,}, got {offsets}")
    counts = [num_samples] * types if isinstance(num_samples, int) else num_samples
    probs = [None] * types if prob_or_mask is None else prob_or_mask
    for name, given in (("num_samples", counts), ("prob_or_mask", probs)):
        if len(given) != types:
            raise ValueError(f"{name} must have an item for each of the {types} edge types, got {len(given)}")
    parts = []
    for at, (first, end) in enumerate(pairwise(offsets)):
        prob = row.new_ones(end - first, dtype=torch.bool) if (given_prob := probs[at]) is None else given_prob
        check_per_edge(end - first, **{f"prob_or_mask[{at}]": prob})
        own_seed = None if seed is None else check_count(seed, "seed", 0) * types + at
        *ends, ids = coo_row_wise_sampling(row[first:end], col[first:end], rows, counts[at], prob, replace, own_seed)
        parts.append(torch.stack([*ends, ids + first]))
    drawn_row, drawn_col, ids = torch.cat(parts, 1)
    return drawn_row, drawn_col, ids if data is None else data[ids]


def csr_row_wise_per_etype_sampling_uniform(
    row: Tensor,
    col: Tensor,
    rows: Tensor,
    eid2etype_offset: Sequence[int],
    num_samples: int | Sequence[int],
    replace: bool = False,
    data: Tensor | None = None,
    seed: int | None = None,
) -> Edges:
    """`coo_row_wise_per_etype_sampling` without weights. Despite its name, it takes each edge's row."""
    return coo_row_wise_per_etype_sampling(row, col, rows, eid2etype_offset, num_samples, None, replace, data, seed)


def _check_data(data: Tensor | None, edges: int) -> None:
    if data is not None:
        check_ids(data=data)
        check_per_edge(edges, data=data)
