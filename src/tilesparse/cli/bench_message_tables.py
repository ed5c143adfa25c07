"""The tables of `tilesparse bench` for the message-passing operators."""

from typing import Any

from tilesparse.cli.display import figure, print_table, size


def show_messages(report: dict[str, Any]) -> None:
    """Times against the fastest peer, and their means."""

    def row(case: Any) -> list[str]:
        peer = min(case.peers, key=case.peers.__getitem__)
        return [
            case.matrix,
            case.computation,
            str(case.width),
            f"{peer}  {figure(1e3 * case.peers[peer])}",
            *(f"{figure(1e3 * seconds)}  {case.ratios[key]:.2f}x" for key, seconds in case.ours.items()),
            size(case.peak_bytes),
            size(case.entry_bytes),
        ]

    for name, suite in report["suites"].items():
        ours = [key.replace(" ", "\n") for key in suite["cases"][0].ours]
        headers = ["matrix", "", "width", "fastest peer", *ours, "memory,\nboth passes", "entries\nx width"]
        print_table(f"{name}: in ms, and the fastest peer's time over ours", headers, map(row, suite["cases"]))
        means = ([each, *(f"{ratio:.2f}x" for ratio in found.values())] for each, found in suite["summary"].items())
        print_table(f"{name}: geometric means", ["", *ours], means)
