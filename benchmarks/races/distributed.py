"""Ranks on this machine, over Gloo, against one process with all their threads.

Rank 0 is that process too, in turns, while the others sleep in a barrier.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from benchmarks.process import run_module
from benchmarks.settings import Settings
from tilesparse import SparseMatrix, distributed, get_num_threads, load, save, set_num_threads, submatrix
from tilesparse.api.plan.options import PlanOptions
from tilesparse.cli.bench.peers import Forms
from tilesparse.cli.bench.problem import matrix_to_time
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.memory import peak_resident_bytes
from tilesparse.cli.harness.operands import random_array, to_framework, to_numpy
from tilesparse.cli.harness.reference import check, reference_blocks
from tilesparse.cli.harness.timing import median_times
from tilesparse.formats.csr import Array
from tilesparse.runtime.progress import step

if TYPE_CHECKING:
    from torch import Tensor

_CHECKED_ROWS = 2000

Result = TypeVar("Result")


class _Share(NamedTuple):
    """The ids that a rank owns, and a sample of its result for rank 0 to check."""

    rows: Array
    cols: Array
    sample: Array  # positions in `rows`
    found: Array


@dataclass(frozen=True)
class Scaling:
    """Times are in seconds. An efficiency is one process's time over the ranks'."""

    matrix: str
    width: int
    ranks: int
    threads_per_rank: int
    seconds: float
    one_process: float
    one_process_relabelled: float  # with its rows and columns renumbered in the ranks' order
    efficiency: float
    efficiency_relabelled: float
    exchanged_bytes: int
    load_seconds: float  # reading and planning, on the last rank
    rank_peak_bytes: int  # resident on the last rank, by the end of its first product
    rank_nnz: int


def measure(source: Source, settings: Settings) -> Iterator[Scaling]:
    """Give the matrix random values, partition it, and start the ranks for each width."""
    matrix, ranks = matrix_to_time(source), settings.parts
    matrix, threads = matrix.with_values(random_array((matrix.nnz,), settings.dtype, seed=0)), get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        stats = distributed.partition(matrix, ranks, Path(folder, "parts"))
        save(Path(folder, "whole.npz"), matrix)
        del matrix
        for width in settings.widths:
            each = max(threads // ranks, 1)
            requests = [[json.dumps([folder, rank, width, each, asdict(settings)])] for rank in range(ranks)]
            with step(f"Timing {ranks} ranks at width {width}"), ThreadPoolExecutor(ranks) as pool:
                answers = list(pool.map(partial(run_module, __name__), requests))
            times = answers[0]["times"]
            yield Scaling(
                source.name,
                width,
                ranks,
                each,
                seconds=times["ranks"],
                one_process=times["one"],
                one_process_relabelled=times["relabelled"],
                efficiency=times["one"] / times["ranks"],
                efficiency_relabelled=times["relabelled"] / times["ranks"],
                exchanged_bytes=sum(stats.fetched) * answers[0]["row_bytes"],
                load_seconds=answers[-1]["load_seconds"],
                rank_peak_bytes=answers[-1]["peak_bytes"],
                rank_nnz=stats.nnz[-1],
            )


def _features(ids: Array, width: int, dtype: str) -> "Tensor":
    """Rows of one random operand, which no rank has to hold whole."""
    table = random_array((4099, width), dtype, seed=1)
    return to_framework(table[ids % len(table)], "torch", dtype)


def _run_rank(folder: str, rank: int, width: int, threads: int, settings: Settings) -> dict[str, object]:
    import torch
    import torch.distributed as dist

    def on_threads(count: int, call: Callable[[], Result]) -> Result:
        set_num_threads(count)
        torch.set_num_threads(count)
        return call()

    def together(go: bool = True) -> "Tensor | None":
        """Rank 0 says whether there is another product. It ends when every rank has its result."""
        flag = torch.tensor([int(go)])
        dist.broadcast(flag, 0)
        if not flag:
            return None
        y = on_threads(threads, lambda: part @ x)
        dist.barrier()
        return y

    store = Path(folder, f"store-{width}").as_uri()
    dist.init_process_group("gloo", store, timedelta(hours=1), settings.parts, rank)
    started = time.perf_counter()
    options: PlanOptions = {
        "width": width,
        "dtype": settings.dtype,
        "strategy": settings.strategy,
        "tune": settings.tune,
    }
    part = on_threads(threads, lambda: distributed.load(Path(folder, "parts"), **options))
    answer: dict[str, object] = {"load_seconds": time.perf_counter() - started}
    x = _features(part.cols, width, settings.dtype)
    y = together()
    assert y is not None
    answer |= {"peak_bytes": peak_resident_bytes(), "row_bytes": width * x.itemsize}
    sample = np.unique(np.linspace(0, len(y) - 1, min(len(y), _CHECKED_ROWS), dtype=np.int64))
    shares = [_Share(part.rows, part.cols, sample, to_numpy(y[sample]))] * settings.parts
    dist.all_gather_object(shares, shares[rank])
    del y
    if rank == 0:
        calls = on_threads(threads * settings.parts, lambda: _one_process(folder, shares, width, settings))
        calls = {name: partial(on_threads, threads * settings.parts, call) for name, call in calls.items()}
        answer["times"] = median_times(calls | {"ranks": together}, seconds=settings.seconds)
    while together(go=False) is not None:
        pass
    dist.destroy_process_group()
    return answer


def _one_process(folder: str, shares: list[_Share], width: int, settings: Settings) -> Forms:
    """Check the ranks' rows against the whole matrix, and make its products ready."""
    whole = load(Path(folder, "whole.npz"))
    x = _features(np.arange(whole.shape[1]), width, settings.dtype)
    for rows, _, sample, found in shares:
        _check(submatrix(whole, rows[sample], slice(None)).matrix, x, found, settings.dtype)
    rows, cols = np.concatenate([share.rows for share in shares]), np.concatenate([share.cols for share in shares])
    relabelled = settings.plan(submatrix(whole, rows, cols).matrix, width)
    calls: Forms = {
        "one": partial(settings.plan(whole, width).__matmul__, x),
        "relabelled": partial(relabelled.__matmul__, _features(cols, width, settings.dtype)),
    }
    for call in calls.values():
        call()
    return calls


def _check(rows: SparseMatrix, x: "Tensor", found: Array, dtype: str) -> None:
    indptr, indices, entry_ids = rows.csr()
    blocks = reference_blocks(indptr, indices, rows.values[entry_ids], to_numpy(x), threads=get_num_threads())
    check(blocks, found, dtype, random_operand=True)


def _answer(request: str) -> None:
    folder, rank, width, threads, settings = json.loads(request)
    print(json.dumps(_run_rank(folder, rank, width, threads, Settings(**settings))))


if __name__ == "__main__":
    _answer(sys.argv[1])
