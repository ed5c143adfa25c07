"""`tilesparse run`: load, plan, multiply, check and report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tilesparse.cli.common import options
from tilesparse.cli.common.dense_product import multiply_and_report
from tilesparse.cli.common.placement import find_placement
from tilesparse.cli.common.sources import NO_READING, Reading, Source

# Small enough for a second's work, and clustered enough to use both engines.
DEFAULT_MATRIX = "gen:reddit@0.02"


def run(
    matrix: Annotated[str, Argument(metavar="MATRIX", help=options.MATRIX_HELP)] = DEFAULT_MATRIX,
    features: Annotated[
        Path | None, Option(metavar="X.npy", help="The dense operand; seeded random numbers unless given.")
    ] = None,
    output: Annotated[Path | None, Option(metavar="Y.npy", help="Save the checked result.")] = None,
    dtype: options.Rounding = None,
    device: options.Device = "cpu",
    framework: options.Framework = None,
    width: options.Width = None,
    strategy: options.StrategyOption = None,
    tune: options.Tune = False,
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Plan a matrix, multiply it, and check the result."""
    source, placement = Source(matrix, reading), find_placement(device, framework)
    multiply_and_report(
        source, placement, features, output, dtype, width, strategy, tune, is_vector=False, as_json=as_json
    )
