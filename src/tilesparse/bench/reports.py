"""A whole benchmark: every matrix of every suite, with what is needed to read the figures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from tilesparse.api.settings import get_num_threads
from tilesparse.bench import (
    device,
    distributed,
    partition,
    planning,
    races,
    spgemm,
    spmm,
    spmv,
    start,
    structure,
    traffic,
)
from tilesparse.bench.floor import dense_rate
from tilesparse.bench.message_cases import DEFAULT_WIDTHS
from tilesparse.bench.peers import Peers, load_peers
from tilesparse.bench.settings import Settings
from tilesparse.bench.spgemm_peers import load_spgemm_peers
from tilesparse.bench.summary import costliest, summarise
from tilesparse.harness.sources import Source, gather_suites, grids
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.progress import step

Suites = dict[str, list[Source]]

# Long rows, short rows and shared columns, in well under a minute.
QUICK_SUITE = ("gen:reddit@0.03", "gen:arxiv@0.25", "gen:mycielskian12")
_SCALE_SUITE = {"quick": [Source("gen:products@0.1")]}
# The grids' compressed rows are so many times the last cache, which on a GPU is an H100's. For SpGEMM they are smaller.
_GRID_CACHES, _SPGEMM_SHARE, _DEVICE_CACHE_BYTES = 10, 12, 50 << 20


def measure(op: str, sources: Sequence[Source], suites: Sequence[str], settings: Settings) -> dict[str, Any]:
    """Run the benchmark `op` on the sources and named suites, or on its own matrices if there are none."""
    products = _spmm if settings.backend == "cpu" else _on_device
    benchmarks = {"spmm": products, "plan": _plan, "start": _start, "traffic": _traffic, "structure": _structure}
    benchmarks |= dict.fromkeys(DEFAULT_WIDTHS, partial(_messages, op))
    benchmarks |= {
        "spmv": _spmv,
        "spgemm": _spgemm,
        "train": _train,
        "partition": _partition,
        "distributed": _distributed,
    }
    gathered = gather_suites(sources, [name for name in suites if name != "grids"])
    if "grids" in suites or (op in ("spmv", "spgemm") and not gathered):
        cache = describe_host().l3_bytes if settings.device == "cpu" else _DEVICE_CACHE_BYTES
        caches = _GRID_CACHES / (_SPGEMM_SHARE if op == "spgemm" else 1)
        gathered["grids"] = grids(caches * cache / (12 if settings.dtype == "float64" else 8))
    figures = benchmarks[op](gathered, settings)
    return {
        "op": op,
        "host": describe_host()._asdict(),
        "threads": get_num_threads(),
        "settings": settings,
        **figures,
    }


def _spmm(suites: Suites, settings: Settings) -> dict[str, Any]:
    dense_rate(settings.dtype)  # Now, because NumPy's threads spin for a while afterwards.
    peers = load_peers(settings.dtype, get_num_threads(), unweighted=settings.values != "random")
    if not peers.versions:
        raise ValueError(f"no installed peer has {settings.dtype}: pip install torch")
    results = {}
    for name, members in _or_quick(suites).items():
        cases = [case for source in _counted(name, members) for case in spmm.measure(source, settings, peers)]
        results[name] = {"cases": cases, "summary": summarise(cases), "costliest": costliest(cases)}
    return {"peers": peers.versions, "absent": peers.absent, "suites": results}


def _messages(op: str, suites: Suites, settings: Settings) -> dict[str, Any]:
    from tilesparse.bench import messages
    from tilesparse.bench.message_peers import load_message_peers

    peers = load_message_peers(get_num_threads())
    return _races(suites, peers, lambda source: messages.measure(op, source, settings, peers))


def _train(suites: Suites, settings: Settings) -> dict[str, Any]:
    from tilesparse.bench import training
    from tilesparse.bench.message_peers import load_message_peers

    peers = load_message_peers(get_num_threads())
    return _races(
        suites or {"quick": [Source("gen:arxiv@0.1")]}, peers, lambda source: training.measure(source, settings, peers)
    )


def _structure(suites: Suites, settings: Settings) -> dict[str, Any]:
    peers = structure.load_structure_peers(get_num_threads())
    return _races(suites, peers, lambda source: structure.measure(source, settings, peers))


def _spmv(suites: Suites, settings: Settings) -> dict[str, Any]:
    peers = load_peers(settings.dtype, get_num_threads())
    named = {name: version for name, version in peers.versions.items() if name != "embedding_bag"}
    report = _races(suites, peers, lambda source: iter([spmv.measure(source, settings, peers)]))
    return report | ({"peers": named} if settings.backend == "cpu" else {"peers": {}, "absent": {}})


def _spgemm(suites: Suites, settings: Settings) -> dict[str, Any]:
    peers = load_spgemm_peers(get_num_threads(), settings.device)
    return _races(suites, peers, lambda source: iter([spgemm.measure(source, settings, peers)]))


def _races(suites: Suites, peers: Peers, run: Callable[[Source], Iterator[races.Race]]) -> dict[str, Any]:
    results = {}
    for name, members in _or_quick(suites).items():
        cases = [case for source in _counted(name, members) for case in run(source)]
        results[name] = {"cases": cases, "summary": races.summarise(cases)}
    return {"peers": peers.versions, "absent": peers.absent, "suites": results}


def _on_device(suites: Suites, settings: Settings) -> dict[str, Any]:
    import torch

    torch.set_num_threads(get_num_threads())
    results = {}
    for name, members in _or_quick(suites).items():
        cases = [case for source in _counted(name, members) for case in device.measure(source, settings)]
        results[name] = {"cases": cases, "summary": device.summarise(cases)}
    named = getattr(torch.get_device_module(settings.device), "get_device_name", str)
    return {"backend": settings.backend, "device": named(settings.device), "suites": results}


def _traffic(suites: Suites, settings: Settings) -> dict[str, Any]:
    return {"traffic": _cases(traffic.measure, _or_quick(suites), settings)}


def _partition(suites: Suites, settings: Settings) -> dict[str, Any]:
    return {"partitions": _cases(partition.measure, suites or _SCALE_SUITE, settings)}


def _distributed(suites: Suites, settings: Settings) -> dict[str, Any]:
    return {"scaling": _cases(distributed.measure, suites or _SCALE_SUITE, settings)}


def _cases(run: Callable[[Source, Settings], Iterable[Any]], suites: Suites, settings: Settings) -> list[Any]:
    sources = (source for name, members in suites.items() for source in _counted(name, members))
    return [case for source in sources for case in run(source, settings)]


def _or_quick(suites: Suites) -> Suites:
    return suites or {"quick": list(map(Source, QUICK_SUITE))}


def _plan(suites: Suites, settings: Settings) -> dict[str, Any]:
    costs: list[planning.Cost] = _cases(planning.measure, suites, settings)
    growths: list[planning.Growth] = []
    if not suites:
        for pair in planning.GROWTH_PAIRS:
            small, large = (list(planning.measure(Source(text), settings)) for text in pair)
            costs += small + large
            growths += map(planning.growth, small, large)
    return {"costs": costs, "growth": growths}


def _start(suites: Suites, settings: Settings) -> dict[str, Any]:
    sources: list[Source | None] = [source for members in suites.values() for source in members]
    starts = [start.measure(source, width, settings) for source in sources or [None] for width in settings.widths]
    return {
        "starts": starts,
        "tiny": [tiny for width in settings.widths for tiny in start.measure_tiny(width, settings)],
    }


def _counted(name: str, members: list[Source]) -> Iterator[Source]:
    with step(f"Suite {name}", len(members)) as advance:
        for source in members:
            yield source
            advance(1)
