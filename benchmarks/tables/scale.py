"""The tables of `--op partition` and `--op distributed`."""

from benchmarks.races.distributed import Scaling
from benchmarks.races.partition import Quality
from tilesparse.cli.common.display import duration, print_table, size


def show_partitions(cases: list[Quality]) -> None:
    """Balance, traffic and cost."""

    def over(ours: int, other: int | None) -> str:
        return f"{ours / other:.3f}x" if other else "-"

    rows = (
        [
            case.matrix,
            str(case.width),
            f"{case.parts:,}",
            *(f"{imbalance - 1:.1%}" for imbalance in (case.imbalance, case.entry_imbalance)),
            size(case.exchanged_bytes),
            *(over(case.exchanged_bytes, other) for other in (case.planted_bytes, case.given_order_bytes)),
            duration(case.seconds),
            *(f"{nbytes / case.nnz:.1f}" for nbytes in (case.peak_bytes, case.file_bytes)),
        ]
        for case in cases
    )
    headers = ["matrix", "width", "parts", "work over\neven", "entries\nover even", "exchanged\na product"]
    headers += ["over\nplanted", "over the\ngiven order", "time", "peak bytes\nan entry", "file bytes\nan entry"]
    print_table("Partitions", headers, rows)


def show_scaling(cases: list[Scaling]) -> None:
    """The ranks' time against one process's."""
    rows = (
        [
            case.matrix,
            str(case.width),
            f"{case.ranks} x {case.threads_per_rank}",
            duration(case.seconds),
            f"{duration(case.one_process)}  {case.efficiency:.0%}",
            f"{duration(case.one_process_relabelled)}  {case.efficiency_relabelled:.0%}",
            size(case.exchanged_bytes),
            duration(case.load_seconds),
            size(case.rank_peak_bytes),
        ]
        for case in cases
    )
    headers = ["matrix", "width", "ranks x\nthreads", "a product", "one process", "one process,\nrelabelled"]
    headers += ["exchanged", "loading", "a rank's\npeak"]
    print_table("Ranks, and one process's time over theirs", headers, rows)
