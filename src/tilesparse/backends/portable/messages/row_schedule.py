"""The portable row schedule: index arrays for message passing, each uploaded to the device on first use."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tilesparse.backends.portable.batches import batch_rows, spread
from tilesparse.formats.csr import Array, expand, id_type
from tilesparse.formats.row_schedule import OrderedRows
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import upload
from tilesparse.frameworks.adapter import Framework

_PIECE = 256
_BATCH_WIDTH = 64  # A batch has as many numbers as `batch_rows` rows of this width.


class Bucket(NamedTuple):
    """Pieces of rows, padded to one `size` by repeating their last item, so that they reduce as a dense array."""

    size: int
    items: Tensor  # (pieces, size): entries, or in a later stage rows of the pool
    owners: Tensor
    lengths: Tensor


class Buckets(NamedTuple):
    """A tree reduction without scatter. Each piece appends its result to a *pool*, whose row 0 serves empty rows."""

    stages: list[list[Bucket]]  # Each stage after the first reduces the pooled results of hubs' pieces.
    rows: Tensor  # where in the pool each row's result is


class RowSchedule:
    def __init__(self, framework: Framework, device: str, rows: OrderedRows) -> None:
        self.framework, self.ops, self.device, self._csr = framework, framework.ops, device, rows.csr
        self.rows, self.cols, self.nnz, self._entry_ids = rows.csr.rows, rows.csr.cols, rows.csr.nnz, rows.entry_ids

    @cached_property
    def owners(self) -> Tensor:
        """Each entry's row."""
        return self._by_entry(np.repeat(np.arange(self.rows, dtype=self.ops.ROW_IDS), np.diff(self._csr.indptr)))

    @cached_property
    def targets(self) -> tuple[Tensor, Tensor]:
        """The row that each entry adds to, and the owner of each spill row."""
        targets, spill_owners = (
            ids.astype(self.ops.ROW_IDS) for ids in spread(self._csr.indptr, np.arange(self.rows), self.rows)
        )
        return self._by_entry(targets) if len(spill_owners) else self.owners, self._send(spill_owners)

    @cached_property
    def columns(self) -> Tensor:
        """Each entry's column."""
        return self._by_entry(self._csr.indices)

    @cached_property
    def counts(self) -> Tensor:
        return self._send(np.diff(self._csr.indptr))

    @cached_property
    def buckets(self) -> Buckets:
        stages, places = _cut(self._csr.indptr, self._ids())
        sent = [
            [Bucket(bucket.size, *(self._send(np.asarray(each)) for each in bucket[1:])) for bucket in stage]
            for stage in stages
        ]
        return Buckets(sent, self._send(places))

    @cached_property
    def places(self) -> Tensor:
        """Each entry's index in the first stage's buckets, flattened and concatenated."""
        items = np.concatenate(
            [np.asarray(bucket.items).ravel() for bucket in _cut(self._csr.indptr, self._ids())[0][0]]
        )
        places = np.empty(self.nnz, id_type(len(items)))
        places[items] = np.arange(len(items))
        return self._send(places)

    def batches(self, width: int, lead: Tensor, *others: Tensor | None) -> Iterator[list[Any]]:
        """Yield matching row ranges of the arrays, sized to one batch if each row produces `width` numbers."""
        count, size = lead.shape[0], max(batch_rows(self.device) * _BATCH_WIDTH // width, 1)
        for first in range(0, count, size):
            yield [
                None if each is None else self.ops.rows(each, first, min(first + size, count))
                for each in (lead, *others)
            ]

    def _ids(self) -> Array:
        return np.arange(self.nnz, dtype=id_type(self.nnz)) if self._entry_ids is None else self._entry_ids

    def _by_entry(self, by_position: Array) -> Tensor:
        by_entry = np.empty_like(by_position)
        by_entry[self._ids()] = by_position
        return self._send(by_entry)

    def _send(self, array: Array) -> Tensor:
        return upload(self.framework, self.device, array)


def _cut(indptr: Array, items: Array) -> tuple[list[list[Bucket]], Array]:
    """Cut rows into buckets of power-of-two sizes, stage by stage. Also returns each row's final index in the pool."""
    lengths, starts = np.diff(indptr), indptr[:-1]
    owners, places, pool = np.arange(len(lengths)), np.zeros(len(lengths), np.int64), 1
    stages: list[list[Bucket]] = []
    while len(owners):
        counts = -(-lengths // _PIECE)
        source, within = expand(counts)
        firsts, taken = starts[source] + within * _PIECE, np.minimum(lengths[source] - within * _PIECE, _PIECE)
        sizes, pooled = 1 << np.frexp(taken - 1)[1], np.empty(len(source), np.int64)
        stages.append([])
        for size in np.unique(sizes).tolist():
            members = np.flatnonzero(sizes == size)
            positions = firsts[members, None] + np.minimum(np.arange(size), taken[members, None] - 1)
            stages[-1].append(Bucket(size, items[positions], owners[source[members]], taken[members]))
            pooled[members], pool = pool + np.arange(len(members)), pool + len(members)
        is_whole = counts[source] == 1
        places[owners[source[is_whole]]] = pooled[is_whole]
        owners, lengths, items = owners[counts > 1], counts[counts > 1], pooled[~is_whole]
        starts = np.cumsum(lengths) - lengths
    return stages, places
