"""What the planner knows of a device: its tile shape, its caches, and what work costs there."""

from typing import NamedTuple


class CostModel(NamedTuple):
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

    def with_tiles_costing(self, factor: float) -> "CostModel":
        """The same device, with a tile engine that takes `factor` times as long."""
        return self._replace(
            tile_entry_cost=self.tile_entry_cost * factor,
            tile_column_cost=self.tile_column_cost * factor,
            group_cost=self.group_cost * factor,
            window_cost=self.window_cost * factor,
        )
