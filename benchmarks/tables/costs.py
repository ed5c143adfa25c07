"""The tables of `--op plan`, `--op start` and `--op traffic`."""

from benchmarks.races.planning import Cost, Growth
from benchmarks.races.start import Start, Tiny
from benchmarks.races.traffic import Traffic
from tilesparse.cli.bench.tables import plan_label
from tilesparse.cli.common.display import duration, figure, print_table, size


def show_planning(costs: list[Cost], growths: list[Growth]) -> None:
    """Time and memory for each entry, and how they grow with the matrix."""
    rows = [
        [
            cost.matrix,
            str(cost.width),
            f"{cost.nnz:,}",
            plan_label(cost.strategy, cost.reordered),
            duration(cost.seconds),
            figure(1e9 * cost.seconds / cost.nnz),
            f"{cost.planning_peak_bytes / cost.nnz:.1f}",
            f"{cost.plan_bytes / cost.nnz:.1f}",
            size(cost.process_peak_bytes),
        ]
        for cost in costs
    ]
    headers = ["matrix", "width", "entries", "plan", "planning", "ns an\nentry"]
    headers += ["peak bytes\nan entry", "plan bytes\nan entry", "process\npeak"]
    print_table("Planning; the process also loads or generates, and multiplies", headers, rows)
    if growths:
        rows = [
            [
                f"{each.small} to {each.large}",
                str(each.width),
                *(f"{factor:.2f}x" for factor in (each.entries, each.time_per_entry, each.memory_per_entry)),
            ]
            for each in growths
        ]
        headers = ["matrices", "width", "entries", "time\nan entry", "peak memory\nan entry"]
        print_table("Growth; 1x an entry is linear", headers, rows)


def show_start(starts: list[Start], tiny: list[Tiny]) -> None:
    """The times of whole programs, and of one call."""
    rows = [
        [
            each.matrix,
            each.program,
            *map(duration, (each.cold_seconds, each.warm_seconds, each.peer_seconds)),
            f"{each.cold_seconds / each.peer_seconds:.2f}x {each.peer}",
        ]
        for each in starts
    ]
    print_table(
        "From launch to exit", ["matrix", "program", "cold cache", "warm cache", "peer", "cold over peer"], rows
    )
    rows = [
        [
            each.framework,
            *map(duration, (each.planned_seconds, each.unplanned_seconds)),
            "; ".join(f"{name} {duration(seconds)}" for name, seconds in each.peer_seconds.items()),
        ]
        for each in tiny
    ]
    print_table("A tiny product", ["operand", "planned", "unplanned", "peers"], rows)


def show_traffic(cases: list[Traffic]) -> None:
    """Counted bytes, as multiples of the floor."""

    def row(case: Traffic) -> list[str]:
        moved = case.unplanned.requested, case.planned.requested, case.unplanned.memory, case.planned.memory
        multiples = (f"{each / case.floor:.1f}x" for each in moved)
        return [case.matrix, str(case.width), f"{case.tile_share:.0%}", size(case.floor), *multiples]

    headers = ["matrix", "width", "in\ntiles", "floor"]
    headers += [f"{where},\n{kind}" for where in ("from L2", "memory") for kind in ("unplanned", "planned")]
    print_table("Bytes that an H100 would move: counted, not measured", headers, map(row, cases))
