"""C = A B by expanding, sorting and compressing, a batch of products at a time. A row may span several batches."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tilesparse.backends.portable.vector_ops import Vectors
from tilesparse.formats.csr import Csr

_COLUMN_BITS = 31  # A cell's key is its row and then its column.


def batch_products(device: str) -> int:
    """A batch holds about ten arrays of so many int64."""
    return 1 << 17 if device == "cpu" else 1 << 22


def products_before(v: Vectors, left: Csr, right: Csr) -> Any:
    """For each position of the left, and then for its end."""
    return v.pointers(v.pick(v.lengths(right.indptr), left.indices))


def row_bounds(v: Vectors, left: Csr, right: Csr, before: Any) -> Any:
    """The most columns that each row of the result can have."""
    work = v.lengths(v.pick(before, left.indptr))
    return v.where(work < right.cols, work, right.cols)


class _Batch(NamedTuple):
    first: int  # product
    size: int
    first_row: int
    last_row: int


class Passes:
    """As on the CPU, for operands that have entries. Values are never missing, and the result's rows are sorted."""

    def __init__(self, v: Vectors, left: Csr, right: Csr) -> None:
        self._v, self._left, self._right = v, left, right
        self._before, size = products_before(v, left, right), batch_products(v.device)
        self.most, total = v.size(v.pointers(row_bounds(v, left, right, self._before))), v.size(self._before)
        self._firsts = range(0, total, size)
        self._batches: list[_Batch] = []
        self._slices: list[tuple[int, int]] = []
        self._columns: list[Any] | None = None

    def _cut(self) -> list[_Batch]:
        if not self._batches:
            v, sizes = self._v, [min(self._firsts.step, self._firsts.stop - first) for first in self._firsts]
            marks = [
                mark for first, size in zip(self._firsts, sizes, strict=True) for mark in (first, first + size - 1)
            ]
            rows = self._pairs(self._owners(v.send(np.array(marks, np.int64)))[1])
            self._batches = [_Batch(*each[:2], *each[2]) for each in zip(self._firsts, sizes, rows, strict=True)]
        return self._batches

    def _pairs(self, bounds: Any) -> list[tuple[int, int]]:
        return [(self._v.size(bounds, at), self._v.size(bounds, at + 1)) for at in range(0, bounds.shape[0], 2)]

    def _owners(self, products: Any) -> tuple[Any, Any]:
        """Each product's position in the left, and its row."""
        v = self._v
        positions = v.search(self._before, products, right=True) - 1
        return positions, v.search(self._left.indptr, positions, right=True) - 1

    def _expand(self, batch: _Batch) -> tuple[Any, Any, Any]:
        """Each product's positions in the left and in the right, and its key."""
        v, products = self._v, self._v.arange(batch.size) + batch.first
        lefts, rows = self._owners(products)
        rights = v.pick(self._right.indptr, v.pick(self._left.indices, lefts)) + (
            products - v.pick(self._before, lefts)
        )
        return lefts, rights, rows * 2**_COLUMN_BITS + v.take(self._right.indices, rights)

    def _cells(self) -> Iterator[Any]:
        """The result's keys, in rising order, some whole rows at a time. Those of an unfinished row are carried on."""
        v, batches, carried = self._v, self._cut(), self._v.zeros(0)
        for batch, following in zip(batches, [*batches[1:], None], strict=False):
            keys = v.steps.sort(v.join([carried, self._expand(batch)[2]]))
            keys = v.pick(
                keys,
                v.places(v.join([v.zeros(1) + 1, v.wide(v.lengths(keys) > 0)]) if keys.shape[0] > 1 else keys * 0 + 1),
            )
            whole = keys.shape[0]
            if following is not None and following.first_row == batch.last_row:
                whole = v.size(v.search(keys, v.zeros(1) + batch.last_row * 2**_COLUMN_BITS))
            carried = v.part(keys, whole)
            if whole:
                yield v.part(keys, 0, whole)

    def count(self) -> Any:
        """The result's pointers. If its columns are sure to fit, they are kept, twice over while they are joined."""
        v, parts, row, total = self._v, [self._v.zeros(1)], 0, 0
        self._columns = [] if 8 * self.most < v.framework.capacity(v.device) // 2 else None
        for keys in self._cells():
            end = (v.size(keys) >> _COLUMN_BITS) + 1
            parts.append(v.search(keys, (v.arange(end - row) + (row + 1)) * 2**_COLUMN_BITS) + total)
            row, total = end, total + keys.shape[0]
            if self._columns is not None:
                self._columns.append(self._column_of(keys))
        return v.join([*parts, *([v.zeros(self._left.rows - row) + total] if row < self._left.rows else [])])

    def fill(self, indptr: Any, nnz: int, *, sort: bool) -> Any:
        """Its columns."""
        parts, self._columns = self._columns or [*map(self._column_of, self._cells())], None
        return self._v.join(parts)

    def _column_of(self, keys: Any) -> Any:
        return self._v.framework.cast(self._v.steps.low_bits(keys, _COLUMN_BITS), "int32")

    def _triples(self, result: Csr) -> Iterator[tuple[Any, Any, Any]]:
        """Each product's positions in the left, the right and the result."""
        v, batches = self._v, self._cut()
        if not self._slices:
            rows = v.send(np.array([(batch.first_row, batch.last_row + 1) for batch in batches], np.int64).ravel())
            self._slices = self._pairs(v.pick(result.indptr, rows))
        for batch, (first, end) in zip(batches, self._slices, strict=True):
            lefts, rights, keys = self._expand(batch)
            rows = v.search(result.indptr, v.arange(end - first) + first, right=True) - 1
            cells = rows * 2**_COLUMN_BITS + v.wide(v.part(result.indices, first, end))
            yield lefts, rights, v.search(cells, keys) + first

    def push(self, result: Csr, a: Any, b: Any) -> Any:
        """Its values."""
        total = self._v.steps.zeros((result.nnz,), b)
        for lefts, rights, cells in self._triples(result):
            total = self._v.add_at(total, cells, self._v.pick(a, lefts) * self._v.pick(b, rights))
        return total

    def pull(self, result: Csr, c: Any, b: Any) -> Any:
        """The gradient of the left's values, where `c` is that of the result's."""
        total = self._v.steps.zeros((self._left.nnz,), b)
        for lefts, rights, cells in self._triples(result):
            total = self._v.add_at(total, lefts, self._v.pick(c, cells) * self._v.pick(b, rights))
        return total
