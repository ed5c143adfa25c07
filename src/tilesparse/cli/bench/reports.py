"""Run a benchmark over its suites, and print the report."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tilesparse import get_num_threads
from tilesparse.cli.bench import dense_products, spgemm
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.peers.catalog import load_peers
from tilesparse.cli.bench.problem import load_problem
from tilesparse.cli.bench.races import Race, summarise
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.bench.suites import Suites, measure_suites
from tilesparse.cli.bench.tables import show_races
from tilesparse.cli.common.display import print_facts, print_json
from tilesparse.cli.common.sources import Source
from tilesparse.runtime.host import describe_host


class Report(NamedTuple):
    figures: Mapping[str, object]  # as `--json` prints them
    show: Callable[[], None]  # prints them as tables
    peers: Peers | None = None


def report_products(op: str, suites: Suites, settings: Settings) -> Report:
    peers = load_peers(op, settings)

    def measure(source: Source) -> Iterable[Race]:
        problem = load_problem(source, settings.dtype)
        if op == "spgemm":
            return [spgemm.measure(problem, settings, peers)]
        return dense_products.measure(op, problem, settings, peers)

    return report_races(measure_suites(suites, measure), peers)


def report_races(suites: Mapping[str, list[Race]], peers: Peers) -> Report:
    def show() -> None:
        for name, races in suites.items():
            show_races(name, races)

    return Report({"suites": {name: suite_figures(races) for name, races in suites.items()}}, show, peers)


def suite_figures(races: list[Race]) -> dict[str, object]:
    return {"cases": races, "summary": summarise(races)}


def print_report(op: str, settings: Settings, report: Report, *, as_json: bool) -> None:
    """Print the conditions of the run, and then its figures."""
    host, threads, peers, device = describe_host(), get_num_threads(), report.peers, _device_name(settings.device)
    if as_json:
        conditions = {"op": op, "host": host._asdict(), "device": device, "threads": threads, "settings": settings}
        listed = {"peers": peers.versions, "absent": peers.absent} if peers else {}
        print_json({**conditions, **listed, **report.figures})
        return
    facts = [
        ("host", f"{host.cpu}, {host.isa}, threads: {threads}"),
        ("back end", f"{settings.backend} on {device}"),
        ("plans", f"{settings.strategy}, {'tuned' if settings.tune else 'not tuned'}, {settings.dtype}"),
    ]
    if peers:
        facts.append(("peers", ", ".join(f"{name} {version}" for name, version in peers.versions.items())))
        facts += [("absent", f"{name}: {reason}") for name, reason in peers.absent.items()]
    print_facts(facts)
    report.show()


def _device_name(device: str) -> str:
    if device == "cpu":
        return device
    import torch

    return str(getattr(torch.get_device_module(device), "get_device_name", str)(device))
