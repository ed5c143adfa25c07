"""The operators on a structure, on the CPU, against SciPy and DGL."""

import importlib.metadata
import importlib.util
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.races.structure_cases import Make, tasks
from benchmarks.settings import Settings
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.problem import load_problem
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_named
from tilesparse.runtime.progress import step


def load_structure_peers(threads: int) -> Peers:
    """SciPy, and DGL if it is installed."""
    versions, absent = {"scipy": importlib.metadata.version("scipy")}, {"dgl": "needs PyTorch"}
    if importlib.util.find_spec("torch"):
        from benchmarks.peers.messages import load_message_peers

        found = load_message_peers(threads, ("dgl",))
        versions, absent = versions | found.versions, found.absent
    return Peers(versions, absent)


def measure(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """Time each computation that the matrix's shape and the installed peers allow."""
    csr = load_problem(source, settings.dtype).to_scipy()
    dgl = importlib.import_module("dgl") if "dgl" in peers.versions else None
    makers: dict[str, Make] = {
        name: framework_named(name).from_numpy for name in ("numpy", "torch") if name in {"numpy", *peers.versions}
    }
    for task in tasks(csr, dgl):
        with step(f"{source.name}, {task.name}"):
            ours = {name: task.ours(make) for name, make in makers.items()}
            digests = {name: task.digest(call()) for name, call in ours.items()}
            for peer, (forms, digest) in task.peers.items():
                digests |= {f"{peer} ({form})": digest(call()) for form, call in forms.items()}
            for name, found in digests.items():
                if not _is_same(found, digests["numpy"]):
                    raise WrongResultError(f"{source.name}, {task.name}: the results of {name} and of ours differ")
            theirs = {peer: forms for peer, (forms, _) in task.peers.items()}
            yield run_race(source.name, task.name, Contenders(ours, theirs), settings)


def _is_same(found: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    return len(found) == len(expected) and all(map(np.array_equal, map(np.asarray, found), map(np.asarray, expected)))
