"""Cost models of accelerators. The unit of cost is the time to gather one byte from the shared cache.

Hopper's and Ascend's figures are estimates from the makers' stated rates, and were not checked against timings.
`tune=True` corrects the ratio of the two engines' costs on the device itself.
"""

from typing import NamedTuple

from tilesparse.formats.hybrid import STRIP
from tilesparse.planning.cost_model import CostModel


class Accelerator(NamedTuple):
    """The hardware parameters of a device whose tile engine pads tiles with zeros."""

    heights: tuple[int, ...]  # the window heights that its kernels take, tallest first
    depth: int  # columns in a tile
    cache_bytes: int  # the part of the shared cache that gathered rows can count on
    miss_cost: float  # the extra cost of a byte that comes from main memory
    gather_cost: float  # the fixed cost of gathering one row of the dense operand
    row_passes: float  # how often the row engine moves each gathered byte
    placing_cost: float  # to scatter a value into its dense tile, on devices that do so in every product
    packed: bool  # whether tiles are stored without their zeros
    multiply_adds: dict[str, float]  # the tile engine's throughput in the unit of time, by type


# An H100 gathers about 5.5 TB/s from its L2 cache and 3 TB/s from memory. Half of its 50 MB serves each half of the
# chip. The rates are 60% of the peaks, which is about what `mma` reaches; float32 has no tensor cores.
HOPPER = Accelerator(
    heights=(32, 16),
    depth=STRIP,
    cache_bytes=25 << 20,
    miss_cost=1.8,
    gather_cost=16.0,
    row_passes=1.0,
    placing_cost=0.0,
    packed=True,
    multiply_adds={"half": 54.0, "tf32": 27.0, "float32": 3.6, "float64": 3.6},
)

# A 910B moves each gathered row with a transfer of its own, and its vector cores then pass over the row again. A
# 64 x 64 tile, its gathered rows and its sums fit the cube's buffers and, twice over, the unified buffer.
ASCEND = Accelerator(
    heights=(64,),
    depth=2 * STRIP,
    cache_bytes=96 << 20,
    miss_cost=2.5,
    gather_cost=256.0,
    row_passes=1.5,
    placing_cost=0.0,
    packed=False,
    multiply_adds={"half": 25.0, "tf32": 6.0, "float32": 6.0, "float64": 6.0},
)

# Framework operators: the row engine gathers, scales and adds in three passes, all in the accumulation type. These
# figures follow timings of PyTorch on a CPU. A device with matrix units would do well with more tiles.
PORTABLE = Accelerator(
    heights=(64,),
    depth=4 * STRIP,
    cache_bytes=16 << 20,
    miss_cost=1.0,
    gather_cost=1500.0,
    row_passes=4.0,
    placing_cost=280.0,
    packed=False,
    multiply_adds={"float32": 1.3, "float64": 0.65},
)

ACCELERATORS = {"hopper": HOPPER, "ascend": ASCEND, "portable": PORTABLE}

_UNPACK_COST = 4.0  # some ten integer instructions for each cell of a packed tile
PASS_WIDTH = 128  # A wider operand takes several passes, each with the same costs.
_UNHIDDEN = 0.25  # A tile's loads and arithmetic overlap, except for this share of the cheaper of the two.


def accelerator_cost_models(accelerator: Accelerator, width: int, itemsize: int, tf32: bool) -> list[CostModel]:
    """A cost model for each window height, tallest first."""
    if "half" not in accelerator.multiply_adds:
        itemsize, tf32 = max(itemsize, 4), False
    rate = accelerator.multiply_adds[{2: "half", 4: "tf32" if tf32 else "float32", 8: "float64"}[itemsize]]
    span = min(max(width, 16), PASS_WIDTH)
    row_bytes, sum_bytes = span * itemsize, span * max(itemsize, 4)
    gather, cached_rows = accelerator.gather_cost + row_bytes + 4, accelerator.cache_bytes // row_bytes
    write = (1 + accelerator.miss_cost) * row_bytes

    def costs(height: int) -> CostModel:
        loads = gather + height * (6 / STRIP if accelerator.packed else itemsize)
        arithmetic = height * (span / rate + _UNPACK_COST * accelerator.packed)
        return CostModel(
            window_rows=height,
            tile_cols=accelerator.depth,
            row_entry_cost=gather + (accelerator.row_passes - 1) * row_bytes + itemsize,
            segment_cost=write,
            scatter_cost=0.0,
            tile_entry_cost=itemsize + accelerator.placing_cost,
            tile_column_cost=max(loads, arithmetic) + _UNHIDDEN * min(loads, arithmetic),
            group_cost=0.0,
            window_cost=height * write,
            merge_cost=4 * (1 + accelerator.miss_cost) * sum_bytes - write,  # two sums written, and read again
            near_rows=cached_rows,
            far_rows=cached_rows,
            near_miss_cost=accelerator.miss_cost * row_bytes,
            far_miss_cost=0.0,
            block_rows=1024,
            panel_cols=cached_rows,
            panel_saving=accelerator.miss_cost * row_bytes,
            sweep_cols=1,
            task_cost=2e7,  # about one launch
            tasks=32,
        )

    return [costs(height) for height in accelerator.heights]
