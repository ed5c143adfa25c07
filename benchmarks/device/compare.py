"""Race cuSPARSE and PyG, by the device's events. Each race is a line of output, and one of compare.jsonl."""

import dataclasses
import importlib
import itertools
import json
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import torch
from torch import Tensor

import tilesparse as ts
from benchmarks.device.bench import Bench
from benchmarks.races.pyg import MODELS, race_model
from benchmarks.settings import Settings
from tilesparse.cli.bench import dense_products, spgemm
from tilesparse.cli.bench.command import suites_of
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.peers.catalog import load_peers
from tilesparse.cli.bench.problem import load_problem
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import NO_READING, Source
from tilesparse.cli.harness.reference import WrongResultError

_HEADS, _DEPTH, _AGREEMENT = 8, 16, 2e-2
_GRIDS = {"spmv": ("stencil@4", "fem@4"), "spgemm": ("stencil@0.25", "fem@0.25")}
_TINY = "mycielskian5"


def compare(bench: Bench, case: str, *, is_recorded: bool) -> None:
    settings = Settings(device=bench.device, backend="triton", seconds=0 if bench.is_tiny else 0.3)
    measure = {"spmv": _grids, "spgemm": _grids, "attention": _attention, "training": _training}.get(case, _spmm)
    with warnings.catch_warnings(action="ignore"):  # The peers use parts of PyTorch that are in beta.
        for dtype, race in measure(bench, case, settings):
            if is_recorded:
                _record(bench, dtype, race)


def _record(bench: Bench, dtype: str, race: Race) -> None:
    peer = min(race.peers, key=race.peers.__getitem__)
    ours = "; ".join(f"{name} {1e3 * race.ours[name]:.3f} ms, ratio {ratio:.2f}" for name, ratio in race.ratios.items())
    theirs = f"{peer} ({race.peer_forms.get(peer)}) {1e3 * race.peers[peer]:.3f} ms"
    print(f"{race.label}, {race.computation}, {dtype}: {ours}; {theirs}", *race.peers_dropped.items())
    conditions = {"dtype": dtype, "device": bench.device, "tuned_on": bench.tuning.measured_on}
    conditions |= {"backend": bench.spgemm_backend if race.computation == "spgemm" else "triton"}
    with (bench.folder / "compare.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps(conditions | dataclasses.asdict(race), default=str) + "\n")


def _peers(op: str, settings: Settings) -> Peers:
    peers = load_peers(op, settings)
    print(f"peers in {settings.dtype}: {peers.versions}; absent: {peers.absent}")
    return peers


def _source(bench: Bench, name: str) -> Source:
    """For compiling, a small matrix of the same kind."""
    if bench.is_tiny:
        kind = name.partition("@")[0]
        name = _TINY if bench.is_rehearsal else "mycielskian11" if "mycielskian" in kind else f"{kind}@0.01"
    [[source]] = suites_of([f"gen:{name}"], NO_READING).values()
    return source


def _spmm(bench: Bench, graph: str, settings: Settings) -> Iterator[tuple[str, Race]]:
    single = load_problem(_source(bench, graph), "float32")
    for dtype in ("float16", "float32"):
        typed = dataclasses.replace(settings, dtype=dtype, widths=(128,) if bench.is_rehearsal else (128, 256))
        problem = single._replace(values=single.values.astype(dtype), dtype=dtype)
        yield from ((dtype, race) for race in dense_products.measure("spmm", problem, typed, _peers("spmm", typed)))


def _grids(bench: Bench, op: str, settings: Settings) -> Iterator[tuple[str, Race]]:
    settings, peers = dataclasses.replace(settings, widths=(1,)), _peers(op, settings)
    for name in _GRIDS[op][: 1 if bench.is_rehearsal else None]:
        problem = load_problem(_source(bench, name), "float32")
        races = (
            dense_products.measure(op, problem, settings, peers)
            if op == "spmv"
            else [spgemm.measure(problem, settings, peers)]
        )
        yield from (("float32", race) for race in races)


def _edges(bench: Bench) -> tuple[str, int, Tensor]:
    """A graph's name, nodes and edges. It is small enough for PyG's arrays of edges times width."""
    A = (source := _source(bench, "arxiv")).matrix()
    return (
        source.name,
        A.shape[0],
        torch.stack([torch.from_numpy(ids) for ids in A.coo()[::-1]]).long().to(bench.device),
    )


def _attention(bench: Bench, _: str, settings: Settings) -> Iterator[tuple[str, Race]]:
    """Both passes of GAT's attention, as PyG's layer computes it."""
    utils, (name, nodes, edges) = importlib.import_module("torch_geometric.utils"), _edges(bench)
    A, (sources, targets) = ts.from_edge_index(edges, num_nodes=nodes), edges

    def in_pyg(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        scores = torch.nn.functional.leaky_relu(query.index_select(0, targets) + key.index_select(0, sources), 0.2)
        messages = utils.softmax(scores, targets, num_nodes=nodes)[:, :, None] * value.index_select(0, sources)
        return cast(Tensor, utils.scatter(messages, targets, dim_size=nodes))

    def race(dtype: str) -> Race:
        shapes = (nodes, _HEADS), (nodes, _HEADS), (nodes, _HEADS, _DEPTH)
        arrays = [bench.random(*shape, dtype=dtype).requires_grad_() for shape in shapes]

        def both_passes(attend: Callable[..., Tensor]) -> Tensor:
            return torch.autograd.grad(attend(*arrays), arrays, arrays[2])[2]

        ours, theirs = partial(both_passes, partial(ts.attention, A, score="additive")), partial(both_passes, in_pyg)
        if not torch.dist(ours().float(), right := theirs().float()) <= _AGREEMENT * torch.linalg.vector_norm(right):
            raise WrongResultError(f"{name}: PyG's gradients of attention and ours differ in {dtype}")
        return run_race(
            name, "attention", Contenders({"ours": ours}, {"torch_geometric": {"edge_index": theirs}}), settings
        )

    for dtype in ("float16", "float32")[: 1 if bench.is_rehearsal else None]:
        yield dtype, race(dtype)


def _training(bench: Bench, _: str, settings: Settings) -> Iterator[tuple[str, Race]]:
    name, nodes, edges = _edges(bench)
    graphs = nodes, lambda: itertools.repeat(edges.clone())
    for model in ["GCN"] if bench.is_rehearsal else MODELS:
        steps = {"first_steps": 2} if bench.is_rehearsal else {}
        yield "float32", race_model(f"{name}, {model}", "edge_index", model, graphs, settings, **steps)
