"""For each `--op`: its peers, its default matrices and its tables.

Modules that import PyTorch are imported only when they are needed, since the other benchmarks run without it.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from benchmarks.floor import dense_rate
from benchmarks.peers.unweighted import with_dgl
from benchmarks.races import (
    distributed,
    everyday,
    partition,
    planning,
    products,
    scipy_programs,
    start,
    structure,
    traffic,
)
from benchmarks.races.message_cases import DEFAULT_WIDTHS
from benchmarks.settings import Settings
from benchmarks.suites import GROWTH_PAIRS, SCALE, TRAINING, grids
from benchmarks.tables import costs, scale
from benchmarks.tables.products import further_figures, show_further
from tilesparse import get_num_threads
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.peers.catalog import load_peers
from tilesparse.cli.bench.races import Race
from tilesparse.cli.bench.reports import Report, report_products, report_races, suite_figures
from tilesparse.cli.bench.suites import QUICK, Suites, measure_suites
from tilesparse.cli.bench.tables import show_races
from tilesparse.cli.common.sources import Source

Case = TypeVar("Case")
_Measure = Callable[[Source, Settings, Peers], Iterable[Race]]


def _spmm(suites: Suites, settings: Settings) -> Report:
    if not settings.on_host:
        return report_products("spmm", suites or QUICK, settings)
    dense_rate(settings.dtype)  # Cached now, because NumPy's threads spin for a while afterwards.
    peers = load_peers("spmm", settings)
    if settings.values != "random" and peers.has_torch:
        peers = with_dgl(peers, get_num_threads())
    return _products(products.measure_spmm, suites or QUICK, settings, peers)


def _spmv(suites: Suites, settings: Settings) -> Report:
    peers = load_peers("spmv", settings)
    return _products(products.measure_spmv, suites or grids("spmv", settings), settings, peers)


def _spgemm(suites: Suites, settings: Settings) -> Report:
    peers = load_peers("spgemm", settings)
    return _products(products.measure_spgemm, suites or grids("spgemm", settings), settings, peers)


def _messages(op: str, suites: Suites, settings: Settings) -> Report:
    from benchmarks.peers.messages import load_message_peers
    from benchmarks.races import messages

    peers = load_message_peers(get_num_threads())
    return _races(partial(messages.measure, op), suites or QUICK, settings, peers)


def _graph_conv(suites: Suites, settings: Settings) -> Report:
    from benchmarks.races import layer

    return _races(layer.measure, suites or QUICK, settings, load_peers("spmm", settings))


def _train(suites: Suites, settings: Settings) -> Report:
    from benchmarks.peers.messages import load_message_peers
    from benchmarks.races import training

    peers = load_message_peers(get_num_threads())
    return _races(training.measure, suites or TRAINING, settings, peers)


def _layers(suites: Suites, settings: Settings) -> Report:
    from benchmarks.peers.messages import load_message_peers
    from benchmarks.races import dgl_layers

    if (peers := load_message_peers(get_num_threads(), ("dgl",))).absent:
        raise ValueError(f"--op layers has no peer here: {peers.absent}")
    cases = measure_suites(suites or TRAINING, lambda source: dgl_layers.measure(source, settings))
    return report_races(cases | {"batches": list(dgl_layers.measure_batches(settings))}, peers)


def _pyg(suites: Suites, settings: Settings) -> Report:
    from benchmarks.races import pyg

    return _races(pyg.measure, suites or TRAINING, settings, _pyg_peers())


def _scatter(suites: Suites, settings: Settings) -> Report:
    from benchmarks.races import extensions

    return _races(extensions.measure_scatter, suites or TRAINING, settings, _pyg_peers())


def _extensions(suites: Suites, settings: Settings) -> Report:
    from benchmarks.races import extensions

    if suites:
        raise ValueError("--op extensions makes its own graphs and points, and takes no matrix")
    if (peers := _pyg_peers()).absent:
        raise ValueError(f"--op extensions needs PyG and its compiled extensions: {peers.absent}")
    return report_races(extensions.measure_others(settings), peers)


def _pyg_peers() -> Peers:
    from benchmarks.peers.messages import load_message_peers

    return load_message_peers(
        get_num_threads(), ("torch_geometric", "torch_scatter", "torch_sparse", "torch_cluster", "pyg_lib")
    )


def _structure(suites: Suites, settings: Settings) -> Report:
    peers = structure.load_structure_peers(get_num_threads())
    return _races(structure.measure, suites or QUICK, settings, peers)


def _with_scipy(measure: _Measure, distributions: tuple[str, ...], suites: Suites, settings: Settings) -> Report:
    return _races(measure, suites or QUICK, settings, scipy_programs.load_peers(*distributions))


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
    sources = [source for members in suites.values() for source in members] or [start.DEFAULT_MATRIX]
    starts = [case for source in sources for width in settings.widths for case in start.measure(source, width)]
    tiny = list(start.measure_tiny(settings))
    return Report({"starts": starts, "tiny": tiny}, partial(costs.show_start, starts, tiny))


def _races(measure: _Measure, suites: Suites, settings: Settings, peers: Peers) -> Report:
    return report_races(measure_suites(suites, lambda source: measure(source, settings, peers)), peers)


def _products(measure: _Measure, suites: Suites, settings: Settings, peers: Peers) -> Report:
    """The report of `tilesparse bench`, with the further summaries."""
    cases = measure_suites(suites, lambda source: measure(source, settings, peers))

    def show() -> None:
        for name, races in cases.items():
            show_races(name, races)
            show_further(name, races)

    figures = {name: suite_figures(races) | further_figures(races) for name, races in cases.items()}
    return Report({"suites": figures}, show, peers)


def _all_cases(measure: Callable[[Source, Settings], Iterable[Case]], suites: Suites, settings: Settings) -> list[Case]:
    by_suite = measure_suites(suites, lambda source: measure(source, settings))
    return [case for cases in by_suite.values() for case in cases]


BENCHMARKS: dict[str, Callable[[Suites, Settings], Report]] = {
    **{op: partial(_messages, op) for op in DEFAULT_WIDTHS},
    "spmm": _spmm,
    "spmv": _spmv,
    "spgemm": _spgemm,
    "graph_conv": _graph_conv,
    "structure": _structure,
    "everyday": partial(_with_scipy, everyday.measure, ()),
    "wrap": partial(_with_scipy, scipy_programs.measure_products, ()),
    "fits": partial(_with_scipy, scipy_programs.measure_fits, ("scikit-learn",)),
    "top_k": partial(_with_scipy, scipy_programs.measure_top_k, ("sparse_dot_topn",)),
    "train": _train,
    "layers": _layers,
    "pyg": _pyg,
    "scatter": _scatter,
    "extensions": _extensions,
    "partition": _partition,
    "distributed": _distributed,
    "plan": _plan,
    "start": _start,
    "traffic": _traffic,
}
