"""Row schedules: a structure as the message-passing kernels read it, row by row in a cache-friendly order."""

from typing import NamedTuple

from tilesparse.formats.csr import Array, Csr


class OrderedRows(NamedTuple):
    """Whole rows, in the order in which to visit them. Entry ids ascend within a row."""

    csr: Csr
    entry_ids: Array | None  # the entry at each position; None for the identity
    order: Array | None  # the matrix's number for each of these rows; None for the identity


class RowTasks(NamedTuple):
    """Rows or pieces of them, in tasks of about equal work."""

    task_ptr: Array
    indptr: Array
    indices: Array
    entry_ids: Array | None  # None for the identity
    owners: Array  # each piece's row
    targets: Array  # where its result goes: that row, or for a piece of a hub a spill row after the last


class RowSchedule(NamedTuple):
    """The CPU's row schedule: `OrderedRows` cut into tasks for threads."""

    pieces: RowTasks
    whole: RowTasks  # the same without cutting the hubs
    hubs: Array  # (hubs, 3): row, first spill row, spill row count
    rows: int
    cols: int
    longest: int  # entries in the longest piece
    derived: dict[str, Array]  # a cache of arrays that only some operators need

    @property
    def nnz(self) -> int:
        return len(self.pieces.indices)

    @property
    def targets(self) -> int:
        """The number of rows in a kernel's output: the matrix's rows and then the spill rows."""
        return self.rows + (int(self.hubs[-1, 1] + self.hubs[-1, 2]) if len(self.hubs) else 0)
