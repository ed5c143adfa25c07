"""The tables of `tilesparse bench`."""

from typing import Any

from rich.text import Text

from tilesparse.bench.spmm import BUDGET_PER_ENTRY, BUDGET_PER_LINE, UNIT_WIDTH, Case
from tilesparse.bench.summary import Costliest, Figure
from tilesparse.cli.bench_device_tables import show_device, show_traffic
from tilesparse.cli.bench_race_tables import show_races
from tilesparse.cli.bench_scale_tables import show_partitions, show_scaling
from tilesparse.cli.display import duration, figure, print_facts, print_table, size


def show(report: dict[str, Any]) -> None:
    """Print the conditions of a benchmark, then its tables."""
    host, settings = report["host"], report["settings"]
    facts = [
        ("host", f"{host['cpu']}, {host['isa']}, threads: {report['threads']}"),
        ("plans", f"{settings.strategy}, {'tuned' if settings.tune else 'not tuned'}, {settings.dtype}"),
    ]
    if report.get("peers"):
        facts.append(("peers", ", ".join(f"{name} {version}" for name, version in report["peers"].items())))
        facts += [("absent", f"{name}: {reason}") for name, reason in report["absent"].items()]
    print_facts(facts)
    products = _show_spmm if "peers" in report else show_device
    tables = {"spmm": products, "plan": _show_plan, "start": _show_start, "traffic": show_traffic}
    tables |= {"partition": show_partitions, "distributed": show_scaling}
    tables.get(report["op"], show_races)(report)


def _show_spmm(report: dict[str, Any]) -> None:
    for name, suite in report["suites"].items():
        _show_peers(name, suite["cases"], list(report["peers"]))
        _show_ours(name, suite["cases"])
        _show_planning(name, suite["cases"])
        _show_summary(name, suite["summary"])
        _show_costliest(suite["costliest"])


def _show_peers(suite: str, cases: list[Case], peers: list[str]) -> None:
    def row(case: Case) -> list[str]:
        times = [figure(1e3 * case.peers[peer]) if peer in case.peers else "-" for peer in peers]
        return [case.matrix, str(case.width), f"{case.nnz:,}", *times, case.fastest_peer]

    print_table(f"{suite}: peers, in ms", ["matrix", "width", "entries", *peers, "fastest"], map(row, cases))
    for case in cases:
        for peer, reason in case.peers_dropped.items():
            print_facts([("left out", f"{peer} on {case.matrix}, width {case.width}: {reason}")])


def _show_ours(suite: str, cases: list[Case]) -> None:
    def row(case: Case) -> list[str | Text]:
        timed = [(ours.planned, ours.planned_ratio) for ours in case.ours.values()]
        timed += [(ours.unplanned, ours.unplanned_ratio) for ours in case.ours.values()]
        timed += [(forced.seconds, forced.ratio) for forced in case.forced.values()]
        cells = [Text.assemble(figure(1e3 * seconds), "  ", _ratio(ratio)) for seconds, ratio in timed]
        return [case.matrix, str(case.width), *cells, f"{case.floor.distance:.1f}x"]

    headers = [f"{kind}\n{framework}" for kind in ("planned", "unplanned") for framework in cases[0].ours]
    headers += [f"{strategy},\nover planned" for strategy in cases[0].forced]
    title = f"{suite}: tilesparse, in ms, and the fastest peer's time over it"
    print_table(title, ["matrix", "width", *headers, "over\nfloor"], map(row, cases))


def _show_planning(suite: str, cases: list[Case]) -> None:
    def row(case: Case) -> list[str]:
        cost = case.planning
        counts = (cost.break_even_peer, cost.break_even_unplanned)
        return [
            case.matrix,
            str(case.width),
            _choice(cost.strategy, cost.reordered),
            f"{cost.tile_share:.0%}",
            duration(cost.seconds),
            f"{cost.scipy_products:.1f}",
            *("never" if count is None else f"{count:,}" for count in counts),
            f"{cost.bytes_per_entry:.1f}",
            f"{cost.share_of_budget:.0%}",
        ]

    headers = ["matrix", "width", "plan", "in\ntiles", "planning", f"SciPy\nat {UNIT_WIDTH}"]
    headers += ["even with\npeer", "even with\nunplanned", "bytes an\nentry", "of\nbudget"]
    budget = f"{BUDGET_PER_ENTRY} bytes an entry and {BUDGET_PER_LINE} a row and column"
    print_table(f"{suite}: planning, products to break even, and size against {budget}", headers, map(row, cases))


def _show_summary(suite: str, summary: dict[str, Figure]) -> None:
    rows: list[list[str | Text]] = [
        [
            name,
            _ratio(each.geometric_mean),
            f"{each.losses} of {each.cases}",
            _ratio(each.worst),
            each.worst_case,
        ]
        for name, each in summary.items()
    ]
    print_table(f"{suite}: summary", ["comparison", "geometric\nmean", "losses", "worst", "worst case"], rows)


def _show_costliest(worst: Costliest) -> None:
    print_facts(
        [
            ("longest planning", f"{worst.scipy_products:.1f} of SciPy's products ({worst.slowest_case})"),
            ("largest plan", f"{worst.share_of_budget:.0%} of its budget ({worst.largest_case})"),
        ]
    )


def _show_plan(report: dict[str, Any]) -> None:
    costs = [
        [
            cost.matrix,
            str(cost.width),
            f"{cost.nnz:,}",
            _choice(cost.strategy, cost.reordered),
            duration(cost.seconds),
            figure(1e9 * cost.seconds / cost.nnz),
            f"{cost.planning_peak_bytes / cost.nnz:.1f}",
            f"{cost.plan_bytes / cost.nnz:.1f}",
            size(cost.process_peak_bytes),
        ]
        for cost in report["costs"]
    ]
    headers = ["matrix", "width", "entries", "plan", "planning", "ns an\nentry"]
    headers += ["peak bytes\nan entry", "plan bytes\nan entry", "process\npeak"]
    print_table("Planning; the process also loads or generates, and multiplies", headers, costs)
    if report["growth"]:
        growths = [
            [
                f"{each.small} to {each.large}",
                str(each.width),
                *(f"{factor:.2f}x" for factor in (each.entries, each.time_per_entry, each.memory_per_entry)),
            ]
            for each in report["growth"]
        ]
        headers = ["matrices", "width", "entries", "time\nan entry", "peak memory\nan entry"]
        print_table("Growth; 1x an entry is linear", headers, growths)


def _show_start(report: dict[str, Any]) -> None:
    starts = [
        [
            each.matrix,
            str(each.width),
            f"{each.nnz:,}",
            duration(each.cold_seconds),
            duration(each.warm_seconds),
        ]
        for each in report["starts"]
    ]
    headers = ["matrix", "width", "entries", "cold cache", "warm cache"]
    print_table("From launch to a checked result", headers, starts)
    tiny = [
        [
            each.framework,
            str(each.width),
            str(each.nnz),
            *map(duration, (each.planned_seconds, each.unplanned_seconds)),
        ]
        for each in report["tiny"]
    ]
    print_table("A tiny product", ["operand", "width", "entries", "planned", "unplanned"], tiny)


def _choice(strategy: str, reordered: bool) -> str:
    return f"{strategy}, reordered" if reordered else strategy


def _ratio(ratio: float) -> Text:
    return Text(f"{ratio:.2f}x", "bold red" if ratio < 1 else "")
