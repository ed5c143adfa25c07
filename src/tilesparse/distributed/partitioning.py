"""Partitioning a matrix into a folder with one file for each rank."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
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

MAX_PARTS = 4096  # Each part stores a send and a receive count for every other, so the total grows quadratically.


@dataclass(frozen=True)
class PartitionStats:
    """The sizes of a partition, as `partition` returns them. Each tuple has one number for each rank.

    Attributes
    ----------
    rows : tuple of int
        The number of rows that the rank owns.
    cols : tuple of int
        The number of columns that it owns.
    nnz : tuple of int
        The number of entries in its rows.
    fetched : tuple of int
        The number of rows of the dense operand that it receives from other ranks in each product.

    Examples
    --------
    >>> stats = ts.distributed.partition(ts.from_coo([0, 1], [1, 0]), 2, "parts")
    >>> stats.nnz, stats.fetched, stats.imbalance
    ((1, 1), (1, 1), 1.0)
    """

    rows: tuple[int, ...]
    cols: tuple[int, ...]
    nnz: tuple[int, ...]
    fetched: tuple[int, ...]

    @property
    def imbalance(self) -> float:
        """The busiest rank's work divided by the mean, so 1 is even. Work is the entries plus four for each row."""
        work = np.array(self.nnz) + ROW_WORK * np.array(self.rows)
        return float(work.max() / work.mean()) if work.any() else 1.0


@untraced
def partition(A: MatrixLike, parts: int, directory: str | os.PathLike[str]) -> PartitionStats:
    """Partition a matrix's rows into parts of equal work, and write one file for each rank.

    Rows are ordered by community before they are cut, which reduces communication. Call this once, in one process.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
        The parts hold its values, so normalise an adjacency matrix first.
    parts : int
        The number of ranks, from 1 to 4,096.
    directory : str or path
        The folder to write, atomically. It may replace an empty folder or an earlier partition, and nothing else.

    Returns
    -------
    PartitionStats

    Examples
    --------
    >>> A = ts.from_coo([0, 1, 2, 3], [2, 3, 0, 1])  # two components: 0 - 2 and 1 - 3
    >>> ts.distributed.partition(A, 2, "parts")
    PartitionStats(rows=(2, 2), cols=(2, 2), nnz=(2, 2), fetched=(0, 0))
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
    """The `PartitionStats` of a cut, which need not have been written."""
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
