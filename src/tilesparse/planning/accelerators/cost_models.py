"""Cost models of accelerators. The unit of cost is the time to gather one byte from the shared cache.

The hardware's figures here are the makers'. What timing can correct is in `runtime.tuning`, and `tune=True` corrects
the ratio of the two engines' costs for one matrix.
"""

from typing import NamedTuple

from tilesparse.formats.hybrid import STRIP
from tilesparse.planning.cost_model import CostModel
from tilesparse.runtime.tuning import Costs, kind_of, tuning_of


class Accelerator(NamedTuple):
    """The hardware parameters of a device whose tile engine pads tiles with zeros."""

    heights: tuple[int, ...]  # the window heights that its kernels take, tallest first
    depth: int  # columns in a tile
    cache_bytes: int  # the part of the shared cache that gathered rows can count on
    row_passes: float  # how often the row engine moves each gathered byte
    placing_cost: float  # to scatter a value into its dense tile, on devices that do so in every product
    least_users: int  # the rows that must share a tile's average column, which bounds the memory of its zeros
    packed: bool  # whether tiles are stored without their zeros
    multiply_adds: dict[str, float]  # the tile engine's throughput in the unit of time, by type


# An H100 gathers about 5.5 TB/s from its L2 cache and 3 TB/s from memory. Half of its 50 MB serves each half of the
# chip. The rates are 60% of the peaks, which is about what `mma` reaches; float32 has no tensor cores.
HOPPER = Accelerator(
    heights=(32, 16),
    depth=STRIP,
    cache_bytes=25 << 20,
    row_passes=1.0,
    placing_cost=0.0,
    least_users=0,
    packed=True,
    multiply_adds={"half": 54.0, "tf32": 27.0, "float32": 3.6, "float64": 3.6},
)

# A 910B moves each gathered row with a transfer of its own, and its vector cores then pass over the row again. A scalar
# unit starts each transfer: at 50 cycles of 1.8 GHz on each of 40 cores, that is 2,800 bytes of a 4 TB/s cache. A
# 64 x 64 tile, its gathered rows and its sums fit the cube's buffers and, twice over, the unified buffer.
ASCEND = Accelerator(
    heights=(64,),
    depth=2 * STRIP,
    cache_bytes=96 << 20,
    row_passes=1.5,
    placing_cost=0.0,
    least_users=4,
    packed=False,
    multiply_adds={"half": 25.0, "tf32": 6.0, "float32": 6.0, "float64": 6.0},
)

# Framework operators: the row engine gathers, scales and adds in three passes, all in the accumulation type. These
# figures follow timings of PyTorch on a CPU. A device with matrix units would do well with more tiles.
PORTABLE = Accelerator(
    heights=(64,),
    depth=4 * STRIP,
    cache_bytes=16 << 20,
    row_passes=4.0,
    placing_cost=280.0,
    least_users=0,
    packed=False,
    multiply_adds={"float32": 1.3, "float64": 0.65},
)

ACCELERATORS = {"hopper": HOPPER, "ascend": ASCEND, "portable": PORTABLE}
_PORTABLE_COSTS = Costs(gather=1500.0, miss=1.0, tiles={"float32": 1.0, "float64": 1.0})

_UNPACK_COST = 4.0  # some ten integer instructions for each cell of a packed tile
PASS_WIDTH = 128  # A wider operand takes several passes, each with the same costs.
_UNHIDDEN = 0.25  # A tile's loads and arithmetic overlap, except for this share of the cheaper of the two.


def accelerator_cost_models(model: str, width: int, itemsize: int, tf32: bool) -> list[CostModel]:
    """A cost model for each window height, tallest first."""
    accelerator, measured = ACCELERATORS[model], _PORTABLE_COSTS if model == "portable" else tuning_of(model).costs
    if "half" not in accelerator.multiply_adds:
        itemsize, tf32 = max(itemsize, 4), False
    rate = accelerator.multiply_adds[kind := kind_of(itemsize, tf32)]
    span = min(max(width, 16), PASS_WIDTH)
    row_bytes, sum_bytes = span * itemsize, span * max(itemsize, 4)
    gather, cached_rows = measured.gather + row_bytes + 4, accelerator.cache_bytes // row_bytes
    write = (1 + measured.miss) * row_bytes

    def costs(height: int) -> CostModel:
        loads = gather + height * (6 / STRIP if accelerator.packed else itemsize)
        arithmetic = height * (span / rate + _UNPACK_COST * accelerator.packed)
        row_entry = gather + (accelerator.row_passes - 1) * row_bytes + itemsize
        tile_column = measured.tiles[kind] * (max(loads, arithmetic) + _UNHIDDEN * min(loads, arithmetic))
        return CostModel(
            window_rows=height,
            tile_cols=accelerator.depth,
            row_entry_cost=row_entry,
            segment_cost=write,
            scatter_cost=0.0,
            tile_entry_cost=itemsize + accelerator.placing_cost,
            tile_column_cost=max(tile_column, accelerator.least_users * row_entry),
            group_cost=0.0,
            window_cost=height * write,
            merge_cost=4 * (1 + measured.miss) * sum_bytes - write,  # two sums written, and read again
            near_rows=cached_rows,
            far_rows=cached_rows,
            near_miss_cost=measured.miss * row_bytes,
            far_miss_cost=0.0,
            block_rows=1024,
            panel_cols=cached_rows,
            panel_saving=measured.miss * row_bytes,
            sweep_cols=1,
            task_cost=2e7,  # about one launch
            tasks=32,
        )

    return [costs(height) for height in accelerator.heights]
