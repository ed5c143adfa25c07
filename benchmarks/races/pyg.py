"""Training steps of an ordinary PyG program, in turns with and without `tilesparse.pyg.install()`."""

import importlib
import itertools
import statistics
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

import tilesparse.pyg
from benchmarks.memory import resident_growth
from benchmarks.peers.models import trainer
from benchmarks.settings import Settings
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.races import Race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.cli.harness.timing import MIN_ROUNDS, clock_of
from tilesparse.cli.harness.torch_memory import peak_bytes
from tilesparse.runtime.progress import step

MODELS = "GCN", "SAGE", "GIN", "GAT", "Transformer"
_WIDTH, _HEADS, _CLASSES = 64, 8, 40
_BATCHES = {"sampled batches": (8_000, 40_000), "batches of molecules": (800, 1_700)}  # nodes and edges
_STEPS_TO_PLAN = 18  # of two layers
_OURS, _PEER, _AGREEMENT = "ours", "torch_geometric", 1e-3

Graphs = Callable[[], Iterator[object]]  # gives each step's graph


def measure(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """The whole graph, also as a `SparseTensor` if the real torch_sparse is here, and a new graph at every step."""
    matrix = source.matrix()
    nodes, edges = matrix.shape[0], torch.stack([torch.from_numpy(ids.astype("int64")) for ids in matrix.coo()[::-1]])
    if nodes != matrix.shape[1]:
        raise ValueError(f"--op pyg needs a square matrix, and {source.name} is {matrix.shape}")
    if _PEER not in peers.versions:
        raise ValueError(f"--op pyg has no peer here: {peers.absent}")
    forms: dict[str, tuple[int, Graphs]] = {"edge_index": (nodes, lambda: itertools.repeat(edges.clone()))}
    if "torch_sparse" in peers.versions:
        make = importlib.import_module("torch_sparse").SparseTensor.from_edge_index
        forms["SparseTensor"] = nodes, lambda: itertools.repeat(make(edges.flip(0), None, (nodes, nodes)))
    forms |= {name: (sizes[0], _fresh(*sizes)) for name, sizes in _BATCHES.items()}
    with warnings.catch_warnings(action="ignore"):  # PyG uses parts of PyTorch that are in beta.
        for (form, (count, graphs)), model in itertools.product(forms.items(), MODELS):
            with step(label := f"{source.name}, {model}"):
                yield race_model(label, form, model, (count, graphs), settings)


def race_model(
    label: str, form: str, model: str, graphs: tuple[int, Graphs], settings: Settings, first_steps: int = _STEPS_TO_PLAN
) -> Race:
    """On a CPU, memory is the peak from the first step on, so ours includes making the graph's matrix and plan."""
    steps = {side: _stepper(model, graphs[0], graphs[1](), settings.device) for side in (_OURS, _PEER)}
    clock = clock_of(settings.device)
    peak = resident_growth if settings.device == "cpu" else partial(peak_bytes, device=settings.device)
    losses: dict[str, list[Tensor]] = {side: [] for side in steps}
    memory, times = {}, {side: list[float]() for side in steps}
    # On a device, a graph's first uses take PyG's own path, so there the later steps are checked and weighed.
    checked = 2 if settings.device == "cpu" else first_steps
    for side, count in ((_OURS, first_steps), (_PEER, checked)):
        with _running(side):
            memory[side] = peak(lambda: losses[side].extend(steps[side]()() for _ in range(count)))  # noqa: B023
            memory[side] = memory[side] if settings.device == "cpu" else peak(steps[side]())
    if not torch.allclose(
        torch.stack(losses[_OURS][:checked]), torch.stack(losses[_PEER]), rtol=_AGREEMENT * checked / 2
    ):
        raise WrongResultError(f"{label}: PyG's losses and ours differ")
    for _, side in itertools.product(range(MIN_ROUNDS), steps):
        with _running(side):
            turn = [clock(steps[side]())]
            while sum(turn) < settings.seconds / MIN_ROUNDS:
                turn.append(clock(steps[side]()))
        times[side].append(statistics.median(turn))
    ours, theirs = (statistics.median(times[side]) for side in (_OURS, _PEER))
    sizes = {"our memory": memory[_OURS], "least of a peer": memory[_PEER]}
    return Race(label, form, {_OURS: ours}, {_OURS: theirs / ours}, {_PEER: theirs}, {_PEER: form}, {}, sizes=sizes)


@contextmanager
def _running(side: str) -> Iterator[None]:
    if side == _OURS:
        tilesparse.pyg.install()
    try:
        yield
    finally:
        tilesparse.pyg.uninstall()


def _stepper(model: str, nodes: int, graphs: Iterator[object], device: str) -> Callable[[], Callable[[], Tensor]]:
    """A function that draws the next graph, and gives the step that trains on it."""
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(_layer(model, outputs) for outputs in (_WIDTH, _CLASSES)).to(device)
    train, x, labels = (
        trainer(layers),
        torch.randn(nodes, _WIDTH).to(device),
        torch.randint(_CLASSES, (nodes,)).to(device),
    )

    def prepare() -> Callable[[], Tensor]:
        graph = next(graphs)
        return lambda: train(layers[1](layers[0](x, graph).relu(), graph), labels)

    return prepare


def _layer(model: str, outputs: int) -> torch.nn.Module:
    nn, heads = importlib.import_module("torch_geometric.nn"), _HEADS if outputs == _WIDTH else 1
    if model == "GIN":
        return nn.GINConv(nn.MLP([_WIDTH, _WIDTH, outputs], norm=None))
    options = {"heads": heads} if model in ("GAT", "Transformer") else {}
    return getattr(nn, f"{model}Conv")(_WIDTH, outputs // options.get("heads", 1), **options)


def _fresh(nodes: int, edges: int) -> Graphs:
    def graphs() -> Iterator[Tensor]:
        draws = torch.Generator().manual_seed(0)
        return (torch.randint(nodes, (2, edges), generator=draws) for _ in itertools.count())

    return graphs
