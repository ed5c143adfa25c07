"""The options of `tilesparse bench`, and their checks."""

import os
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from tilesparse import set_num_threads
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.bench.suites import QUICK, QUICK_GRIDS, Suites, gather_suites
from tilesparse.cli.common import options
from tilesparse.cli.common.bars import progress_bars
from tilesparse.cli.common.placement import find_placement
from tilesparse.cli.common.sources import NO_READING, Reading, Source
from tilesparse.cli.harness.operands import require_torch
from tilesparse.ops.executor import forced_backend
from tilesparse.runtime.launch import MAX_THREADS


class Op(StrEnum):
    spmm = "spmm"
    spmv = "spmv"
    spgemm = "spgemm"


Matrices = Annotated[
    list[str] | None,
    Argument(metavar="MATRIX", help="Matrix files, folders of them, saved plans, or gen:NAME[@SCALE]."),
]
Widths = Annotated[
    list[int] | None, Option(min=1, max=options.MAX_WIDTH, metavar="N", help="Repeatable; 32 and 128 for --op spmm.")
]
Dtype = Annotated[options.Dtype, Option(help="The type of values and operands.")]
Seconds = Annotated[float, Option(metavar="S", help="Add rounds to each case until it has taken this long.")]
Threads = Annotated[int | None, Option(min=1, max=MAX_THREADS, metavar="N", help="Threads for every contender.")]


def bench(
    matrices: Matrices = None,
    op: Annotated[Op, Option(help="Multiply by a dense matrix, by a vector, or by the matrix itself.")] = Op.spmm,
    width: Widths = None,
    dtype: Dtype = options.Dtype.float32,
    device: options.Device = "cpu",
    strategy: options.StrategyOption = None,
    tune: options.Tune = False,
    seconds: Seconds = Settings.seconds,
    threads: Threads = None,
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Time a product against the other libraries that are installed.

    Without MATRIX, generated matrices are timed. For other operators, named suites, forced plans and further
    figures, run `python -m benchmarks` in a checkout.
    """
    from tilesparse.cli.bench import reports  # Here, so that the other commands start without it.

    settings = set_up(op, width, dtype, device, strategy, tune, seconds, threads)
    if dtype == options.Dtype.bfloat16:
        require_torch("--dtype bfloat16")
    suites = suites_of(matrices, reading) or (QUICK if op == Op.spmm else QUICK_GRIDS)
    with progress_bars(animated=False):
        report = reports.report_products(op, suites, settings)
    reports.print_report(op, settings, report, as_json=as_json)


def set_up(
    op: str,
    widths: Sequence[int] | None,
    dtype: options.Dtype,
    device: str,
    strategy: options.Strategy | None,
    tune: bool,
    seconds: float,
    threads: int | None,
) -> Settings:
    """Check the options, and set this process's threads and huge pages."""
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # PyTorch reads this once, before its first allocation.
    placement = find_placement(device, None if device == "cpu" and forced_backend() in (None, "cpu") else "torch")
    if not 0 <= seconds < float("inf"):
        raise ValueError(f"--seconds must be a finite number from 0 up, got {seconds}")
    if op == Op.spgemm and (widths or strategy or tune):
        raise ValueError("--width, --strategy and --tune are for plans, and --op spgemm takes none")
    if op == Op.spmv and set(widths or ()) - {1}:
        raise ValueError("--width must be 1 for --op spmv")
    if op in (Op.spmv, Op.spgemm):
        require_full_precision(op, dtype)
    if threads is not None:
        set_num_threads(threads)
    default_widths = {"spmm": Settings.widths, "spmv": [1]}.get(op, [options.DEFAULT_WIDTH])
    return Settings(
        widths=tuple(dict.fromkeys(widths or default_widths)),
        dtype=dtype.value,
        strategy=(strategy or options.Strategy.auto).value,
        tune=tune,
        device=placement.device,
        backend=placement.backend,
        seconds=seconds,
    )


def require_full_precision(op: str, dtype: str) -> None:
    if dtype not in ("float32", "float64"):
        raise ValueError(f"--op {op} is for float32 and float64, which all its peers have, not for {dtype}")


def suites_of(matrices: Sequence[str] | None, reading: Reading) -> Suites:
    """The MATRIX arguments, checked and grouped."""
    if reading and not matrices:
        raise ValueError("options for reading, such as --symmetric, are for matrix files, and none is given")
    return gather_suites([Source(text, reading) for text in matrices or ()])
