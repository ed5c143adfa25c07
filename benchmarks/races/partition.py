"""How well a matrix is cut, beside two other cuts, and what cutting it costs."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.memory import resident_growth
from benchmarks.settings import Settings
from tilesparse import from_csr
from tilesparse.cli.bench.problem import matrix_to_time
from tilesparse.cli.common.sources import Source
from tilesparse.datasets import planted_communities
from tilesparse.datasets.catalog import STAND_INS
from tilesparse.distributed.partitioning import PartitionStats, describe_cut, partition
from tilesparse.formats.csr import Array, Csr
from tilesparse.planning.partition import cut_nodes, find_halos
from tilesparse.planning.planner import ITEMSIZES


@dataclass(frozen=True)
class Quality:
    """Bytes exchanged are those of one product, over all ranks. The other cuts are None where they do not exist."""

    matrix: str
    shape: tuple[int, int]
    nnz: int
    parts: int
    width: int
    imbalance: float
    entry_imbalance: float  # counting entries alone
    exchanged_bytes: int
    planted_bytes: int | None  # with the same cutter along the generator's communities
    given_order_bytes: int | None  # and along the rows as they stand
    most_fetched_rows: int  # by one rank
    seconds: float
    peak_bytes: int  # resident, beside the matrix
    file_bytes: int


def measure(source: Source, settings: Settings) -> list[Quality]:
    """Partition the matrix as it stands, into a temporary folder."""
    matrix, parts = matrix_to_time(source), settings.parts
    csr, found = matrix._operand.compressed().csr, []
    with tempfile.TemporaryDirectory() as scratch:
        for shape in ((2, 2), (2, 3)):  # Compile the kernels.
            partition(from_csr([0, 2, 3], [0, 1, 1], shape=shape), 2, Path(scratch, "parts"))
        started = time.perf_counter()
        peak = resident_growth(lambda: found.append(partition(matrix, parts, Path(scratch, "parts"))))
        seconds = time.perf_counter() - started
        file_bytes = sum(file.stat().st_size for file in Path(scratch, "parts").iterdir())
    stats, labels = found[0], _planted_communities(source)
    planted = None if labels is None else _cut_along(csr, np.argsort(labels, kind="stable"), parts)
    given = _cut_along(csr, np.arange(csr.rows), parts) if csr.rows == csr.cols else None

    def at(width: int) -> Quality:
        def exchanged(cut: PartitionStats) -> int:
            return sum(cut.fetched) * width * ITEMSIZES[settings.dtype]

        return Quality(
            matrix=source.name,
            shape=matrix.shape,
            nnz=matrix.nnz,
            parts=parts,
            width=width,
            imbalance=stats.imbalance,
            entry_imbalance=max(stats.nnz) * parts / matrix.nnz,
            exchanged_bytes=exchanged(stats),
            planted_bytes=None if planted is None else exchanged(planted),
            given_order_bytes=None if given is None else exchanged(given),
            most_fetched_rows=max(stats.fetched),
            seconds=seconds,
            peak_bytes=peak,
            file_bytes=file_bytes,
        )

    return [at(width) for width in settings.widths]


def _planted_communities(source: Source) -> Array | None:
    """Each node's community, if a generator planted any."""
    if source.path is not None:
        return None
    name, scale = source.generator()
    return planted_communities(name, scale=scale) if name in STAND_INS else None


def _cut_along(csr: Csr, order: Array, parts: int) -> PartitionStats:
    cut = cut_nodes(csr, order, parts)
    return describe_cut(csr, cut, find_halos(csr, cut))
