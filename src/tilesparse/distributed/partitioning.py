"""Cut a matrix into a folder of parts."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.matrix.construct import asmatrix
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.distributed.part_record import record_part
from tilesparse.formats.csr import Array, Csr
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced
from tilesparse.planning.partition import ROW_WORK, Cut, cut_by_communities, find_halos, make_parts
from tilesparse.runtime.limits import check_fits
from tilesparse.runtime.progress import step
from tilesparse.storage.atomic import atomic_folder
from tilesparse.storage.container import Record
from tilesparse.storage.partition_folder import check_replaceable, write_partition

MAX_PARTS = 4096  # Every part has two counts for every other.


@dataclass(frozen=True)
class PartitionStats:
    """What each rank owns, and how many rows of the dense operand it fetches in a product."""

    rows: tuple[int, ...]
    cols: tuple[int, ...]
    nnz: tuple[int, ...]
    fetched: tuple[int, ...]

    @property
    def imbalance(self) -> float:
        """The most work of any rank over the mean, so 1 is even. A row counts as four entries."""
        work = np.array(self.nnz) + ROW_WORK * np.array(self.rows)
        return float(work.max() / work.mean()) if work.any() else 1.0


@untraced
def partition(A: Any, parts: int, directory: str | os.PathLike[str]) -> PartitionStats:
    """Cut `A` along its communities into `parts` of equal work, one file for each rank. Call it in one process.

    The folder appears whole or not at all. It may replace an empty one or an earlier partition, and nothing else.
    """
    matrix, parts = asmatrix(A), check_count(parts, "parts", 1, MAX_PARTS)
    (rows, cols), nnz = matrix.shape, matrix.nnz
    check_fits(max(10, 4 + 40 // parts) * nnz + 40 * (rows + cols), f"partitioning a {rows:,} x {cols:,} matrix")
    check_replaceable(directory)
    with atomic_folder(directory) as draft:
        csr = matrix._operand.compressed().csr
        cut = cut_by_communities(csr, parts)
        halos = find_halos(csr, cut)
        write_partition(draft, {"shape": matrix.shape, "nnz": nnz}, _records(matrix, cut, halos))
        check_replaceable(directory)  # Something may have been saved there meanwhile.
    return describe_cut(csr, cut, halos)


def describe_cut(csr: Csr, cut: Cut, halos: list[Array]) -> PartitionStats:
    """The figures of any cut."""
    before = np.append(0, np.cumsum(np.diff(csr.indptr)[cut.row_order]))
    counts = (tuple(np.diff(pointers).tolist()) for pointers in (cut.row_ptr, cut.col_ptr, before[cut.row_ptr]))
    return PartitionStats(*counts, fetched=tuple(map(len, halos)))  # type: ignore[misc]


def _records(matrix: SparseMatrix, cut: Cut, halos: list[Array]) -> Iterator[Record]:
    values, labels = matrix._operand.values, matrix._labels
    values = None if values is None else framework_of(values).to_numpy(values)
    with step("Writing the parts", cut.parts) as advance:
        for rank, part in enumerate(make_parts(matrix._operand.compressed(), cut, halos)):
            yield record_part(part, cut.rows_of(rank), cut.cols_of(rank), values, labels)
            advance(1)
