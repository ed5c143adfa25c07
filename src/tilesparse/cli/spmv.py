"""`tilesparse spmv`: `run` for a vector."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tilesparse.cli.common import options
from tilesparse.cli.common.dense_product import multiply_and_report
from tilesparse.cli.common.placement import find_placement
from tilesparse.cli.common.sources import NO_READING, Reading, Source


def spmv(
    matrix: options.Matrix,
    vector: Annotated[Path | None, Option(metavar="x.npy", help="Seeded random numbers unless given.")] = None,
    output: Annotated[Path | None, Option(metavar="y.npy", help="Save the checked result.")] = None,
    dtype: options.Rounding = None,
    device: options.Device = "cpu",
    framework: options.Framework = None,
    width: Annotated[int, Option(min=1, max=1, metavar="1", help="A vector's.")] = 1,
    strategy: options.StrategyOption = None,
    tune: options.Tune = False,
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Plan a matrix, multiply a vector, and check the result."""
    source, placement = Source(matrix, reading), find_placement(device, framework)
    multiply_and_report(
        source, placement, vector, output, dtype, width, strategy, tune, is_vector=True, as_json=as_json
    )
