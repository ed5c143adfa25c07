"""A schedule made ready for the kernels."""

from typing import NamedTuple

from tilesparse.formats.csr import Array
from tilesparse.formats.layout import LABEL, Layout
from tilesparse.formats.schedule import TILE, Pieces, Schedule
from tilesparse.planning.tile import labels_of, lay_out, run_entries


class Program(NamedTuple):
    """A layout, with what it takes to give it new values and to recover its schedule."""

    layout: Layout
    positions: Array  # where each of the layout's values comes from
    order: Array
    block_ptr: Array

    @classmethod
    def build(cls, pieces: Pieces, schedule: Schedule) -> "Program":
        return cls(*lay_out(pieces, schedule), schedule.order, schedule.block_ptr)

    @property
    def window_rows(self) -> int:
        return int(self.layout.windows.shape[1] // 2)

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
        cells = int(self.layout.groups[:, 1].sum()) * self.window_rows
        return self.tile_nnz / cells if cells else 0.0

    def schedule(self) -> Schedule:
        return Schedule(self.order, self.block_ptr, labels_of(self.layout, self.positions), self.window_rows)
