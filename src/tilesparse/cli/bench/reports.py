"""Run a benchmark over its suites, and print the report."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from tilesparse import get_num_threads
from tilesparse.cli.bench import races, spgemm, spmm, spmm_device, spmm_summary, spmv, tables
from tilesparse.cli.bench.floor import dense_rate
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.peers.dense import load_peers
from tilesparse.cli.bench.peers.spgemm import load_spgemm_peers
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.bench.suites import QUICK, Suites, grids, measure_suites
from tilesparse.cli.common.display import print_facts, print_json
from tilesparse.cli.common.sources import Source
from tilesparse.runtime.host import describe_host


class Report(NamedTuple):
    figures: Mapping[str, object]  # as `--json` prints them
    show: Callable[[], None]  # prints them as tables
    peers: Peers | None = None


def print_report(op: str, settings: Settings, report: Report, *, as_json: bool) -> None:
    """Print the conditions of the run, and then its figures."""
    host, threads, peers = describe_host(), get_num_threads(), report.peers
    if as_json:
        conditions = {"op": op, "host": host._asdict(), "threads": threads, "settings": settings}
        listed = {"peers": peers.versions, "absent": peers.absent} if peers else {}
        print_json({**conditions, **listed, **report.figures})
        return
    facts = [
        ("host", f"{host.cpu}, {host.isa}, threads: {threads}"),
        ("plans", f"{settings.strategy}, {'tuned' if settings.tune else 'not tuned'}, {settings.dtype}"),
    ]
    if peers and peers.versions:
        facts.append(("peers", ", ".join(f"{name} {version}" for name, version in peers.versions.items())))
        facts += [("absent", f"{name}: {reason}") for name, reason in peers.absent.items()]
    print_facts(facts)
    report.show()


def report_spmm(suites: Suites, settings: Settings) -> Report:
    if settings.backend == "cpu":
        return report_cpu_spmm(suites, spmm.Workload(settings))
    import torch

    torch.set_num_threads(get_num_threads())
    cases = measure_suites(suites or QUICK, lambda source: spmm_device.measure(source, settings))
    device = getattr(torch.get_device_module(settings.device), "get_device_name", str)(settings.device)
    results = {name: {"cases": own, "summary": spmm_device.summarise(own)} for name, own in cases.items()}
    figures = {"backend": settings.backend, "device": device, "suites": results}
    return Report(figures, partial(tables.show_device, f"{settings.backend} on {device}", cases))


def report_cpu_spmm(suites: Suites, workload: spmm.Workload) -> Report:
    dense_rate(workload.settings.dtype)  # Cached now, because NumPy's threads spin for a while afterwards.
    peers = workload.load_peers()
    if not peers.versions:
        raise ValueError(f"no installed peer has {workload.settings.dtype}: pip install torch")
    cases = measure_suites(suites or QUICK, lambda source: spmm.measure(source, workload, peers))
    results = {
        name: {"cases": own, "summary": spmm_summary.summarise(own), "costliest": spmm_summary.costliest(own)}
        for name, own in cases.items()
    }
    return Report({"suites": results}, partial(tables.show_spmm, cases, list(peers.versions)), peers)


def report_spmv(suites: Suites, settings: Settings) -> Report:
    peers = load_peers(settings.dtype, get_num_threads())
    peers.versions.pop("embedding_bag", None)  # It takes no vectors.
    listed = peers if settings.backend == "cpu" else Peers({}, {})
    return report_races(suites or grids("spmv", settings), listed, lambda each: [spmv.measure(each, settings, peers)])


def report_spgemm(suites: Suites, settings: Settings) -> Report:
    peers = load_spgemm_peers(get_num_threads(), settings.device)
    suites = suites or grids("spgemm", settings)
    return report_races(suites, peers, lambda source: [spgemm.measure(source, settings, peers)])


def report_races(suites: Suites, peers: Peers, measure: Callable[[Source], Iterable[races.Race]]) -> Report:
    cases = measure_suites(suites, measure)
    results = {name: {"cases": own, "summary": races.summarise(own)} for name, own in cases.items()}
    return Report({"suites": results}, partial(tables.show_races, cases), peers)


PRODUCTS = {"spmm": report_spmm, "spmv": report_spmv, "spgemm": report_spgemm}
