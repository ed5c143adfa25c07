"""SpMM: run the row engine and the tile engine concurrently, then merge the partial sums of shared rows."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tilesparse.backends.triton.launch import launch, on_device, together
from tilesparse.backends.triton.operands import padded, sum_type, unpadded
from tilesparse.backends.triton.products.row_engine import sum_segments
from tilesparse.backends.triton.products.tasks import BUNDLE, SEGMENT, Bundles, Tasks, cut_tasks
from tilesparse.backends.triton.products.tile_engine import multiply_tiles, repair_tiles
from tilesparse.backends.triton.targets import Target, target_of
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.hybrid import Hybrid, Tiles

_REPAIR_PROGRAMS = 1024  # Most only read flags, so few are launched, but enough to fill the device for a repair.
_STRIPS_AT_ONCE = 1 << 12  # Dense tiles are unpacked on the host this many strips at a time.


class Values(NamedTuple):
    """Each engine's values, in its order and in the dense operand's type."""

    tiles: Any
    rows: Any


class HybridMatrix(NamedTuple):
    """A `contract.PreparedMatrix`. The fields of `tiles` and `tasks` are device tensors here, not NumPy arrays."""

    device: str
    target: Target
    tiles: Tiles
    tasks: Tasks
    tile_entries: Any  # the id of each value of the tile engine; in a dense tile, `nnz` stands for a zero
    row_entries: Any  # the same for the row engine, or None for the identity
    rows: int

    def arrange(self, values: Tensor, element: str) -> Values:
        """Each engine's values, cast to `element`, since matrix units need both operands in one type."""
        values = values.detach().to(getattr(torch, element))
        zeros = values.new_zeros(SEGMENT)
        if self.row_entries is None:
            return Values(None, torch.cat([values, zeros]))
        source = values if self.target.is_cuda else torch.cat([values, zeros])
        return Values(
            source.index_select(0, self.tile_entries), torch.cat([values.index_select(0, self.row_entries), zeros])
        )

    def accepts(self, x: Tensor, tf32: bool) -> bool:
        """Any operand will do: `repair_tiles` recomputes the tiles whose padding met an infinity."""
        return True

    def multiply(self, values: Values, x: Tensor, tf32: bool) -> Tensor:
        """The product with a 2-D `x`, in its type."""
        width, block, tasks = x.shape[1], self.target.block(x.shape[1]), self.tasks
        with on_device(self.device):
            x = padded(x, block)
            result = x.new_empty((self.rows, x.shape[1]))
            spill = x.new_empty((max(tasks.spill_rows, 1), x.shape[1]), dtype=sum_type(x))
            flags = x.new_empty(len(tasks.tiles.bounds) * (x.shape[1] // block), dtype=torch.float32)

            def on_tiles() -> None:
                _run_tiles(self, values.tiles, (x, result, spill), flags, block, tf32)

            def on_rows() -> None:
                _run_rows(self.target, tasks.rows, values.rows, (x, result, spill), block)

            if len(flags) and len(tasks.rows.starts):
                together(self.device, on_tiles, on_rows)
            else:
                (on_tiles if len(flags) else on_rows)()
            for stage in tasks.merges:
                _run_rows(self.target, stage, None, (spill, result, spill), block)
            return unpadded(result, width)


def prepare(device: str, hybrid: Hybrid, entries: Array | None) -> HybridMatrix:
    """Upload a matrix to a device. `entries` has the entry id of each of its values, or is None for the identity."""

    def send(array: Array) -> Tensor:
        return torch.from_numpy(array).to(device)

    def send_all(record: Any) -> Any:
        return record._make(send(field) if isinstance(field, np.ndarray) else field for field in record)

    target, tiles, tasks = target_of(device), hybrid.tiles, cut_tasks(hybrid)
    tile_entries = row_entries = None
    if entries is not None:
        tile_entries = send(entries[: tiles.nnz] if target.is_cuda else _dense_entries(tiles, entries))
        row_entries = send(entries[tiles.nnz :])
    tasks = Tasks(send_all(tasks.tiles), send_all(tasks.rows), [*map(send_all, tasks.merges)], tasks.spill_rows)
    return HybridMatrix(device, target, send_all(tiles), tasks, tile_entries, row_entries, hybrid.rows)


def _dense_entries(tiles: Tiles, entries: Array) -> Array:
    """The entry id of every tile cell. Ascend stores tiles dense, as it would unpack them on its scalar unit."""
    dense = np.full((len(tiles.columns), tiles.columns.shape[1] * tiles.height), len(entries), id_type(len(entries)))
    for first in range(0, len(dense), _STRIPS_AT_ONCE):
        end = min(first + _STRIPS_AT_ONCE, len(dense))
        dense[first:end].flat[tiles.cells(first, end)] = entries[tiles.strip_ptr[first] : tiles.strip_ptr[end]]
    return dense.ravel()


def _run_tiles(
    matrix: HybridMatrix, values: Any, arrays: tuple[Any, Any, Any], flags: Tensor, block: int, tf32: bool
) -> None:
    tiles, (bounds, targets, final), x, target = matrix.tiles, matrix.tasks.tiles, arrays[0], matrix.target
    structure = bounds, targets, tiles.columns, tiles.masks, tiles.starts, tiles.strip_ptr, values
    args = *structure, *arrays, flags, len(bounds), final, x.shape[1] // block
    shape = {"HEIGHT": tiles.height, "DEPTH": tiles.depth, "BLOCK": block, "PACKED": target.is_cuda}
    precision = "tf32" if tf32 and target.is_cuda and x.dtype == torch.float32 else "ieee"
    # Five pipeline stages keep two gathers in flight. Plain float32 is compute-bound instead, and needs the registers.
    stages = {"num_stages": 3 if (x.dtype, precision) == (torch.float32, "ieee") else 5} if target.is_cuda else {}
    launch(multiply_tiles, min(len(flags), target.tile_programs), *args, **shape, **stages, PRECISION=precision)
    launch(repair_tiles, min(len(flags), target.row_programs, _REPAIR_PROGRAMS), *args, **shape)


def _run_rows(target: Target, bundles: Bundles, values: Any, arrays: tuple[Any, Any, Any], block: int) -> None:
    count, blocks = len(bundles.starts) // BUNDLE, arrays[0].shape[1] // block
    args = *bundles[:4], arrays[0] if values is None else values, *arrays, count, bundles.final, blocks
    shape = {"BUNDLE": BUNDLE, "UNROLL": 4 if target.is_cuda else 1, "BLOCK": block, "WEIGHTED": values is not None}
    launch(sum_segments, min(count * blocks, target.row_programs), *args, **shape)
