"""The Triton row schedule: rows cut into segments of bounded length, for the message-passing kernels.

A segment that is a whole row writes to that row. The others write to spill rows after the last, which a second launch
merges in order, so nothing needs an atomic. The cutting is tensor arithmetic of known sizes: it runs on the host for a
matrix, and on the device, without synchronising, for groups that are passed as an argument (`groups.py`).
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.row_schedule import OrderedRows

_SEGMENT = 256  # as in `products/tasks.py`; longer only where merging a hub would take longer than a segment
_STRETCH = 512  # Segments are sorted by length in ranges of this many, so that a program's lanes end together.
TILE_ROWS = 32


class Segments(NamedTuple):
    starts: Tensor
    lengths: Tensor
    owners: Tensor
    targets: Tensor


class SegmentStages(NamedTuple):
    first: Segments
    merge: Segments | None  # its starts are spill rows
    targets: int  # the rows, the spill rows, and one for the results of unused segments


class RowSchedule:
    """`source` is (indptr, order, indices, ids). Derived arrays are computed where those are, then sent to `device`."""

    def __init__(self, device: str, shape: tuple[int, int], nnz: int, longest: int, segment: int, *source: Any) -> None:
        self.device, self.target, (self.rows, self.cols), self.nnz = device, target_of(device), shape, nnz
        self._longest, self._segment = longest, max(_SEGMENT, segment)
        self._indptr, self._order, self._indices, self._ids = source
        self._is_matrix = self._indices is not None
        spare = torch.empty(1, dtype=torch.int32, device=device)
        self.has_ids = int(self._ids is not None)
        self.indices, self.ids = (spare if each is None else each.to(device) for each in source[2:])

    @cached_property
    def stages(self) -> SegmentStages:
        return self._cut(self._segment)

    @cached_property
    def tiles(self) -> Segments:
        """Segments of at most `TILE_ROWS` entries, for `segment_mm`."""
        return self._cut(TILE_ROWS).first

    @cached_property
    def owners(self) -> Tensor:
        """The row at each position."""
        positions = torch.arange(self.nnz, device=self._indptr.device)
        owners: Tensor = self._order[self._find(self._indptr[1:], positions)]
        return owners.to(self.device)

    @cached_property
    def counts(self) -> Tensor:
        lengths = self._indptr.diff()
        return torch.empty_like(lengths).index_copy_(0, self._order.long(), lengths).to(self.device)

    @cached_property
    def columns(self) -> Tensor:
        """Each entry's column."""
        if self._ids is None:
            return self.indices
        return torch.empty_like(self._indices).index_copy_(0, self._ids.long(), self._indices).to(self.device)

    def _find(self, ends: Any, numbers: Any) -> Tensor:
        return torch.searchsorted(ends, numbers, right=True).clamp_(max=self.rows - 1)

    def _cut(self, size: int) -> SegmentStages:
        indptr, order, rows = self._indptr, self._order, self.rows
        if self._longest <= size:
            return SegmentStages(self._send(Segments(indptr[:-1], indptr.diff(), order, order), rows), None, rows)
        counts = ((indptr.diff() + size - 1) // size).clamp_(min=1)
        spilled = torch.where(counts > 1, counts, 0)
        ends, spills = counts.cumsum(0), rows + spilled.cumsum(0) - spilled
        unused = rows + (int(spilled.sum()) if self._is_matrix else 2 * self.nnz // size)
        numbers = torch.arange(rows + self.nnz // size, device=indptr.device)
        source = self._find(ends, numbers)
        within = numbers - (ends - counts)[source]
        starts = indptr[source] + within * size
        targets = torch.where(spilled[source] > 0, spills[source] + within, order[source])
        lengths = (indptr[source + 1] - starts).clamp_(0, size)
        targets = torch.where(numbers < ends[-1], targets, unused)
        first = Segments(starts, lengths, order[source], targets)
        merge = Segments(spills, spilled, order, torch.where(spilled > 0, order, unused))
        return SegmentStages(self._send(first, unused), self._send(merge, unused), unused + 1)

    def _send(self, segments: Segments, unused: int) -> Segments:
        if self._is_matrix:
            used = (segments.targets != unused).nonzero()[:, 0]
            ranks = torch.arange(len(used), device="cpu") // _STRETCH * (self._longest + 1) - segments.lengths[used]
            segments = Segments(*(field[used[ranks.argsort(stable=True)]] for field in segments))
        return Segments(segments.starts.to(self.device), *(field.int().to(self.device) for field in segments[1:]))


def schedule_rows(device: str, rows: OrderedRows) -> RowSchedule:
    """Upload a matrix's indices to a device. Derived arrays follow when an operator first needs them."""
    csr, entry_ids, order = rows
    indptr, indices, ids = (None if each is None else torch.from_numpy(each) for each in (*csr[:2], entry_ids))
    visited = torch.arange(csr.rows, dtype=torch.int32, device="cpu") if order is None else torch.from_numpy(order)
    longest = int(indptr.diff().max())  # type: ignore[union-attr]
    return RowSchedule(
        device, (csr.rows, csr.cols), csr.nnz, longest, math.isqrt(longest), indptr, visited, indices, ids
    )


def of_groups(device: str, indptr: Tensor, ids: Any, nnz: int, longest: int) -> RowSchedule:
    """A schedule from valid int64 pointers that are already on the device. No group is longer than `longest`."""
    order = torch.arange(len(indptr) - 1, dtype=torch.int32, device=device)
    return RowSchedule(device, (len(order), 1), nnz, longest, math.isqrt(nnz), indptr, order, None, ids)
