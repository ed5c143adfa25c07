"""The options of `python -m benchmarks`, and their checks."""

from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

from typer import Option, Typer

from benchmarks import reports
from benchmarks.races.message_cases import DEFAULT_WIDTHS
from benchmarks.settings import Settings
from benchmarks.suites import named_suite
from tilesparse import get_num_threads
from tilesparse.cli.bench import command as bench
from tilesparse.cli.bench.reports import print_report
from tilesparse.cli.common import options
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.failures import run_and_exit
from tilesparse.cli.common.reading import with_reading_options
from tilesparse.cli.common.sources import NO_READING, Reading
from tilesparse.cli.harness.operands import require_torch
from tilesparse.distributed.partitioning import MAX_PARTS

app = Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


class Op(StrEnum):
    spmm = "spmm"
    spmv = "spmv"
    spgemm = "spgemm"
    graph_conv = "graph_conv"
    aggregate = "aggregate"
    sddmm = "sddmm"
    edge_softmax = "edge_softmax"
    attention = "attention"
    structure = "structure"
    everyday = "everyday"
    wrap = "wrap"
    fits = "fits"
    top_k = "top_k"
    train = "train"
    layers = "layers"
    pyg = "pyg"
    scatter = "scatter"
    extensions = "extensions"
    cut = "partition"  # `partition` would hide the method of `str`.
    distributed = "distributed"
    plan = "plan"
    start = "start"
    traffic = "traffic"


class Suite(StrEnum):
    large = "large"
    controls = "controls"
    grids = "grids"


class Values(StrEnum):
    random = "random"
    pattern = "pattern"
    gcn = "gcn"


class Against(StrEnum):
    auto = "auto"
    hybrid = "hybrid"
    rows = "rows"
    tiles = "tiles"
    amb = "amb"
    unordered = "unordered"
    tuned = "tuned"
    repeated = "repeated"


@app.command()
@with_reading_options
def benchmarks(
    matrices: bench.Matrices = None,
    op: Annotated[
        Op,
        Option(help="An operator against its peers, ranks, planning, start-up, or the bytes that an H100 would move."),
    ] = Op.spmm,
    suite: Annotated[list[Suite] | None, Option(help="Add a suite of generated matrices. Repeatable.")] = None,
    width: bench.Widths = None,
    dtype: bench.Dtype = options.Dtype.float32,
    values: Annotated[Values, Option(help="For --op spmm: random, absent, or as in GCN.")] = Values.random,
    device: options.Device = "cpu",
    strategy: options.StrategyOption = None,
    tune: options.Tune = False,
    against: Annotated[
        list[Against] | None, Option(help="Also time this kind of plan, or the much repeated matrix. Repeatable.")
    ] = None,
    parts: Annotated[
        int | None,
        Option(min=1, max=MAX_PARTS, metavar="N", help="8 for --op partition, and 2 ranks for --op distributed."),
    ] = None,
    seconds: bench.Seconds = Settings.seconds,
    threads: bench.Threads = None,
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Measure tilesparse against the peers that are installed. Without MATRIX or --suite, a short run."""
    unplanned = Op.structure, Op.everyday, Op.fits, Op.top_k, Op.train, Op.layers, Op.pyg, Op.extensions
    if op in unplanned and (width or strategy or tune):
        raise ValueError(f"--width, --strategy and --tune are for plans, and --op {op} takes none")
    if op == Op.cut and (strategy or tune):
        raise ValueError("--strategy and --tune are for plans, and --op partition makes none")
    if parts and op not in (Op.cut, Op.distributed):
        raise ValueError(f"--parts is for --op partition and --op distributed, not --op {op}")
    if not width and op in DEFAULT_WIDTHS:
        width = [DEFAULT_WIDTHS[op]]
    if not width and op == Op.wrap:
        width = [1, 32]
    settings = Settings(
        **asdict(bench.set_up(op, width, dtype, device, strategy, tune, seconds, threads)),
        values=values.value,
        against=tuple(dict.fromkeys(each.value for each in against or ())),
        parts=parts or (2 if op == Op.distributed else Settings.parts),
    )
    _check(op, settings)
    suites = bench.suites_of(matrices, reading)
    for name in suite or ():
        suites |= named_suite(name.value, op, settings)

    with progress_bars(animated=False):
        report = reports.BENCHMARKS[op](suites, settings)
    print_report(op, settings, report, as_json=as_json)


def _check(op: Op, settings: Settings) -> None:
    """Refuse settings that `op` cannot measure, before any matrix is read."""
    if settings.against and op != Op.spmm:
        raise ValueError(f"--against is for --op spmm, not --op {op}")
    if settings.values != Values.random and (op, settings.backend) != (Op.spmm, "cpu"):
        raise ValueError("--values is for --op spmm on the cpu back end")
    if not settings.on_host and (settings.against or op not in (Op.spmm, Op.spmv, Op.spgemm)):
        asked = "--against" if settings.against else f"--op {op}"
        raise ValueError(f"{asked} is for the cpu back end, not for {settings.backend} on {settings.device}")
    if op == Op.traffic and settings.tune:
        raise ValueError("--tune needs a device to time, and --op traffic uses none")
    if op == Op.traffic and settings.strategy == "amb":
        raise ValueError("--op traffic counts the two engines' bytes, and --strategy amb uses neither")
    if op == Op.distributed and settings.parts > max(2, get_num_threads()):
        raise ValueError(
            f"--op distributed needs a thread for each rank: give --threads {settings.parts} or fewer --parts"
        )
    if op in (Op.train, Op.layers, Op.start, Op.pyg, Op.scatter, Op.extensions) and settings.dtype != "float32":
        raise ValueError(f"--op {op} is for float32, not for {settings.dtype}")
    if op in (*DEFAULT_WIDTHS, Op.graph_conv, Op.structure, Op.everyday, Op.wrap, Op.fits, Op.top_k):
        bench.require_full_precision(op, settings.dtype)
    if op in (*DEFAULT_WIDTHS, Op.graph_conv, Op.train, Op.layers, Op.pyg, Op.scatter, Op.extensions, Op.distributed):
        require_torch(f"--op {op}")
    if settings.dtype == "bfloat16" and op != Op.traffic:
        require_torch("--dtype bfloat16")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one benchmark and exit."""
    run_and_exit(app, "python -m benchmarks", arguments)
