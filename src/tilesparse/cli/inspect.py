"""`tilesparse inspect`: what a matrix looks like, and what the planner makes of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan
from tilesparse.cli.common import options, plans
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.display import Facts, figure, print_either
from tilesparse.cli.common.outputs import check_output
from tilesparse.cli.common.plot import check_plot, save_plot
from tilesparse.cli.common.reading import with_reading_options
from tilesparse.cli.common.sources import NO_READING, Reading, Source


@dataclass(frozen=True)
class _RowLengths:
    min: int
    median: float
    mean: float
    p99: int
    max: int
    empty: int
    longest_row: int
    longest_row_label: str | None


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
        described, lengths = plans.matrix_report(source, planned.matrix), _row_lengths(planned.matrix)
        if plot is not None:
            save_plot(plot, planned.matrix, source.name)

    report = {
        "matrix": described,
        "row_lengths": lengths,
        "plan": plans.plan_report(planned.stats, from_file=planned is opened),
        "plot": None if plot is None else str(plot),
    }
    facts = plans.matrix_facts(described) + (_length_facts(lengths) if lengths else [])
    facts += plans.plan_facts(planned.stats, from_file=planned is opened)
    print_either(report, [*facts, *([("plot", str(plot))] if plot else [])], as_json=as_json)


def _row_lengths(matrix: SparseMatrix) -> _RowLengths | None:
    lengths = np.diff(matrix.csr()[0])
    if len(lengths) == 0:
        return None
    longest = int(lengths.argmax())
    return _RowLengths(
        min=int(lengths.min()),
        median=float(np.median(lengths)),
        mean=float(lengths.mean()),
        p99=int(np.percentile(lengths, 99, method="inverted_cdf")),
        max=int(lengths.max()),
        empty=int(np.count_nonzero(lengths == 0)),
        longest_row=longest,
        longest_row_label=None if matrix.row_labels is None else str(matrix.row_labels[longest]),
    )


def _length_facts(lengths: _RowLengths) -> Facts:
    spread = ", ".join(f"{name} {figure(getattr(lengths, name))}" for name in ("min", "median", "mean", "p99", "max"))
    label = "" if lengths.longest_row_label is None else f" ({lengths.longest_row_label})"
    longest = f"{lengths.longest_row}{label}"
    return [("row lengths", spread), ("empty rows", f"{lengths.empty:,}"), ("longest row", longest)]
