"""`tilesparse convert`: from one file format to another."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from tilesparse.cli.common import options, plans
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.display import print_sections
from tilesparse.cli.common.outputs import check_output, output_section
from tilesparse.cli.common.sources import NO_READING, Reading, Source
from tilesparse.io import save
from tilesparse.io.formats import SUFFIXES


def convert(
    matrix: Annotated[str, Argument(metavar="SOURCE", help=options.MATRIX_HELP)],
    target: Annotated[Path, Argument(metavar="TARGET", help=f"The file to write: {', '.join(SUFFIXES)}.")],
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Write a matrix in the format that TARGET's suffix names."""
    source = Source(matrix, reading)
    source.check()
    check_output(target, source.path, suffixes=SUFFIXES)
    with progress_bars():
        sparse = source.matrix()
        save(target, sparse)
    print_sections(plans.matrix_section(source, sparse), output_section(target), as_json=as_json)
