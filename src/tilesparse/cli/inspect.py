"""`tilesparse inspect`: what a matrix looks like, and what the planner makes of it."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan
from tilesparse.cli.common import options, plans
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.display import figure, print_facts, print_json
from tilesparse.cli.common.outputs import check_output
from tilesparse.cli.common.plot import check_plot, save_plot
from tilesparse.cli.common.reading import with_reading_options
from tilesparse.cli.common.sources import NO_READING, Reading, Source


@with_reading_options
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
        check_output(plot, source.path)
        check_plot(plot)
    with progress_bars():
        opened = source.open()
        if isinstance(opened, Plan):
            planned = opened
        else:
            planned = plans.make_plan(opened, width or options.DEFAULT_WIDTH, strategy, tune)
        report: dict[str, Any] = {
            "matrix": plans.matrix_report(source, planned.matrix),
            "row_lengths": _row_lengths(planned.matrix),
            "plan": plans.plan_report(planned, saved=planned is opened),
            "plot": None if plot is None else str(plot),
        }
        if plot is not None:
            save_plot(plot, planned.matrix, source.name)

    if as_json:
        print_json(report)
    else:
        print_facts(_facts(report))


def _row_lengths(matrix: SparseMatrix) -> dict[str, Any] | None:
    lengths = np.diff(matrix.csr()[0])
    if len(lengths) == 0:
        return None
    longest = int(lengths.argmax())
    return {
        "min": lengths.min(),
        "median": np.median(lengths),
        "mean": lengths.mean(),
        "p99": np.percentile(lengths, 99, method="inverted_cdf"),
        "max": lengths.max(),
        "empty": np.count_nonzero(lengths == 0),
        "longest_row": longest,
        "longest_row_label": None if matrix.row_labels is None else str(matrix.row_labels[longest]),
    }


def _facts(report: dict[str, Any]) -> list[tuple[str, str]]:
    facts = plans.matrix_facts(report["matrix"])
    if lengths := report["row_lengths"]:
        spread = ", ".join(f"{key} {figure(lengths[key])}" for key in ("min", "median", "mean", "p99", "max"))
        label = lengths["longest_row_label"]
        facts += [
            ("row lengths", spread),
            ("empty rows", f"{lengths['empty']:,}"),
            ("longest row", f"{lengths['longest_row']}" + ("" if label is None else f" ({label})")),
        ]
    return [
        *facts,
        *plans.plan_facts(report["plan"]),
        *([("plot", report["plot"])] if report["plot"] else []),
    ]
