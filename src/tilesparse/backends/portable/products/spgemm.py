"""SpGEMM by expand, sort and compress (ESC), a batch of products at a time. A row may span several batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Csr
from tilesparse.formats.tensor import Tensor

_COLUMN_BITS = 31  # An output entry's sort key has its row in the high bits, and its column in these.


def batch_products(device: str) -> int:
    """The number of scalar products in a batch, which holds about ten int64 arrays of that length."""
    return 1 << 17 if device == "cpu" else 1 << 22


def products_before(v: VectorOps, left: Csr, right: Csr) -> Tensor:
    """The prefix sum of the number of scalar products that each position of the left operand gives."""
    return v.pointers(v.gather(v.lengths(right.indptr), left.indices))


def row_bounds(v: VectorOps, left: Csr, right: Csr, before: Tensor) -> Tensor:
    """The most columns that each row of the result can have."""
    work = v.lengths(v.gather(before, left.indptr))
    return v.where(work < right.cols, work, right.cols)


class _Batch(NamedTuple):
    first: int  # the number of its first product
    size: int
    first_row: int
    last_row: int


class Passes:
    """The portable `contract.SpgemmPasses`. Operands must have entries and explicit values; columns come out sorted."""

    def __init__(self, v: VectorOps, left: Csr, right: Csr, is_partial: bool = False) -> None:
        self._v, self._left, self._right, self._is_partial = v, left, right, is_partial
        self._before, size = products_before(v, left, right), batch_products(v.device)
        self.most, total = v.item(v.pointers(row_bounds(v, left, right, self._before))), v.item(self._before)
        self._firsts = range(0, total, size)
        self._batches: list[_Batch] = []
        self._slices: list[tuple[int, int]] = []
        self._columns: list[Tensor] | None = None

    def _cut(self) -> list[_Batch]:
        if not self._batches:
            v, sizes = self._v, [min(self._firsts.step, self._firsts.stop - first) for first in self._firsts]
            marks = [
                mark for first, size in zip(self._firsts, sizes, strict=True) for mark in (first, first + size - 1)
            ]
            rows = self._pairs(self._owners(v.upload(np.array(marks, np.int64)))[1])
            self._batches = [_Batch(*each[:2], *each[2]) for each in zip(self._firsts, sizes, rows, strict=True)]
        return self._batches

    def _pairs(self, bounds: Tensor) -> list[tuple[int, int]]:
        return [(self._v.item(bounds, at), self._v.item(bounds, at + 1)) for at in range(0, bounds.shape[0], 2)]

    def _owners(self, products: Tensor) -> tuple[Tensor, Tensor]:
        """Each product's position in the left operand, and its output row."""
        v = self._v
        positions = v.searchsorted(self._before, products, right=True) - 1
        return positions, v.searchsorted(self._left.indptr, positions, right=True) - 1

    def _expand(self, batch: _Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Each product's positions in the left and the right operand, and its sort key."""
        v, products = self._v, self._v.arange(batch.size) + batch.first
        lefts, rows = self._owners(products)
        within = products - v.gather(self._before, lefts)
        rights = v.gather(self._right.indptr, v.gather(self._left.indices, lefts)) + within
        return lefts, rights, rows * 2**_COLUMN_BITS + v.take(self._right.indices, rights)

    def _cells(self) -> Iterator[Tensor]:
        """Yield the result's distinct keys in order, by whole rows. An unfinished row carries to the next batch."""
        v, batches, carried = self._v, self._cut(), self._v.zeros(0)
        for batch, following in zip(batches, [*batches[1:], None], strict=False):
            keys = v.ops.sort(v.concatenate([carried, self._expand(batch)[2]]))
            if keys.shape[0] > 1:
                keys = v.gather(keys, v.nonzero(v.concatenate([v.zeros(1) + 1, v.int64(v.lengths(keys) > 0)])))
            whole = keys.shape[0]
            if following is not None and following.first_row == batch.last_row:
                whole = v.item(v.searchsorted(keys, v.zeros(1) + batch.last_row * 2**_COLUMN_BITS))
            carried = v.slice(keys, whole)
            if whole:
                yield v.slice(keys, 0, whole)

    def count(self) -> Tensor:
        """The result's row pointers. Columns are kept for `fill` if two copies surely fit, as joining them needs."""
        v, parts, row, total = self._v, [self._v.zeros(1)], 0, 0
        self._columns = [] if 8 * self.most < v.framework.capacity(v.device) // 2 else None
        for keys in self._cells():
            end = (v.item(keys) >> _COLUMN_BITS) + 1
            parts.append(v.searchsorted(keys, (v.arange(end - row) + (row + 1)) * 2**_COLUMN_BITS) + total)
            row, total = end, total + keys.shape[0]
            if self._columns is not None:
                self._columns.append(self._column_of(keys))
        return v.concatenate([*parts, *([v.zeros(self._left.rows - row) + total] if row < self._left.rows else [])])

    def fill(self, indptr: Tensor, nnz: int, *, sort: bool) -> Tensor:
        """The result's columns: those that `count` kept, or else computed again."""
        parts, self._columns = self._columns or [*map(self._column_of, self._cells())], None
        return self._v.concatenate(parts)

    def _column_of(self, keys: Tensor) -> Tensor:
        return self._v.framework.cast(self._v.ops.low_bits(keys, _COLUMN_BITS), "int32")

    def _triples(self, result: Csr) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For each batch, its products' positions in the left operand, the right operand and the result."""
        v, batches = self._v, self._cut()
        if not self._slices:
            rows = v.upload(np.array([(batch.first_row, batch.last_row + 1) for batch in batches], np.int64).ravel())
            self._slices = self._pairs(v.gather(result.indptr, rows))
        for batch, (first, end) in zip(batches, self._slices, strict=True):
            if first == end:  # Only a partial result has no entry in a batch.
                continue
            lefts, rights, keys = self._expand(batch)
            rows = v.searchsorted(result.indptr, v.arange(end - first) + first, right=True) - 1
            cells = rows * 2**_COLUMN_BITS + v.int64(v.slice(result.indices, first, end))
            places = v.searchsorted(cells, keys)
            if self._is_partial:
                kept = v.nonzero(v.searchsorted(cells, keys, right=True) > places)
                lefts, rights, places = (v.gather(each, kept) for each in (lefts, rights, places))
            if places.shape[0]:
                yield lefts, rights, places + first

    def multiply(self, result: Csr, a: Tensor, b: Tensor) -> Tensor:
        total = self._v.ops.zeros((result.nnz,), b)
        for lefts, rights, cells in self._triples(result):
            total = self._v.add_at(total, cells, self._v.gather(a, lefts) * self._v.gather(b, rights))
        return total

    def left_gradient(self, result: Csr, c: Tensor, b: Tensor) -> Tensor:
        total = self._v.ops.zeros((self._left.nnz,), b)
        for lefts, rights, cells in self._triples(result):
            total = self._v.add_at(total, lefts, self._v.gather(c, cells) * self._v.gather(b, rights))
        return total
