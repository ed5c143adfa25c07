"""Programs: a plan's layout for one device, with the map that puts new values in the layout's order."""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.formats.amb import Amb, Blocking, Stages, in_planes
from tilesparse.formats.cpu_tiles import LABEL, WINDOW_ROWS, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.formats.hybrid import Hybrid
from tilesparse.formats.schedule import TILE, Pieces, Schedule
from tilesparse.planning.accelerators.tile import lay_out_padded
from tilesparse.planning.cpu.tile import labels_of, lay_out, run_entries
from tilesparse.planning.vectors.amb import cut_windows, pack
from tilesparse.planning.vectors.amb_stages import in_stages


class Program(NamedTuple):
    """A layout for the CPU, with the arrays needed to give it new values and to recover its schedule."""

    layout: CpuTiles
    positions: Array  # the CSR position of each of the layout's values
    order: Array
    block_ptr: Array

    @classmethod
    def build(cls, pieces: Pieces, schedule: Schedule) -> "Program":
        return cls(*lay_out(pieces, schedule), schedule.order, schedule.block_ptr)

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes + self.positions.nbytes + self.order.nbytes + self.block_ptr.nbytes

    @property
    def tile_nnz(self) -> int:
        tiled = self.layout.runs[:, LABEL] & TILE > 0
        return int(run_entries(self.layout, len(self.positions))[tiled].sum())

    @property
    def tile_density(self) -> float:
        """The share of the tiles' cells that hold an entry, after column compaction."""
        cells = int(self.layout.groups[:, 1].sum()) * WINDOW_ROWS
        return self.tile_nnz / cells if cells else 0.0

    @property
    def windows(self) -> int:
        return len(self.layout.windows)

    @property
    def tasks(self) -> int:
        return len(self.layout.tasks)

    @property
    def sweeps(self) -> int:
        return len(self.layout.pass_ptr) - 2

    @property
    def outline(self) -> Array:
        """A small fingerprint of how work is divided, by which tuning skips a program that has not changed."""
        return self.layout.runs

    def schedule(self) -> Schedule:
        return Schedule(self.order, self.block_ptr, labels_of(self.layout, self.positions), WINDOW_ROWS, self.sweeps)


class PaddedProgram(NamedTuple):
    """The counterpart of `Program` for an accelerator, whose tiles are padded."""

    layout: Hybrid
    positions: Array
    order: Array
    block_ptr: Array

    @classmethod
    def build(cls, pieces: Pieces, schedule: Schedule, depth: int) -> "PaddedProgram":
        return cls(*lay_out_padded(pieces, schedule, depth), schedule.order, schedule.block_ptr)

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes + self.positions.nbytes + self.order.nbytes + self.block_ptr.nbytes

    @property
    def tile_nnz(self) -> int:
        return self.layout.tiles.nnz

    @property
    def tile_density(self) -> float:
        cells = self.layout.tiles.columns.size * self.layout.tiles.height
        return self.tile_nnz / cells if cells else 0.0

    @property
    def windows(self) -> int:
        return len(self.layout.tiles.rows)

    @property
    def tasks(self) -> int:
        return len(self.block_ptr) - 1

    @property
    def outline(self) -> Array:
        return np.append(self.layout.tiles.window_ptr, self.tile_nnz)

    def schedule(self) -> Schedule:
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

    @classmethod
    def build(
        cls,
        pieces: Pieces,
        positions: Array | None,
        order: Array | None,
        blocking: Blocking,
        height: int,
        *,
        staged: bool,
    ) -> "AmbProgram":
        """Pack `pieces`, which are already in `order` with sorted columns. `positions` maps them to the original."""
        csr = pieces.csr
        layout, cells = pack(csr, cut_windows(csr), blocking, height)
        if order is not None or len(pieces.hubs):
            layout = layout._replace(targets=pieces.targets, hubs=pieces.hubs, rows=pieces.rows)
        if positions is not None:
            cells = gather(np.append(positions, csr.nnz).astype(cells.dtype), cells)
        tasks = len(layout.row_ptr) - 1
        if staged:
            return cls(in_stages(layout, cells, csr.nnz), cells, order, blocking, tasks)
        return cls(layout, in_planes(layout, cells), order, blocking, tasks)

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes + self.positions.nbytes + (0 if self.order is None else self.order.nbytes)


Scheduled = Program | PaddedProgram
AnyProgram = Scheduled | AmbProgram
