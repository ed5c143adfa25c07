"""The planner's cost model: a device's tile shape, cache sizes and cost for each kind of work."""

from typing import NamedTuple


class CostModel(NamedTuple):
    """One device, for dense operands of one width and type. Only the ratios of the costs matter."""

    # The tile engine takes `window_rows` rows at once, and their columns in use `tile_cols` at a time.
    window_rows: int
    tile_cols: int

    # The row engine pays for each entry and each segment, which is a row's entries in one panel.
    row_entry_cost: float
    segment_cost: float
    scatter_cost: float  # the extra cost of a row when rows are written out of order

    # The tile engine pays for each entry, each column (a device that pads pays for whole tiles here), each
    # group of columns with one mask, and each window.
    tile_entry_cost: float
    tile_column_cost: float
    group_cost: float
    window_cost: float
    merge_cost: float  # the extra cost of a row that both engines share, where they cannot pass on a running sum

    # How many rows of the dense operand the near and the far cache hold (a CPU's L2 and L3), and the cost of a miss.
    near_rows: int
    far_rows: int
    near_miss_cost: float
    far_miss_cost: float

    # A block has at most `block_rows` rows, whose running sums share the near cache with one panel.
    block_rows: int
    panel_cols: int
    panel_saving: float  # for each load that a panel turns into a hit in the near cache

    sweep_cols: int  # whose rows of the operand share the far cache with what streams through it

    # A task should cost at least `task_cost`, and there should be `tasks` of them for load balancing.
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
