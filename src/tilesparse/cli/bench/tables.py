"""The tables of `tilesparse bench`."""

from collections.abc import Iterable, Mapping, Sequence

from rich.text import Text

from tilesparse.cli.bench import races, spmm_device, spmm_summary
from tilesparse.cli.bench.races import Race
from tilesparse.cli.bench.spmm import BUDGET_PER_ENTRY, BUDGET_PER_LINE, UNIT_WIDTH, Case
from tilesparse.cli.bench.spmm_device import DeviceCase
from tilesparse.cli.common.display import duration, figure, print_facts, print_table, size


def show_spmm(suites: Mapping[str, list[Case]], peers: list[str]) -> None:
    """For each suite on the CPU: the peers' times, ours, the cost of planning, and a summary."""
    for name, cases in suites.items():
        _show_peers(name, cases, peers)
        _show_ours(name, cases)
        _show_planning(name, cases)
        _show_summary(name, cases)


def _show_peers(suite: str, cases: list[Case], peers: list[str]) -> None:
    def row(case: Case) -> list[str]:
        times = [figure(1e3 * case.peers[peer]) if peer in case.peers else "-" for peer in peers]
        return [case.matrix, str(case.width), f"{case.nnz:,}", *times, case.fastest_peer]

    print_table(f"{suite}: peers, in ms", ["matrix", "width", "entries", *peers, "fastest"], map(row, cases))
    _show_dropped(cases)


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
            plan_label(cost.strategy, cost.reordered),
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


def _show_summary(suite: str, cases: list[Case]) -> None:
    rows: list[list[str | Text]] = [
        [name, _ratio(each.geometric_mean), f"{each.losses} of {each.cases}", _ratio(each.worst), each.worst_case]
        for name, each in spmm_summary.summarise(cases).items()
    ]
    print_table(f"{suite}: summary", ["comparison", "geometric\nmean", "losses", "worst", "worst case"], rows)
    worst = spmm_summary.costliest(cases)
    print_facts(
        [
            ("longest planning", f"{worst.scipy_products:.1f} of SciPy's products ({worst.slowest_case})"),
            ("largest plan", f"{worst.share_of_budget:.0%} of its budget ({worst.largest_case})"),
        ]
    )


def show_device(backend: str, suites: Mapping[str, list[DeviceCase]]) -> None:
    """SpMM's times against the peers of a device."""

    def row(case: DeviceCase) -> list[str]:
        timed = (case.planned, case.planned_ratio), (case.unplanned, case.unplanned_ratio)
        return [
            case.matrix,
            str(case.width),
            _fastest(case.peers),
            *(f"{figure(1e3 * seconds)}  {ratio:.2f}x" for seconds, ratio in timed),
            size(case.peak_bytes),
            f"{case.tile_share:.0%}",
            duration(case.planning_seconds),
        ]

    print_facts([("back end", backend)])
    headers = ["matrix", "width", "fastest peer", "planned", "unplanned", "peak\nmemory", "in\ntiles", "planning"]
    for name, cases in suites.items():
        print_table(f"{name}: in ms, and the fastest peer's time over ours", headers, map(row, cases))
        print_facts(
            [(f"{kind}, geometric mean", f"{ratio:.2f}x") for kind, ratio in spmm_device.summarise(cases).items()]
        )
        _show_dropped(cases)


def show_races(suites: Mapping[str, list[Race]]) -> None:
    """Times against the fastest peer, and their means."""
    for name, cases in suites.items():
        rows = [([case.matrix, case.computation, _fastest(case.peers)], _cells(case)) for case in cases]
        _print(f"{name}: in ms, and the fastest peer's time over ours", ["matrix", "", "fastest peer"], rows)
        means = [
            ([computation], {key: f"{ratio:.2f}x" for key, ratio in ratios.items()})
            for computation, ratios in races.summarise(cases).items()
        ]
        _print(f"{name}: geometric means", [""], means)


def _show_dropped(cases: Iterable[Case | DeviceCase]) -> None:
    for case in cases:
        for peer, reason in case.peers_dropped.items():
            print_facts([("left out", f"{peer} on {case.matrix}, width {case.width}: {reason}")])


def _fastest(peers: dict[str, float]) -> str:
    peer = min(peers, key=peers.__getitem__)
    return f"{peer}  {figure(1e3 * peers[peer])}"


def _cells(case: Race) -> dict[str, str]:
    times = {key: f"{figure(1e3 * seconds)}  {case.ratios[key]:.2f}x" for key, seconds in case.ours.items()}
    sizes = {key: size(nbytes) for key, nbytes in case.sizes.items()}
    return times | sizes | {key: f"{number:.2f}" for key, number in case.figures.items()}


def _print(title: str, headers: list[str], rows: Sequence[tuple[list[str], dict[str, str]]]) -> None:
    """Each row has its first cells, and then whichever of the named columns apply to it."""
    keys = list(dict.fromkeys(key for _, cells in rows for key in cells))
    named = [key.replace(" ", "\n", 1) for key in keys]
    print_table(title, [*headers, *named], ([*first, *(cells.get(key, "-") for key in keys)] for first, cells in rows))


def plan_label(strategy: str, reordered: bool) -> str:
    return f"{strategy}, reordered" if reordered else strategy


def _ratio(ratio: float) -> Text:
    return Text(f"{ratio:.2f}x", "bold red" if ratio < 1 else "")
