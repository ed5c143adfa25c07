"""`tilesparse bench`: speed against the peers, the cost of planning, and the cost of starting."""

import os
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from tilesparse.api.settings import get_num_threads, set_num_threads
from tilesparse.bench.message_cases import DEFAULT_WIDTHS
from tilesparse.bench.settings import Settings
from tilesparse.cli import options
from tilesparse.cli.bars import progress_bars
from tilesparse.cli.display import print_json
from tilesparse.cli.placement import find_placement
from tilesparse.cli.reading import with_reading_options
from tilesparse.distributed.partitioning import MAX_PARTS
from tilesparse.harness.operands import require_torch
from tilesparse.harness.sources import NO_READING, Reading, Source
from tilesparse.ops.executor import forced_backend
from tilesparse.runtime.launch import MAX_THREADS


class Op(StrEnum):
    spmm = "spmm"
    spmv = "spmv"
    spgemm = "spgemm"
    aggregate = "aggregate"
    sddmm = "sddmm"
    edge_softmax = "edge_softmax"
    attention = "attention"
    structure = "structure"
    train = "train"
    cut = "partition"  # A string has a method of that name.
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


@with_reading_options
def bench(
    matrices: Annotated[
        list[str] | None,
        Argument(metavar="MATRIX", help="Matrix files, folders of them, saved plans, or gen:NAME[@SCALE]."),
    ] = None,
    op: Annotated[
        Op,
        Option(help="An operator against its peers, ranks, planning, start-up, or the bytes that an H100 would move."),
    ] = Op.spmm,
    suite: Annotated[list[Suite] | None, Option(help="Add a suite of generated matrices. Repeatable.")] = None,
    width: Annotated[
        list[int] | None,
        Option(min=1, max=options.MAX_WIDTH, metavar="N", help="Repeatable; each --op has its own default."),
    ] = None,
    dtype: Annotated[options.Dtype, Option(help="The type of values and operands.")] = options.Dtype.float32,
    values: Annotated[Values, Option(help="For --op spmm: random, absent, or as in GCN.")] = Values.random,
    device: options.Device = "cpu",
    strategy: options.StrategyOption = None,
    tune: options.Tune = False,
    against: Annotated[
        list[Against] | None, Option(help="Also time a plan of this strategy, unordered, or tuned. Repeatable.")
    ] = None,
    parts: Annotated[
        int | None,
        Option(min=1, max=MAX_PARTS, metavar="N", help="8 for --op partition, and 2 ranks for --op distributed."),
    ] = None,
    seconds: Annotated[
        float, Option(metavar="S", help="Add rounds to each case until it has taken this long.")
    ] = Settings.seconds,
    threads: Annotated[
        int | None, Option(min=1, max=MAX_THREADS, metavar="N", help="Threads for every contender.")
    ] = None,
    reading: Reading = NO_READING,
    as_json: options.Json = False,
) -> None:
    """Measure speed against the peers that are installed. Without MATRIX or --suite, a short run."""
    from tilesparse.bench import reports
    from tilesparse.cli import bench_tables

    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # PyTorch reads this once, before its first allocation.
    placement = find_placement(device, None if device == "cpu" and forced_backend() in (None, "cpu") else "torch")
    if against and op != Op.spmm:
        raise ValueError(f"--against is for --op spmm, not --op {op}")
    if values != Values.random and (op, placement.backend) != (Op.spmm, "cpu"):
        raise ValueError("--values is for --op spmm on the cpu back end")
    if placement.backend != "cpu" and (against or op not in (Op.spmm, Op.spmv, Op.spgemm)):
        asked = "--against" if against else f"--op {op}"
        raise ValueError(f"{asked} is for the cpu back end, not for {placement.backend} on {placement.device}")
    if tune and op == Op.traffic:
        raise ValueError("--tune needs a device to time, and --op traffic uses none")
    if reading and not matrices:
        raise ValueError("options for reading, such as --symmetric, are for matrix files, and none is given")
    if not 0 <= seconds < float("inf"):
        raise ValueError(f"--seconds must be a finite number from 0 up, got {seconds}")
    if dtype == options.Dtype.bfloat16 and op != Op.traffic:
        require_torch("--dtype bfloat16")
    if op in (Op.structure, Op.spgemm, Op.train) and (width or strategy or tune):
        raise ValueError(f"--width, --strategy and --tune are for plans, and --op {op} takes none")
    if parts and op not in (Op.cut, Op.distributed):
        raise ValueError(f"--parts is for --op partition and --op distributed, not --op {op}")
    if op == Op.cut and (strategy or tune):
        raise ValueError("--strategy and --tune are for plans, and --op partition makes none")
    if op == Op.distributed and (parts or 2) > max(2, threads or get_num_threads()):
        raise ValueError(f"--op distributed needs a thread for each rank: give --threads {parts} or fewer --parts")
    if op == Op.spmv and set(width or ()) - {1}:
        raise ValueError("--width must be 1 for --op spmv")
    if op == Op.traffic and strategy == options.Strategy.amb:
        raise ValueError("--op traffic counts the two engines' bytes, and --strategy amb uses neither")
    if op == Op.train and dtype != options.Dtype.float32:
        raise ValueError(f"--op train is for float32, not for {dtype}")
    if op in (*DEFAULT_WIDTHS, Op.train, Op.distributed):
        require_torch(f"--op {op}")
    if op in (*DEFAULT_WIDTHS, Op.structure, Op.spmv, Op.spgemm) and dtype not in (
        options.Dtype.float32,
        options.Dtype.float64,
    ):
        raise ValueError(f"--op {op} is for float32 and float64, which all its peers have, not for {dtype}")
    default_width = 1 if op == Op.spmv else DEFAULT_WIDTHS.get(op, options.DEFAULT_WIDTH)
    if threads is not None:
        set_num_threads(threads)
    settings = Settings(
        widths=tuple(dict.fromkeys(width or (Settings.widths if op == Op.spmm else [default_width]))),
        dtype=dtype.value,
        values=values.value,
        strategy=(strategy or options.Strategy.auto).value,
        tune=tune,
        against=tuple(dict.fromkeys(each.value for each in against or ())),
        device=placement.device,
        backend=placement.backend,
        parts=parts or (2 if op == Op.distributed else Settings.parts),
        seconds=seconds,
    )
    sources = [Source(text, reading) for text in matrices or ()]

    with progress_bars(animated=False):
        report = reports.measure(op.value, sources, [each.value for each in suite or ()], settings)
    if as_json:
        print_json(report)
    else:
        bench_tables.show(report)
