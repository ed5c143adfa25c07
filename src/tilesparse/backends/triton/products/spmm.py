"""SpMM: run the row engine and the tile engine concurrently, then merge the partial sums of shared rows."""

from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.backends.triton.launch import Launch, LaunchCache, on_device, together
from tilesparse.backends.triton.operands import padded, plain, sum_type, unit_of, unpadded, vector_of
from tilesparse.backends.triton.products.row_engine import sum_segments
from tilesparse.backends.triton.products.tasks import BUNDLE, Bundles, TileTasks, cut_tasks, interleave
from tilesparse.backends.triton.products.tile_engine import in_half_type, multiply_tiles, repair_tiles
from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.csr import Array, Compressed, id_type
from tilesparse.formats.hybrid import Hybrid, Tiles
from tilesparse.frameworks import convert
from tilesparse.runtime.tuning import LaunchShape, kind_of

_REPAIR_PROGRAMS = 1024  # Most only read flags, so few are launched, but enough to fill the device for a repair.
_REPAIR_SHAPE = LaunchShape(block=128, warps=4, stages=1, registers=200)
_STRIPS_AT_ONCE = 1 << 12  # Dense tiles are unpacked on the host this many strips at a time.


class TileValues(NamedTuple):
    exact: Tensor  # packed, and then a zero
    cells: Tensor  # as the matrix units take them: in the operand's type, and on Ascend dense
    scale: Tensor  # see `in_half_type`


class Values(NamedTuple):
    """Each engine's values, in its order. All but the tiles' cells are in the type of the sums."""

    rows: Tensor
    tiles: TileValues | None


class _DeviceTiles(NamedTuple):
    arrays: tuple[Tensor, ...]  # columns, masks, starts and strips' pointers
    entries: Tensor  # the id of each value, and a spare one
    cells: Tensor | None  # on Ascend, each cell's place among those
    height: int
    depth: int


class HybridMatrix:
    """A `contract.PreparedMatrix`. An unplanned one whose indices are on the device is made without leaving it."""

    def __init__(self, v: VectorOps, given: Compressed, hybrid: Hybrid | None, entries: Array | None) -> None:
        """`entries` has the entry id of each of a plan's values, or is None for the identity."""

        def send(array: object) -> Tensor:
            return cast(Tensor, convert(cast(Tensor, array), v.framework, v.device))

        self.device, self.target, self.rows = v.device, target_of(v.device), given.csr.rows
        rest, tiles = (given.csr, None) if hybrid is None else (hybrid.rest, hybrid.tiles if hybrid.tiles.nnz else None)
        ids = given.entry_ids if hybrid is None else entries
        self.tiles: _DeviceTiles | None = None
        if tiles is not None:
            assert ids is not None
            arrays = tuple(map(send, (tiles.columns, tiles.masks, tiles.starts, tiles.strip_ptr)))
            cells = None if self.target.is_cuda else send(_dense_places(tiles))
            self.tiles = _DeviceTiles(
                arrays, send(np.append(ids[: tiles.nnz], ids[:1])), cells, tiles.height, tiles.depth
            )
            ids = ids[tiles.nnz :] if rest.nnz else ids[:1]
        self._row_entries = None if ids is None else send(ids)
        sent = Compressed.of(send(rest.indptr), send(rest.indices if rest.nnz else np.zeros(1, np.int32)), rest.cols)
        owners = v.arange(self.rows) if hybrid is None else send(hybrid.owners)
        self.tasks = cut_tasks(v, self.rows, sent.csr, owners, tiles)
        if not self.target.is_cuda:
            bundles, positions = interleave(v, self.tasks.rows)
            self._row_entries = cast(Tensor, v.take(self._row_entries, positions))
            self.tasks = self.tasks._replace(
                rows=bundles, merges=[interleave(v, each)[0] for each in self.tasks.merges]
            )
        self._products = LaunchCache[Product](self.target)
        v.framework.synchronize(v.device)  # Any stream may use it.

    def arrange(self, values: Tensor, element: str) -> Values:
        dtype = getattr(torch, element)
        wide = values.detach().to(torch.promote_types(dtype, torch.float32))
        rows = plain(wide) if self._row_entries is None else wide.index_select(0, self._row_entries)
        if self.tiles is None:
            return Values(rows, None)
        exact = wide.index_select(0, self.tiles.entries)
        exact[-1:].zero_()
        cells, scale = (exact, exact) if dtype == exact.dtype else in_half_type(exact, dtype)
        places = self.tiles.cells
        return Values(rows, TileValues(exact, cells if places is None else cells.index_select(0, places), scale))

    def accepts(self, x: Tensor, tf32: bool) -> bool:
        """Any operand will do: `repair_tiles` recomputes the tiles whose padding met an infinity."""
        return True

    def multiply(self, values: Values, x: Tensor, tf32: bool) -> Tensor:
        """The product with a 2-D `x`, in its type."""
        return self._products.get((x.dtype, x.shape[1], tf32), Product, self, x, tf32)(values, x)


class Product:
    """The launches for operands of one type and width."""

    def __init__(self, matrix: HybridMatrix, like: Tensor, tf32: bool) -> None:
        target, tasks, tiles, self._width = matrix.target, matrix.tasks, matrix.tiles, like.shape[1]
        self._device, self._rows, self._spill_rows = matrix.device, matrix.rows, tasks.spill_rows
        self._sum_type, self._target, self._tile_launches = sum_type(like), target, list[Launch]()
        self._tile_kind = kind_of(like.itemsize, tf32 and target.is_cuda)
        self._shapes = target.shape_of(f"rows, {kind_of(like.itemsize)}"), target.shape_of(f"tiles, {self._tile_kind}")
        self._blocks = [target.block(self._width, shape.block) for shape in self._shapes]
        # On CUDA only the tile engine needs padding: it gathers by asynchronous copies, which take aligned rows.
        self._padding = max(self._blocks) if not target.is_cuda else 1 if tiles is None else vector_of(like)
        self._stride = -(-self._width // self._padding) * self._padding
        self._units = [unit_of(like, block, self._stride) for block in self._blocks]
        self._row_launch = self._for_rows(tasks.rows, True) if tasks.rows.lengths.shape[0] else None
        self._merges = [self._for_rows(stage, False) for stage in tasks.merges]
        if tiles is not None and tasks.tiles is not None:
            self._flags = tasks.tiles.bounds.shape[0] * -(-self._stride // self._blocks[1])
            self._tile_launches = self._for_tiles(tiles, tasks.tiles)

    def __call__(self, values: Values, x: Tensor) -> Tensor:
        with on_device(self._device):
            x = padded(x, self._padding)
            result, spill = x.new_empty(self._rows, self._stride), values.rows  # which has the type of a spill
            if self._spill_rows:
                spill = x.new_empty(self._spill_rows, self._stride, dtype=self._sum_type)
            if values.tiles is not None:
                self._on_both_engines((x, result, spill), values.rows, values.tiles)
            elif self._row_launch:
                self._row_launch(x, result, spill, values.rows)
            for merge in self._merges:
                merge(spill, result, spill, spill)
            return result if self._stride == self._width else unpadded(result, self._width)

    def _on_both_engines(self, arrays: tuple[Tensor, Tensor, Tensor], rows: Tensor, tiles: TileValues) -> None:
        multiply, repair = self._tile_launches

        def on_tiles() -> None:
            flags = rows.new_empty(self._flags, dtype=torch.float32)
            multiply(*arrays, flags, tiles.cells, tiles.scale)
            repair(*arrays, flags, tiles.exact)

        if on_rows := self._row_launch:
            together(self._device, on_tiles, lambda: on_rows(*arrays, rows))
        else:
            on_tiles()

    def _for_rows(self, bundles: Bundles, is_weighted: bool) -> Launch:
        target, shape, block, unit = self._target, self._shapes[0], self._blocks[0], self._units[0]
        count = bundles.lengths.shape[0] // BUNDLE
        return Launch(
            sum_segments,
            min(count * -(-self._stride // block), target.row_programs),
            *bundles[:4],
            count,
            bundles.spilling,
            self._stride // unit,
            UNIT=unit,
            BLOCK=block,
            BUNDLE=BUNDLE,
            UNROLL=-(-shape.stages // (1 if unit == block else 2 if unit > 1 else 4)),  # Masks take registers too.
            WEIGHTED=is_weighted,
            INTERLEAVED=not target.is_cuda,
            **target.options(shape),
        )

    def _for_tiles(self, tiles: _DeviceTiles, tasks: TileTasks) -> list[Launch]:
        target, shape, unit = self._target, self._shapes[1], self._units[1]
        fixed = tasks.bounds, tasks.targets, *tiles.arrays, tasks.bounds.shape[0], tasks.final, self._stride // unit
        sizes = {"UNIT": unit, "HEIGHT": tiles.height, "DEPTH": tiles.depth, "BLOCK": self._blocks[1]}
        options = target.options(shape) | ({"num_stages": shape.stages} if target.is_cuda else {})
        for_repair = target.options(_REPAIR_SHAPE)
        kinds = {"PACKED": target.is_cuda, "PRECISION": "tf32" if self._tile_kind == "tf32" else "ieee"}
        return [
            Launch(multiply_tiles, min(self._flags, target.tile_programs), *fixed, **sizes, **kinds, **options),
            Launch(
                repair_tiles, min(self._flags, target.row_programs, _REPAIR_PROGRAMS), *fixed, **sizes, **for_repair
            ),
        ]


def _dense_places(tiles: Tiles) -> Array:
    """Each cell's place among the values, or their count. Ascend would unpack tiles on its scalar unit."""
    dense = np.full((len(tiles.columns), tiles.columns.shape[1] * tiles.height), tiles.nnz, id_type(tiles.nnz + 1))
    for first in range(0, len(dense), _STRIPS_AT_ONCE):
        end = min(first + _STRIPS_AT_ONCE, len(dense))
        dense[first:end].flat[tiles.cells(first, end)] = np.arange(tiles.strip_ptr[first], tiles.strip_ptr[end])
    return dense.ravel()
