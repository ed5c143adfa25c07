"""The tables of `tilesparse bench` for the operators other than SpMM."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tilesparse.bench.races import Race
from tilesparse.cli.display import figure, print_table, size


def show_races(report: dict[str, Any]) -> None:
    """Times against the fastest peer, and their means."""
    for name, suite in report["suites"].items():
        cases, summary = suite["cases"], suite["summary"]
        rows = [([case.matrix, case.computation, _fastest(case)], _cells(case)) for case in cases]
        _print(f"{name}: in ms, and the fastest peer's time over ours", ["matrix", "", "fastest peer"], rows)
        _print(
            f"{name}: geometric means", [""], [([each], _shown(summary[each], "{:.2f}x".format)) for each in summary]
        )


def _fastest(case: Race) -> str:
    peer = min(case.peers, key=case.peers.__getitem__)
    return f"{peer}  {figure(1e3 * case.peers[peer])}"


def _cells(case: Race) -> dict[str, str]:
    times = {key: f"{figure(1e3 * seconds)}  {case.ratios[key]:.2f}x" for key, seconds in case.ours.items()}
    return times | _shown(case.sizes, size) | _shown(case.figures, "{:.2f}".format)


def _shown(numbers: Mapping[str, Any], show: Callable[[Any], str]) -> dict[str, str]:
    return {key: show(number) for key, number in numbers.items()}


def _print(title: str, headers: list[str], rows: Iterable[tuple[list[str], dict[str, str]]]) -> None:
    """Each row has its first cells, and then whichever of the named columns apply to it."""
    rows = list(rows)
    keys = list(dict.fromkeys(key for _, cells in rows for key in cells))
    named = [key.replace(" ", "\n", 1) for key in keys]
    print_table(title, [*headers, *named], ([*first, *(cells.get(key, "-") for key in keys)] for first, cells in rows))
