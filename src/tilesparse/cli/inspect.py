"""`tilesparse inspect`: what a matrix looks like, and what the planner makes of it."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan
from tilesparse.cli.common import options, plans
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.display import Section, figure, print_sections
from tilesparse.cli.common.plot import check_plot, save_plot
from tilesparse.cli.common.sources import NO_READING, Reading, Source


def inspect(
    matrix: options.Matrix,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw the matrix before and after reordering: .png, .pdf, .svg."),
    ] = None,
    width: options.Width = None,
    strategy: options.StrategyOption = None,
    tune: options.Tune = False,
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Show row lengths, the split and the tile density."""
    source = Source(matrix, reading)
    source.check()
    plans.refuse_replanning(source, {"--width": width, "--strategy": strategy, "--tune": tune})
    if plot is not None:
        check_plot(plot, source.path)
    with progress_bars():
        opened = source.open()
        if isinstance(opened, Plan):
            planned = opened
        else:
            planned = plans.make_plan(opened, width or options.DEFAULT_WIDTH, strategy, tune)
        described = plans.matrix_section(source, planned.matrix), _lengths_section(planned.matrix)
        if plot is not None:
            save_plot(plot, planned.matrix, source.name)

    drawn = Section({"plot": plot and str(plot)}, [("plot", str(plot))] if plot else [])
    print_sections(*described, plans.plan_section(planned.stats, from_file=planned is opened), drawn, as_json=as_json)


def _lengths_section(matrix: SparseMatrix) -> Section:
    lengths = np.diff(matrix.csr()[0])
    if len(lengths) == 0:
        return Section({"row_lengths": None}, [])
    spread = {
        "min": int(lengths.min()),
        "median": float(np.median(lengths)),
        "mean": float(lengths.mean()),
        "p99": int(np.percentile(lengths, 99, method="inverted_cdf")),
        "max": int(lengths.max()),
    }
    empty, longest = np.count_nonzero(lengths == 0), int(lengths.argmax())
    label = None if matrix.row_labels is None else str(matrix.row_labels[longest])
    facts = [
        ("row lengths", ", ".join(f"{name} {figure(number)}" for name, number in spread.items())),
        ("empty rows", f"{empty:,}"),
        ("longest row", str(longest) if label is None else f"{longest} ({label})"),
    ]
    fields = {**spread, "empty": empty, "longest_row": longest, "longest_row_label": label}
    return Section({"row_lengths": fields}, facts)
