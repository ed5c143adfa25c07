"""What the planner knows of a device: its tile shape, its caches, and what work costs there."""

from typing import NamedTuple

from tilesparse.backends.cpu.products.tile_kernel import WINDOW_ROWS
from tilesparse.backends.cpu.simd.strips import choose_cover
from tilesparse.runtime.host import Host


class Device(NamedTuple):
    """One device, for dense operands of one width and type. Only the ratios of the costs matter."""

    # The tile engine takes `window_rows` rows at once, and their columns in use `tile_cols` at a time.
    window_rows: int
    tile_cols: int

    # The row engine pays for each entry and each segment.
    row_entry_cost: float
    segment_cost: float
    scatter_cost: float  # what a row adds when rows are written out of order

    # The tile engine pays for each entry, each column (a device that pads pays for whole tiles here), each
    # group of columns with one mask, and each window.
    tile_entry_cost: float
    tile_column_cost: float
    group_cost: float
    window_cost: float
    merge_cost: float  # what a row adds when both engines have a part of it, and cannot pass its sum on

    # How many rows of the dense operand the near and the far cache hold, and what missing each adds.
    near_rows: int
    far_rows: int
    near_miss_cost: float
    far_miss_cost: float

    # A block has at most `block_rows` rows, whose running sums share the near cache with one panel.
    block_rows: int
    panel_cols: int
    panel_saving: float  # for each load that a panel keeps near

    # A task should cost at least this, and there should be `tasks` of them to share out.
    task_cost: float
    tasks: int

    @property
    def pads(self) -> bool:
        """Whether tiles are filled out with zeros, as matrix units need."""
        return self.tile_cols > 1

    def with_tiles_costing(self, factor: float) -> "Device":
        """The same device, with a tile engine that takes `factor` times as long."""
        return self._replace(
            tile_entry_cost=self.tile_entry_cost * factor,
            tile_column_cost=self.tile_column_cost * factor,
            group_cost=self.group_cost * factor,
            window_cost=self.window_cost * factor,
        )


def cpu_device(host: Host, width: int, itemsize: int) -> Device:
    """A processor's model. Costs are about nanoseconds on one core, for one pass over the width.

    Loads go by cache lines and arithmetic by vectors. The factors were fitted by least squares to products
    with each engine alone and with both, at widths 32 and 128, on AVX2, and checked on AVX-512.
    """
    cover = choose_cover(width, max(itemsize, 4), host.vector_bytes)
    row_bytes = min(width, cover.span) * itemsize
    lines = max(row_bytes / 64, 1.0)
    segment_cost = 8.0 + 1.5 * lines
    spilled = max(cover.vectors + 2 - host.registers, 0)  # about so many of a row's sums lie on the stack
    # Across a mesh a miss costs far more, and a row out of order adds two that the processor would have foreseen: its
    # result and its first load. But pricing panels by that cost makes too many of them for short rows.
    near_miss_cost = (3.6 if host.has_mesh else 0.6) * lines
    return Device(
        window_rows=WINDOW_ROWS,
        tile_cols=1,
        row_entry_cost=0.85 + 0.41 * lines + 0.6 * spilled,
        segment_cost=segment_cost,
        scatter_cost=2 * near_miss_cost if host.has_mesh else 3.0,
        tile_entry_cost=0.17 + 0.085 * cover.vectors,
        tile_column_cost=0.55 + 0.42 * lines,
        group_cost=14.0 + 0.3 * cover.vectors,
        window_cost=WINDOW_ROWS * (segment_cost + 0.4 * cover.vectors),
        merge_cost=0.0,
        near_rows=max(host.l2_bytes * 3 // 4 // row_bytes, 1),
        far_rows=max(host.l3_bytes // 2 // row_bytes, 1),
        near_miss_cost=near_miss_cost,
        far_miss_cost=5.0 * lines,
        block_rows=min(max(host.l2_bytes // 4 // row_bytes, 64), 1024),
        panel_cols=max(host.l2_bytes // 2 // row_bytes, 64),
        panel_saving=0.6 * lines,
        task_cost=20_000.0,
        tasks=32,
    )
