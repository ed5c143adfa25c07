"""For each `--op`: its peers, its default matrices and its tables.

Modules that import PyTorch are imported only when they are needed, since the other benchmarks run without it.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from benchmarks.races import distributed, partition, planning, start, structure, traffic
from benchmarks.races.message_cases import DEFAULT_WIDTHS
from benchmarks.races.spmm import ExtendedWorkload
from benchmarks.settings import Settings
from benchmarks.suites import GROWTH_PAIRS, SCALE, TRAINING
from benchmarks.tables import costs, scale
from tilesparse import get_num_threads
from tilesparse.cli.bench.reports import PRODUCTS, Report, report_cpu_spmm, report_races, report_spmm
from tilesparse.cli.bench.suites import QUICK, Suites, measure_suites
from tilesparse.cli.common.sources import Source

Case = TypeVar("Case")


def _spmm(suites: Suites, settings: Settings) -> Report:
    if settings.backend == "cpu":
        return report_cpu_spmm(suites, ExtendedWorkload(settings))
    return report_spmm(suites, settings)


def _messages(op: str, suites: Suites, settings: Settings) -> Report:
    from benchmarks.peers.messages import load_message_peers
    from benchmarks.races import messages

    peers = load_message_peers(get_num_threads())
    return report_races(suites or QUICK, peers, lambda source: messages.measure(op, source, settings, peers))


def _train(suites: Suites, settings: Settings) -> Report:
    from benchmarks.peers.messages import load_message_peers
    from benchmarks.races import training

    peers = load_message_peers(get_num_threads())
    return report_races(suites or TRAINING, peers, lambda source: training.measure(source, settings, peers))


def _structure(suites: Suites, settings: Settings) -> Report:
    peers = structure.load_structure_peers(get_num_threads())
    return report_races(suites or QUICK, peers, lambda source: structure.measure(source, settings, peers))


def _traffic(suites: Suites, settings: Settings) -> Report:
    cases = _all_cases(traffic.measure, suites or QUICK, settings)
    return Report({"traffic": cases}, partial(costs.show_traffic, cases))


def _partition(suites: Suites, settings: Settings) -> Report:
    cases = _all_cases(partition.measure, suites or SCALE, settings)
    return Report({"partitions": cases}, partial(scale.show_partitions, cases))


def _distributed(suites: Suites, settings: Settings) -> Report:
    cases = _all_cases(distributed.measure, suites or SCALE, settings)
    return Report({"scaling": cases}, partial(scale.show_scaling, cases))


def _plan(suites: Suites, settings: Settings) -> Report:
    cases = _all_cases(planning.measure, suites, settings)
    growths: list[planning.Growth] = []
    if not suites:
        for pair in GROWTH_PAIRS:
            small, large = (list(planning.measure(Source(text), settings)) for text in pair)
            cases += small + large
            growths += map(planning.growth, small, large)
    return Report({"costs": cases, "growth": growths}, partial(costs.show_planning, cases, growths))


def _start(suites: Suites, settings: Settings) -> Report:
    sources: list[Source | None] = [source for members in suites.values() for source in members]
    starts = [start.measure(source, width, settings) for source in sources or [None] for width in settings.widths]
    tiny = [case for width in settings.widths for case in start.measure_tiny(width, settings)]
    return Report({"starts": starts, "tiny": tiny}, partial(costs.show_start, starts, tiny))


def _all_cases(measure: Callable[[Source, Settings], Iterable[Case]], suites: Suites, settings: Settings) -> list[Case]:
    by_suite = measure_suites(suites, lambda source: measure(source, settings))
    return [case for cases in by_suite.values() for case in cases]


BENCHMARKS: dict[str, Callable[[Suites, Settings], Report]] = {
    **PRODUCTS,
    **{op: partial(_messages, op) for op in DEFAULT_WIDTHS},
    "spmm": _spmm,
    "structure": _structure,
    "train": _train,
    "partition": _partition,
    "distributed": _distributed,
    "plan": _plan,
    "start": _start,
    "traffic": _traffic,
}
