"""The tables of `tilesparse bench` for the operators other than SpMM."""

from typing import Any

from tilesparse.bench.races import Race
from tilesparse.cli.display import figure, print_table, size


def show_races(report: dict[str, Any]) -> None:
    """Times against the fastest peer, and their means."""

    def row(case: Race) -> list[str]:
        peer = min(case.peers, key=case.peers.__getitem__)
        return [
            case.matrix,
            case.computation,
            f"{peer}  {figure(1e3 * case.peers[peer])}",
            *(f"{figure(1e3 * seconds)}  {case.ratios[key]:.2f}x" for key, seconds in case.ours.items()),
            *map(size, case.sizes.values()),
        ]

    for name, suite in report["suites"].items():
        first = suite["cases"][0]
        ours = [key.replace(" ", "\n") for key in first.ours]
        headers = ["matrix", "", "fastest peer", *ours, *(key.replace(" ", "\n", 1) for key in first.sizes)]
        print_table(f"{name}: in ms, and the fastest peer's time over ours", headers, map(row, suite["cases"]))
        means = ([each, *(f"{ratio:.2f}x" for ratio in found.values())] for each, found in suite["summary"].items())
        print_table(f"{name}: geometric means", ["", *ours], means)
