"""`tilesparse prepare`: plan a matrix and save the plan."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tilesparse.cli.common import options, plans
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.display import print_sections
from tilesparse.cli.common.outputs import check_output, output_section
from tilesparse.cli.common.placement import find_placement
from tilesparse.cli.common.sources import NO_READING, Reading, Source
from tilesparse.runtime.progress import step
from tilesparse.storage.plan_file import names_plan_format


def prepare(
    matrix: options.Matrix,
    output: Annotated[Path, Option(metavar="PLAN", help="The plan file to write.")],
    dtype: Annotated[options.Dtype | None, Option(help="The type of the operands to plan for.")] = None,
    device: options.Device = "cpu",
    width: options.Width = None,
    strategy: options.StrategyOption = None,
    tune: options.Tune = False,
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Plan a matrix and save the plan, with the matrix, in one file."""
    placement = find_placement(device, None)
    source = Source(matrix, reading)
    source.check()
    check_output(output, source.path)
    if output.exists() and output.stat().st_size and not names_plan_format(output):
        raise ValueError(f"cannot write {output}: a plan would replace the data in it; choose another name")
    with progress_bars():
        sparse = source.matrix()
        planned = plans.make_plan(
            sparse, width or options.DEFAULT_WIDTH, strategy, tune, dtype and dtype.value, placement.device
        )
        with step(f"Writing {output.name}"):
            planned.save(output)

    sections = plans.matrix_section(source, sparse), plans.plan_section(planned.stats, from_file=False)
    print_sections(*sections, output_section(output), as_json=as_json)
