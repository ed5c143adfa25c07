"""The tables of `tilesparse bench` for other back ends than the CPU's."""

from typing import Any

from tilesparse.bench.device import DeviceCase
from tilesparse.bench.traffic import Traffic
from tilesparse.cli.display import duration, figure, print_facts, print_table, size


def show_device(report: dict[str, Any]) -> None:
    """Times against the device's peers."""

    def row(case: DeviceCase) -> list[str]:
        peer = min(case.peers, key=case.peers.__getitem__)
        timed = (case.planned, case.planned_ratio), (case.unplanned, case.unplanned_ratio)
        return [
            case.matrix,
            str(case.width),
            f"{peer}  {figure(1e3 * case.peers[peer])}",
            *(f"{figure(1e3 * seconds)}  {ratio:.2f}x" for seconds, ratio in timed),
            size(case.peak_bytes),
            f"{case.tile_share:.0%}",
            duration(case.planning_seconds),
        ]

    print_facts([("back end", f"{report['backend']} on {report['device']}")])
    headers = ["matrix", "width", "fastest peer", "planned", "unplanned", "peak\nmemory", "in\ntiles", "planning"]
    for name, suite in report["suites"].items():
        print_table(f"{name}: in ms, and the fastest peer's time over ours", headers, map(row, suite["cases"]))
        print_facts([(f"{kind}, geometric mean", f"{ratio:.2f}x") for kind, ratio in suite["summary"].items()])
        for case in suite["cases"]:
            for peer, reason in case.peers_dropped.items():
                print_facts([("left out", f"{peer} on {case.matrix}, width {case.width}: {reason}")])


def show_traffic(report: dict[str, Any]) -> None:
    """Counted bytes, as multiples of the floor."""

    def row(case: Traffic) -> list[str]:
        moved = case.unplanned.requested, case.planned.requested, case.unplanned.memory, case.planned.memory
        multiples = (f"{each / case.floor:.1f}x" for each in moved)
        return [case.matrix, str(case.width), f"{case.tile_share:.0%}", size(case.floor), *multiples]

    headers = ["matrix", "width", "in\ntiles", "floor"]
    headers += [f"{where},\n{kind}" for where in ("from L2", "memory") for kind in ("unplanned", "planned")]
    print_table("Bytes that an H100 would move: counted, not measured", headers, map(row, report["traffic"]))
