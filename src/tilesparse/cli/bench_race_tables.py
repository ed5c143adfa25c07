"""The tables of `tilesparse bench` for the operators other than SpMM."""

from typing import Any

from tilesparse.bench.races import Race
from tilesparse.cli.display import figure, print_table, size


def show_races(report: dict[str, Any]) -> None:
    """Times against the fastest peer, and their means."""

    def row(case: Race, figures: list[str]) -> list[str]:
        peer = min(case.peers, key=case.peers.__getitem__)
        return [
            case.matrix,
            case.computation,
            f"{peer}  {figure(1e3 * case.peers[peer])}",
            *(f"{figure(1e3 * seconds)}  {case.ratios[key]:.2f}x" for key, seconds in case.ours.items()),
            *map(size, case.sizes.values()),
            *(f"{case.figures[key]:.2f}" if key in case.figures else "-" for key in figures),
        ]

    for name, suite in report["suites"].items():
        cases, summary = suite["cases"], suite["summary"]
        figures = list(dict.fromkeys(key for case in cases for key in case.figures))
        headers = ["matrix", "", "fastest peer", *map(_header, (*cases[0].ours, *cases[0].sizes, *figures))]
        print_table(
            f"{name}: in ms, and the fastest peer's time over ours", headers, (row(case, figures) for case in cases)
        )
        means = ([each, *(f"{ratio:.2f}x" for ratio in found.values())] for each, found in summary.items())
        print_table(f"{name}: geometric means", ["", *map(_header, next(iter(summary.values())))], means)


def _header(key: str) -> str:
    return key.replace(" ", "\n", 1)
