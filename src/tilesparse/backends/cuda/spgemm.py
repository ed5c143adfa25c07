"""Hash SpGEMM on CUDA: bin the rows by their products, count, allocate, bin again by length, and accumulate."""

from typing import cast

import torch
from torch import Tensor

from tilesparse.backends.cuda import hash_kernels as kernels
from tilesparse.backends.cuda.bins import Bin, bin_rows, shape_of
from tilesparse.backends.cuda.launch import Grid, card_of, launch
from tilesparse.backends.portable.products.spgemm import products_before, row_bounds
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime.generator.source import Source

_WARP = 32
_TRIED_FIRST = 4096  # slots. Most rows of more products than that have few enough columns.
_COUNTING, _LISTING, _SUMMING = 32, 8, 8  # a table's slots for each thread of its team


class Passes:
    """The `contract.SpgemmPasses` for CUDA. Sums use atomics, so their last bits may differ between runs."""

    def __init__(self, v: VectorOps, left: Csr, right: Csr) -> None:
        self._device, self._left, self._right = v.device, left, right
        before = products_before(v, left, right)
        self._bounds = cast(Tensor, row_bounds(v, left, right, before))
        self.most, products = torch.stack([self._bounds.sum(), cast(Tensor, before)[-1]]).tolist()
        # The threads that share a row of the right operand, by the mean length of the rows that products read.
        self._across = min(1 << (max(products // left.nnz, 1) * 3 // 2).bit_length() - 1, _WARP)
        self._by_length: list[Bin] | None = None

    def count(self) -> Tensor:
        """The result's row pointers."""
        indptr = self._bounds.new_zeros(len(self._bounds) + 1)
        bins = bin_rows(self._bounds.clamp(max=_TRIED_FIRST // 2))
        self._find(bins, _COUNTING, indptr, None)
        if bins and bins[0].size == _TRIED_FIRST:
            self._find(bin_rows(self._bounds * (indptr[1:] < 0)), _COUNTING, indptr, None)
        return indptr.cumsum(0)

    def fill(self, indptr: Tensor, nnz: int, *, sort: bool) -> Tensor:
        """The result's columns, which are sorted whatever `sort` says."""
        self._find(self._bins_of(indptr), _LISTING, indptr, indices := indptr.new_empty(nnz, dtype=torch.int32))
        return indices

    def multiply(self, result: Csr, a: Tensor, b: Tensor) -> Tensor:
        self._numeric_pass(kernels.multiply, result, (a, b, c := b.new_empty(result.nnz)))
        return c

    def left_gradient(self, result: Csr, c: Tensor, b: Tensor) -> Tensor:
        self._numeric_pass(kernels.add_left_gradient, result, (a := b.new_zeros(self._left.nnz), b, c))
        return a

    def _bins_of(self, indptr: Tensor) -> list[Bin]:
        if self._by_length is None:
            self._by_length = bin_rows(indptr.diff())
        return self._by_length

    def _find(self, bins: list[Bin], slots_per_thread: int, indptr: Tensor, indices: Tensor | None) -> None:
        for each in bins:
            args = self._left, self._right, indptr, indices
            self._launch(kernels.find_columns, each, slots_per_thread, [torch.int32], args)

    def _numeric_pass(self, kernel: Source, result: Csr, values: tuple[Tensor, Tensor, Tensor]) -> None:
        args = (self._left, self._right, result), tuple(each.resolve_neg().contiguous() for each in values)
        for each in self._bins_of(cast(Tensor, result.indptr)):
            self._launch(kernel, each, _SUMMING, [torch.int32, values[1].dtype], args)

    def _launch(
        self, kernel: Source, one: Bin, slots_per_thread: int, slot: list[torch.dtype], args: tuple[object, ...]
    ) -> None:
        """`slot` has the types in a table's slot: the key's, and in a numeric pass the sum's."""
        (size, rows), slot_bytes = one, sum(dtype.itemsize for dtype in slot)
        shape = shape_of(size, len(rows), slot_bytes, slots_per_thread, card_of(self._device).shared_bytes)
        sizes = size, shape.team, min(self._across, shape.team)
        job = kernels.Job(cast(Array, rows), *(each.bit_length() - 1 for each in sizes))
        tables = [None if shape.is_shared else rows.new_empty(shape.blocks * size, dtype=dtype) for dtype in slot]
        grid = Grid(shape.blocks, shape.teams * shape.team, shape.teams * (4 + shape.is_shared * size * slot_bytes))
        launch(kernel, self._device, grid, job, *args, *tables)
