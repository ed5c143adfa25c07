"""Programs: a plan's layout for one device, with the map that puts new values in the layout's order."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.amb import Amb, Blocking, Stages
from tilesparse.formats.cpu_tiles import LABEL, WINDOW_ROWS, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.formats.hybrid import Hybrid
from tilesparse.formats.schedule import TILE, Pieces, Schedule
from tilesparse.planning.accelerators.tile import lay_out_padded
from tilesparse.planning.cpu.tile import labels_of, lay_out, run_entries


class Program(NamedTuple):
    """A schedule laid out for the two engines, with the arrays that give it new values and recover the schedule."""

    layout: CpuTiles | Hybrid
    positions: Array  # the CSR position of each of the layout's values
    order: Array
    block_ptr: Array
    sweeps: int
    tile_nnz: int
    tile_cells: int  # after column compaction
    windows: int
    tasks: int
    outline: Array  # a small fingerprint of how work is divided, by which tuning skips a program that has not changed

    @classmethod
    def build(cls, pieces: Pieces, schedule: Schedule, tile_cols: int = 1) -> "Program":
        """Lay a schedule out for the CPU, or for an accelerator that pads its tiles to several `tile_cols`."""
        kept = schedule.order, schedule.block_ptr, schedule.sweeps
        if tile_cols > 1:
            hybrid, positions = lay_out_padded(pieces, schedule, tile_cols)
            tiles, tasks = hybrid.tiles, len(schedule.block_ptr) - 1
            cells, outline = tiles.columns.size * tiles.height, np.append(tiles.window_ptr, tiles.nnz)
            return cls(hybrid, positions, *kept, tiles.nnz, cells, len(tiles.rows), tasks, outline)
        layout, positions = lay_out(pieces, schedule)
        tile_nnz = int(run_entries(layout, len(positions))[layout.runs[:, LABEL] & TILE > 0].sum())
        cells = int(layout.groups[:, 1].sum()) * WINDOW_ROWS
        return cls(layout, positions, *kept, tile_nnz, cells, len(layout.windows), len(layout.tasks), layout.runs)

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes + self.positions.nbytes + self.order.nbytes + self.block_ptr.nbytes

    @property
    def tile_density(self) -> float:
        """The share of the tiles' cells that hold an entry."""
        return self.tile_nnz / self.tile_cells if self.tile_cells else 0.0

    def schedule(self) -> Schedule:
        """The schedule, with its labels read back from the layout."""
        if isinstance(self.layout, CpuTiles):
            labels = labels_of(self.layout, self.positions)
            return Schedule(self.order, self.block_ptr, labels, WINDOW_ROWS, self.sweeps)
        labels = np.zeros(len(self.positions), np.uint8)
        labels[self.positions[: self.tile_nnz]] = TILE
        return Schedule(self.order, self.block_ptr, labels, self.layout.tiles.height)


class AmbProgram(NamedTuple):
    """The AMB format, for the CPU or in stages for an accelerator."""

    layout: Amb | Stages
    positions: Array  # the CSR position of each cell, or `nnz` for padding
    order: Array | None
    blocking: Blocking
    tasks: int

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes + self.positions.nbytes + (0 if self.order is None else self.order.nbytes)


AnyProgram = Program | AmbProgram
