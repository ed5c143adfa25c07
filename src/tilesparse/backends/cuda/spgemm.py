"""Hash SpGEMM on CUDA: bin the rows by their products, count, allocate, bin again by length, and accumulate."""

from typing import Any, cast

import torch
from torch import Tensor

from tilesparse.backends.cuda import hash_kernels as kernels
from tilesparse.backends.cuda.bins import Bin, bins_for
from tilesparse.backends.cuda.launch import launch, limits_of
from tilesparse.backends.portable.products.spgemm import products_before, row_bounds
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Csr

_KEY_BYTES = 4
_WARP = 32
_PATIENCE = 64  # probes, after which a table is taken to be full

Binned = list[tuple[Bin, Any]]  # each bin with its rows


class Passes:
    """The `contract.SpgemmPasses` for CUDA. Sums use atomics, so their last bits may differ between runs."""

    def __init__(self, v: VectorOps, left: Csr, right: Csr) -> None:
        self._device, self._limits = v.device, limits_of(v.device)
        self._operands: tuple[Any, ...] = left.indptr, left.indices, right.indptr, right.indices
        before = products_before(v, left, right)
        self._bounds = cast(Tensor, row_bounds(v, left, right, before))
        self.most = int(self._bounds.sum())
        # The threads that share a row of the right operand: the mean length of the rows that products read.
        self._across = min(1 << (max(v.item(before) // left.nnz, 1).bit_length() - 1), _WARP)
        self._by_length: dict[int, Binned] = {}

    def count(self) -> Tensor:
        """The result's row pointers. A row whose bound exceeds shared memory may still fit, so it is tried there."""
        indptr, nothing = self._bounds.new_zeros(len(self._bounds) + 1), self._operands[1][:0]
        binned = self._bin(self._bounds, _KEY_BYTES)
        self._find([(each, rows) for each, rows in binned if each.is_shared], indptr, nothing)
        if long_rows := [rows for each, rows in binned if not each.is_shared]:
            largest = max(each for each in bins_for(self._limits, _KEY_BYTES) if each.is_shared)
            self._find([(largest, torch.cat(long_rows))], indptr, nothing, _PATIENCE)
            bounds = self._bounds * (indptr[1:] < 0)
            self._find(self._bin(bounds, _KEY_BYTES), indptr.clamp_(min=0), nothing)
        return indptr.cumsum(0)

    def fill(self, indptr: Tensor, nnz: int, *, sort: bool) -> Tensor:
        """The result's columns, which are sorted whatever `sort` says."""
        indices = indptr.new_empty(nnz, dtype=torch.int32)
        self._find(self._bin(indptr.diff(), _KEY_BYTES), indptr, indices)
        return indices

    def multiply(self, result: Csr, a: Tensor, b: Tensor) -> Tensor:
        self._numeric_pass(result, (a, b, c := b.new_empty(result.nnz)), is_gradient=False)
        return c

    def left_gradient(self, result: Csr, c: Tensor, b: Tensor) -> Tensor:
        self._numeric_pass(result, (a := b.new_zeros(len(self._operands[1])), b, c), is_gradient=True)
        return a

    def _bin(self, lengths: Tensor, slot_bytes: int) -> Binned:
        """Group rows by table size, without empty rows or bins. This synchronises with the device."""
        bins = bins_for(self._limits, slot_bytes)
        numbers: Any = torch.searchsorted(lengths.new_tensor([0, *(each.size // 2 for each in bins)]), lengths)
        groups = numbers.argsort(stable=True).split(numbers.bincount().tolist())[1:]
        return [(each, rows) for each, rows in zip(bins, groups, strict=False) if len(rows)]

    def _find(self, binned: Binned, indptr: Tensor, indices: Any, patience: int | None = None) -> None:
        for each, rows in binned:
            kernel = kernels.find_in_shared if each.is_shared else kernels.find_in_global
            self._launch(kernel, each, rows, patience or each.size, (torch.int32,), indptr, indices)

    def _numeric_pass(self, result: Csr, values: tuple[Any, ...], *, is_gradient: bool) -> None:
        values, dtype = tuple(each.resolve_neg().contiguous() for each in values), values[0].dtype
        if dtype.itemsize not in self._by_length:
            indptr = cast(Tensor, result.indptr)
            self._by_length[dtype.itemsize] = self._bin(indptr.diff(), _KEY_BYTES + dtype.itemsize)
        for each, rows in self._by_length[dtype.itemsize]:
            kernel = kernels.numeric_in_shared if each.is_shared else kernels.numeric_in_global
            self._launch(kernel, each, rows, each.size, (torch.int32, dtype), result[:2], values, is_gradient)

    def _launch(self, kernel: Any, shape: Bin, rows: Any, patience: int, slot: tuple[Any, ...], *args: Any) -> None:
        """Launch one bin. `slot` lists the types in a table slot: the key's, and in the numeric pass the sum's."""
        slot_bytes = sum(dtype.itemsize for dtype in slot)
        blocks, slots = shape.blocks(len(rows), slot_bytes), shape.teams * shape.size
        job = rows, shape.size, shape.team, min(self._across, shape.team), patience, blocks
        tables = [] if shape.is_shared else [rows.new_empty(blocks * slots, dtype=dtype) for dtype in slot]
        grid = blocks, shape.teams * shape.team, slots * slot_bytes if shape.is_shared else 0
        launch(kernel, self._device, *grid, job, self._operands, *args, *tables)
