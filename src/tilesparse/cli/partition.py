"""`tilesparse partition`: cut a matrix into a folder of parts."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from tilesparse import distributed
from tilesparse.cli.common import options, plans
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.display import Section, print_sections, print_table, size
from tilesparse.cli.common.outputs import output_section
from tilesparse.cli.common.sources import NO_READING, Reading, Source
from tilesparse.distributed.partitioning import MAX_PARTS
from tilesparse.storage.atomic import check_folder
from tilesparse.storage.partition_folder import check_replaceable

_LISTED_PARTS = 16


def partition(
    matrix: options.Matrix,
    parts: Annotated[int, Option(min=1, max=MAX_PARTS, metavar="N", help="One for each rank.")],
    output: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Cut a matrix into parts for tilesparse.distributed."""
    source = Source(matrix, reading)
    source.check()
    check_folder(output)
    check_replaceable(output)
    with progress_bars():
        sparse = source.matrix()
        stats = distributed.partition(sparse, parts, output)

    fetched, width = sum(stats.fetched), options.DEFAULT_WIDTH
    facts = [
        ("parts", f"{parts:,}, the busiest with {stats.imbalance - 1:.1%} more than an even share of the work"),
        ("exchange", f"{fetched:,} rows a product, or {size(4 * width * fetched)} at width {width} in float32"),
    ]
    shares = Section({"partition": {"parts": parts, "imbalance": stats.imbalance, **asdict(stats)}}, facts)
    print_sections(plans.matrix_section(source, sparse), shares, output_section(output), as_json=as_json)
    if parts <= _LISTED_PARTS and not as_json:
        rows = zip(range(parts), stats.rows, stats.cols, stats.nnz, stats.fetched, strict=True)
        headers = ["rank", "rows", "columns", "entries", "rows fetched"]
        print_table("Parts", headers, ([f"{count:,}" for count in row] for row in rows))
