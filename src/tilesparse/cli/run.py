"""`tilesparse run`: load, plan, multiply, check and report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tilesparse.cli import options
from tilesparse.cli.dense_product import Job, do_job, facts
from tilesparse.cli.display import print_facts, print_json
from tilesparse.cli.placement import find_placement
from tilesparse.harness.sources import Source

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
    one_based: options.OneBased = False,
    symmetric: options.Symmetric = False,
    relabel: options.Relabel = False,
    as_json: options.Json = False,
) -> None:
    """Plan a matrix, multiply it, and check the result."""
    source = Source(matrix, one_based, symmetric, relabel)
    report = do_job(Job(source, find_placement(device, framework), features, output, dtype, width, strategy, tune))
    if as_json:
        print_json(report)
    else:
        print_facts(facts(report))
