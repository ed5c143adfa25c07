"""Training steps of one PyG program, with and without `tilesparse.pyg.install()`. Each side has its own process."""

import importlib.util
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.process import run_module
from benchmarks.pyg_program import EXTENSIONS, SIDES
from benchmarks.settings import Settings
from tilesparse import get_num_threads
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.races import Race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.runtime.progress import step

_AGREEMENT = 1e-3


def measure(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    matrix = source.matrix()
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"--op pyg needs a square matrix, and {source.name} is {matrix.shape}")
    if "torch_geometric" not in peers.versions:
        raise ValueError(f"--op pyg has no peer here: {peers.absent}")
    sides, found = SIDES if all(map(importlib.util.find_spec, EXTENSIONS)) else SIDES[:2], {}
    environment = {"OMP_NUM_THREADS": str(get_num_threads()), "THP_MEM_ALLOC_ENABLE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.npz")
        np.savez(path, edges=np.stack(matrix.coo()[::-1]).astype(np.int64), nodes=matrix.shape[0])
        for side in sides:
            with step(f"{source.name}, {side}"):
                found[side] = run_module(
                    "benchmarks.pyg_program", [side, str(path), str(settings.seconds)], environment
                )
    for form, models in found.pop(SIDES[0]).items():
        for model, ours in models.items():
            if not (theirs := {side: forms[form][model] for side, forms in found.items() if form in forms}):
                continue
            for side, peer in theirs.items():
                if not all(
                    math.isclose(*pair, rel_tol=_AGREEMENT) for pair in zip(ours["losses"], peer["losses"], strict=True)
                ):
                    raise WrongResultError(f"{source.name}, {model}: the losses of {side} and of ours differ")
            times, own = (
                {side: peer["later"] for side, peer in theirs.items()},
                {key: ours[key] for key in ("at first", "later")},
            )
            ratios = {key: min(times.values()) / seconds for key, seconds in own.items()}
            sizes = {"our memory": ours["memory"], "least of a peer": min(peer["memory"] for peer in theirs.values())}
            yield Race(f"{source.name}, {model}", form, own, ratios, times, dict.fromkeys(times, form), {}, sizes=sizes)
