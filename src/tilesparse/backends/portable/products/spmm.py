"""SpMM: tiles by batched matmul, and the other entries by gather and scale, all scatter-added to their rows."""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.portable.batches import batch_rows, merged, passes, spread
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.hybrid import STRIP, Hybrid
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import upload
from tilesparse.frameworks.adapter import ArrayOps, Framework, sum_type_name


class Batch(NamedTuple):
    """One batch of work: some single entries, or some tiles with their rows and columns concatenated."""

    entries: Tensor  # the ids of its values
    rows: Tensor
    columns: Tensor
    cells: Tensor | None  # where each value lies in the dense tiles; None for the row engine


class BatchedMatrix(NamedTuple):
    """See `contract.PreparedMatrix`."""

    framework: Framework
    batches: list[Batch]
    spill_owners: Tensor
    rows: int
    height: int
    depth: int

    def arrange(self, values: Tensor, element: str) -> list[Tensor]:
        """Each batch's values, in the accumulation type of `element`."""
        values = self.framework.cast(values, sum_type_name(element))
        return [self.framework.ops.gather(values, batch.entries) for batch in self.batches]

    def accepts(self, x: Tensor, tf32: bool) -> bool:
        """Tiles need an exact matmul, and a finite `x`, since their padding times an infinity would be NaN."""
        if self.batches[0].cells is None:
            return True
        return self.framework.ops.is_matmul_exact(x, tf32) and self.framework.ops.is_finite(x)

    def multiply(self, values: list[Tensor], x: Tensor, tf32: bool) -> Tensor:
        """The product with a 2-D `x`, in its accumulation type."""
        parts = [_multiply(self.framework.ops, self, values, columns) for columns in passes(self.framework, x)]
        return parts[0] if len(parts) == 1 else self.framework.ops.concatenate(parts, 1)


def prepare(framework: Framework, device: str, hybrid: Hybrid, entries: Array | None) -> BatchedMatrix:
    """Upload a matrix to a device. `entries` has the entry id of each of its values, or is None for the identity."""
    tiles, rest, size = hybrid.tiles, hybrid.rest, batch_rows(device)
    if entries is None:
        entries = np.arange(rest.nnz, dtype=id_type(rest.nnz))
    batches = []

    def add(ids: Array, rows: Array, columns: Array, cells: Array | None) -> None:
        arrays = ids, rows.ravel().astype(framework.ops.ROW_IDS), columns.ravel(), cells
        batches.append(Batch._make(None if each is None else upload(framework, device, each) for each in arrays))

    for first in range(0, len(tiles.columns), size // STRIP):
        end = min(first + size // STRIP, len(tiles.columns))
        windows = np.searchsorted(tiles.window_ptr, np.arange(first, end, tiles.depth // STRIP), side="right") - 1
        rows = np.maximum(tiles.rows[windows], 0)  # A padding row adds its zeros to row 0.
        ids = entries[tiles.strip_ptr[first] : tiles.strip_ptr[end]]
        add(ids, rows, tiles.columns[first:end], tiles.cells(first, end).astype(np.int32))
    owners, spill_owners = spread(rest.indptr, hybrid.owners, hybrid.rows)
    for first in range(0, rest.nnz, size):
        part = slice(first, first + size)
        add(entries[tiles.nnz :][part], owners[part], rest.indices[part], None)
    spill = upload(framework, device, spill_owners.astype(framework.ops.ROW_IDS))
    return BatchedMatrix(framework, batches, spill, hybrid.rows, tiles.height, tiles.depth)


def _multiply(ops: ArrayOps, matrix: BatchedMatrix, values: list[Tensor], x: Tensor) -> Tensor:
    width = x.shape[1]
    total = ops.zeros((matrix.rows + matrix.spill_owners.shape[0], width), x)
    for batch, weights in zip(matrix.batches, values, strict=True):
        gathered = ops.gather(x, batch.columns)
        if batch.cells is None:
            terms = gathered * weights.reshape(-1, 1)
        else:
            cells = ops.index_add(ops.zeros((gathered.shape[0] * matrix.height,), x), batch.cells, weights)
            tiles = cells.reshape(-1, matrix.height, matrix.depth)
            terms = ops.matmul(tiles, gathered.reshape(-1, matrix.depth, width)).reshape(-1, width)
        total = ops.index_add(total, batch.rows, terms)
    return merged(ops, total, matrix.spill_owners)
