"""The Triton row schedule: rows cut into segments of bounded length, for the message-passing kernels.

A segment that is a whole row writes to that row. The others write to spill rows after the last, which a second launch
merges in order, so nothing needs an atomic. The cutting is tensor arithmetic on the device. For a matrix, which
keeps the result, it reads a few sizes back. For groups that are passed as an argument (`groups.py`), it never waits.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.row_schedule import OrderedRows
from tilesparse.frameworks import convert, framework_named
from tilesparse.frameworks.torch.devices import synchronize

T = TypeVar("T")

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
    """`source` is (indptr, order, indices, ids), on the device."""

    def __init__(self, device: str, shape: tuple[int, int], nnz: int, longest: int, segment: int, *source: Any) -> None:
        self.device, self.target, (self.rows, self.cols), self.nnz = device, target_of(device), shape, nnz
        self._longest, self._segment = longest, max(_SEGMENT, segment)
        self._indptr, self._order, self._indices, self._ids = source
        self._is_matrix = self._indices is not None
        spare = torch.empty(1, dtype=torch.int32, device=device)
        self.has_ids = int(self._ids is not None)
        self.indices, self.ids = (spare if each is None else each for each in source[2:])

    @cached_property
    def stages(self) -> SegmentStages:
        return self._finished(self._cut(self._segment))

    @cached_property
    def tiles(self) -> Segments:
        """Segments of at most `TILE_ROWS` entries, for `segment_mm`."""
        return self._finished(self._cut(TILE_ROWS).first)

    @cached_property
    def owners(self) -> Tensor:
        """The row at each position."""
        places = self._find(self._indptr[1:], torch.arange(self.nnz, device=self.device))
        return self._finished(cast(Tensor, self._order[places]))

    @cached_property
    def counts(self) -> Tensor:
        lengths = self._indptr.diff()
        return self._finished(torch.empty_like(lengths).index_copy_(0, self._order.long(), lengths))

    @cached_property
    def columns(self) -> Tensor:
        """Each entry's column."""
        if self._ids is None:
            return self.indices
        return self._finished(torch.empty_like(self._indices).index_copy_(0, self._ids.long(), self._indices))

    def _finished(self, arrays: T) -> T:
        """A matrix's arrays are kept, for any stream to read."""
        if self._is_matrix:
            synchronize(self.device)
        return arrays

    def _find(self, ends: Any, numbers: Any) -> Tensor:
        return torch.searchsorted(ends, numbers, right=True).clamp_(max=self.rows - 1)

    def _cut(self, size: int) -> SegmentStages:
        indptr, order, rows = self._indptr, self._order, self.rows
        if self._longest <= size:
            return SegmentStages(self._ordered(Segments(indptr[:-1], indptr.diff(), order, order), rows), None, rows)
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
        return SegmentStages(self._ordered(first, unused), self._ordered(merge, unused), unused + 1)

    def _ordered(self, segments: Segments, unused: int) -> Segments:
        if self._is_matrix:
            v = VectorOps(framework_named("torch"), self.device)
            used = cast(Tensor, v.nonzero(segments.targets != unused))
            stretch, lengths = torch.arange(len(used), device=self.device) // _STRETCH, segments.lengths[used]
            order = used[cast(Tensor, v.argsort(stretch * (_SEGMENT + 1) + _SEGMENT - lengths.clamp(max=_SEGMENT)))]
            segments = Segments(*(field[order] for field in segments))
        return Segments(segments.starts, *(field.int() for field in segments[1:]))


def schedule_rows(device: str, rows: OrderedRows) -> RowSchedule:
    """From arrays on the host or on the device. Derived arrays follow when an operator first needs them."""
    csr, entry_ids, order = rows
    indptr, indices, ids, visited = (
        None if each is None else cast(Tensor, convert(each, framework_named("torch"), device))
        for each in (*csr[:2], entry_ids, order)
    )
    visited = torch.arange(csr.rows, dtype=torch.int32, device=device) if visited is None else visited
    longest = int(cast(Tensor, indptr).diff().max())
    return RowSchedule(
        device, (csr.rows, csr.cols), csr.nnz, longest, math.isqrt(longest), indptr, visited, indices, ids
    )


def of_groups(device: str, indptr: Tensor, ids: Any, nnz: int, longest: int) -> RowSchedule:
    """A schedule from valid int64 pointers that are already on the device. No group is longer than `longest`."""
    order = torch.arange(len(indptr) - 1, dtype=torch.int32, device=device)
    return RowSchedule(device, (len(order), 1), nnz, longest, math.isqrt(nnz), indptr, order, None, ids)
